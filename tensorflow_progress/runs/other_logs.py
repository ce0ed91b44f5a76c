"""Reads the logs of other writers, which say only where they are and when."""

import math
from collections import Counter
from collections.abc import Callable

import numpy as np

from ..core.metric_names import by_importance, parse_name
from ..events.run_record import PREFIX
from .attempts import Marks, find_marks
from .epoch_counter import COUNTER_TAGS, EpochCounter, counter_marks, is_evaluation
from .history import MAX_EPOCH, NO_EPOCHS, EpochColumns, History
from .points import Floats, joined
from .run_logs import LogFile, RunLog
from .tags import BATCH_TAG, EPOCH_TAG, EVALUATION_TAG, curves, named_by, parts_by_metric, tag_parts
from .timing import pace, training_seconds

# A run is suspect after this many of its usual silences, and the time for which writers buffer.
_SILENCES = 3
_FLUSH_SECONDS = 150
_PATIENCE_WITHOUT_A_PACE = 1800
_HUGGING_FACE_END = "train/train_runtime"


def other_history(log: RunLog, *, keras_layout: bool, epochs: int | None = None) -> History:
    """The run's history.

    Args:
        log: Its files.
        keras_layout: Whether it has a `train` folder.
        epochs: The planned total, if the user has said that the run has epochs.
    """
    tag = _leading_tag(log.training)
    if tag is None:
        return _without_marks(log)
    if tag in COUNTER_TAGS:
        return _by_counter(log, tag)
    marks = find_marks(tag_parts(log.training, tag))
    steps = marks.points.steps
    consecutive = len(steps) == 1 or np.diff(steps).min() == 1
    name_of: Callable[[str], str | None] = _plain_name
    if EPOCH_TAG.fullmatch(tag) and consecutive and 0 <= steps[0] <= steps[-1] < MAX_EPOCH:
        name_of = named_by(EPOCH_TAG)
        history = _by_epoch(log, marks, first_epoch=int(steps[0] == 1 and not keras_layout))
        _add_keras_steps(history, log, marks)
    elif keras_layout and all(BATCH_TAG.fullmatch(tag) for _, tag, _ in log.parts()):
        name_of = named_by(BATCH_TAG)  # Keras, in its first epoch.
        history = _by_step(log, marks)
        history.epochs = NO_EPOCHS if epochs else None
    elif epochs and consecutive and steps[0] in (0, 1) and steps[-1] - steps[0] < epochs:
        history = _by_epoch(log, marks, first_epoch=int(steps[0]))
    else:
        history = _by_step(log, marks)
    history.series = curves(parts_by_metric(log, name_of), marks.attempts)
    if history.epochs is None and history.step is not None:
        # An evaluation at the very end comes a few steps after the last point of training.
        reach = history.step + history.steps_unlogged + 1
        lasts = [int(points.steps[-1]) for points in history.series.values()]
        history.step = max((step for step in lasts if step <= reach), default=history.step)
    return history


def _plain_name(tag: str) -> str | None:
    if tag in COUNTER_TAGS or tag.startswith(PREFIX):
        return None
    return named_by(EVALUATION_TAG)(tag) or tag


def _leading_tag(files: list[LogFile]) -> str | None:
    """The tag that best shows progress, from the latest file of training."""
    sizes = Counter[str]()
    for _, tag, points in RunLog(files, []).parts():
        sizes[tag] += len(points.steps)
    # A Keras fit that is still in its first epoch does not hide the epochs before it.
    per_batch = any(EPOCH_TAG.fullmatch(tag) for tag in sizes) and BATCH_TAG.fullmatch
    for file in reversed(files):
        if is_evaluation(file):
            continue
        tags = [tag for tag in file.series if not (per_batch and per_batch(tag))]
        per_epoch = [tag for tag in tags if EPOCH_TAG.fullmatch(tag)]
        counters = [tag for tag in COUNTER_TAGS if tag in tags]
        if found := counters or by_importance(per_epoch):
            return found[0]
        if losses := [tag for tag in by_importance(tags) if parse_name(tag).kind == "loss"]:
            return max(losses, key=sizes.__getitem__)
    return next((tag for tag, _ in sizes.most_common() if _plain_name(tag)), None)


def _last_time(log: RunLog) -> float | None:
    times = [file.last_time for file in (*log.training, *log.held_out)]
    return max((time for time in times if not math.isnan(time)), default=None)


def _without_marks(log: RunLog) -> History:
    """A run in its first epoch, or an evaluation with no training beside it."""
    last = (log.training or log.held_out)[-1]
    start, last_time = float(np.fmin(last.opened, last.first_time)), _last_time(log)
    history = History(None if math.isnan(start) else start, last_time, -math.inf)
    if log.training:
        history.patience = _PATIENCE_WITHOUT_A_PACE
    for name, parts in parts_by_metric(log, _plain_name).items():
        history.series[name] = find_marks(parts).points
        history.step = max(history.step or 0, int(history.series[name].steps[-1]))
    return history


