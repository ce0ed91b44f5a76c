"""Draws one metric of a plot: its curves, where they break, and their best values."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, MaxNLocator

from ..core.direction import Split
from ..core.formatting import format_value, printable
from ..core.metric_names import parse_name
from ..runs import Curve, RunSummary
from .grid import shortened

# The ten strong colours first, then their pale twins.
COLOURS = [colormaps["tab20"](2 * index % 20 + index // 10) for index in range(20)]
DASHES: dict[Split, Literal["-", "--", ":"]] = {"train": "-", "validation": "--", "test": ":"}
STAR: dict[str, Any] = {"marker": "*", "linestyle": "", "markersize": 13, "mec": "k", "mew": 0.6}
_BUCKETS = 1000
_DENSE = 300  # A curve of more points is drawn thin, so that others show through.
_SPARSE = 30  # One of no more has a dot at each.

Entries = list[tuple[Line2D, str]]


class RunMetric(NamedTuple):
    """One metric of one run, which is at `place` among the runs."""

    place: int
    run: RunSummary
    name: str

    @property
    def split(self) -> Split:
        return parse_name(self.name).split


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


def draw_panel(axes: Axes, lines: Sequence[RunMetric], unit: str, *, compare: bool) -> None:
    """Colours tell runs apart if they `compare`, and otherwise the lines of the one run."""
    # Of a run's lines here, the one on validation data decides its best epoch.
    by_weight = sorted(lines, key=lambda line: ["validation", "test", "train"].index(line.split))
    judges = {line.place: line.name for line in reversed(by_weight)}
    entries: Entries = []
    for index, line in enumerate(lines):
        colour = COLOURS[(line.place if compare else index) % len(COLOURS)]
        judge = judges[line.place] == line.name
        entries += _draw_curves(axes, line, colour, DASHES[line.split] if compare else "-", judge)
        if judge:
            entries += _mark_best(axes, line, colour)
    first = lines[0].name
    title = first if all(line.name == first for line in lines) else parse_name(first).base
    axes.set(title=label(title), xlabel=unit)
    axes.xaxis.set_major_locator(MaxNLocator(7, integer=True, steps=[1, 2, 5, 10]))
    if unit == "step":
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
    if not compare:
        add_legend(axes, entries, loc="best")


def _draw_curves(axes: Axes, line: RunMetric, colour: Any, dashes: str, strong: bool) -> Entries:
    curve, batches = line.run.metrics.curve(line.name), line.run.metrics.batch_curve(line.name)
    entries = []
    if curve:
        style: dict[str, Any] = {"marker": "." if len(curve.x) <= _SPARSE else ""}
        if len(curve.x) > _DENSE:
            style |= {"linewidth": 0.9, "alpha": 1 if strong else 0.4}
        (drawn,) = axes.plot(*thinned(curve), color=colour, linestyle=dashes, **style)
        entries.append((drawn, label(line.name)))
    if batches:
        alpha = 0.3 if curve else 1
        (drawn,) = axes.plot(*thinned(batches), color=colour, alpha=alpha, linewidth=0.7)
        entries.append((drawn, f"{label(line.name)} within epochs"))
    if breaks := [
        x for one in (curve, batches) if one for x in one.x[~np.isfinite(one.values)][:1]
    ]:
        axes.axvline(min(breaks), color=colour, linestyle=":", linewidth=1)
        at_top = axes.get_xaxis_transform()
        axes.text(min(breaks), 0.98, "NaN ", color=colour, ha="right", va="top", transform=at_top)
    return entries


def _mark_best(axes: Axes, line: RunMetric, colour: Any) -> Entries:
    curve, best = line.run.metrics.curve(line.name), line.run.best.get(line.name)
    if not (curve and best):
        return []
    x = curve.x[np.argmax(curve.values == best.value)]
    (star,) = axes.plot(x, best.value, color=colour, zorder=5, **STAR)
    return [(star, f"best {format_value(best.value)} at {best.where}")]


def add_legend(to: Axes | Figure, entries: Entries, **options: Any) -> None:
    """The labels are set afterwards, since some versions drop one that starts with `_`."""
    legend = to.legend([handle for handle, _ in entries], ["x"] * len(entries), **options)
    for text, (_, name) in zip(legend.get_texts(), entries, strict=True):
        text.set_text(name)


def label(name: str) -> str:
    """A user's name for something, as short plain text."""
    return shortened(printable(name), 40)
