"""Draws the curves of runs: a panel for each metric, with training and validation together."""

import math
from collections.abc import Sequence
from pathlib import PurePath

from matplotlib import rc_context
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ..core.listing import listed
from ..core.metric_names import by_importance, parse_name
from ..runs import RunSummary
from .panel import COLOURS, DASHES, STAR, Entries, RunMetric, add_legend, draw_panel, label
from .program import chosen, say

MAX_RUNS = len(COLOURS)
MAX_PANELS = 36
_USUAL_PANELS = 6


def image_format(path: str) -> str:
    """The format that a file's name asks for."""
    kind = PurePath(path).suffix.lower()[1:]
    if kind not in FigureCanvasBase.get_supported_filetypes():
        raise ValueError(f"End {path!r} in .png, .svg, .pdf or another suffix of an image.")
    return kind


def draw(runs: Sequence[RunSummary], patterns: Sequence[str], *, log_scale: bool = False) -> Figure:
    """The figure, of the metrics that match `patterns` or else of the most telling ones."""
    if len(runs) > MAX_RUNS:
        raise ValueError(
            f"{len(runs)} runs are too many to tell apart. Choose {MAX_RUNS} or fewer with --run."
        )
    panels = _panels(runs, patterns)
    if not panels:
        raise ValueError("There are no curves to draw.")
    if len(panels) > MAX_PANELS:
        raise ValueError(
            f"{len(panels)} panels are too many. Choose {MAX_PANELS} or fewer with --metric."
        )
    columns = 2 if len(panels) == 4 else min(len(panels), 3)
    rows = math.ceil(len(panels) / columns)
    with rc_context({"text.parse_math": False, "font.size": 9}):  # A `$` in a name is text.
        size = max(5 * columns, 7), max(3.6 * rows + 0.6, 0.22 * (len(runs) + 5))
        figure = Figure(figsize=size, dpi=130, layout="constrained")
        for index, ((_, unit), lines) in enumerate(panels.items(), 1):
            axes = figure.add_subplot(rows, columns, index)
            draw_panel(axes, lines, unit, compare=len(runs) > 1)
            if log_scale and parse_name(lines[0].name).kind == "loss":
                axes.set_yscale("log")
        if len(runs) > 1:
            drawn = [line for lines in panels.values() for line in lines]
            add_legend(figure, _key(drawn), loc="outside right upper", frameon=False)
        elif runs[0].run != ".":
            figure.suptitle(label(runs[0].run), fontweight="bold")
    return figure


def _panels(
    runs: Sequence[RunSummary], patterns: Sequence[str]
) -> dict[tuple[str, str], list[RunMetric]]:
    """The lines of each metric and unit of progress."""
    lines: dict[str, list[RunMetric]] = {}
    for place, run in enumerate(runs):
        for name in run.metrics.history.series | run.metrics.history.batch_series:
            lines.setdefault(name, []).append(RunMetric(place, run, name))
    names = by_importance(lines)
    telling = [name for name in names if parse_name(name).kind != "setting"]
    panels: dict[tuple[str, str], list[RunMetric]] = {}
    for name in chosen(names, patterns) or telling or names:
        for line in lines[name]:
            key = parse_name(name).base, "epoch" if line.run.metrics.by_epoch else "step"
            panels.setdefault(key, []).append(line)
    if not patterns and (spare := list(panels)[_USUAL_PANELS:]):
        left_out = dict.fromkeys(line.name for key in spare for line in panels.pop(key))
        say(f"No room for {listed(list(left_out), 12)}. Choose with --metric.")
    return panels


def _key(lines: list[RunMetric]) -> Entries:
    """What colours and dashes stand for when runs are compared."""
    names = sorted({line.place: line.run.run for line in lines}.items())
    splits = [split for split in DASHES if any(line.split == split for line in lines)]
    return [
        *((Line2D([], [], color=COLOURS[place], linewidth=3), label(run)) for place, run in names),
        *((Line2D([], [], color="black", linestyle=DASHES[split]), split) for split in splits),
        (Line2D([], [], color="black", **STAR), "best"),
    ]
