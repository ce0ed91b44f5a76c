"""Draws the curves of runs: a panel for each metric, with training and validation together."""

import math
from collections.abc import Sequence
from pathlib import PurePath
from typing import Literal

import numpy as np
from matplotlib import colormaps, rc_context
from matplotlib.axes import Axes
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, MaxNLocator

from ..core.formatting import format_value, printable
from ..events.summary import Curve, RunSummary
from ..events.summary.metric_names import by_importance, parse_name
from .grid import shortened
from .program import chosen

MAX_RUNS = 20
MAX_PANELS = 36
_USUAL_PANELS = 6
_BUCKETS = 1000
_DENSE = 300  # A curve of more points is drawn thin, so that others show through.
_DASHES: dict[str, Literal["-", "--", ":"]] = {"train": "-", "validation": "--", "test": ":"}
# The ten strong colours first, then their pale twins.
_COLOURS = [colormaps["tab20"](2 * index % 20 + index // 10) for index in range(MAX_RUNS)]

_Line = tuple[int, RunSummary, str]


def image_format(path: str) -> str:
    """The format that a file's name asks for."""
    kind = PurePath(path).suffix.lower()[1:]
    if kind not in FigureCanvasBase.get_supported_filetypes():
        raise ValueError(f"End {path!r} in .png, .svg, .pdf or another suffix of an image.")
    return kind


def thinned(curve: Curve) -> Curve:
    """The curve with only the ends and the extremes of each stretch, so that a spike survives."""
    size = len(curve.x) // _BUCKETS + 1
    if size <= 4:
        return curve
    values = np.pad(curve.values, (0, -len(curve.x) % size), "edge").reshape(-1, size)
    gaps = ~np.isfinite(values)
    lows, highs = np.where(gaps, np.inf, values), np.where(gaps, -np.inf, values)
    picks = np.stack([lows.argmin(1), highs.argmax(1), gaps.argmax(1)])
    kept = np.append(picks + np.arange(len(values)) * size, [0, len(curve.x) - 1])
    kept = np.unique(kept.clip(max=len(curve.x) - 1))
    return Curve(curve.x[kept], curve.values[kept])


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
        size = max(5 * columns, 7), 3.6 * rows + 0.6
        figure = Figure(figsize=size, dpi=130, layout="constrained")
        for index, ((_, unit), lines) in enumerate(panels.items(), 1):
            axes = figure.add_subplot(rows, columns, index)
            _draw_panel(axes, lines, unit, compare=len(runs) > 1)
            if log_scale and parse_name(lines[0][2]).kind == "loss":
                axes.set_yscale("log")
        if len(runs) > 1:
            _add_legend(figure, runs, [line for lines in panels.values() for line in lines])
    return figure


def _panels(
    runs: Sequence[RunSummary], patterns: Sequence[str]
) -> dict[tuple[str, str], list[_Line]]:
    """The lines of each metric and unit of progress."""
    lines: dict[str, list[_Line]] = {}
    for index, run in enumerate(runs):
        for name in run.metrics.history.series | run.metrics.history.batch_series:
            lines.setdefault(name, []).append((index, run, name))
    names = by_importance(lines)
    telling = [name for name in names if parse_name(name).kind != "setting"]
    panels: dict[tuple[str, str], list[_Line]] = {}
    for name in chosen(names, patterns) or telling or names:
        for line in lines[name]:
            key = parse_name(name).base, "epoch" if line[1].metrics.by_epoch else "step"
            if patterns or key in panels or len(panels) < _USUAL_PANELS:
                panels.setdefault(key, []).append(line)
    return panels


def _draw_panel(axes: Axes, lines: list[_Line], unit: str, *, compare: bool) -> None:
    handles, labels = [], []
    # Of a run's lines here, the one on held-out data decides its best epoch.
    judges = {
        index: name for index, _, name in reversed(lines) if parse_name(name).split == "train"
    }
    judges |= {
        index: name for index, _, name in reversed(lines) if parse_name(name).split != "train"
    }
    for place, (index, run, name) in enumerate(lines):
        colour = _COLOURS[(index if compare else place) % len(_COLOURS)]
        dashes = _DASHES[parse_name(name).split] if compare else "-"
        curve, batches = run.metrics.curve(name), run.metrics.batch_curve(name)
        drawn = []
        if batches:
            drawn = axes.plot(
                *thinned(batches), color=colour, alpha=0.3 if curve else 1, linewidth=0.7
            )
        if curve:
            dense, marker = len(curve.x) > _DENSE, "." if len(curve.x) <= 30 else ""
            drawn = axes.plot(
                *thinned(curve),
                color=colour,
                linestyle=dashes,
                marker=marker,
                linewidth=0.8 if dense else 1.5,
                alpha=0.8 if dense else 1,
            )
        handles.append(drawn[0])
        labels.append(_label(name))
        broken = [one.x[~np.isfinite(one.values)][:1] for one in (curve, batches) if one]
        if len(places := np.concatenate(broken)):
            axes.axvline(places.min(), color=colour, linestyle=":", linewidth=1)
            axes.text(
                places.min(),
                0.98,
                "NaN ",
                color=colour,
                ha="right",
                va="top",
                transform=axes.get_xaxis_transform(),
            )
        if curve and (best := run.best.get(name)) and judges[index] == name:
            x = curve.x[np.argmax(curve.values == best.value)]
            handles += axes.plot(
                x,
                best.value,
                "*",
                color=colour,
                markersize=13,
                markeredgecolor="black",
                markeredgewidth=0.6,
                zorder=5,
            )
            where = f"epoch {best.epoch}" if best.epoch else f"step {best.step:,}"
            labels.append(f"best {format_value(best.value)} at {where}")
    title = parse_name(lines[0][2]).base if len({name for *_, name in lines}) > 1 else lines[0][2]
    axes.set(title=_label(title), xlabel=unit)
    axes.xaxis.set_major_locator(MaxNLocator(7, integer=True, steps=[1, 2, 5, 10]))
    if unit == "step":
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
    if not compare:
        _name(axes.legend(handles, ["x"] * len(labels), frameon=False), labels)


def _add_legend(figure: Figure, runs: Sequence[RunSummary], lines: list[_Line]) -> None:
    indices = sorted({index for index, _, _ in lines})
    splits = [
        split for split in _DASHES if any(parse_name(name).split == split for *_, name in lines)
    ]
    handles = [Line2D([], [], color=_COLOURS[index], linewidth=3) for index in indices]
    handles += [Line2D([], [], color="black", linestyle=_DASHES[split]) for split in splits]
    handles.append(Line2D([], [], color="black", marker="*", markersize=11, linestyle=""))
    labels = [*(_label(runs[index].run) for index in indices), *splits, "best"]
    _name(
        figure.legend(handles, ["x"] * len(labels), loc="outside right upper", frameon=False),
        labels,
    )


def _name(legend: Legend, labels: list[str]) -> None:
    """Sets the labels afterwards, since some versions drop one that starts with `_`."""
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set_text(label)


def _label(name: str) -> str:
    return shortened(printable(name), 40)
