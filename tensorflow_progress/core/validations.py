"""What validation costs and how often it comes, for the time left."""

import copy
from typing import Any

from .pace import Pace
from .progress import Plan, Validation
from .steps import Steps

# Until one has been timed: a forward pass is about a third of a training step.
_FORWARD_SHARE = 1 / 3


class Schedule:
    """When validations happen, in epochs or steps: as planned, or else as seen so far."""

    def __init__(self, start: int, planned: int | tuple[int, ...] | None) -> None:
        self._planned = planned
        self._last = start
        self._period: int | None = None
        self._seen = False

    def add(self, position: int) -> None:
        """Records a validation after this many epochs or steps."""
        gap = position - self._last
        if gap > 0 and self._seen:
            self._period = gap
        elif gap > 0:
            # Periods count from 0, not from where a run was resumed.
            candidates = range(gap, min(position, gap + 100_000))
            self._period = next((n for n in candidates if position % n == 0), position)
        self._last, self._seen = position, True

    def skip(self, position: int) -> None:
        """Records a validation that says nothing of the period, such as a check at the start."""
        self._last, self._seen = position, True

    def count(self, after: int, until: int) -> int:
        """How many validations are still to come at positions in (after, until]."""
        after = max(after, self._last)
        if isinstance(self._planned, tuple):
            return sum(after < position <= until for position in self._planned)
        if self._planned:
            return max(0, until // self._planned - after // self._planned)
        if self._period is None:
            return 0
        # One that is overdue shows that the period is longer than it seemed.
        period = max(self._period, after - self._last + 1)
        return max(0, (until - self._last) // period)

    def rate(self, until: int) -> float:
        """Validations per epoch or step."""
        if isinstance(self._planned, tuple):
            return len(self._planned) / max(until, 1)
        period = self._planned or self._period
        return 1 / period if period else 0.0


class ValidationSet:
    """The passes over one validation set: the one in progress, and what the next will cost."""

    def __init__(self, name: str, plan: Plan) -> None:
        start = plan.initial_epoch if plan.validation_unit == "epochs" else plan.global_step
        self.schedule = Schedule(start, plan.validate_every)
        self.name = name
        self._size = plan.validation_size
        self._durations = Pace()
        self._steps: int | None = None
        self._running = False
        self.begun = 0.0
        self.metrics: dict[str, Any] = {}

    def copy(self) -> "ValidationSet":
        other = copy.copy(self)
        other._durations = self._durations.copy()
        return other

    def begin(self, now: float, steps: int | None) -> None:
        self._running = True
        self._planned_steps = steps
        self._step = self._first_step = 0
        self.begun = self._first_time = self._last_time = now
        self.metrics = {}

    def take(self, steps: Steps) -> None:
        """Applies ended steps, which are in order."""
        for step, time, metrics in (steps[0], steps[-1]):
            step = min(step, self._planned_steps or step)
            if not self._step:
                self._first_step, self._first_time = step, time
            if step > self._step:
                self._step, self._last_time, self.metrics = step, time, metrics

    def end(self, now: float, training_pace: float | None) -> float:
        """Ends the pass, and returns how much of it was compilation."""
        compilation = 0.0
        if self._durations.seconds_per_unit is None and self._step:
            pace = self._pace() or training_pace
            if pace is not None:
                compilation = max(0.0, self._first_time - self.begun - pace * self._first_step)
        self._durations.add(now - self.begun - compilation)
        self._steps, self._running = self._step or None, False
        return compilation

    def _pace(self) -> float | None:
        """Seconds per step in this pass, its first execution aside."""
        steps = self._step - self._first_step
        return (self._last_time - self._first_time) / steps if steps else None

    def cost(self, training_pace: float | None) -> float:
        """Seconds that a whole pass will take."""
        if (seconds := self._durations.seconds_per_unit) is not None:
            return seconds
        size = self._size
        if self._running:
            if pace := self._pace():
                # A pass of unknown length is as likely to be in its first half as in its second.
                return pace * (self._planned_steps or max(self._step, size or 2 * self._step))
            size = size or self._planned_steps
        return (size or 0) * (training_pace or 0) * _FORWARD_SHARE

    def snapshot(self, now: float) -> Validation:
        """The pass in progress."""
        steps = self._planned_steps or self._steps
        if steps is not None and steps < self._step:
            steps = None
        elapsed, eta = max(0.0, now - self.begun), None
        if (usual := self._durations.seconds_per_unit) is not None:
            eta = max(usual - elapsed, usual * (1 - self._step / steps) if steps else 0.0)
        elif steps and (pace := self._pace()) is not None:
            eta = pace * (steps - self._step)
        return Validation(self.name, self._step, steps, dict(self.metrics), elapsed, eta)
