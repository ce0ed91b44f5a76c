"""The status of runs, as a table and as JSON."""

import dataclasses
import math
import sys
from collections.abc import Sequence
from itertools import zip_longest
from pathlib import PurePath
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from ..core.formatting import format_clock, format_duration, format_share, format_value
from ..events.summary import Metrics, RunSummary
from ..events.summary.metric_names import parse_name
from ..events.summary.run_logs import Floats
from .grid import GAP, Cell, headings, line, note, span, widths
from .program import chosen

_COLOURS = {"running": "cyan", "finished": "green", "stopped early": "yellow", "stalled": "red"}
_SPARK_WIDTH = 12
_FEW_RUNS = 3
_MIN_NAME = 14
_sparklines: WeakKeyDictionary[Metrics, dict[str, str]] = WeakKeyDictionary()


def labelled(runs: Sequence[RunSummary], logdir: str) -> list[RunSummary]:
    """The runs, with the one that is `logdir` itself under that name rather than `.`."""
    name = PurePath(logdir).name or "."
    return [dataclasses.replace(run, run=name) if run.run == "." else run for run in runs]


def status_lines(
    runs: Sequence[RunSummary], now: float, width: int, patterns: Sequence[str] = ()
) -> list[str]:
    """The table. Each run's metrics stand beside it or, on a narrow screen, below it."""
    count = 4 if len(runs) <= _FEW_RUNS else 2
    heads = [headings("Run", "State", "Progress", "", "Elapsed", "Left", "Ends")]
    heads += [_run_row(run, now) for run in runs]
    blocks = [[headings("Metric", "Latest", "Best", "", "Trend")]]
    for run in runs:
        names = chosen(run.latest, patterns) if patterns else _main_metrics(run)[:count]
        blocks.append([_metric_row(run, name) for name in names])
    left, right = widths(heads), widths([row for block in blocks for row in block])
    beside = span(left) + GAP + span(right) <= width
    if not beside:
        blocks[0] = []
        for row in (row for block in blocks for row in block):
            row[2] = Cell(row[2].text and f"best {row[2].text}", "dim")
        right = widths([[Cell()] * 5] + [row for block in blocks for row in block])
        _squeeze(left, width, dispensable=(3, 4, 6))
        _squeeze(right, width - GAP, dispensable=(3, 4, 2))
    lines = []
    for head, block in zip(heads, blocks, strict=True):
        first, metrics = line(head, left, [3]), [line(row, right, [1]) for row in block]
        if beside:
            pairs = zip_longest([first], metrics or [""], fillvalue=" " * span(left))
            lines += [(" " * GAP).join(pair) for pair in pairs]
        else:
            lines += [first, *(" " * GAP + text for text in metrics)]
    if any(run.state in ("running", "unknown") and run.fraction is None for run in runs):
        lines += note("For the time left, give the total with --epochs or --steps.", width)
    return [text.rstrip() for text in lines]


def _squeeze(sizes: list[int], width: int, dispensable: Sequence[int]) -> None:
    """Shortens the names in the first column, and drops other columns before they get too short."""
    for column in dispensable:
        if span([min(sizes[0], _MIN_NAME), *sizes[1:]]) > width:
            sizes[column] = 0
    sizes[0] = max(sizes[0] - max(span(sizes) - width, 0), min(sizes[0], 4))


def _main_metrics(run: RunSummary) -> list[str]:
    named = [name for name in run.latest if parse_name(name).kind not in ("other", "setting")]
    # Of twins such as `loss_step` and `loss_epoch`, the first.
    distinct = {parse_name(name)[:2]: name for name in reversed(named or list(run.latest))}
    return [name for name in run.latest if distinct.get(parse_name(name)[:2]) == name]


def state_text(run: RunSummary) -> str:
    """The state, or for an early stop the cause; and whether a loss went NaN."""
    state = run.outcome if run.outcome in ("interrupted", "failed") else run.state
    return f"{state}, NaN" if run.loss_went_nan else state


