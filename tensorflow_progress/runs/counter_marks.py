"""Cleans up a tag that counts epochs, such as Lightning's `epoch`, so that it can mark progress."""

import math

import numpy as np
from numpy.typing import NDArray

from ..core.metric_names import main_metric, parse_name
from .attempts import Marks, find_marks
from .history import MAX_EPOCH
from .log_file import LogFile
from .points import Points, joined, one_per_step
from .tags import COUNTER_TAGS, tag_parts

#: With this many steps to an epoch or more, a step is taken to be a batch and not an epoch.
BATCHES_PER_EPOCH = 3


def is_evaluation(file: LogFile) -> bool:
    """Whether a file is from `test()` or `evaluate()`: no training metric, and a single step."""
    counters = [file.series[tag].steps for tag in COUNTER_TAGS if tag in file.series]
    splits = {parse_name(tag).split for tag in file.series if tag not in COUNTER_TAGS}
    return bool(counters and splits) and "train" not in splits and not np.ptp(counters[0])


def counter_marks(files: list[LogFile], tag: str) -> Marks | None:
    """The counter's points that were written during training, split into attempts."""
    parts = []
    for file, points in tag_parts(files, tag):
        keep = (points.values >= 0) & (points.values < MAX_EPOCH) & ~_from_a_test(points, file)
        if keep.any():
            parts.append((file, _at_batch_steps(points.pick(keep), file)))
    return find_marks(parts, counts_epochs=True) if parts else None


def _from_a_test(counter: Points, file: LogFile) -> NDArray[np.bool_]:
    """Which points `trainer.test()` wrote into the training's own file.

    It writes the counter at the step of the checkpoint under test: an earlier step, or the one just
    after the last. Such a point is neither a restart nor a new epoch.
    """
    tests = [one for name, one in file.series.items() if parse_name(name).split == "test"]
    if not (tests and (loss := main_metric(file.series, "loss"))):
        return np.zeros(len(counter.steps), bool)
    test_steps = np.setdiff1d(joined(tests).steps, file.series[loss].steps)
    steps_ahead = np.append(2, counter.steps[1:] - np.maximum.accumulate(counter.steps)[:-1])
    return np.asarray(np.isin(counter.steps, test_steps) & ((steps_ahead < 0) | (steps_ahead == 1)))


def _at_batch_steps(counter: Points, file: LogFile) -> Points:
    """Puts a counter that was logged as `add_scalar("epoch", epoch, epoch)` on the batches' axis.

    Each of its points gets the step of the batch that was logged next to it in time.
    """
    steps, times, _ = densest(file.series, held_out=False)
    last_epoch = counter.values[-1]
    step_is_epoch = abs(last_epoch - counter.steps[-1]) <= 1
    once_an_epoch = len(counter.steps) <= last_epoch + 2
    has_batches = len(steps) and steps[-1] >= BATCHES_PER_EPOCH * (last_epoch + 1)
    if not (step_is_epoch and once_an_epoch and has_batches):
        return counter
    before = np.maximum.accumulate(times).searchsorted(counter.times, "right") - 1
    at_epoch_start = before[0] < 0  # Then it belongs to the batch after it.
    return counter._replace(steps=steps[np.minimum(before + at_epoch_start, len(steps) - 1)])


def densest(series: dict[str, Points], *, held_out: bool) -> Points:
    """The metric with the most points, among those of training or those of held-out data."""
    fitting = (
        points
        for name, points in series.items()
        if (parse_name(name).split != "train") == held_out and parse_name(name).kind != "setting"
    )
    return max(fitting, key=lambda points: len(points.steps), default=joined([]))


def with_epoch_ends(marks: Marks, training: Points, validation: Points) -> Marks:
    """Adds marks for points that were logged without the counter, each with its latest value.

    Otherwise an epoch would seem to end before its validation or, if the counter is written once
    as an epoch starts, before all of its batches.
    """
    steps, times, values = marks.points
    once_at_epoch_start = (
        len(training.steps) > len(steps) > 1
        and training.steps[0] >= steps[0]
        and steps[0] <= 1
        and (np.diff(values) > 0).all()
    )
    extra = joined([training, validation]) if once_at_epoch_start else validation
    extra = extra.pick((extra.steps > steps[0]) & ~np.isin(extra.steps, steps))
    before = steps.searchsorted(extra.steps) - 1
    # A point that lies between two marks by its step must do so by its time too. If not, it counts
    # steps of another kind, or comes from an evaluator that lags behind.
    in_order = (times[before] <= extra.times) & (
        extra.times <= np.append(times, math.inf)[before + 1]
    )
    if not in_order.any():
        return marks
    added = extra._replace(values=values[before]).pick(in_order)
    points = one_per_step(joined([marks.points, added]))
    return marks._replace(points=points, begins=points.steps.searchsorted(steps[marks.begins]))
