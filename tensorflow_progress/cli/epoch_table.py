"""One run, epoch by epoch or, if it has none, at some of its steps."""

import math
from collections.abc import Sequence
from datetime import datetime
from itertools import pairwise

import numpy as np

from ..core.formatting import format_duration, format_rate, format_value
from ..core.listing import listed
from ..core.time_left import format_range
from ..runs import RunSummary
from ..runs.points import joined, one_per_step
from ..runs.state_text import progress_text, state_text
from .grid import Cell, headings, line, note, span, widths
from .program import chosen

_STEP_ROWS = 20
_MIN_HEADING = 16
_MIN_COLUMN = 4


def summary_lines(run: RunSummary, width: int, patterns: Sequence[str]) -> list[str]:
    """A heading and the table, with as many metrics as fit."""
    names = chosen(run.latest, patterns) if patterns else list(run.latest)
    by_epoch = {name for epoch in run.epochs for name in epoch.metrics}
    in_table = by_epoch or run.metrics.history.series
    apart = [f"{name} {format_value(run.latest[name])}" for name in names if name not in in_table]
    names = [name for name in names if name in in_table]
    fitting = names[: max(width // _MIN_COLUMN, 1)]
    columns = _epoch_columns(run, fitting) if run.epochs else _step_columns(run, fitting)
    rows = list(zip(*columns, strict=True))
    sizes, fixed = widths(rows), len(rows[0]) - len(fitting)
    shown = len(sizes)
    if span(sizes) > width:
        sizes = [min(size, max(_MIN_HEADING, width // 3)) for size in sizes]
        while shown > fixed + 1 and span(sizes[:shown]) > width:
            shown -= 1
    if not run.epochs and shown < len(sizes):  # Hidden metrics need no row for their best.
        rows = list(zip(*_step_columns(run, names[: shown - fixed]), strict=True))
    notes = [f"Also: {', '.join(apart)}"] if apart else []
    if hidden := names[shown - fixed :]:
        notes.append(f"No room for {listed(hidden, 12)}. Choose with --metric.")
    table = [line(row[:shown], sizes[:shown], range(shown)).rstrip() for row in rows]
    return [
        *note(_heading(run), width, "bold"),
        *(table if len(rows) > 1 else []),
        *(text for one in notes for text in note(one, width)),
    ]


def _heading(run: RunSummary) -> str:
    facts = [state_text(run), progress_text(run)]
    if run.elapsed_seconds is not None:
        facts[-1] += f" in {format_duration(run.elapsed_seconds)}"
    if run.seconds_per_epoch:
        facts.append(f"{format_duration(run.seconds_per_epoch)}/epoch")
    elif run.seconds_per_step:
        facts.append(format_rate(1 / run.seconds_per_step))
    if run.eta_seconds:
        facts.append(f"{format_range(run.soonest_eta_seconds, run.eta_seconds)} left")
    if run.start_time is not None:
        facts.append(f"began {datetime.fromtimestamp(run.start_time):%Y-%m-%d %H:%M}")
    if run.started_over:
        facts.append("after an earlier run in this folder")
    return f"{run.run}: {', '.join(facts)}"


def _column(run: RunSummary, name: str, values: list[float | None], settled: int) -> list[Cell]:
    """A metric's cells, with a star on the best of the first `settled`."""
    cells = [
        Cell()
        if one is None
        else Cell(f"{format_value(one)} ", "" if math.isfinite(one) else "red")
        for one in values
    ]
    if best := run.best.get(name):
        sign = -1 if best.higher_is_better else 1
        rows = enumerate(values[:settled])
        scores = [(sign * one, row) for row, one in rows if one is not None and math.isfinite(one)]
        if len(scores) > 1:
            row = min(scores)[1]
            cells[row] = Cell(f"{format_value(values[row])}*", "green")
    return [*headings(f"{name} "), *cells]


def _clock(times: Sequence[float]) -> list[Cell]:
    """Local times, with the day if they span more than one."""
    moments = [datetime.fromtimestamp(time) for time in times]
    pattern = "%H:%M:%S" if len({moment.date() for moment in moments}) < 2 else "%m-%d %H:%M"
    return [Cell(moment.strftime(pattern), "dim") for moment in moments]


def _epoch_columns(run: RunSummary, names: list[str]) -> list[list[Cell]]:
    epochs = run.epochs
    times = [one.wall_time for one in epochs if one.wall_time is not None]
    ended, settled = _clock(times) or [Cell()] * len(epochs), len(epochs)
    if not epochs[-1].complete:
        ended[-1] = Cell("not yet" if run.state == "running" else "cut off", "dim")
        settled -= 1
    columns = [[*headings("Epoch"), *(Cell(str(one.number)) for one in epochs)]]
    if run.elapsed_seconds is not None:
        columns.append([*headings("Time"), *(Cell(format_duration(one.seconds)) for one in epochs)])
    if any(cell.text for cell in ended):
        columns.append([*headings("Ended"), *ended])
    return [
        *columns,
        *(_column(run, name, [one.metrics.get(name) for one in epochs], settled) for name in names),
    ]


def _step_columns(run: RunSummary, names: list[str]) -> list[list[Cell]]:
    """Rows at evenly spread points and at each best, with the last values since the row before."""
    series = [run.metrics.history.series[name] for name in names]
    if not series:
        return [headings("Step")]
    densest = max(series, key=lambda points: len(points.steps))
    spread = np.linspace(0, len(densest.steps) - 1, _STEP_ROWS).round().astype(int)
    last = max(series, key=lambda points: points.steps[-1])
    rows = [densest.pick(spread), last.pick(slice(-1, None))]
    for name, points in zip(names, series, strict=True):
        if best := run.best.get(name):
            rows.append(points.pick(points.steps.searchsorted([best.step])))
    steps, times, _ = one_per_step(joined(reversed(rows)))
    columns = [[*headings("Step"), *(Cell(f"{step:,}") for step in steps)]]
    if run.metrics.history.has_dates:
        columns.append([*headings("Logged"), *_clock(times.tolist())])
    for name, points in zip(names, series, strict=True):
        ends = pairwise([0, *points.steps.searchsorted(steps, "right")])
        values = [float(points.values[end - 1]) if end > begin else None for begin, end in ends]
        columns.append(_column(run, name, values, len(values)))
    return columns
