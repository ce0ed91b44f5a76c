"""The status of runs, as a table and as JSON."""

import dataclasses
import math
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import zip_longest
from pathlib import PurePath
from typing import Any

from ..core.formatting import format_clock, format_duration, format_share, format_value, shortened
from ..core.hangs import format_hang
from ..core.listing import listed
from ..core.metric_names import parse_name, with_main_score
from ..core.time_left import format_range
from ..core.values import strict
from ..runs import RunSummary
from ..runs.follower import prefixed
from ..runs.ranking import main_ranking_metric
from ..runs.state_text import progress_text, state_text
from .grid import GAP, Cell, headings, line, note, span, widths
from .program import chosen
from .sparkline import trend

_COLOURS = {"running": "cyan", "finished": "green", "stopped early": "yellow", "stalled": "red"}
_FEW_RUNS = 3
_MIN_NAME = 14
_DAY = 86400
_MAX_CAUSES, _MAX_ERROR = 5, 300


def labelled(runs: Sequence[RunSummary], logdirs: Sequence[str]) -> list[RunSummary]:
    """The runs, with the one that is the only path itself under that name rather than `.`."""
    name = (len(set(logdirs)) == 1 and PurePath(logdirs[0]).name) or "."
    return [
        dataclasses.replace(run, run=prefixed(name, run.run))
        if run.run == "." or run.run.startswith("#")
        else run
        for run in runs
    ]


def status_lines(
    runs: Sequence[RunSummary],
    now: float,
    width: int,
    patterns: Sequence[str] = (),
    most: int | None = None,
) -> list[str]:
    """The table. Up to `most` metrics of a run stand beside it or, on a narrow screen, below."""
    count = 4 if len(runs) <= _FEW_RUNS else 2
    heads = [headings("Run", "State", "Progress", "", "Elapsed", "Left", "Ends")]
    heads += [_run_row(run, now) for run in runs]
    blocks = [[headings("Metric", "Latest", "Best", "", "Trend")]]
    left_out: dict[str, None] = {}
    for run in runs:
        names = chosen(run.latest, patterns) if patterns else _main_metrics(run)[:count]
        if most == 1 and not patterns:
            names = [main_ranking_metric([run], run.latest) or name for name in names[:1]]
        elif not patterns:
            names = with_main_score(names, run.latest)
        blocks.append([_metric_row(run, name) for name in names[:most]])
        if not patterns and most is None:
            left_out |= dict.fromkeys(name for name in run.latest if name not in names)
    left, right = widths(heads), widths([row for block in blocks for row in block])
    if most == 1:
        left, right = _on_one_line(left, right, width)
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
    lines += [text for one in _notes(runs, list(left_out)) for text in note(one, width)]
    return [text.rstrip() for text in lines]


def _notes(runs: Sequence[RunSummary], left_out: Sequence[str]) -> Iterator[str]:
    causes = [f"{run.run}: {cause}" for run in runs for cause in _causes(run)]
    yield from causes[:_MAX_CAUSES]
    if len(causes) > _MAX_CAUSES:
        yield f"{len(causes) - _MAX_CAUSES:,} more errors and NaNs. Choose with --run."
    if left_out:
        yield f"Not shown: {listed(left_out, 3)}. Choose with --metric."
    if names := [run.run for run in runs if run.started_over]:
        yield f"More than one run in {listed(names, 3)}: the latest is shown. `compare` shows each."
    timed = (run for run in runs if run.elapsed_seconds is not None)
    if any(run.state in ("running", "unknown") and run.fraction is None for run in timed):
        yield "For the time left, give the total with --epochs or --steps."


def _on_one_line(left: list[int], right: list[int], width: int) -> tuple[list[int], list[int]]:
    """The sizes of the columns of runs and of metrics, squeezed to fit side by side if they can."""
    sizes, first = left + right, len(left)
    _squeeze(sizes, width, dispensable=(first + 4, 3, first + 3, 6, 4, first + 1, 2))
    return (sizes[:first], sizes[first:]) if span(sizes) <= width else (left, right)


def _causes(run: RunSummary) -> Iterator[str]:
    if run.first_nan:
        yield f"{run.first_nan}."
    if run.error:
        yield f"failed with {shortened(run.error, _MAX_ERROR)}"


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


def _run_row(run: RunSummary, now: float) -> list[Cell]:
    ended = run.state in ("finished", "stopped early")
    colour = "red" if run.loss_went_nan or run.outcome == "failed" else _COLOURS.get(run.state, "")
    if run.outcome == "paused" and not run.loss_went_nan:
        colour = "yellow"
    ends = Cell("?" if run.state == "running" else "")
    silence = 0.0 if run.last_time is None else max(now - run.last_time, 0)
    if run.finish_time is not None:
        ends = Cell(format_clock(run.finish_time, now), "dim" * ended)
    elif run.hung_for:
        ends = Cell(format_hang(run.hung_for), "red")
    elif run.state != "running" and run.last_time is not None:
        since = f"since {datetime.fromtimestamp(run.last_time):%Y-%m-%d}"
        ends = Cell(f"silent {format_duration(silence) if silence < 7 * _DAY else since}", "dim")
    elapsed = run.elapsed_seconds
    if elapsed is not None and run.state == "running":
        elapsed += silence
    return [
        Cell(run.run),
        Cell(state_text(run), colour),
        Cell(progress_text(run)),
        Cell("" if run.fraction is None else format_share(run.fraction)),
        Cell(format_duration(elapsed)),
        Cell(
            "-" if ended or run.hung_for else format_range(run.soonest_eta_seconds, run.eta_seconds)
        ),
        ends,
    ]


def _metric_row(run: RunSummary, name: str) -> list[Cell]:
    latest, best = run.latest[name], run.best.get(name)
    # The mean of an unfinished epoch may beat the best, which is of whole epochs.
    is_mean = name in run.metrics.in_progress and parse_name(name).kind != "setting"
    unsettled = is_mean and math.isfinite(latest)
    return [
        Cell(name),
        Cell("~" * unsettled + format_value(latest), "" if math.isfinite(latest) else "red"),
        Cell(format_value(best.value) if best else ""),
        Cell(f"at {best.where}" if best else "", "dim"),
        Cell(trend(run.metrics, name), "blue"),
    ]


def status_object(run: RunSummary, patterns: Sequence[str] = ()) -> dict[str, Any]:
    """The summary's fields for strict JSON, in which NaN and infinity are `null`."""
    fields = {one.name: getattr(run, one.name) for one in dataclasses.fields(run) if one.repr}
    names = chosen(run.latest, patterns) if patterns else run.latest
    fields["latest"] = {name: run.latest[name] for name in names}
    fields["best"] = {name: run.best[name]._asdict() for name in names if name in run.best}
    fields["first_nan"] = run.first_nan and run.first_nan._asdict()
    return dict(strict(fields))
