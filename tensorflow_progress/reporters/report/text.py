"""The report's wording: aligned text for people, and JSON Lines for programs."""

import json
from collections.abc import Mapping
from dataclasses import asdict, astuple
from typing import Any

from ...core.formatting import (
    MetricFormatter,
    format_count,
    format_duration,
    format_rate,
    format_share,
    format_shares,
    format_value,
    printable,
)
from ...core.hangs import format_hang
from ...core.machine_use import format_machine_use
from ...core.progress import ENDINGS, FETCH, ITERATION, Progress
from ...core.time_left import format_finish, format_time_left
from ...core.values import strict
from ..bar.line import columns

# From this share of the steps' time spent on waiting for input, a job counts as starved.
STARVED = 0.25
_WIDTH = 135  # With the time and the level before it, a line fits 160 columns.
_MACHINE_SECONDS = 60  # The least time between two lines on the machine.
_SHARES = ("training", "validation", "compilation", "between epochs", "other")
_SHORT_SHARES = ("train", "val", "compile", "between", "other")


def _metrics(event: str, progress: Progress) -> Mapping[str, Any]:
    validation = progress.validation if event == "validation" else None
    return validation.prefixed_metrics if validation else progress.metrics


class TextReport:
    """One line a report, with the columns of steady width first. A long one sheds its details."""

    def __init__(self, formatter: MetricFormatter, measure_input: bool = False) -> None:
        self._formatter = formatter
        self._measure_input = measure_input
        self._machine_shown = 0.0

    def banner(self, progress: Progress, facts: Mapping[str, Any]) -> list[str]:
        rows = {
            name: f"{value:,}" if isinstance(value, int) else printable(str(value))
            for name, value in facts.items()
        }
        return _box({**rows, "plan": _plan(progress)})

    def report(self, event: str, progress: Progress) -> list[str]:
        parts = self._parts(event, progress)
        # What the user asked for stays, even if the line is then too long.
        optional = ["timings"] * (set(progress.timings) <= {FETCH, ITERATION})
        optional += ["input"] * (not self._measure_input and (progress.input_wait or 0) < STARVED)
        optional += ["shares", "rate"]
        optional += ["step"] * (event == "epoch" and progress.step == progress.steps)
        for name in [*optional, "finish", "best"]:
            if columns("".join(parts.values())) > _WIDTH:
                del parts[name]
        lines = ["".join(parts.values())]
        if progress.machine and progress.elapsed - self._machine_shown >= _MACHINE_SECONDS:
            self._machine_shown = progress.elapsed
            lines.append(f"    {format_machine_use(progress.machine)}")
        return lines

    def _parts(self, event: str, progress: Progress) -> dict[str, str]:
        """The pieces of a line by name, each with what separates it from the one before."""
        head = f"{'end' if event == 'epoch' else 'val' if event == 'validation' else '':3}"
        if progress.epoch is not None:
            head += f" epoch {format_count(progress.epoch + 1, progress.epochs, padded=True)}"
        best, patience = (progress.best, progress.patience) if event == "epoch" else (None, None)
        shares = zip(_SHORT_SHARES, format_shares(astuple(progress.time_shares)), strict=True)
        cells = {
            "rate": f"{format_rate(progress.steps_per_second):>13}",
            "metrics": self._formatter.format(_metrics(event, progress)),
            "best": best and f"best {best.epoch + 1}{best.scope}",
            "patience": patience and f"patience {patience.waited}/{patience.limit}",
            "shares": " ".join(f"{name} {one}" for name, one in shares if one not in ("0%", "?")),
            "timings": _timings(progress),
            "input": self._input_wait(progress),
        }
        hang = progress.hung_for and format_hang(progress.hung_for)
        return {
            "head": head,
            "step": f" step {format_count(progress.step, progress.steps, padded=True)}",
            "eta": f" | {hang}" if hang else f" | ETA {format_time_left(progress):>7}",
            "finish": "" if hang else f" ends {format_finish(progress):5}",
            **{name: f" | {text}" if text else "" for name, text in cells.items()},
        }

    def _input_wait(self, progress: Progress) -> str:
        if progress.input_wait is None:
            return "input wait not measured" * self._measure_input
        share = format_share(progress.input_wait)
        starved = progress.input_wait >= STARVED
        return f"{share} waiting for input" if starved else f"input wait {share}"

    def warning(self, kind: str, message: str, progress: Progress) -> list[str]:
        return message.split("\n")

    def summary(self, progress: Progress) -> list[str]:
        ending = f"{ENDINGS[progress.outcome or 'finished']} {format_duration(progress.elapsed)}"
        done = f"{format_count(progress.step, progress.steps)} steps"
        metrics = self._formatter.format(progress.metrics)
        if progress.plan.task != "fit":
            return [" | ".join(filter(None, [f"{progress.plan.task} {ending}", done, metrics]))]
        if progress.epoch is not None or progress.epochs:
            epochs = format_count(progress.completed_epochs, progress.epochs)
            done = f"{epochs} epochs, at global step {progress.global_step}"
        rows = {"done": done, "total time": ending}
        seconds = astuple(progress.time_shares)
        for name, time, share in zip(_SHARES, seconds, format_shares(seconds), strict=True):
            rows[f"  {name}"] = f"{format_duration(time):>7} {share:>4}"
        rows["mean times"] = _timings(progress)
        rows["input"] = self._input_wait(progress).removeprefix("input ")
        rows["machine"] = format_machine_use(progress.machine)
        if best := progress.best:
            value = f"{printable(best.metric)}: {format_value(best.value)}"
            rows["best epoch"] = f"{best.epoch + 1} ({value}){best.scope}"
        elif progress.epoch is None:
            rows["last metrics"] = metrics
        return _box({name: text for name, text in rows.items() if text})