def progress_text(run: RunSummary) -> str:
    """Such as `3/6 epochs`, `25 epochs` or `step 2,901`."""
    if run.step is not None and run.total_steps and not run.total_epochs:
        return f"step {run.step:,}/{run.total_steps:,}"
    if run.completed_epochs is None:
        return f"step {run.step or 0:,}"
    if run.total_epochs:
        return f"{run.completed_epochs}/{run.total_epochs} epochs"
    return f"{run.completed_epochs} epoch" + "s" * (run.completed_epochs != 1)


def _run_row(run: RunSummary, now: float) -> list[Cell]:
    ended = run.state in ("finished", "stopped early")
    colour = "red" if run.loss_went_nan or run.outcome == "failed" else _COLOURS.get(run.state, "")
    ends = Cell("?" if run.state == "running" else "")
    if run.finish_time is not None:
        ends = Cell(format_clock(run.finish_time, now), "dim" * ended)
    elif run.state != "running" and run.last_time is not None:
        ends = Cell(f"silent {format_duration(max(now - run.last_time, 0))}", "dim")
    return [
        Cell(run.run),
        Cell(state_text(run), colour),
        Cell(progress_text(run)),
        Cell("" if run.fraction is None else format_share(run.fraction)),
        Cell(format_duration(run.elapsed_seconds)),
        Cell("-" if ended else format_duration(run.eta_seconds)),
        ends,
    ]


def _metric_row(run: RunSummary, name: str) -> list[Cell]:
    latest, best = run.latest[name], run.best.get(name)
    where = best and (f"at epoch {best.epoch}" if best.epoch else f"at step {best.step:,}")
    drawn = _sparklines.setdefault(
        run.metrics, {}
    )  # So that an idle `watch` does no work on points.
    if name not in drawn:
        history = run.metrics.history
        points = history.series.get(name)
        if points is None or len(points.values) < 3:
            points = history.batch_series.get(name, points)
        drawn[name] = sparkline(points.values) if points else ""
    return [
        Cell(name),
        Cell(format_value(latest), "" if math.isfinite(latest) else "red"),
        Cell(format_value(best.value) if best else ""),
        Cell(where or "", "dim"),
        Cell(drawn[name], "blue"),
    ]


def sparkline(values: Floats) -> str:
    """The shape of a curve in a few characters, with `!` where it is not finite."""
    if len(values) < 2:
        return ""
    count = min(len(values), _SPARK_WIDTH)
    edges = np.arange(count + 1) * len(values) // count
    with np.errstate(all="ignore"):
        means = np.add.reduceat(values, edges[:-1]) / np.diff(edges)
        finite = means[np.isfinite(means)]
        low, high = (finite.min(), finite.max()) if len(finite) else (0, 0)
        # On a linear scale, a loss that falls by orders of magnitude is one bar and a flat line.
        steep = 0 < 10 * low < high
        heights = (
            np.log(means / low) / np.log(high / low) if steep else (means - low) / (high - low or 1)
        )
    bars = "▁▂▃▄▅▆▇█" if (sys.stdout.encoding or "").lower().startswith("utf") else "_.,-=+*#"
    return "".join(bars[round(one * 7)] if math.isfinite(one) else "!" for one in heights.tolist())


def status_object(run: RunSummary, patterns: Sequence[str] = ()) -> dict[str, Any]:
    """The summary's fields for strict JSON, in which NaN and infinity are `null`."""
    fields = {one.name: getattr(run, one.name) for one in dataclasses.fields(run) if one.repr}
    names = chosen(run.latest, patterns) if patterns else run.latest
    fields["latest"] = _finite({name: run.latest[name] for name in names})
    fields["best"] = {name: run.best[name]._asdict() for name in names if name in run.best}
    return _finite(fields)


def _finite(fields: dict[str, Any]) -> dict[str, Any]:
    return {
        key: None if isinstance(value, float) and not math.isfinite(value) else value
        for key, value in fields.items()
    }
