"""The time left in a run, as the sum of its causes."""

import copy
from typing import NamedTuple

from .gaps import Gaps
from .pace import Pace
from .progress import Plan
from .validations import ValidationSet


class Position(NamedTuple):
    """Where a run stands, as far as the time left depends on it."""

    completed_epochs: int
    in_epoch: bool  # A run with no epochs is always in its only one.
    step: int
    global_step: int
    steps: int | None  # Of the current epoch.
    waited: float  # Since the last step ended or the epoch began, validation aside.
    stepped: bool  # Whether a step of this epoch has ended.
    validated: bool  # Whether a validation of this epoch has begun.


class Estimator:
    """Learns what each part of an epoch costs, and adds up the parts that remain.

    An epoch is an *opening* (restarting the input, and the first execution), its other *steps*,
    perhaps a *validation*, and a *closing* (checkpoints and other callbacks). The run's first
    execution compiles, and so is never a sample of anything.
    """

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._steps = Pace(resolution=0.1)
        self._openings = Gaps()
        self._opening_steps = 0
        self._execution_steps = 1
        self._epochs_seen = self._steps_seen = 0
        self._closings = {False: Gaps(), True: Gaps()}  # By whether the epoch had a validation.
        self.validations: dict[str, ValidationSet] = {}
        if plan.validate_every:
            self.validations[""] = ValidationSet("", plan)

    def copy(self) -> "Estimator":
        """An estimator that can take steps and end a validation without changing this one."""
        other = copy.copy(self)
        other._steps, other._openings = self._steps.copy(), self._openings.copy()
        other.validations = {name: one.copy() for name, one in self.validations.items()}
        return other

    def add_opening(self, seconds: float, steps: int) -> None:
        self._openings.add(seconds, self._pass_seconds)
        self._opening_steps = steps

    def add_closing(self, seconds: float, validation_seconds: float) -> None:
        """Records the time after an epoch, which ended with this much validation."""
        self._closings[validation_seconds > 0].add(seconds, self._pass_seconds + validation_seconds)

    def add_steps(self, seconds: float, steps: int, execution_steps: int) -> None:
        """Records steps that ran so many at a time."""
        self._steps.add(seconds, steps)
        self._execution_steps = execution_steps

    def add_epoch(self, steps: int) -> None:
        """Records the length of an epoch, which data that runs out makes other than planned."""
        self._epochs_seen += 1
        self._steps_seen += steps

    @property
    def seconds_per_step(self) -> float | None:
        pace = self._steps.seconds_per_unit
        if pace is None and (opening := self._openings.expected) is not None:
            return opening / self._opening_steps  # Each epoch is a single execution.
        return pace

    @property
    def _steps_per_epoch(self) -> float | None:
        return self._steps_seen / self._epochs_seen if self._steps_seen else self._plan.steps

    @property
    def _pass_seconds(self) -> float:
        return (self._steps_per_epoch or 0) * (self._steps.seconds_per_unit or 0.0)

    def _closing(self, validated: bool) -> Gaps:
        """The closings of epochs with or without a validation; until there is one, the others."""
        closings = self._closings[validated]
        return self._closings[not validated] if closings.expected is None else closings

    def _training_seconds(self, steps: float, pace: float) -> float:
        opening = self._openings.expected or 0.0
        return opening + max(0, steps - self._opening_steps) * pace

    def epoch_seconds_left(self, at: Position) -> float | None:
        """The time left in the training steps of the current epoch."""
        pace, steps = self.seconds_per_step, self._epoch_steps(at)
        if pace is None or steps is None:
            return None
        if not at.in_epoch:
            return 0.0
        if not at.stepped and not at.step and self._opening_steps:
            return self._openings.rest(at.waited) + max(0, steps - self._opening_steps) * pace
        return max(0.0, (steps - at.step) * pace - min(at.waited, self._execution_steps * pace))

    def _epoch_steps(self, at: Position) -> float | None:
        usual = self._steps_per_epoch
        return usual if usual is None or at.step <= usual else at.steps or at.step

    def seconds_left(
        self, at: Position, has_epochs: bool, epochs: int | None
    ) -> tuple[float, float] | None:
        """The time left in a run of `epochs`, but for a validation in progress; and an epoch's."""
        pace, steps = self.seconds_per_step, self._steps_per_epoch
        left = self.epoch_seconds_left(at)
        if pace is None or steps is None or left is None or (has_epochs and epochs is None):
            return None
        later_epochs = max(0, (epochs or 0) - at.completed_epochs - at.in_epoch)
        plain_closing = self._closing(False).expected or 0.0
        epoch = self._training_seconds(steps, pace) + plain_closing
        left += later_epochs * epoch
        left += self._closing(at.validated).rest(0.0 if at.in_epoch else at.waited)

        steps_left = later_epochs * steps
        if at.in_epoch:
            steps_left += max(0, (self._epoch_steps(at) or 0) - at.step)
        if self._plan.validation_unit == "epochs":
            after, until, per_epoch = at.completed_epochs, epochs or 0, 1.0
        else:  # One that is due at this very step may not have begun.
            after, until, per_epoch = at.global_step - 1, at.global_step + round(steps_left), steps
        after_validation = (self._closing(True).expected or 0.0) - plain_closing
        # One slow gap after a validation may be a one-off (`save_best_only` always saves the
        # first epoch), so count half of it.
        if len(self._closings[True]) == 1:
            after_validation /= 2
        for validation in self.validations.values():
            cost = validation.cost(pace) + after_validation
            left += cost * validation.schedule.count(after, until)
            epoch += cost * validation.schedule.rate(until) * per_epoch
        return left, epoch
