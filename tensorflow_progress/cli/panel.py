"""Draws one metric of a plot: its curves, where they break, and their best values."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, MaxNLocator
from matplotlib.transforms import offset_copy

from ..core.direction import Split
from ..core.formatting import format_value
from ..core.metric_names import parse_name
from ..runs import BestPoint, Curve, RunSummary
from .plot_key import BREAK, COLOURS, GREY, STAR, Entries, add_legend, label

Dashes = Literal["-", "--", ":", "-."]
#: Of a run's lines in one panel, the first by this order decides its best epoch.
BY_WEIGHT: tuple[Split, ...] = ("validation", "test", "train")
_BUCKETS = 1000
_GREY_BUCKETS = 150
_DENSE = 300  # A curve of more points is drawn thin, so that others show through.
_SPARSE = 30  # One of no more has a dot at each.
_GREY_REACH = 1.5  # Grey curves may widen the axis by this many times the others' range.


class RunMetric(NamedTuple):
    """One metric of one run."""

    run: RunSummary
    name: str

    @property
    def split(self) -> Split:
        return parse_name(self.name).split

    @property
    def curve(self) -> Curve | None:
        """By epoch or, until an epoch has ended, within the first."""
        return self.run.metrics.curve(self.name) or self.run.metrics.batch_curve(self.name)


def thinned(curve: Curve, buckets: int = _BUCKETS) -> Curve:
    """The curve with only the ends and the extremes of each stretch, so that a spike survives."""
    size = len(curve.x) // buckets + 1
    if size <= 4:
        return curve
    values = np.pad(curve.values, (0, -len(curve.x) % size), "edge").reshape(-1, size)
    gaps = ~np.isfinite(values)
    lows, highs = np.where(gaps, np.inf, values), np.where(gaps, -np.inf, values)
    picks = np.stack([lows.argmin(1), highs.argmax(1), gaps.argmax(1)])
    kept = np.append(picks + np.arange(len(values)) * size, [0, len(curve.x) - 1])
    kept = np.unique(kept.clip(max=len(curve.x) - 1))
    return Curve(curve.x[kept], curve.values[kept])


def draw_one_run(axes: Axes, lines: Sequence[RunMetric]) -> None:
    """A colour for each line, and a legend below the panel."""
    judge = min(lines, key=lambda line: BY_WEIGHT.index(line.split))
    entries: Entries = []
    broke = False
    for index, line in enumerate(lines):
        colour, metrics = COLOURS[index % len(COLOURS)], line.run.metrics
        curve, batches = metrics.curve(line.name), metrics.batch_curve(line.name)
        if curve:
            entries.append((_draw(axes, curve, colour, "-", line is judge), label(line.name)))
        if batches:
            alpha = 0.3 if curve else 1
            (drawn,) = axes.plot(*thinned(batches), color=colour, alpha=alpha, linewidth=0.7)
            entries.append((drawn, f"{label(line.name)} within epochs"))
        broke |= _mark_break(axes, [curve, batches], colour)
        if line is judge and (best := line.run.best.get(line.name)):
            star = _mark_best(axes, line, best, colour)
            entries.append((star, f"best {format_value(best.value)} at {best.where}"))
    entries += [(Line2D([], [], color="black", **BREAK), "became NaN or infinite")] * broke
    # The offset is in points, so that it clears the axis's label in a panel of any height.
    below = offset_copy(axes.transAxes, axes.figure, y=-32, units="points")  # type: ignore[arg-type]
    place = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "bbox_transform": below}
    add_legend(axes, entries, ncols=2, **place)


def draw_compared(
    axes: Axes,
    lines: Sequence[RunMetric],
    colours: Mapping[str, Any],
    dashes: Mapping[Split, Dashes],
    bests: Mapping[tuple[str, str], BestPoint],
) -> set[str]:
    """The runs in `colours` in full, and of each other its main line in grey.

    Returns:
        What the key has to explain: the splits, "best", "break" and "cropped", where they occur.
    """
    by_run: dict[str, dict[Split, RunMetric]] = {}
    for line in lines:  # Of twins such as `loss_step` and `loss_epoch`, the sparser.
        known = by_run.setdefault(line.run.run, {})
        known[line.split] = min(known.get(line.split, line), line, key=_size)
    main = next(split for split in BY_WEIGHT if any(split in own for own in by_run.values()))
    shown: set[str] = set()
    for name, colour in reversed(list(colours.items())):  # The winner is drawn last, on top.
        for split, line in by_run.get(name, {}).items():
            if curve := line.curve:
                _draw(axes, curve, colour, dashes[split], split == main)
                shown |= {split, "break"} if _mark_break(axes, [curve], colour) else {split}
            if best := bests.get((name, line.name)):
                _mark_best(axes, line, best, colour)
                shown.add("best")
    others = (
        own[main].curve for name, own in by_run.items() if name not in colours and main in own
    )
    if greys := [thinned(curve, _GREY_BUCKETS) for curve in others if curve]:
        shown |= {main, *_draw_grey(axes, greys, dashes[main])}
    return shown


def _size(line: RunMetric) -> int:
    return len(line.run.metrics.history.series.get(line.name, ((),))[0]) or 2**62


def _draw_grey(axes: Axes, curves: Sequence[Curve], dashes: Dashes) -> set[str]:
    low, high = axes.dataLim.intervaly
    alpha = max(min(30 / len(curves), 0.9), 0.25)
    style: dict[str, Any] = {"color": GREY, "alpha": alpha, "zorder": 1}
    paths = [np.column_stack(curve) for curve in curves]
    axes.add_collection(LineCollection(paths, linewidth=0.8, linestyle=dashes, **style))
    if dots := [path[0] for path in paths if len(path) == 1]:
        axes.plot(*np.transpose(dots), marker=".", linestyle="", **style)
    shown = {"break" for curve in curves if _mark_break(axes, [curve], GREY)}
    # One run that blew up would otherwise flatten all the rest.
    if axes.get_yscale() == "linear" and low < high:
        reach = _GREY_REACH * (high - low)
        bottom, top = axes.dataLim.intervaly
        if bottom < low - reach or top > high + reach:
            bottom, top = max(bottom, low - reach), min(top, high + reach)
            axes.set_ylim(bottom - (top - bottom) / 25, top + (top - bottom) / 25)
            shown.add("cropped")
    return shown


def _draw(axes: Axes, curve: Curve, colour: Any, dashes: Dashes, strong: bool) -> Line2D:
    style: dict[str, Any] = {"marker": "." if len(curve.x) <= _SPARSE else ""}
    if dashes != "-" and not strong:
        style = {"linewidth": 1, "alpha": 0.6, "marker": "." if len(curve.x) == 1 else ""}
    if len(curve.x) > _DENSE:
        style |= {"linewidth": 0.9, "alpha": 1 if strong else 0.4}
    return axes.plot(*thinned(curve), color=colour, linestyle=dashes, **style)[0]


def _mark_break(axes: Axes, curves: Sequence[Curve | None], colour: Any) -> bool:
    """Puts a cross on the panel's upper edge, where a metric first was NaN or infinite."""
    breaks = [x for one in curves if one for x in one.x[~np.isfinite(one.values)][:1]]
    if breaks:
        at_top = axes.get_xaxis_transform()
        axes.plot(min(breaks), 1, color=colour, transform=at_top, clip_on=False, **BREAK)
    return bool(breaks)


def _mark_best(axes: Axes, line: RunMetric, best: BestPoint, colour: Any) -> Line2D:
    curve = line.run.metrics.curve(line.name)
    assert curve
    x = curve.x[np.argmax(curve.values == best.value)]
    return axes.plot(x, best.value, color=colour, zorder=5, **STAR)[0]


def label_axes(axes: Axes, lines: Sequence[RunMetric], unit: str) -> None:
    first = lines[0].name
    title = first if all(line.name == first for line in lines) else parse_name(first).base
    axes.set_title(label(title), parse_math=False)
    axes.set_xlabel(unit)
    axes.xaxis.set_major_locator(MaxNLocator(7, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
    if unit == "step":
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
