"""Reads a log of ours, which states its plan, its pace and its end."""

import json
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..events import run_record
from ..events.run_record import RunEnd, RunStart
from .attempts import Attempts
from .history import MAX_EPOCH, EpochColumns, History
from .log_file import LogFile
from .points import Points, joined
from .run_logs import RunLog
from .tags import BATCH_TAG, EPOCH_TAG, EVALUATION_TAG, curves, named_by, parts_by_metric, tag_parts
from .timing import pace

_MISSED_HEARTBEATS = 3
_DELIVERY_SECONDS = 15  # For a point to reach the file, and the file the reader.
_NONE = joined([])


class _Fit(NamedTuple):
    """One attempt, which has a file to itself."""

    file: LogFile
    plan: RunStart
    began: float
    end: RunEnd | None = None
    ended: float = math.inf

    def points(self, tag: str) -> Points:
        points = self.file.series.get(tag, _NONE)
        return points.pick(np.isfinite(points.values) & (points.values >= 0))

    def last(self, tag: str) -> float | None:
        values = self.points(tag).values
        return float(values[-1]) if len(values) else None

    @property
    def last_time(self) -> float:
        if self.end:
            return self.ended
        # The maximum over all tags could date from before the clock was set back.
        pulse = self.points(run_record.ELAPSED_TAG).times
        return float(pulse[-1]) if len(pulse) else self.began

    def is_followed_by(self, file: LogFile) -> bool:
        """Whether a file is from an `evaluate` after the run, which is no part of it."""
        # Times alone would mislead if the clock was set back during the run.
        return file.first_time > self.ended and all(
            EVALUATION_TAG.fullmatch(tag) and len(points.steps) == 1
            for tag, points in file.series.items()
        )

    def seconds_until(self, tag: str | None, cutoff: float) -> float:
        """Its training time up to `cutoff`, which is a value of `tag` or, with no tag, a step."""
        elapsed = self.points(run_record.ELAPSED_TAG)
        if tag:
            marks = self.points(tag)
            cutoff = marks.steps[marks.values >= cutoff].astype(float).min(initial=math.inf)
        if not len(elapsed.steps):
            return 0.0
        index = int(elapsed.steps.searchsorted(cutoff, "right"))
        return float(elapsed.values[max(index - 1, 0)])


def own_history(log: RunLog, complain: Callable[[str], object]) -> History | None:
    """The run's history, or `None` if its latest attempt has no run record that we can read."""
    fits = [fit for file in log.training if (fit := _read_records(file, complain))]
    if not fits:
        return None
    last = fits[-1]
    later = log.training[log.training.index(last.file) + 1 :]
    unread = any(text.tag == run_record.RUN_TAG for file in later for text in file.texts)
    if unread or any(file.series and file.opened > last.last_time for file in later):
        return None
    log = RunLog(log.training, [file for file in log.held_out if not last.is_followed_by(file)])
    step = max(
        [last.end.global_step if last.end else last.plan.global_step]
        + [int(points.steps[-1]) for tag, points in last.file.series.items() if _by_step(tag)]
    )
    history = History(
        start=None,
        last_time=last.last_time,
        patience=_MISSED_HEARTBEATS * last.plan.heartbeat_seconds + _DELIVERY_SECONDS,
        step=step,
        steps_done=step,
        outcome=last.end.outcome if last.end else None,
        error=last.end.error if last.end else None,
        says_how_it_ends=True,
    )
    hangs = last.points(run_record.HUNG_TAG)
    hung_at = hangs.times[-1] if len(hangs.times) else -math.inf
    if hung_at >= last.last_time and not last.end:
        history.hung_for = float(hangs.values[-1])
    if rate := last.last(run_record.RATE_TAG):
        history.seconds_per_step = 1 / rate
    if len((etas := last.points(run_record.ETA_TAG)).values):
        age = 0 if hung_at > etas.times[-1] else max(last.last_time - etas.times[-1], 0)
        history.eta = float(etas.values[-1] - age)
        soonest = last.points(run_record.SOONEST_ETA_TAG)
        if len(soonest.values) and soonest.times[-1] == etas.times[-1]:
            history.soonest_eta = float(soonest.values[-1] - age)

    has_epochs = last.plan.epochs is not None or any(
        tag == run_record.EPOCHS_TAG or EPOCH_TAG.fullmatch(tag) for tag in last.file.series
    )
    firsts = [fit.plan.initial_epoch if has_epochs else fit.plan.global_step for fit in fits]
    # On a coarse clock, one fit's last validation may have the very time at which the next began.
    began = np.nextafter([fit.began for fit in fits], math.inf)
    attempts = Attempts([fit.file for fit in fits], began, np.array(firsts, float))
    alive = list(zip(fits, attempts.cutoffs, firsts, strict=True))[attempts.first_alive :]
    history.start, history.attempts = alive[0][0].began, attempts
    history.elapsed = sum(
        fit.seconds_until(run_record.EPOCHS_TAG if has_epochs else None, cutoff)
        for fit, cutoff, first in alive
        if first < cutoff
    )
    for fit, _, _ in alive:
        history.directions |= _read_directions(fit.file, complain)
    if has_epochs:
        _add_epochs(history, log, fits, attempts)
    else:
        history.total_steps = last.plan.steps
        history.series = curves(parts_by_metric(log, named_by(BATCH_TAG, EVALUATION_TAG)), attempts)
        elapsed = last.points(run_record.ELAPSED_TAG)
        measured = pace(np.diff(elapsed.values), np.diff(elapsed.steps))
        history.seconds_per_step = history.seconds_per_step or measured
    return history


