"""Finds the epochs of a log that has the epoch as a tag.

Lightning's `epoch` is a whole number, that of the epoch in progress: 0, 0, 1, 1. Hugging Face's
`train/epoch` is the epochs done so far: 0.4, 0.8, 1.2. Neither says when an epoch ends.
"""

import math

import numpy as np

from .attempts import Marks
from .counter_marks import BATCHES_PER_EPOCH, densest, with_epoch_ends
from .history import EpochColumns, History
from .points import Floats, Integers, Points, one_per_step
from .timing import median, pace, training_seconds
from .work import MAX_SHARE

#: The last epoch's length is compared with that of this many before it.
_RECENT_EPOCHS = 20


class EpochCounter:
    """The epochs that a counter shows.

    Args:
        marks: The counter's points.
        series: The run's metrics.
        fractional: Whether it counts the epochs done, even if its values so far are whole.

    Attributes:
        marks: Its points, and others that show where an epoch ends.
        seconds: The training time between each mark and the one before.
    """

    def __init__(self, marks: Marks, series: dict[str, Points], *, fractional: bool) -> None:
        self._fractional = fractional or bool((marks.points.values % 1).any())
        self._validation = densest(series, held_out=True)
        if not self._fractional:
            marks = with_epoch_ends(marks, densest(series, held_out=False), self._validation)
        _, times, values = marks.points
        self._points = marks.points._replace(values=np.maximum.accumulate(values))
        # The epoch that each mark is in, as the log counts. A fractional 0.4 is in epoch 1.
        epochs = np.maximum(np.ceil(self._points.values), int(self._fractional)).astype(np.int64)
        # For each epoch that has a mark: the index of its last one, and its number in the log.
        self._ends = np.flatnonzero(np.append(epochs[1:] != epochs[:-1], True))
        self._logged_numbers = epochs[self._ends]
        durations = np.diff(times[self._ends], prepend=times[0])
        # The first duration lacks the time before the first mark, so use it only for want of more.
        usual_epoch = median(durations[1:] if len(durations) > 2 else durations)
        self.marks, self.seconds = marks, training_seconds(marks, usual=usual_epoch)

    def add_epochs(self, history: History) -> None:
        """Fills in the epochs of a history that has its steps and series."""
        elapsed = np.cumsum(self.seconds)
        if self._fractional:
            self._add_fractional(history, elapsed)
        else:
            self._add_whole(history, elapsed)
            _move_per_epoch_metrics(history)

    def _add_whole(self, history: History, elapsed: Floats) -> None:
        (steps, times, _), ends = self._points, self._ends
        history.steps_done = int(steps[-1]) + 1  # Lightning counts steps from 0.
        history.first_epoch = int(self._logged_numbers[0] == 1 and self._starts_at_first_epoch())
        numbers = self._logged_numbers + 1 - history.first_epoch
        # Short epochs pass between two marks, so a row can stand for several.
        counts = np.diff(numbers, prepend=0).astype(float)
        if numbers[0] > 1:  # With one mark in the first row, it is like the next; else resumed.
            counts[0] = counts[1] if len(counts) > 1 and ends[0] == 0 else 1
        seconds = np.diff(elapsed[ends], prepend=0.0)
        history.epochs = EpochColumns(numbers, steps[ends], seconds / counts, times[ends])

        share = self._share_of_last_epoch(numbers, counts)
        # A resumed log may lack the start of its first epoch, so that is no sample of the pace.
        resumed = numbers[0] > 1 and len(ends) > 2
        whole = slice(1 if resumed else 0, None if share == 1 else -1)
        history.seconds_per_epoch = pace(seconds[whole], counts[whole])
        if share < 1 and history.seconds_per_epoch:  # The steps leave out the validation to come.
            share = min(share, seconds[-1] / counts[-1] / history.seconds_per_epoch)
        history.epochs_done = float(numbers[-1] - 1 + share)

    def _starts_at_first_epoch(self) -> bool:
        """Tells a run that counts from 1 from one that counts from 0 and was resumed at 1.

        Only the resumed run has an epoch's worth of steps before its first mark.
        """
        steps, ends = self._points.steps, self._ends
        if steps[0] <= max(steps[ends[0]] / 2 - 1, 1):
            return True
        # With one mark an epoch, the first is at the end of its epoch.
        return len(ends) > 1 and ends[0] == 0 and steps[0] < 1.5 * (steps[ends[1]] - steps[0])

    def _share_of_last_epoch(self, numbers: Integers, counts: Floats) -> float:
        """How much of the last epoch is done, by its steps. 0 with no earlier epoch to go by.

        It is complete once it is as long as a recent one, and has a validation if those had.
        """
        steps = self._points.steps
        last_steps = steps[self._ends]
        lengths = np.diff(last_steps) / counts[1:]
        if not len(lengths):
            return 0.0
        earlier = lengths[-_RECENT_EPOCHS:-1]
        if not len(earlier):
            first_row_steps = last_steps[0] + (steps[0] == 0)
            earlier = np.array([first_row_steps // numbers[0]])
        validated = np.isin(last_steps[-3:], self._validation.steps)
        awaits_validation = validated[:-1].all() and not validated[-1]
        if lengths[-1] >= earlier.min() and not awaits_validation:
            return 1.0
        return float(min(lengths[-1] / max(earlier.mean(), 1), MAX_SHARE))

    def _add_fractional(self, history: History, elapsed: Floats) -> None:
        """Each epoch's end is interpolated between the marks on either side of it."""
        (steps, times, done), numbers = self._points, self._logged_numbers
        history.epochs_done = float(done[-1])
        history.epochs_at_steps = steps, done
        epochs_per_step = float(done[-1] / max(steps[-1], 1))
        # The log begins one logging interval before its first mark: after step 0, if resumed.
        interval = steps[1] - steps[0] if len(steps) > 1 else math.inf
        done_at_start = max(done[0] - epochs_per_step * max(min(steps[0], interval), 0), 0)
        # A rounded counter keeps one value for some steps. Take the last mark with each value.
        last = np.append(done[1:] != done[:-1], True)
        timeline = np.append(done_at_start - 1e-9, done[last]), np.append(0, elapsed[last])
        history.epochs = EpochColumns(
            numbers,
            last_steps=np.interp(numbers, done[last], steps[last]),
            seconds=np.interp(numbers, *timeline) - np.interp(numbers - 1, *timeline),
            wall_times=np.interp(numbers, done[last], times[last]),
        )
        if history.seconds_per_step and epochs_per_step:
            history.seconds_per_epoch = history.seconds_per_step / epochs_per_step
        elif elapsed[-1] > 1 and done[-1] > done_at_start:
            history.seconds_per_epoch = float(elapsed[-1] / (done[-1] - done_at_start))


def _move_per_epoch_metrics(history: History) -> None:
    """Moves metrics logged as `add_scalar(name, value, epoch)` to their epochs' last batches."""
    assert history.epochs is not None
    numbers, last_steps = history.epochs[:2]
    if last_steps[-1] < BATCHES_PER_EPOCH * (numbers[-1] + 1):
        return
    for name, points in history.series.items():
        steps = points.steps
        if len(steps) > 1 and steps[-1] <= numbers[-1] and steps[-1] - steps[0] == len(steps) - 1:
            moved = np.interp(steps + 1 - history.first_epoch, numbers, last_steps)
            history.series[name] = one_per_step(points._replace(steps=moved))
