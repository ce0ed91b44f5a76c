"""A run's metrics as people ask for them: the latest, the best, by epoch, and as curves."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..core.direction import higher_is_better
from ..core.metric_names import by_importance, parse_name
from ..core.troubles import BrokenLoss
from .history import History
from .points import Floats, Points


class BestPoint(NamedTuple):
    """The best finite value of a metric, where it first occurred.

    Attributes:
        epoch: From 1, as a progress bar counts; `None` in a log without epochs.
        step: The step of that point, as logged.
    """

    value: float
    epoch: int | None
    step: int
    higher_is_better: bool

    @property
    def where(self) -> str:
        """Such as `epoch 3` or `step 2,901`."""
        return f"epoch {self.epoch}" if self.epoch else f"step {self.step:,}"


@dataclass(frozen=True)
class Epoch:
    """One epoch of a run.

    Attributes:
        number: From 1, as a progress bar counts.
        seconds: Its duration so far, without downtime, or `None`.
        wall_time: When it ended or, if in progress, when it last logged; or `None`.
        metrics: The last value of each metric that was logged during it.
    """

    number: int
    complete: bool
    seconds: float | None
    wall_time: float | None
    metrics: Mapping[str, float]


class Curve(NamedTuple):
    """A metric's values against epochs done or, in a log without epochs, steps."""

    x: Floats
    values: Floats


class Metrics:
    """Views of a history's metrics. Each is computed once, the costly ones on first use.

    Attributes:
        by_epoch: Whether the curves run against epochs, and not steps.
        in_progress: Running means of an epoch that has not ended.
        cache: What displays have made of the curves, which stays valid as long as they do.
    """

    def __init__(self, history: History) -> None:
        self.history = history
        self.by_epoch = bool(
            history.batch_series or (history.epochs and len(history.epochs.numbers))
        )
        self.cache: dict[tuple[str, str], str] = {}
        self.in_progress = history.in_progress
        latest = {name: float(points.values[-1]) for name, points in history.series.items()}
        latest |= history.final | self.in_progress
        self.latest = {name: latest[name] for name in by_importance(latest)}
        found = ((name, self._best(name)) for name in self.latest if name in history.series)
        self.best = {name: best for name, best in found if best}
        self.first_nan = self._first_nan()

    @cached_property
    def earlier(self) -> "list[Metrics]":
        """Those of the earlier runs in its folder, oldest first."""
        return [Metrics(history) for history in self.history.earlier()]

    def curve(self, name: str) -> Curve | None:
        """Every point of a metric that still counts."""
        points = self.history.series.get(name)
        return None if points is None else Curve(self._position(points.steps), points.values)

    def batch_curve(self, name: str) -> Curve | None:
        """Keras's running mean of a metric within its epochs, where that was logged."""
        points = self.history.batch_series.get(name)
        return None if points is None else Curve(points.steps, points.values)

    def _position(self, steps: Floats) -> Floats:
        """The epochs done at some steps or, in a log without epochs, those steps."""
        epochs = self.history.epochs
        if epochs is None or not len(epochs.numbers):
            return steps
        if self.history.epochs_at_steps:
            return np.asarray(np.interp(steps, *self.history.epochs_at_steps))
        done = epochs.numbers.astype(float)
        if done[-1] - 1 < self.history.epochs_done < done[-1]:
            done[-1] = self.history.epochs_done
        # The first row's epoch is taken to be as long as the next, unless its points reach further.
        ends = epochs.last_steps
        length = (ends[1] - ends[0]) / (done[1] - done[0]) if len(ends) > 1 else math.inf
        first = min(points.steps[0] for points in self.history.series.values())
        start = min(max(ends[0] - length, -1), first - 1, ends[0] - 1)
        if len(ends) == 1 and epochs.numbers[0] > 1:  # Resumed, after steps that are not here.
            start = min(first, ends[0]) - 1
        knots = np.append(start, ends), np.append(epochs.numbers[0] - 1, done)
        return np.asarray(np.interp(steps, *knots))

    @cached_property
    def epochs(self) -> tuple[Epoch, ...]:
        """A row for each epoch."""
        columns = self.history.epochs
        if columns is None or not len(columns.numbers):
            return ()
        rows: list[dict[str, float]] = [{} for _ in columns.numbers]
        for name in self.latest:
            if (points := self.history.series.get(name)) is not None:
                where = columns.last_steps.searchsorted(points.steps)
                last = np.append(where[1:] != where[:-1], True) & (where < len(rows))
                for row, value in zip(
                    where[last].tolist(), points.values[last].tolist(), strict=True
                ):
                    rows[row][name] = value
        rows[-1] = self.in_progress | rows[-1]
        numbers, _, durations, times = (column.tolist() for column in columns)
        done = self.history.epochs_done
        times = times if self.history.has_dates else [None] * len(times)
        return tuple(
            Epoch(number, number <= done, None if math.isnan(seconds) else seconds, time, row)
            for number, seconds, time, row in zip(numbers, durations, times, rows, strict=True)
        )

    def _first_nan(self) -> BrokenLoss | None:
        found = []
        if in_batches := _first_broken(self.history.batch_series):
            done, name, is_nan = in_batches
            epoch: int | None = max(1, math.ceil(done))
            found.append(BrokenLoss(name, is_nan, self.history.nan_steps.get(name), epoch))
        if in_series := _first_broken(self.history.series):
            step, name, is_nan = in_series
            epoch = self._epoch_at(step)
            is_step = epoch is None or step > epoch  # Keras gives an epoch's number as its step.
            found.append(BrokenLoss(name, is_nan, int(step) if is_step else None, epoch))
        return min(found, key=lambda one: one.epoch or 0, default=None)

    def _epoch_at(self, step: float) -> int | None:
        columns = self.history.epochs
        if columns is None or not len(columns.numbers):
            return None
        row = int(columns.last_steps.searchsorted(step))
        return int(columns.numbers[-1] + 1 if row == len(columns.numbers) else columns.numbers[row])

    def _best(self, name: str) -> BestPoint | None:
        higher = higher_is_better(name, self.history.directions)
        points: Points = self.history.series[name]
        if not (finite := np.isfinite(points.values)).all():
            points = points.pick(finite)
        values = points.values
        if higher is None or not len(values):
            return None
        index = values.argmax() if higher else values.argmin()
        step = points.steps[index]
        return BestPoint(float(values[index]), self._epoch_at(step), int(step), higher)


def _first_broken(series: Mapping[str, Points]) -> tuple[float, str, bool] | None:
    """Where a loss was first not finite, its name, and whether it was NaN."""
    found = []
    for name, points in series.items():
        if parse_name(name).kind == "loss" and not (finite := np.isfinite(points.values)).all():
            index = finite.argmin()
            found.append((float(points.steps[index]), name, math.isnan(points.values[index])))
    return min(found, key=lambda one: (one[0], len(one[1])), default=None)