def _by_step(tag: str) -> bool:
    return tag in (run_record.ELAPSED_TAG, run_record.EPOCHS_TAG) or tag.startswith("batch_")


def _read_records(file: LogFile, complain: Callable[[str], object]) -> _Fit | None:
    fit = None
    for text in file.texts:
        if text.tag != run_record.RUN_TAG:
            continue
        try:
            record = run_record.decode(text.text)
        except ValueError as error:
            complain(f"A run record in {file.name} is left out: {error}")
            continue
        if isinstance(record, RunStart):
            if fit is None or record != fit.plan:  # A writer repeats it if its file is deleted.
                fit = _Fit(file, record, text.wall_time)
        elif fit:
            fit = fit._replace(end=record, ended=text.wall_time)
    return fit


def _read_directions(file: LogFile, complain: Callable[[str], object]) -> dict[str, str]:
    directions: dict[str, str] = {}
    for text in file.texts:
        if text.tag == run_record.DIRECTIONS_TAG:
            try:
                stated = json.loads(text.text).items()
                directions |= {name: mode for name, mode in stated if mode in ("min", "max")}
            except (ValueError, AttributeError, RecursionError):
                complain(f"The directions in {file.name} are left out: they are no JSON object")
    return directions


def _add_epochs(history: History, log: RunLog, fits: list[_Fit], attempts: Attempts) -> None:
    last = fits[-1]
    history.total_epochs = last.plan.epochs
    history.series = curves(parts_by_metric(log, named_by(EPOCH_TAG)), attempts)
    timed = attempts.merged(tag_parts(log.training, run_record.EPOCH_SECONDS_TAG))
    timed = timed.pick(np.isfinite(timed.values) & (timed.values >= 0))
    # Epochs of another writer, from before this run was resumed, have metrics but no duration.
    ends = joined([timed, *history.series.values()])
    indices, where = np.unique(ends.steps, return_index=True)
    possible = (indices >= 0) & (indices < MAX_EPOCH)
    indices, where = indices[possible], where[possible]
    seconds = np.where(where < len(timed.steps), ends.values[where], math.nan)
    epochs = EpochColumns(indices + 1, indices, seconds, ends.times[where])

    completed = max([last.plan.initial_epoch, *epochs.numbers[-1:].tolist()])
    if last.end and last.end.completed_epochs is not None:
        completed = last.end.completed_epochs
    whole = timed.values[timed.steps < completed]
    history.seconds_per_epoch = pace(whole, np.ones(len(whole)))

    batch_parts = parts_by_metric(RunLog([fit.file for fit in fits], []), named_by(BATCH_TAG))
    by_file = {fit.file: fit for fit in fits}
    for name, parts in batch_parts.items():
        placed = (_still_counting(by_file[file], points, attempts) for file, points in parts)
        if len((points := joined(placed)).steps):
            history.batch_series[name] = points
        for file, logged in parts:
            broken = logged.pick(~np.isfinite(logged.values))
            if len(broken.steps) and len(_still_counting(by_file[file], broken, attempts).steps):
                history.nan_steps.setdefault(name, int(broken.steps[0]))
    if history.outcome != "finished":
        history.in_progress = _batch_values_after(last, completed)

    here = Points(np.array([history.step]), np.zeros(1), np.zeros(1))
    share = float(_in_epochs(last, here).steps[0]) - completed
    share = 0.0 if history.outcome == "finished" else min(max(share, 0.0), 0.999)
    history.epochs_done = completed + share
    if share and completed + 1 not in epochs.numbers[-1:]:
        done = timed.values[timed.steps >= last.plan.initial_epoch].sum()
        spent = max((last.last(run_record.ELAPSED_TAG) or 0.0) - done, 0.0)
        epochs = epochs.with_one_in_progress(completed + 1, spent, last.last_time)
    history.epochs = epochs


def _still_counting(fit: _Fit, points: Points, attempts: Attempts) -> Points:
    """A fit's `batch_` points that no later attempt redid, placed by epochs done."""
    points = _in_epochs(fit, points)
    # The last step of epoch 3 is at 3.0, and an attempt that starts from there does not redo it.
    # If epochs have no known length, though, 3.0 may be any step of epoch 4.
    return attempts.kept(fit.file, points, including_cutoff=fit.plan.steps is not None)


def _batch_values_after(fit: _Fit, completed: int) -> dict[str, float]:
    """The last value of each `batch_` metric, if it was logged after the `completed` epochs."""
    marks, step = fit.points(run_record.EPOCHS_TAG), float(fit.plan.global_step)
    if completed > fit.plan.initial_epoch:
        step = marks.steps[marks.values >= completed].astype(float).min(initial=math.inf)
    return {
        match[1]: float(points.values[-1])
        for tag, points in fit.file.series.items()
        if (match := BATCH_TAG.fullmatch(tag)) and points.steps[-1] > step
    }


def _in_epochs(fit: _Fit, points: Points) -> Points:
    """The points with epochs done in place of their global steps."""
    marks = fit.points(run_record.EPOCHS_TAG)
    steps = np.append(fit.plan.global_step, marks.steps).astype(float)
    epochs = np.append(fit.plan.initial_epoch, marks.values)
    ahead = np.maximum(points.steps - steps[-1], 0) / (fit.plan.steps or math.inf)
    return points._replace(steps=np.interp(points.steps, steps, epochs) + ahead)
