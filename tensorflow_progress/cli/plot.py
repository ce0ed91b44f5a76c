"""Draws the curves of runs: a panel for each metric, with training and validation together."""

import io
import math
import warnings
from collections.abc import Sequence
from pathlib import PurePath

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure

from ..core.formatting import format_value
from ..core.listing import listed
from ..core.metric_names import by_importance, parse_name
from ..runs import RunSummary
from ..runs.ranking import Entry, Mode, Ranking, differing, main_ranking_metric, own_name, rank
from .panel import BY_WEIGHT, Dashes, RunMetric, draw_compared, draw_one_run, label_axes
from .plot_key import COLOURS, add_legend, label, mark_key, run_key
from .program import chosen

MAX_PANELS = 36
_USUAL_PANELS = 6
_LEADERS = 5  # So many are in colour, where there are more runs than colours.
_DASHES: tuple[Dashes, ...] = ("-", "--", ":")
_Panels = dict[tuple[str, str], list[RunMetric]]


class CurvesFigure(Figure):
    """A figure that a notebook shows even if pyplot was never imported."""

    def _repr_png_(self) -> bytes:
        self.savefig(image := io.BytesIO(), format="png")
        return image.getvalue()


def image_format(path: str) -> str:
    """The format that a file's name asks for."""
    kind = PurePath(path).suffix.lower()[1:]
    if kind not in FigureCanvasBase.get_supported_filetypes():
        raise ValueError(f"End {path!r} in .png, .svg, .pdf or another suffix of an image.")
    return kind


def draw(
    runs: Sequence[RunSummary],
    patterns: Sequence[str],
    *,
    by: str | None = None,
    mode: Mode | None = None,
    log_scale: bool = False,
) -> Figure:
    """The figure, of the metrics that match `patterns` or else of the most telling ones."""
    ranking = _ranking(runs, patterns, by, mode)
    panels = _panels(runs, patterns, by)
    columns = 2 if len(panels) == 4 else min(len(panels), 3)
    rows = math.ceil(len(panels) / columns)
    with rc_context({"font.size": 9}):
        size = max(5 * columns, 7 if len(runs) == 1 else 10), 3.9 * rows + 0.3
        figure = CurvesFigure(figsize=size, dpi=130, layout="constrained")
        for index, ((_, unit), lines) in enumerate(panels.items(), 1):
            axes = figure.add_subplot(rows, columns, index)
            label_axes(axes, lines, unit)
            if log_scale and parse_name(lines[0].name).kind == "loss":
                axes.set_yscale("log")
        drawn = list(zip(figure.axes, panels.values(), strict=True))
        if len(runs) > 1:
            _compare(figure, drawn, runs, ranking)
            return figure
        for axes, lines in drawn:
            draw_one_run(axes, lines)
        if runs[0].run != ".":
            figure.suptitle(label(runs[0].run), fontweight="bold", parse_math=False)
    return figure


def _ranking(
    runs: Sequence[RunSummary], patterns: Sequence[str], by: str | None, mode: Mode | None
) -> Ranking | None:
    """By `by`, or else by the main one of the metrics that are drawn, or else of all."""
    if by is not None:
        return rank(runs, by, mode)
    if mode:
        raise ValueError("A mode needs a metric to rank by.")
    names = {name for run in runs for name in run.latest}
    metric = main_ranking_metric(runs, chosen(names, patterns)) or main_ranking_metric(runs, names)
    return rank(runs, metric) if metric else None


def _compare(
    figure: Figure,
    panels: Sequence[tuple[Axes, list[RunMetric]]],
    runs: Sequence[RunSummary],
    ranking: Ranking | None,
) -> None:
    entries = ranking.entries if ranking else [Entry(r.run, None, r.hparams, (r,)) for r in runs]
    present = {line.run.run for _, lines in panels for line in lines}
    drawn = [entry for entry in entries if entry.name in present]
    leaders = drawn if len(drawn) <= len(COLOURS) else drawn[:_LEADERS]
    colours = {entry.name: colour for entry, colour in zip(leaders, COLOURS, strict=False)}
    splits = {line.split for _, lines in panels for line in lines}
    dashes = dict(zip((split for split in BY_WEIGHT if split in splits), _DASHES, strict=False))
    metric = ranking.metric if ranking else ""
    bests = {(e.name, own_name(e.runs[0], metric) or ""): e.best for e in leaders if e.best}
    shown: set[str] = set()
    for axes, lines in panels:
        shown |= draw_compared(axes, lines, colours, dashes, bests)
    key = run_key(leaders, colours, differing(entries), len(drawn) - len(leaders))
    marks = mark_key(shown, dashes, metric)
    figure.set_figheight(figure.get_figheight() + 0.2 * max(len(key), len(marks)))
    add_legend(figure, key, loc="outside lower left")
    add_legend(figure, marks, loc="outside lower right")
    if (winner := entries[0]).value is not None:
        result = f"{label(metric)} {format_value(winner.value)}"
        result += f" at {winner.best.where}" if winner.best else ""
        ranked = sum(entry.value is not None for entry in entries)
        title = f"Best of {ranked:,} runs: {label(winner.name)}, with {result}"
        figure.suptitle(title, fontweight="bold", parse_math=False)
    if absent := [run.run for run in runs if run.run not in present]:
        warnings.warn(f"Left out, with none of these curves: {listed(absent, 5)}.", stacklevel=4)


def _panels(runs: Sequence[RunSummary], patterns: Sequence[str], by: str | None) -> _Panels:
    """The lines of each metric and unit of progress."""
    lines: dict[str, list[RunMetric]] = {}
    for run in runs:
        for name in run.metrics.history.series | run.metrics.history.batch_series:
            lines.setdefault(name, []).append(RunMetric(run, name))
    names = by_importance(lines)
    telling = [name for name in names if parse_name(name).kind != "setting"]
    if by:
        telling.sort(key=lambda name: parse_name(name).base != parse_name(by).base)
    panels: _Panels = {}
    for name in chosen(names, patterns) if patterns else telling or names:
        for line in lines[name]:
            key = parse_name(name).base, "epoch" if line.run.metrics.by_epoch else "step"
            panels.setdefault(key, []).append(line)
    if not patterns and (spare := list(panels)[_USUAL_PANELS:]):
        left_out = dict.fromkeys(line.name for key in spare for line in panels.pop(key))
        message = f"No room for {listed(list(left_out), 12)}. Choose the metrics to draw."
        warnings.warn(message, stacklevel=4)
    if not panels:
        raise ValueError("There are no curves to draw.")
    if len(panels) > MAX_PANELS:
        raise ValueError(
            f"{len(panels)} panels are too many. Choose {MAX_PANELS} metrics or fewer."
        )
    return panels
