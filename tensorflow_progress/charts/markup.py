"""HTML for a notebook. It has no script or style sheet, and text takes the page's own colour.

So it looks the same in light and dark themes, in an exported page, and in a notebook that is not
trusted, from which Jupyter strips scripts, style sheets and inline SVG.
"""

import html
from collections.abc import Mapping, Sequence
from itertools import islice

from ..core.direction import split_name
from ..core.formatting import format_duration, printable
from .columns import EpochRow, MetricColumns, is_broken
from .curves import BEST_COLOUR, COLOURS, Trace, svg

MOST_FIGURES = 4
BROKEN_COLOUR = "#e44"
_MOST_UNFOLDED, _LAST_UNFOLDED = 20, 12


def text(value: object) -> str:
    """A user's text, which stays text in a page. `$` and `\\(` would start a formula."""
    escaped = html.escape(printable(str(value)))
    return escaped.replace("$", "<span>$</span>").replace("\\", "<span>\\</span>")


def coloured(markup: str, colour: str) -> str:
    return f'<b style="color:{colour}">{markup}</b>'


def monospaced(markup: str) -> str:
    return markup and f'<div style="font-family:monospace;white-space:pre-wrap">{markup}</div>'


def figures(traces: Sequence[Trace], best: Mapping[str, tuple[float, float]], unit: str) -> str:
    """The first few metrics, each in one picture with its twins, and a ring at its `best`."""
    twins: dict[str, list[Trace]] = {}
    for trace in traces:
        twins.setdefault(split_name(trace.name)[1], []).append(trace)
    return "".join(_figure(group, best, unit) for group in islice(twins.values(), MOST_FIGURES))


def _figure(traces: list[Trace], best: Mapping[str, tuple[float, float]], unit: str) -> str:
    """The names stand above the picture, in the colours of their curves."""
    traces = traces[: len(COLOURS)]
    ring = next((best[trace.name] for trace in reversed(traces) if trace.name in best), None)
    if not (picture := svg(traces, ring, unit)):
        return ""
    names = (coloured(text(one.name), hue) for one, hue in zip(traces, COLOURS, strict=False))
    return (
        f'<div style="display:inline-block;text-align:center">{" &ensp;".join(names)}<br>'
        f'<img alt="curves" src="data:image/svg+xml,{picture.replace("#", "%23")}"></div>'
    )


def epoch_table(rows: Sequence[EpochRow], columns: MetricColumns, names: Sequence[str]) -> str:
    """Every row and column, with each improvement in green."""
    body, timed = [], any(row.seconds is not None for row in rows)  # A CSV log has no times.
    for row in rows:
        cells = [str(row.number), *[format_duration(row.seconds)] * timed]
        for name in names:
            cell = text(columns.text(name, row.metrics.get(name)))
            if is_broken(row.metrics.get(name)):
                cell = coloured(cell, BROKEN_COLOUR)
            cells.append(coloured(cell, BEST_COLOUR) if name == row.improved else cell)
        body.append(cells)
    return table(["Epoch", *["Time"] * timed, *names], body)


def table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """A table of cells that are markup already. HTML needs no end tags for them."""
    head = "".join(f"<th>{text(heading)}" for heading in headings)
    body = "".join(f"<tr><td>{'<td>'.join(cells)}</tr>" for cells in rows)
    return f'<table style="margin:0 0 .5em"><thead><tr>{head}</tr></thead>{body}</table>'


def rows_to_fold(rows: int) -> int:
    """How many of a finished table's first rows are folded away."""
    return rows - _LAST_UNFOLDED if rows > _MOST_UNFOLDED else 0


def folded(label: str, markup: str) -> str:
    """Markup that a click on its label shows."""
    return f"<details><summary>{text(label)}</summary>{markup}</details>"
