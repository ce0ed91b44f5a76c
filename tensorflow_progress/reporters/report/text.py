"""The report's wording: aligned text for people, and JSON Lines for programs."""

import json
from collections.abc import Mapping
from dataclasses import asdict, astuple
from typing import Any, NamedTuple

from ...core.formatting import (
    MetricFormatter,
    format_clock,
    format_count,
    format_duration,
    format_rate,
    format_share,
    format_shares,
    format_value,
    printable,
)
from ...core.progress import ENDINGS, Progress
from ...core.values import strict
from ..bar.line import columns

# From this share of the steps' time spent on waiting for input, a job counts as starved.
STARVED = 0.25
_SHARES = ("training", "validation", "compilation", "between epochs", "other")
_SHORT_SHARES = ("train", "val", "compile", "between", "other")


class Best(NamedTuple):
    """The lowest value of a loss, and its epoch, counted from 1."""

    metric: str
    value: float
    epoch: int


def _metrics(event: str, progress: Progress) -> Mapping[str, Any]:
    validation = progress.validation if event == "validation" else None
    return validation.prefixed_metrics if validation else progress.metrics


class TextReport:
    """One line a report, with the columns of steady width first."""

    def __init__(self, formatter: MetricFormatter) -> None:
        self._formatter = formatter

    def banner(self, progress: Progress, facts: Mapping[str, Any]) -> list[str]:
        rows = {
            name: f"{value:,}" if isinstance(value, int) else printable(str(value))
            for name, value in facts.items()
        }
        return _box({**rows, "plan": _plan(progress)})

    def report(self, event: str, progress: Progress) -> list[str]:
        where = f"step {format_count(progress.step, progress.steps, padded=True)}"
        if progress.epoch is not None:
            where = (
                f"epoch {format_count(progress.epoch + 1, progress.epochs, padded=True)} {where}"
            )
        finish = format_clock(progress.finish_time, progress.wall_time)
        shares = zip(_SHORT_SHARES, format_shares(astuple(progress.time_shares)), strict=True)
        cells = [
            f"{'end' if event == 'epoch' else 'val' if event == 'validation' else '':3} {where}",
            f"ETA {format_duration(progress.eta):>7} ends {finish:5}",
            f"{format_rate(progress.steps_per_second):>14}",
            self._formatter.format(_metrics(event, progress)),
            " ".join(f"{name} {share:>3}" for name, share in shares),
            _timings(progress),
            _input_wait(progress),
        ]
        return [" | ".join(filter(None, cells))]

    def warning(self, kind: str, message: str, progress: Progress) -> list[str]:
        return [message]

    def summary(self, progress: Progress, best: Best | None) -> list[str]:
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
        rows["input"] = _input_wait(progress).removeprefix("input ")
        if best:
            rows["best epoch"] = f"{best.epoch} ({best.metric}: {format_value(best.value)})"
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
            finish_time=progress.finish_time,
            time_shares=asdict(progress.time_shares),
            mean_seconds=progress.timings,
            input_wait=progress.input_wait,
            **more,
        )

    def warning(self, kind: str, message: str, progress: Progress) -> list[str]:
        return _json("warning", progress, kind=kind, message=message)

    def summary(self, progress: Progress, best: Best | None) -> list[str]:
        task, outcome = progress.plan.task, progress.outcome
        return self.report(
            "end", progress, task=task, outcome=outcome, best=best and best._asdict()
        )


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


def _input_wait(progress: Progress) -> str:
    if progress.input_wait is None:
        return "input wait not measured"
    share = format_share(progress.input_wait)
    return f"{share} waiting for input" if progress.input_wait >= STARVED else f"input wait {share}"


def _box(rows: Mapping[str, str]) -> list[str]:
    indent = max(map(len, rows)) + 2
    lines = [f"{name:{indent}}{text}" for name, text in rows.items()]
    width = max(map(columns, lines))
    rule = f"+{'-' * (width + 2)}+"
    return [rule, *(f"| {line}{' ' * (width - columns(line))} |" for line in lines), rule]
