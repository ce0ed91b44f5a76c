"""The bar's live lines, as functions of where the run stands and of the room there is."""

from collections.abc import Mapping
from typing import Any

from ...charts.columns import is_count
from ...core.formatting import (
    format_count,
    format_duration,
    format_rate,
    format_share,
    format_value,
    printable,
)
from ...core.hangs import format_hang
from ...core.metric_names import by_importance
from ...core.progress import ENDINGS, Progress, Validation
from ...core.time_left import format_finish, format_time_left
from .line import GREEN, BarLine, columns, styled
from .style import BarStyle, formatted

_TITLES = {"fit": "Training", "evaluate": "Evaluating", "predict": "Predicting"}
_NARROW = 60
_MORE = "..."


class BarLayout:
    """Lays lines out for `width` columns or, with `None`, for a log: whole, and with no bars."""

    def __init__(self, style: BarStyle, width: int | None) -> None:
        self._style = style
        self._width = width
        self._title = style.label or _TITLES["fit"]
        self.narrow = width is not None and width < _NARROW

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
        return lines + self.overall(progress) + self._best(progress)

    def steady(self, progress: Progress) -> list[BarLine]:
        """The same at a steady height, so that what is below them on a page does not jump."""
        lines = self._steps(progress) if self._style.show_epoch_progress else []
        if lines and progress.validation:
            lines[-1] = self._validation(progress, progress.validation)
        return lines + self.overall(progress) + self._best(progress)

    def one_line(self, progress: Progress) -> list[BarLine]:
        """For a view with one live line: the epoch's steps, with the time left in the run."""
        if not (self._style.show_epoch_progress and self._style.show_overall_progress):
            return (self.overall(progress) or self.steady(progress))[-1:]
        if self._style.epoch_bar_format or progress.eta is None:
            return self._steps(progress)[-1:]
        label = "Validation" if progress.validation else self.label(progress)
        time = f"ETA {format_time_left(progress)} "
        return [self._counter(progress, label, progress.validation or progress, time)]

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
            line = formatted(template, self._title, done, total, elapsed, eta, rate, f"{unit}s")
            if progress.outcome not in (None, "finished"):
                line = line._replace(right=f"{line.right} ({progress.outcome})")
            return [_with_hang(line, progress)]

        count = format_count(done, total, padded=not progress.outcome)
        parts = [f"{count} ETA {format_time_left(progress)}"]
        if progress.outcome:
            parts = [f"{count} {ENDINGS[progress.outcome]} {format_duration(progress.elapsed)}"]
        elif progress.hung_for:
            parts = [f"{count} {format_hang(progress.hung_for)}"]
        elif progress.eta is not None:
            parts.append(f"ends {format_finish(progress)}")
        else:
            parts.append(f"elapsed {format_duration(progress.elapsed)}")
        parts.append(format_rate(rate, unit))
        if progress.eta is not None and not progress.outcome:
            parts.append(f"elapsed {format_duration(progress.elapsed)}")
        share = format_share(progress.fraction)
        line = self._bar(progress, "" if self.narrow else self._title, share, progress.fraction)
        return [line.filled(self._width, parts, ", ", more="")]

    def _best(self, progress: Progress) -> list[BarLine]:
        """The best epoch so far, and how long `EarlyStopping` has waited for a better one."""
        best, patience, parts = progress.best, progress.patience, []
        if best:
            value = styled(f"{printable(best.metric)} {format_value(best.value)}", GREEN)
            parts.append(f"Best {value} at epoch {best.epoch + 1}{best.scope}")
        if patience:
            parts.append(f"patience {patience.waited}/{patience.limit}")
        shown = best and self._has_overall(progress) and not self._style.overall_bar_format
        return [BarLine(", ".join(parts))] if shown else []

    def _has_overall(self, progress: Progress) -> bool:
        return self._style.show_overall_progress and progress.plan.task == "fit"

    def label(self, progress: Progress) -> str:
        """What stands before the count of steps."""
        if progress.epoch is not None:
            return f"Epoch {format_count(progress.epoch + 1, progress.epochs, padded=True)}"
        if progress.plan.task == "fit":
            return "Step"
        return ": ".join(filter(None, [self._style.label, _TITLES[progress.plan.task]]))

    def _steps(self, progress: Progress) -> list[BarLine]:
        if template := self._style.epoch_bar_format:
            *above, line = self.custom_steps(progress, template)
            return [*above, _with_hang(line, progress)]
        if progress.phase == "compiling":
            time = f"starting, {format_duration(progress.epoch_elapsed)}"
        elif progress.validation and progress.step == progress.steps:
            time = f"{'':10}"
        else:
            time = _time(progress.epoch_eta, progress.epoch_elapsed)
        label = self.label(progress)
        return [self._counter(progress, label, progress, time)]

    def _validation(self, progress: Progress, validation: Validation) -> BarLine:
        label = "Val" if self.narrow else validation_label(validation)
        return self._counter(progress, label, validation, _time(validation.eta, validation.elapsed))

    def _counter(
        self, progress: Progress, label: str, of: Progress | Validation, time: str
    ) -> BarLine:
        count = format_count(of.step, of.steps, padded=True)
        items = self.items(of.metrics)
        line = self._bar(progress, label, count, of.step / of.steps if of.steps else None)
        if progress.hung_for:
            line = line._replace(right=f"{line.right} {format_hang(progress.hung_for)}")
        elif self.narrow and items:  # There is room for the time or a metric, not for both.
            line = (
                BarLine(line.left.rstrip()) if line.room(self._width) <= columns(items[0]) else line
            )
        else:
            line = line._replace(right=f"{line.right} {time}")
        separator = self._style.formatter.separator
        if columns(separator.join(items)) >= line.room(self._width) and "loss" in of.metrics:
            items = self.items({"loss": None, **of.metrics})  # The last to be cut.
        return line.filled(self._width, items, separator, more=_MORE)

    def custom_steps(self, progress: Progress, template: str) -> list[BarLine]:
        line = formatted(
            template,
            self._style.formatter.separator.join(self.items(progress.metrics)),
            progress.step,
            progress.steps,
            progress.epoch_elapsed,
            progress.epoch_eta,
            progress.steps_per_second,
            "steps",
        )
        return [line] if progress.epoch is None else [BarLine(self.label(progress)), line]

    def _bar(self, progress: Progress, label: str, count: str, fraction: float | None) -> BarLine:
        """A label, a count and a bar, placed so that the bars of all lines are aligned."""
        if self._width is None:
            return BarLine(f"{label} {count.strip()}")
        if self.narrow:
            return BarLine(f"{label} {count} ".lstrip(), fraction, "", max(1, self._width // 8))
        steps = format_count(progress.step, progress.steps, padded=True)
        labels = self.label(progress), self._title, "Validation"
        indent = max(map(columns, labels)) + max(len(steps), 5) + 1
        label = f"{label} "
        left = f"{label}{count:>{max(0, indent - columns(label))}} "
        return BarLine(left, fraction or 0.0, "", min(40, self._width // 7))

    def items(self, metrics: Mapping[str, Any]) -> list[str]:
        """The text of each metric. Beside a table, their order and counts are as in it."""
        style = self._style
        if style.tabulates and self._width:
            named = {str(name): value for name, value in metrics.items()}
            metrics = {
                name: int(named[name]) if is_count(name, named[name]) else named[name]
                for name in by_importance(named)
            }
        if not style.format_metrics:
            return style.formatter.items(metrics)
        text, separator = style.format_metrics(metrics), style.formatter.separator
        return [] if not text else text.split(separator) if separator else [text]


def validation_label(validation: Validation) -> str:
    return f"Validation {printable(validation.name)}".rstrip()


def _with_hang(line: BarLine, progress: Progress) -> BarLine:
    """A line in a user's format, which has no field for a hang."""
    hang = f" ({format_hang(progress.hung_for)})" if progress.hung_for else ""
    return line._replace(right=line.right + hang)


def _time(eta: float | None, elapsed: float) -> str:
    """The time left if it is known, and otherwise the time so far, at a steady width."""
    text = format_duration(elapsed) if eta is None else f"ETA {format_duration(eta)}"
    return f"{text:10}"
