"""The lines that stay: a finished epoch or validation, and the end of the run."""

from collections.abc import Mapping
from typing import Any

from ...charts.columns import EpochRow
from ...core.formatting import format_count, format_duration
from ...core.progress import ENDINGS, Progress
from .layout import BarLayout, validation_label
from .line import GREEN, BarLine, columns, styled
from .style import BarStyle


def epoch_row(progress: Progress, style: BarStyle) -> EpochRow:
    """The epoch that has just ended, or was cut short."""
    best, metrics = progress.best, style.formatter.chosen(progress.metrics)
    improved = best.metric if best and best.epoch == progress.epoch else None
    named = {str(name): value for name, value in metrics.items()}
    return EpochRow((progress.epoch or 0) + 1, progress.epoch_elapsed, named, improved)


class ResultLayout:
    """Lays them out for `width` columns or, with `None`, for a log. They show every metric."""

    def __init__(self, style: BarStyle, width: int | None) -> None:
        self._style = style
        self._width = width
        self._live = BarLayout(style, width)

    def steps(self, progress: Progress) -> list[BarLine]:
        """An epoch, or a run with no epochs, as `name: value` pairs."""
        if template := self._style.epoch_bar_format:
            return self._live.custom_steps(progress, template)
        time = format_duration(progress.epoch_elapsed)
        if progress.epoch is None and not self._live.overall(progress) and progress.outcome:
            time = f"{ENDINGS[progress.outcome]} {time}"
        count = format_count(progress.step, progress.steps, padded=True)
        return self._wrapped(f"{self._live.label(progress)} {count} {time:>6}", progress.metrics)

    def validation(self, progress: Progress) -> list[BarLine]:
        """The validation that has just ended, unless its epoch's line will show it."""
        ends_epoch = progress.epoch is not None and (
            progress.plan.validation_unit == "epochs" or progress.step == progress.steps
        )
        if ends_epoch or not progress.validation:
            return []
        head = f"{validation_label(progress.validation)} at step {progress.global_step}"
        return self._wrapped(head, progress.validation.prefixed_metrics)

    def has_open_steps(self, progress: Progress) -> bool:
        """Whether a run that has ended has steps that no finished epoch accounts for."""
        if progress.epoch is None:
            return not progress.epochs
        return progress.epoch == progress.completed_epochs

    def closing(self, progress: Progress, last: Progress | None, whole: bool) -> list[BarLine]:
        """The best epoch and the outcome.

        Args:
            progress: The end of the run.
            last: The end of its last whole epoch.
            whole: Whether the epochs have stayed on view, with all their metrics.
        """
        keeps_overall = self._style.leave_overall_progress and self._style.show_overall_progress
        if not keeps_overall and (whole or not self._style.keeps_epochs):
            return []
        lines, best = [], progress.best
        if last and not whole and not (best and best.epoch == last.epoch):
            lines += self._wrapped(f"Last epoch {last.completed_epochs}", last.metrics)
        if best and not (whole and progress.completed_epochs - best.since == 1):
            head = styled(f"Best epoch {best.epoch + 1}{best.scope}", GREEN)
            lines += self._wrapped(head, best.metrics)
        return lines + (self._live.overall(progress) if keeps_overall else [])

    def _wrapped(self, head: str, metrics: Mapping[str, Any]) -> list[BarLine]:
        """`head` and every metric, on as many lines as that takes."""
        rows, separator = [head], self._style.formatter.separator
        items = self._live.items(metrics)
        indent = " " * (2 if self._live.narrow or len(items) > 12 else columns(head) + 2)
        for index, item in enumerate(items):
            longer = rows[-1] + (separator if index else "  ") + item
            if self._width is None or columns(longer) <= self._width:
                rows[-1] = longer
            else:
                rows.append(indent + item)
        return [BarLine(row) for row in rows]
