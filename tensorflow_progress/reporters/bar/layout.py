"""The bar's lines, as functions of where the run stands and of the room there is."""

from collections.abc import Mapping
from typing import Any

from ...core.formatting import (
    format_clock,
    format_count,
    format_duration,
    format_rate,
    format_share,
    printable,
)
from ...core.progress import ENDINGS, Progress, Validation
from .line import BarLine, columns
from .style import BarStyle, formatted

_TITLES = {"fit": "Training", "evaluate": "Evaluating", "predict": "Predicting"}
_NARROW = 60
_MORE = "..."


class BarLayout:
    """Lays lines out for `width` columns or, with `None`, for a log: whole, and with no bars."""

    def __init__(self, style: BarStyle, width: int | None) -> None:
        self._style = style
        self._width = width
        self._narrow = width is not None and width < _NARROW

    def waiting(self, seconds: float) -> list[BarLine]:
        """The live line of a run whose plan is not known yet."""
        return [BarLine(f"Starting, {format_duration(seconds)}")]

    def live(self, progress: Progress) -> list[BarLine]:
        """The lines that change as the run goes on."""
        lines = []
        if self._style.show_epoch_progress:
            if progress.phase != "between epochs":
                lines += self._steps(progress)
            if progress.validation:
                lines.append(self._validation(progress, progress.validation))
        return lines + self.overall(progress)

    def finished_steps(self, progress: Progress) -> list[BarLine]:
        """What stays of an epoch, or of a run with no epochs. It shows every metric."""
        if template := self._style.epoch_bar_format:
            return self._custom_steps(progress, template)
        time = format_duration(progress.epoch_elapsed)
        if progress.epoch is None and not self._has_overall(progress) and progress.outcome:
            time = f"{ENDINGS[progress.outcome]} {time}"
        count = format_count(progress.step, progress.steps, padded=True)
        return self._wrapped(f"{self._label(progress)} {count} {time:>6}", progress.metrics)

    def finished_validation(self, progress: Progress, validation: Validation) -> list[BarLine]:
        """What stays of a validation that is not part of an epoch's end."""
        head = f"{_validation_label(validation)} at step {progress.global_step}"
        return self._wrapped(head, validation.prefixed_metrics)

    def overall(self, progress: Progress) -> list[BarLine]:
        """The line for the whole run, if it has one."""
        if not self._has_overall(progress):
            return []
        done, total = progress.completed_epochs, progress.epochs
        rate, unit = progress.epochs_per_second, "epoch"
        if progress.epoch is None and total is None:
            done, total, rate, unit = (
                progress.step,
                progress.steps,
                progress.steps_per_second,
                "step",
            )
        if template := self._style.overall_bar_format:
            elapsed, eta = progress.elapsed, progress.eta
            line = formatted(template, "Training", done, total, elapsed, eta, rate, f"{unit}s")
            if progress.outcome not in (None, "finished"):
                line = line._replace(right=f"{line.right} ({progress.outcome})")
            return [line]

        count = format_count(done, total, padded=not progress.outcome)
        parts = [f"{count} ETA {format_duration(progress.eta)}"]
        if progress.outcome:
            parts = [f"{count} {ENDINGS[progress.outcome]} {format_duration(progress.elapsed)}"]
        elif progress.eta is not None:
            parts.append(f"ends {format_clock(progress.finish_time, progress.wall_time)}")
        else:
            parts.append(f"elapsed {format_duration(progress.elapsed)}")
        parts.append(format_rate(rate, unit))
        if progress.eta is not None and not progress.outcome:
            parts.append(f"elapsed {format_duration(progress.elapsed)}")
        share = format_share(progress.fraction)
        line = self._bar(progress, "" if self._narrow else "Training", share, progress.fraction)
        return [self._filled(line, parts, ", ", more="")]

    def _has_overall(self, progress: Progress) -> bool:
        return self._style.show_overall_progress and progress.plan.task == "fit"

    def _label(self, progress: Progress) -> str:
        if progress.epoch is None:
            return "Step" if progress.plan.task == "fit" else _TITLES[progress.plan.task]
        return f"Epoch {format_count(progress.epoch + 1, progress.epochs, padded=True)}"

    def _steps(self, progress: Progress) -> list[BarLine]:
        if template := self._style.epoch_bar_format:
            return self._custom_steps(progress, template)
        if progress.phase == "compiling":
            time = f"starting, {format_duration(progress.epoch_elapsed)}"
        elif progress.validation and progress.step == progress.steps:
            time = f"{'':10}"
        else:
            time = _time(progress.epoch_eta, progress.epoch_elapsed)
        label = self._label(progress)
        return [self._counter(progress, label, progress, time)]

    def _validation(self, progress: Progress, validation: Validation) -> BarLine:
        label = "Val" if self._narrow else _validation_label(validation)
        return self._counter(progress, label, validation, _time(validation.eta, validation.elapsed))

    def _counter(
        self, progress: Progress, label: str, of: Progress | Validation, time: str
    ) -> BarLine:
        count = format_count(of.step, of.steps, padded=True)
        items = self._items(of.metrics)
        line = self._bar(progress, label, count, of.step / of.steps if of.steps else None)
        if self._narrow and items:  # There is room for the time or a metric, not for both.
            line = BarLine(line.left.rstrip()) if self._room(line) <= columns(items[0]) else line
        else:
            line = line._replace(right=f"{line.right} {time}")
        separator = self._style.metrics_separator
        if columns(separator.join(items)) >= self._room(line) and "loss" in of.metrics:
            items = self._items({"loss": None, **of.metrics})  # The last to be cut.
        return self._filled(line, items, separator, more=_MORE)

    def _custom_steps(self, progress: Progress, template: str) -> list[BarLine]:
        line = formatted(
            template,
            self._style.format_metrics(progress.metrics),
            progress.step,
            progress.steps,
            progress.epoch_elapsed,
            progress.epoch_eta,
            progress.steps_per_second,
            "steps",
        )
        return [line] if progress.epoch is None else [BarLine(self._label(progress)), line]

    def _bar(self, progress: Progress, label: str, count: str, fraction: float | None) -> BarLine:
        """A label, a count and a bar, placed so that the bars of all lines are aligned."""
        if self._width is None:
            return BarLine(f"{label} {count.strip()}")
        if self._narrow:
            return BarLine(f"{label} {count} ".lstrip(), fraction, "", max(1, self._width // 8))
        steps = format_count(progress.step, progress.steps, padded=True)
        indent = max(len(self._label(progress)), len("Validation")) + max(len(steps), 5)
        left = f"{label} {count:>{max(0, indent - columns(label))}} "
        return BarLine(left, fraction or 0.0, "", min(40, self._width // 7))

    def _items(self, metrics: Mapping[str, Any]) -> list[str]:
        text, separator = self._style.format_metrics(metrics), self._style.metrics_separator
        return [] if not text else text.split(separator) if separator else [text]

    def _room(self, line: BarLine) -> float:
        if self._width is None:
            return float("inf")
        bar = 0 if line.fraction is None else (line.bar_width or 0) + 2
        return self._width - columns(line.left + line.right) - bar

    def _filled(self, line: BarLine, items: list[str], separator: str, more: str) -> BarLine:
        """The line with as many whole items as fit, and `more` if some did not."""
        text, room = "", self._room(line)
        for index, item in enumerate(items):
            longer = f"{text}{separator if index else ' '}{item}"
            if index and columns(longer) + len(more) * (index < len(items) - 1) > room:
                text += more and f" {more}"
                break
            text = longer
        return line._replace(right=line.right + text)

    def _wrapped(self, head: str, metrics: Mapping[str, Any]) -> list[BarLine]:
        """`head` and every metric, on as many lines as that takes."""
        rows = [head]
        indent = " " * (2 if self._narrow else len(head) + 2)
        for index, item in enumerate(self._items(metrics)):
            longer = rows[-1] + (self._style.metrics_separator if index else "  ") + item
            if self._room(BarLine(longer)) >= 0:
                rows[-1] = longer
            else:
                rows.append(indent + item)
        return [BarLine(row) for row in rows]


def _validation_label(validation: Validation) -> str:
    return f"Validation {printable(validation.name)}".rstrip()


def _time(eta: float | None, elapsed: float) -> str:
    """The time left if it is known, and otherwise the time so far, at a steady width."""
    text = format_duration(elapsed) if eta is None else f"ETA {format_duration(eta)}"
    return f"{text:10}"
