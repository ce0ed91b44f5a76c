"""The bar in a notebook: live bars, curves, and the table of every epoch."""

import math
from collections.abc import Mapping
from typing import Any

from ...charts import markup
from ...charts.columns import EpochRow, MetricColumns
from ...charts.curves import Trace
from ...core.intervals import Interval
from ...core.metric_names import parse_name
from ...core.progress import Progress
from ..protocol import BuiltinReporter
from .cell import NotebookCell
from .layout import BarLayout
from .line import BarLine, clean
from .results import ResultLayout, epoch_row
from .style import BarStyle
from .table import whole_table

_WIDTH = 92
_BAR_SECONDS = 0.25
_EPOCH_SECONDS, _STEP_SECONDS = 1.0, 5.0  # The least time between two drawings of the curves.
_RECENT_ROWS = 5  # So many stay in view when the earlier ones are folded away.
# A run with no epochs gets a point on its curves each time that its steps grow by this factor.
_POINT_GROWTH = 1.005


class NotebookBar(BuiltinReporter):
    """Four outputs, so that a redraw sends only what has changed, and a fold stays open.

    They hold the bars, the curves, the earlier epochs, folded, and the recent ones.
    """

    name = "the progress bar"
    prints = True

    def __init__(self, style: BarStyle) -> None:
        self.every = Interval(max(1 / style.update_per_second, _BAR_SECONDS), "seconds")
        self._style = style
        self._layout, self._results = BarLayout(style, _WIDTH), ResultLayout(style, _WIDTH)
        self._cell = NotebookCell()
        self._columns = MetricColumns(style.keeps_order)
        self._entries: list[EpochRow | str] = []
        self._folded = 0
        self._points: dict[str, tuple[list[float], list[float]]] = {}
        self._next_point = 1.0
        self._last_epoch: Progress | None = None
        self._changed = False
        self._drawn_at = -math.inf

    def wait(self, seconds: float) -> None:
        self._show_bars(self._layout.waiting(seconds))

    def start(self, progress: Progress) -> None:
        self.update(progress)
        if progress.plan.task == "fit" and self._style.keeps_epochs:
            for output in ("curves", "earlier", "recent"):  # Above whatever is printed later.
                self._cell.set(output, "")

    def update(self, progress: Progress) -> None:
        self._show_bars(self._layout.steady(progress))
        done = progress.global_step - progress.plan.global_step
        if progress.epoch is None and done >= self._next_point:
            self._next_point = done * _POINT_GROWTH + 1
            self._add_points(progress, progress.metrics)
        self._draw_if_due(progress)

    def end_validation(self, progress: Progress) -> None:
        if progress.validation and (lines := self._results.validation(progress)):
            self._add_entry(_text(lines))
            self._add_points(progress, progress.validation.prefixed_metrics)

    def end_epoch(self, progress: Progress) -> None:
        self._last_epoch = progress
        self._add_epoch(progress)
        self._add_points(progress, progress.metrics)
        self._draw_if_due(progress)

    def finish(self, progress: Progress) -> None:
        keeps_epochs, lines = self._style.keeps_epochs, []
        if keeps_epochs and self._results.has_open_steps(progress):
            if progress.epoch is None:
                lines = self._results.steps(progress)
                self._add_points(progress, progress.metrics)
            else:
                self._add_epoch(progress)
        self._show_bars(lines + self._results.closing(progress, self._last_epoch, keeps_epochs))
        if progress.plan.task == "fit" and keeps_epochs:
            rows, texts = self._split(self._entries)
            self._cell.set("curves", self._curves(progress))
            self._fold(markup.rows_to_fold(len(self._entries)), progress)
            plain = "\n".join(whole_table(rows, self._columns, self._names(progress)) + texts)
            self._cell.set("recent", self._table(self._entries[self._folded :], progress), plain)

    def close(self) -> None:
        self._cell.close()

    def _add_epoch(self, progress: Progress) -> None:
        row = epoch_row(progress, self._style)
        self._add_entry(row if self._style.tabulates else _text(self._results.steps(progress)))
        self._columns.add(row.metrics)

    def _add_entry(self, entry: EpochRow | str) -> None:
        if self._style.keeps_epochs:
            self._entries.append(entry)
            self._changed = True

    def _add_points(self, progress: Progress, metrics: Mapping[str, Any]) -> None:
        if progress.plan.task != "fit" or not self._style.keeps_epochs:
            return
        x: float = progress.global_step
        if progress.epoch is not None:
            steps = progress.steps if progress.validation else None
            x = progress.epoch + (progress.step / steps if steps else 1)
        chosen = self._style.formatter.chosen(metrics)
        numbers = {str(name): one for name, one in chosen.items() if isinstance(one, int | float)}
        self._columns.add(numbers)
        for name, value in numbers.items():
            xs, ys = self._points.setdefault(name, ([], []))
            xs.append(x)
            ys.append(value)
            self._changed = True

    def _draw_if_due(self, progress: Progress) -> None:
        wait = _STEP_SECONDS if progress.epoch is None else _EPOCH_SECONDS
        if not self._changed or progress.elapsed < self._drawn_at + wait:
            return
        self._changed, self._drawn_at = False, progress.elapsed
        self._cell.set("curves", self._curves(progress))
        # Folding once in about sqrt(2n) epochs sends the fewest rows in all.
        count = len(self._entries)
        if count - self._folded > _RECENT_ROWS + max(_RECENT_ROWS, math.isqrt(2 * count)):
            self._fold(count - _RECENT_ROWS, progress)
        self._cell.set("recent", self._table(self._entries[self._folded :], progress))

    def _fold(self, count: int, progress: Progress) -> None:
        self._folded = count
        earlier = self._table(self._entries[:count], progress)
        self._cell.set("earlier", markup.folded(f"{count} earlier", earlier) if count else "")

    def _show_bars(self, lines: list[BarLine]) -> None:
        self._cell.set("bars", markup.monospaced("\n".join(map(_html, lines))), _text(lines))

    def _groups(self, progress: Progress) -> list[list[str]]:
        return self._columns.groups(progress.best.metric if progress.best else None)

    def _names(self, progress: Progress) -> list[str]:
        return [name for group in self._groups(progress) for name in group]

    def _curves(self, progress: Progress) -> str:
        names = [name for name in self._names(progress) if name in self._points]
        traces = [
            Trace(name, *self._points[name]) for name in names if parse_name(name).kind != "setting"
        ]
        best = progress.best
        rings = {best.metric: (best.epoch + 1, best.value)} if best else {}
        return markup.figures(traces, rings, "step" if progress.epoch is None else "epoch")

    def _split(self, entries: list[EpochRow | str]) -> tuple[list[EpochRow], list[str]]:
        rows = [entry for entry in entries if isinstance(entry, EpochRow)]
        return rows, [entry for entry in entries if isinstance(entry, str)]

    def _table(self, entries: list[EpochRow | str], progress: Progress) -> str:
        rows, texts = self._split(entries)
        table = markup.epoch_table(rows, self._columns, self._names(progress)) if rows else ""
        lines = [markup.text(line) for text in texts for line in text.split("\n")]
        return table + markup.monospaced("\n".join(lines))


def _text(lines: list[BarLine]) -> str:
    return "\n".join(line.render(_WIDTH) for line in lines)


def _html(line: BarLine) -> str:
    left, right = markup.text(clean(line.left)), markup.text(clean(line.right))
    if line.fraction is None:
        return left + right
    return f'{left}<progress value="{line.fraction:.3f}"></progress>{right}'
