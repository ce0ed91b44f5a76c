"""Finds the epochs of a log that has the epoch as a tag: Lightning's and Hugging Face's."""

import math

import numpy as np

from ..core.metric_names import main_metric, parse_name
from .attempts import Marks, find_marks
from .history import MAX_EPOCH, EpochColumns, History
from .points import Floats, Integers, Points, joined, one_per_step
from .run_logs import LogFile
from .tags import tag_parts
from .timing import median, pace, training_seconds

COUNTER_TAGS = ("epoch", "train/epoch")
_RECENT = 20


def is_evaluation(file: LogFile) -> bool:
    """Whether a file comes from `test()` or `evaluate()`, which also write the epoch."""
    counters = [file.series[tag].steps for tag in COUNTER_TAGS if tag in file.series]
    splits = {parse_name(tag).split for tag in file.series if tag not in COUNTER_TAGS}
    return bool(counters and splits) and "train" not in splits and not np.ptp(counters[0])


def counter_marks(files: list[LogFile], tag: str) -> Marks | None:
    """The counter's points, without those of a `test()` in the same file as the training."""
    parts = []
    for file, points in tag_parts(files, tag):
        keep = (points.values >= 0) & (points.values < MAX_EPOCH)
        tests = [one for name, one in file.series.items() if parse_name(name).split == "test"]
        if tests and (loss := main_metric(file.series, "loss")):
            advance = np.append(2, points.steps[1:] - np.maximum.accumulate(points.steps)[:-1])
            tested = np.setdiff1d(joined(tests).steps, file.series[loss].steps)
            keep &= ~(np.isin(points.steps, tested) & (advance <= 1) & (advance != 0))
        if keep.any():
            parts.append((file, _at_training_steps(points.pick(keep), file)))
    return find_marks(parts, counts_epochs=True) if parts else None


def _at_training_steps(counter: Points, file: LogFile) -> Points:
    """Moves a counter whose steps are epochs, beside metrics whose steps are not, by its times."""
    steps, times, _ = _densest(file.series, held_out=False)
    if abs(counter.values[-1] - counter.steps[-1]) > 1 or not len(steps):
        return counter
    if steps[-1] < 3 * (counter.values[-1] + 1) or counter.values[-1] + 2 < len(counter.steps):
        return counter
    before = np.maximum.accumulate(times).searchsorted(counter.times, "right") - 1
    written_first = before[0] < 0
    return counter._replace(steps=steps[np.minimum(before + written_first, len(steps) - 1)])


class EpochCounter:
    """A counter of epochs: whole, for the epoch in progress, or fractional, for those done.

    Attributes:
        marks: Its points, and others that show where an epoch ends.
        seconds: The training time before each mark.
    """

    def __init__(self, marks: Marks, series: dict[str, Points], *, fractional: bool) -> None:
        self._fractional = fractional or bool((marks.points.values % 1).any())
        self._validation = _densest(series, held_out=True)
        if not self._fractional:
            marks = _with_epoch_ends(marks, _densest(series, held_out=False), self._validation)
        _, times, values = marks.points
        self._points = marks.points._replace(values=np.maximum.accumulate(values))
        labels = np.maximum(np.ceil(self._points.values), self._fractional).astype(np.int64)
        self._ends = np.flatnonzero(np.append(labels[1:] != labels[:-1], True))
        self._labels = labels[self._ends]
        epoch_seconds = median(np.diff(times[self._ends], prepend=times[0])[len(self._ends) > 2 :])
        self.marks, self.seconds = marks, training_seconds(marks, usual=epoch_seconds)

    def add_epochs(self, history: History) -> None:
        """Fills in the epochs of a history that has its steps and series."""
        points, labels, clock = self._points, self._labels, np.cumsum(self.seconds)
        if self._fractional:
            _add_fractional(history, points, labels, clock)
            return
        history.steps_done = int(points.steps[-1]) + 1  # Lightning counts steps from 0.
        history.first_epoch = int(labels[0] == 1 and _begins_a_run(points.steps, self._ends))
        numbers = labels + 1 - history.first_epoch
        _add_whole(history, points, self._ends, numbers, clock, self._validation)
        _place_series_counted_in_epochs(history)


def _densest(series: dict[str, Points], *, held_out: bool) -> Points:
    fitting = (
        points
        for name, points in series.items()
        if (parse_name(name).split != "train") == held_out and parse_name(name).kind != "setting"
    )
    return max(fitting, key=lambda points: len(points.steps), default=joined([]))


