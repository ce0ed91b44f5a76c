"""Reads the logs of other writers, which say only where they are and when."""

import math
from collections import Counter
from collections.abc import Callable

import numpy as np

from ..core.metric_names import by_importance, main_metric, parse_name
from ..events.run_record import PREFIX
from .attempts import Marks, find_marks
from .counter_marks import counter_marks, is_evaluation
from .epoch_counter import EpochCounter
from .folders import ULTRALYTICS_TAG
from .history import MAX_EPOCH, NO_EPOCHS, EpochColumns, History
from .liveness import PATIENCE_WITHOUT_A_PACE, last_time, patience
from .log_file import LogFile
from .points import Floats, joined
from .run_logs import RunLog
from .tags import (
    BATCH_TAG,
    COUNTER_TAGS,
    EPOCH_TAG,
    EVALUATION_TAG,
    curves,
    named_by,
    parts_by_metric,
    tag_parts,
)
from .timing import pace, training_seconds
from .work import MAX_SHARE

# Hugging Face writes these once training ends. Its `train/train_runtime` alone says nothing, since
# `include_num_input_tokens_seen` adds that to every log.
_HUGGING_FACE_TOTALS = {"train/train_loss", "train/total_flos"}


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
    elif consecutive and steps[0] in (0, 1) and steps[-1] - steps[0] < _most_epochs(log, epochs):
        history = _by_epoch(log, marks, first_epoch=int(steps[0]))
    else:
        history = _by_step(log, marks)
    history.series = curves(parts_by_metric(log, name_of), marks.attempts)
    if history.epochs is None and history.step is not None:
        # An evaluation at the very end comes a few steps after the last point of training.
        reach = history.step + history.steps_unlogged + 1
        lasts = [int(points.steps[-1]) for points in history.series.values()]
        history.step = max((step for step in lasts if step <= reach), default=history.step)
    _set_aside_last_evaluation(history)
    return history


def _most_epochs(log: RunLog, planned: int | None) -> int:
    """Steps that count 0, 1, 2 or 1, 2, 3 are epochs if there are no more than this many."""
    is_ultralytics = any(tag == ULTRALYTICS_TAG for _, tag, _ in log.parts())
    return MAX_EPOCH if is_ultralytics else planned or 0


def _set_aside_last_evaluation(history: History) -> None:
    """Takes out of the curves what was logged after the last epoch, if training went no further.

    Ultralytics validates its best weights once more, as epoch 11 of 10.
    """
    loss = main_metric(history.series, "loss")
    if not (loss and history.epochs and len(history.epochs.numbers)):
        return
    end = history.epochs.last_steps[-1]
    if history.series[loss].steps[-1] > end:
        return
    for name, points in list(history.series.items()):
        if points.steps[-1] > end:
            history.final[name] = float(points.values[-1])
            history.series[name] = points.pick(slice(points.steps.searchsorted(end, "right")))
            if points.steps[0] > end:
                del history.series[name]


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


def _without_marks(log: RunLog) -> History:
    """A run in its first epoch, or an evaluation with no training beside it."""
    last = (log.training or log.held_out)[-1]
    start = float(np.fmin(last.opened, last.first_time))
    history = History(None if math.isnan(start) else start, last_time(log), -math.inf)
    if log.training:
        history.patience = PATIENCE_WITHOUT_A_PACE
    for name, parts in parts_by_metric(log, _plain_name).items():
        history.series[name] = find_marks(parts).points
        history.step = max(history.step or 0, int(history.series[name].steps[-1]))
    return history


def _timed(log: RunLog, marks: Marks, seconds: Floats) -> History:
    """A history with the times that every kind of log has."""
    limit = patience(seconds)
    history = History(marks.start, last_time(log, limit), limit, elapsed=float(seconds.sum()))
    history.attempts = marks.attempts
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
        history.patience = max(history.patience, PATIENCE_WITHOUT_A_PACE)
    _set_aside_last_evaluation(history)
    at_last_step = {name for name in series if series[name].steps[-1] >= marks.points.steps[-1]}
    if "train/train_runtime" in at_last_step and at_last_step & _HUGGING_FACE_TOTALS:
        history.outcome = "finished"
        # With gradient accumulation the last few batches make no step, so 3 epochs end at 2.99.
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
        ahead = np.clip((points.times - since) / each, 0, MAX_SHARE)
        if len(points.steps):
            steps = np.interp(points.times, knots, places) + ahead
            history.batch_series[name] = points._replace(steps=steps)
            history.epochs_done = max(history.epochs_done, float(steps[-1]))
            latest = max(latest, float(points.times[-1]))
            if points.times[-1] > since:
                history.in_progress[name] = float(points.values[-1])
    if latest > since:
        history.elapsed = (history.elapsed or 0.0) + latest - since
        history.epochs = epochs.with_one_in_progress(int(done) + 1, latest - since, latest)
    for _, tag, points in RunLog([], log.held_out).parts():
        if EVALUATION_TAG.fullmatch(tag) and points.steps[-1] > 0:
            history.step = history.steps_done = int(points.steps[-1])
    if history.step and history.seconds_per_epoch:
        history.seconds_per_step = history.seconds_per_epoch * done / history.step
