"""Finished epochs as a table in a terminal, printed a row at a time."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from ...charts.columns import EpochRow, MetricColumns, Notation, is_broken, is_learning_rate
from ...core.formatting import format_count, format_duration, printable
from ...core.progress import VALIDATION_PREFIX, Progress
from .line import BOLD, GREEN, RED, BarLine, clean, columns, styled

_LONGEST_HEADING = 14  # Where there is no room for whole names.
_Headings = Callable[[list[str]], list[str]]


class _Column(NamedTuple):
    name: str
    heading: str
    width: int
    notation: Notation | None  # Only a metric has one.


class EpochTable:
    """Rows that are printed cannot change, so a new header follows each change of the columns.

    Args:
        keep_order: Whether the metrics come in the order that the user chose.

    Attributes:
        left_out: How many metrics the latest row had no room for.
    """

    def __init__(self, keep_order: bool = False) -> None:
        self._metrics = MetricColumns(keep_order)
        self._widths: dict[str, int] = {}
        self._shown: list[_Column] = []
        self._rows_since_header = 0
        self.left_out = 0

    def lines(
        self, row: EpochRow, progress: Progress, width: int, rows: int, interrupted: bool
    ) -> list[BarLine]:
        """A row, under a header if the last is over `rows` away, or other output came between."""
        self._metrics.add(row.metrics)
        groups = self._metrics.groups(progress.best.metric if progress.best else None)
        # The fixed columns have keys that no metric can have.
        cells = {
            "\0Epoch": format_count(row.number, progress.epochs, padded=True),
            "\0Steps": format_count(progress.step, progress.steps, padded=True),
            "\0Time": f"{format_duration(row.seconds):>6}",
        }
        for name in (name for group in groups for name in group):
            cells[name] = self._metrics.text(name, row.metrics.get(name))
        for name, text in cells.items():
            self._widths[name] = max(self._widths.get(name, 0), columns(text))

        shown = self._fitted(groups, width, whole_epoch=progress.step == progress.steps)
        left_out = sum(map(len, groups)) - sum(bool(column.notation) for column in shown)
        lines = []
        stale = interrupted or self._rows_since_header >= rows
        if stale or (shown, left_out) != (self._shown, self.left_out):
            self._shown, self.left_out, self._rows_since_header = shown, left_out, 0
            header = _joined(shown, {column.name: column.heading for column in shown}, None)
            lines.append(BarLine(styled(header, BOLD) + _more(left_out)))
        self._rows_since_header += 1
        return [*lines, BarLine(_joined(shown, cells, row))]

    def _fitted(self, groups: list[list[str]], width: int, whole_epoch: bool) -> list[_Column]:
        """The columns that fit: first with shorter headings, and then fewer of them."""
        briefest = ["Epoch", "Time"] if whole_epoch else ["Epoch", "Steps", "Time"]
        for fixed, headings in (
            (["Epoch", "Steps", "Time"], _whole_names),
            (briefest, _whole_names),
            (briefest, _short_twins),
            (briefest, _short_names),
            (briefest[:-1], _short_names),
        ):
            if _span(shown := self._columns(fixed, groups, headings)) <= width:
                return shown
        # The learning rate explains the other columns, so it stays as long as there are two.
        rates = [group for group in groups[2:] if is_learning_rate(group[0])][:1]
        others = [group for group in groups if group not in rates]
        room = width - len(_more(sum(map(len, groups))))
        for count in range(min(len(others), width // 8), 0, -1):
            kept = others[:count] + (rates if count > 1 else [])
            if _span(shown := self._columns(briefest, kept, _short_names)) <= room:
                return shown
        return self._columns(["Epoch"], groups[:1], _short_names)

    def _columns(self, fixed: list[str], groups: list[list[str]], name: _Headings) -> list[_Column]:
        headings = {f"\0{heading}": heading for heading in fixed}
        for group in groups:
            headings |= zip(group, name(group), strict=True)
        return [
            _Column(
                key,
                heading,
                max(columns(heading), self._widths[key]),
                None if key.startswith("\0") else self._metrics.notation(key),
            )
            for key, heading in headings.items()
        ]


def _whole_names(group: list[str]) -> list[str]:
    return ["lr" if name == "learning_rate" else printable(name) for name in group]


def _short_twins(group: list[str]) -> list[str]:
    """`precision val` in place of `precision val_precision`, where that saves room."""
    first, *others = _whole_names(group)
    twin = VALIDATION_PREFIX + first
    return [first, *("val" if name == twin and len(name) > 8 else name for name in others)]


def _short_names(group: list[str]) -> list[str]:
    """Also cuts out the middle of a long name, as names differ at either end."""
    return [
        name if len(name) <= _LONGEST_HEADING else f"{name[:5]}~{name[6 - _LONGEST_HEADING :]}"
        for name in _short_twins(group)
    ]


def _more(left_out: int) -> str:
    return f"  +{left_out} more" if left_out else ""


def _span(shown: list[_Column]) -> int:
    return sum(column.width + 2 for column in shown) - 1


def _joined(shown: list[_Column], cells: Mapping[str, str], row: EpochRow | None) -> str:
    """Cells aligned on the right, each with room for a mark after it."""
    parts = []
    for name, _, width, _ in shown:
        text, mark = cells[name], " "
        padding = " " * (width - columns(text))
        if row and name == row.improved:
            text, mark = styled(f"{text}*", GREEN), ""
        elif row and is_broken(row.metrics.get(name)):
            text = styled(text, RED)
        parts.append(padding + text + mark)
    return " ".join(parts).rstrip()


def whole_table(rows: list[EpochRow], metrics: MetricColumns, names: list[str]) -> list[str]:
    """Finished rows as plain text, with every column, for a saved notebook."""
    cells = [
        {"\0Epoch": str(row.number), "\0Time": format_duration(row.seconds)}
        | {name: metrics.text(name, row.metrics.get(name)) for name in names}
        for row in rows
    ]
    header = {"\0Epoch": "Epoch", "\0Time": "Time"} | {name: printable(name) for name in names}
    shown = [
        _Column(name, heading, max(columns(one[name]) for one in (header, *cells)), None)
        for name, heading in header.items()
    ]
    body = [clean(_joined(shown, one, row)) for one, row in zip(cells, rows, strict=True)]
    return [_joined(shown, header, None), *body] if body else []