def _with_epoch_ends(marks: Marks, training: Points, validation: Points) -> Marks:
    """Adds marks for an epoch's last points, where these come without the counter."""
    steps, _, values = marks.points
    extra = validation
    written_first = len(training.steps) > len(steps) and training.steps[0] >= steps[0]
    if written_first and (np.diff(values) > 0).all() and steps[0] <= 1 and len(steps) > 1:
        extra = joined([training, validation])
    extra = extra.pick((extra.steps > steps[0]) & ~np.isin(extra.steps, steps))
    before = steps.searchsorted(extra.steps) - 1
    # Not from another count of steps, nor from an evaluator that lags behind.
    following = np.append(marks.points.times[1:], math.inf)[before]
    timely = (marks.points.times[before] <= extra.times) & (extra.times <= following)
    if not timely.any():
        return marks
    points = one_per_step(
        joined([marks.points, extra._replace(values=values[before]).pick(timely)])
    )
    return marks._replace(points=points, begins=points.steps.searchsorted(steps[marks.begins]))


def _begins_a_run(steps: Integers, ends: Integers) -> bool:
    """Whether the first epoch logged has no epoch's worth of steps before it."""
    if steps[0] <= max(steps[ends[0]] / 2 - 1, 1):
        return True
    return len(ends) > 1 and ends[0] == 0 and steps[0] < 1.5 * (steps[ends[1]] - steps[0])


def _add_whole(
    history: History,
    marks: Points,
    ends: Integers,
    numbers: Integers,
    clock: Floats,
    validation: Points,
) -> None:
    last_steps = marks.steps[ends]
    # Short epochs pass between two points, so a row can stand for several.
    counts = np.diff(numbers, prepend=0).astype(float)
    if numbers[0] > 1:
        counts[0] = counts[1] if len(counts) > 1 and ends[0] == 0 else 1
    seconds = np.diff(clock[ends], prepend=0.0)

    # The last epoch is complete if it is as long as those before, and ends as they do.
    lengths = np.diff(last_steps) / counts[1:]
    earlier = lengths[-_RECENT:-1]
    if len(lengths) == 1:
        earlier = np.array([(last_steps[0] + (marks.steps[0] == 0)) // numbers[0]])
    share = 0.0
    if len(earlier):
        validated = np.isin(last_steps[-3:], validation.steps)
        complete = lengths[-1] >= earlier.min() and (validated[-1] or not validated[:-1].all())
        share = 1.0 if complete else min(lengths[-1] / max(earlier.mean(), 1), 0.99)
    history.epochs = EpochColumns(numbers, last_steps, seconds / counts, marks.times[ends])

    # A resumed log may have missed the beginning of its first epoch.
    whole = slice(int(numbers[0] > 1 and len(ends) > 2), len(ends) - (share < 1))
    history.seconds_per_epoch = pace(seconds[whole], counts[whole])
    if share < 1 and history.seconds_per_epoch:  # The steps leave out the validation to come.
        share = min(share, seconds[-1] / counts[-1] / history.seconds_per_epoch)
    history.epochs_done = float(numbers[-1] - 1 + share)


def _add_fractional(history: History, marks: Points, numbers: Integers, clock: Floats) -> None:
    steps, times, done = marks.steps.astype(float), marks.times, marks.values
    history.epochs_done = float(done[-1])
    # A rounded counter stands still for some steps: an epoch ends with the last of them.
    last = np.append(done[1:] != done[:-1], True)
    per_step = float(done[-1] / max(steps[-1], 1))
    # A resumed log does not reach back to step 0.
    led_up = steps[1] - steps[0] if len(steps) > 1 else math.inf
    began = max(done[0] - per_step * max(min(steps[0], led_up), 0), 0)
    knots = np.append(began - 1e-9, done[last])
    clock = np.append(0, clock[last])
    seconds = np.interp(numbers, knots, clock) - np.interp(numbers - 1, knots, clock)
    at_ends = (np.interp(numbers, done[last], column[last]) for column in (steps, times))
    last_steps, wall_times = at_ends
    history.epochs = EpochColumns(numbers, last_steps, seconds, wall_times)
    if history.seconds_per_step and per_step:
        history.seconds_per_epoch = history.seconds_per_step / per_step
    elif clock[-1] > 1 and done[-1] > began:
        history.seconds_per_epoch = float(clock[-1] / (done[-1] - began))


def _place_series_counted_in_epochs(history: History) -> None:
    """Moves metrics whose steps are epochs, in a log whose steps are not, to the epochs' ends."""
    assert history.epochs is not None
    numbers, last_steps = history.epochs[:2]
    if last_steps[-1] < 3 * (numbers[-1] + 1):
        return
    for name, points in history.series.items():
        steps = points.steps
        if len(steps) > 1 and steps[-1] <= numbers[-1] and steps[-1] - steps[0] == len(steps) - 1:
            moved = np.interp(steps + 1 - history.first_epoch, numbers, last_steps)
            history.series[name] = one_per_step(points._replace(steps=moved))