def _timed(log: RunLog, marks: Marks, seconds: Floats) -> History:
    """A history with the times that every kind of log has."""
    gap = float(seconds[len(seconds) > 1 :].max())
    paced = len(seconds) > 1 or gap > 1
    patience = _SILENCES * gap + _FLUSH_SECONDS if paced else _PATIENCE_WITHOUT_A_PACE
    history = History(marks.start, _last_time(log), patience, elapsed=float(seconds.sum()))
    history.started_over = marks.attempts.first_alive > 0
    return history


def _by_step(log: RunLog, marks: Marks, seconds: Floats | None = None) -> History:
    seconds = training_seconds(marks) if seconds is None else seconds
    steps = marks.points.steps
    history = _timed(log, marks, seconds)
    history.seconds_per_step = pace(seconds[1:], np.diff(steps))
    history.step = int(steps[-1])
    history.steps_done = history.step + int(steps[0] == 0)
    history.steps_unlogged = max(history.step - int(steps[-2:][0]) - 1, 0)
    return history


def _by_counter(log: RunLog, tag: str) -> History:
    training = [file for file in log.training if not is_evaluation(file)]
    evaluations = RunLog([file for file in log.training if is_evaluation(file)], [])
    log = RunLog(training, log.held_out)
    marks = counter_marks(training, tag)
    if marks is None:
        return _without_marks(log)
    series = curves(parts_by_metric(log, _plain_name), marks.attempts)
    counter = EpochCounter(marks, series, fractional=tag != "epoch")
    history = _by_step(log, counter.marks, counter.seconds)
    history.series = series
    counter.add_epochs(history)
    if history.epochs_done < 1:  # Nothing yet says how long validation keeps the log silent.
        history.patience = max(history.patience, _PATIENCE_WITHOUT_A_PACE)
    ending = series.get(_HUGGING_FACE_END)
    if ending and ending.steps[-1] >= marks.points.steps[-1]:
        history.outcome = "finished"
        # The steps of a last, partial accumulation of gradients are never made.
        history.epochs_done = max(history.epochs_done, math.floor(history.epochs_done + 0.1))
    for file, tag, points in evaluations.parts():
        if _plain_name(tag) and tag not in series and file.last_time >= marks.start:
            history.final[tag] = float(points.values[-1])
    return history


def _by_epoch(log: RunLog, marks: Marks, first_epoch: int) -> History:
    """For a log whose steps are epochs, each written as it ends."""
    steps, times, _ = marks.points
    seconds = training_seconds(marks, first_units=1)
    units = np.diff(steps, prepend=steps[0] - 1)
    history = _timed(log, marks, seconds)
    known = np.where(seconds > 0, seconds / units, math.nan)
    history.epochs = EpochColumns(steps + 1 - first_epoch, steps, known, times)
    history.epochs_done = float(history.epochs.numbers[-1])
    history.first_epoch = first_epoch
    history.seconds_per_epoch = pace(seconds[seconds > 0], units[seconds > 0])
    return history


def _add_keras_steps(history: History, log: RunLog, marks: Marks) -> None:
    """Places the `batch_` points by their times, since their steps restart at each `fit`."""
    assert history.epochs is not None
    epochs, each = history.epochs, history.seconds_per_epoch or math.inf
    done, ended = history.epochs_done, float(epochs.wall_times[-1])
    since = max(ended, log.training[-1].opened)
    knots = np.maximum.accumulate(np.concatenate([[marks.start], epochs.wall_times]))
    places = np.append(epochs.numbers[0] - 1, epochs.numbers)
    latest = since
    for name, parts in parts_by_metric(RunLog(log.training, []), named_by(BATCH_TAG)).items():
        points = joined(points.pick(points.times >= marks.start) for _, points in parts)
        ahead = np.clip((points.times - since) / each, 0, 0.99)
        if len(points.steps):
            steps = np.interp(points.times, knots, places) + ahead
            history.batch_series[name] = points._replace(steps=steps)
            history.epochs_done = max(history.epochs_done, float(steps[-1]))
            latest = max(latest, float(points.times[-1]))
    if latest > since:
        history.elapsed += latest - since
        history.epochs = epochs.with_one_in_progress(int(done) + 1, latest - since, latest)
    for _, tag, points in RunLog([], log.held_out).parts():
        if EVALUATION_TAG.fullmatch(tag) and points.steps[-1] > 0:
            history.step = history.steps_done = int(points.steps[-1])
    if history.step and history.seconds_per_epoch:
        history.seconds_per_step = history.seconds_per_epoch * done / history.step