class JsonReport:
    """One strict JSON object a line. Unknown values, NaN and infinity are `null`."""

    def __init__(self, formatter: MetricFormatter) -> None:
        self._formatter = formatter

    def banner(self, progress: Progress, facts: Mapping[str, Any]) -> list[str]:
        return _json("start", progress, **facts, plan=asdict(progress.plan))

    def report(self, event: str, progress: Progress, **more: Any) -> list[str]:
        return _json(
            event,
            progress,
            epoch=None if progress.epoch is None else progress.epoch + 1,
            epochs=progress.epochs,
            step=progress.step,
            steps=progress.steps,
            metrics=self._formatter.chosen(_metrics(event, progress)),
            steps_per_second=progress.steps_per_second,
            elapsed_seconds=progress.elapsed,
            eta_seconds=progress.eta,
            soonest_eta_seconds=progress.soonest_eta,
            patience=progress.patience and _fields(progress.patience, "metric", "waited", "limit"),
            finish_time=progress.finish_time,
            time_shares=asdict(progress.time_shares),
            mean_seconds=progress.timings,
            input_wait=progress.input_wait,
            hung_seconds=progress.hung_for,
            machine=progress.machine and asdict(progress.machine),
            **more,
        )

    def warning(self, kind: str, message: str, progress: Progress) -> list[str]:
        return _json("warning", progress, kind=kind, message=message)

    def summary(self, progress: Progress) -> list[str]:
        found = None
        if best := progress.best:
            found = _fields(best, "metric", "value") | {"epoch": best.epoch + 1}
            found |= {"since": best.since + 1} if best.since else {}
        task, outcome = progress.plan.task, progress.outcome
        return self.report("end", progress, task=task, outcome=outcome, best=found)


def _fields(of: object, *names: str) -> dict[str, Any]:
    return {name: getattr(of, name) for name in names}


def _json(event: str, at: Progress, **fields: Any) -> list[str]:
    record = {"event": event, "time": at.wall_time, "global_step": at.global_step, **fields}
    return [json.dumps(strict(record), default=format_value)]


def _plan(progress: Progress) -> str:
    plan = progress.plan
    text = f"{plan.steps or 'an unknown number of'} steps"
    if progress.epoch is not None or plan.epochs is not None:
        text = f"{'open-ended' if plan.epochs is None else plan.epochs} epochs of {text}"
    if plan.initial_epoch or plan.global_step:
        start = (
            f"epoch {plan.initial_epoch + 1}" if plan.initial_epoch else f"step {plan.global_step}"
        )
        text += f", from {start}"
    if isinstance(plan.validate_every, tuple):
        text += f", {len(plan.validate_every)} validations"
    elif plan.validate_every:
        period = f"{plan.validate_every} {plan.validation_unit}"
        text += f", validation every {'epoch' if period == '1 epochs' else period}"
    return text


def _timings(progress: Progress) -> str:
    timings = progress.timings.items()
    return ", ".join(f"{printable(name)} {format_duration(seconds)}" for name, seconds in timings)


def _box(rows: Mapping[str, str]) -> list[str]:
    indent = max(map(len, rows)) + 2
    lines = [f"{name:{indent}}{text}" for name, text in rows.items()]
    width = max(map(columns, lines))
    rule = f"+{'-' * (width + 2)}+"
    return [rule, *(f"| {line}{' ' * (width - columns(line))} |" for line in lines), rule]
