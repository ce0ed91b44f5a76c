"""Follows one run through its epochs, steps and validations."""

import copy
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from .eta import Estimator, Position
from .hangs import HangDetector
from .patience import MARGIN
from .progress import Outcome, Phase, Plan, Progress, TimeShares, Validation
from .standings import Standings
from .steps import Steps
from .validations import ValidationSet


class Tracker:
    """The state of one attempt at a run. Each event takes the time at which it happened.

    Positions are absolute, so a step that is reported late or twice does no harm.
    """

    def __init__(self, plan: Plan, now: float) -> None:
        self.plan = plan
        self.step = plan.global_step  # As in a run with no epochs, until one begins.
        self.step_offset = 0  # The global step at which `step` was 0.
        self.metrics: Mapping[str, Any] = {}
        self.directions: Mapping[str, str] = {}
        self.standings = Standings()
        self.hangs = HangDetector(now)
        self.validation: ValidationSet | None = None
        self.compiled = False
        self.stepped = False  # Whether a step of this epoch has ended.
        # Training since compilation.
        self.timed_steps = 0
        self.timed_seconds = 0.0

        self._estimator = Estimator(plan)
        self._epoch: int | None = None
        self._completed_epochs = plan.initial_epoch
        self._in_epoch = True
        self._total = plan.steps or plan.epoch_steps
        self._total_is_learned = plan.steps is None
        self._outcome: Outcome | None = None
        self._begun = self._epoch_begun = now
        self._epoch_ended: float | None = None
        self._ended: float | None = None
        # Time up to `_mark` is accounted for: it is in one of these sums, or else is "other".
        self._mark = now
        self._first_execution = (0.0, 0)
        self._epoch_validation = 0.0  # Seconds, if it closed the epoch.
        self._validation_seconds = self._validation_compilation = self._closing_seconds = 0.0

    def copy(self) -> "Tracker":
        """A tracker that can `take` steps and `finish` without changing this one."""
        other = copy.copy(self)
        other._estimator, other.hangs = self._estimator.copy(), self.hangs.copy()
        if self.validation:
            other.validation = other._estimator.validations[self.validation.name]
        return other

    @property
    def global_step(self) -> int:
        return self.step_offset + self.step

    @property
    def steps(self) -> int | None:
        """The total that `step` counts up to."""
        return self._total if self._total and self.step <= self._total else None

    def expect_steps(self, steps: int) -> None:
        """Tells the length of this epoch."""
        self._total = steps

    def begin_epoch(self, now: float, epoch: int) -> None:
        if self._epoch is not None:
            closing = max(0.0, now - self._mark)
            self._estimator.add_closing(closing, self._epoch_validation)
            self._closing_seconds += closing
        self.hangs.begin_epoch(now)
        self.step_offset, self.step = self.global_step, 0
        self._epoch = self._completed_epochs = epoch
        self._in_epoch, self.stepped, self._epoch_ended = True, False, None
        self._mark = self._epoch_begun = now
        self._epoch_validation = 0.0
        self.metrics = {}

    def take(self, steps: Steps) -> None:
        """Applies at least one ended step."""
        numbers = steps.numbers
        if numbers[-1] > self.step:
            self.metrics = steps.metrics[-1]
        if not self.stepped:
            self._advance(steps.times[0], numbers[0], numbers[0] - self.step)
        before = numbers[-2] if len(numbers) > 1 else self.step
        self._advance(steps.times[-1], numbers[-1], numbers[-1] - before)

    def take_validation(self, steps: Steps) -> None:
        """Applies at least one ended step of the validation in progress."""
        if self.validation:
            self.validation.take(steps)
            self.hangs.end_validation_step(steps.times[-1])

    def _advance(self, now: float, step: int, execution_steps: int) -> None:
        steps, seconds = step - self.step, max(0.0, now - self._mark)
        if steps <= 0:
            return
        if not self.compiled:
            self._first_execution = (seconds, steps)
        else:
            self.timed_steps += steps
            self.timed_seconds += seconds
            if self.stepped:
                self._estimator.add_steps(seconds, steps, execution_steps)
            else:
                self._estimator.add_opening(seconds, steps)
        self.step, self._mark = step, self._mark + seconds
        self.compiled = self.stepped = True
        if self.validation:  # Training ran on after validation was announced.
            self.validation.begun = max(self.validation.begun, self._mark)
        else:
            self.hangs.end_step(now, execution_steps, self._is_last_step())

    def _is_last_step(self) -> bool | None:
        """Whether the epoch's end or a validation is due. An unknown length leaves that open."""
        every = self.plan.validate_every if self.plan.validation_unit == "steps" else None
        if isinstance(every, int) and self.global_step % every == 0:
            return True
        if self._total:
            return self.step >= self._total
        return None if self._epoch is not None else False

    def correct_step(self, step: int) -> None:
        """The latest execution really ended at `step`, which may be past the plan."""
        self.step = step
        if self._total and step > self._total:
            self._total = step

    def rewind(self, now: float, step: int) -> None:
        """Goes to `step` with no work done, as after a restore from a checkpoint."""
        self.step, self._mark = step, now
        self.hangs.begin_epoch(now)

    def begin_validation(self, now: float, name: str, steps: int | None) -> None:
        sets = self._estimator.validations
        if name not in sets:
            sets[name] = ValidationSet(name, self.plan)
        self.validation = sets[name]
        self.validation.begin(now, steps)
        self.hangs.begin_validation(now, name)
        if self.plan.validation_unit == "epochs":
            self.validation.schedule.add(self._completed_epochs + self._in_epoch)
        elif self.global_step > self.plan.global_step + 1:
            self.validation.schedule.add(self.global_step)
        else:
            self.validation.schedule.skip(self.global_step)

    def end_validation(self, now: float) -> None:
        if validation := self.validation:
            seconds = max(0.0, now - validation.begun)
            self._validation_compilation += validation.end(now, self._estimator.seconds_per_step)
            self._validation_seconds += seconds
            if self.plan.validation_unit == "epochs":
                self._epoch_validation += seconds
            self._mark += seconds
            self.validation = None
            self.hangs.end_validation(now)

    def end_epoch(self, now: float) -> None:
        if self._total_is_learned and self.step:
            self._total = self.step
        self._estimator.add_epoch(self.step)
        self.hangs.end_epoch()
        self._completed_epochs = (self._epoch or 0) + 1
        self._in_epoch, self._epoch_ended = False, now

    def finish(self, now: float, outcome: Outcome) -> None:
        self.end_validation(now)
        self._outcome, self._ended = outcome, now
        if self._epoch is None and self._total:  # The last device loop may run past the plan.
            self._total = max(self._total, self.step)

    @property
    def complete(self) -> bool:
        """Whether all the work that was planned is done."""
        if self.plan.epochs is not None:
            return self._completed_epochs >= self.plan.epochs
        return self._epoch is not None or self.step >= (self.plan.steps or 0)

    def snapshot(self, now: float, wall_time: float, **measured: Any) -> Progress:
        """Where the run stands at `now`; `measured` are further fields of the result."""
        now = max(now, self._mark) if self._ended is None else self._ended
        validation = self.validation.snapshot(now) if self.validation else None
        waited = max(0.0, now - self._mark - (validation.elapsed if validation else 0.0))
        steps, pace = self.steps, self._estimator.seconds_per_step
        at = Position(
            self._completed_epochs,
            self._in_epoch,
            self.step,
            self.global_step,
            steps,
            waited,
            self.stepped,
            bool(self._epoch_validation or (validation and self.plan.validation_unit == "epochs")),
        )
        has_epochs = self._epoch is not None or self.plan.epochs is not None
        eta, epoch_seconds = self._time_left(at, has_epochs, self.plan.epochs, validation)
        soonest = None
        if (stop := self.standings.soonest_stop) and not self._outcome:
            soonest, _ = self._time_left(at, has_epochs, stop, validation)
        epoch_eta = self._estimator.epoch_seconds_left(at)
        if hung_for := None if self._outcome else self.hangs.hung_for(now):
            eta = epoch_eta = soonest = None
            validation = validation and replace(validation, eta=None)
        measured.setdefault("metrics", self.metrics)
        return Progress(
            plan=self.plan,
            phase=self._phase(),
            outcome=self._outcome,
            epoch=self._epoch,
            completed_epochs=self._completed_epochs,
            step=self.step,
            steps=steps,
            global_step=self.global_step,
            fraction=self._fraction(has_epochs),
            validation=validation,
            elapsed=now - self._begun,
            eta=0.0 if self._outcome else eta,
            epoch_elapsed=(self._epoch_ended or now) - self._epoch_begun,
            epoch_eta=epoch_eta,
            steps_per_second=1 / pace if pace else None,
            epochs_per_second=1 / epoch_seconds if epoch_seconds and has_epochs else None,
            time_shares=self._time_shares(now, waited, validation.elapsed if validation else 0.0),
            wall_time=wall_time,
            directions=self.directions,
            best=self.standings.best,
            patience=self.standings.patience,
            soonest_eta=soonest and soonest * (1 - MARGIN),
            hung_for=hung_for,
            **measured,
        )

    def _time_left(
        self, at: Position, has_epochs: bool, epochs: int | None, validation: Validation | None
    ) -> tuple[float | None, float | None]:
        """The seconds until so many epochs are complete, and the seconds of one."""
        eta, epoch_seconds = self._estimator.seconds_left(at, has_epochs, epochs) or (None, None)
        if eta is not None and validation and self.validation:
            cost = self.validation.cost(self._estimator.seconds_per_step)
            eta += max(0.0, cost - validation.elapsed) if validation.eta is None else validation.eta
        before = self.plan.epoch_seconds
        if before and epochs and self._completed_epochs == self.plan.initial_epoch:
            # In a resumed run's first epoch, the saved pace counts for the share that is left.
            done = self.step / self.steps if self.steps and self.stepped else 0.0
            saved = max(0.0, epochs - self._completed_epochs - done) * before
            eta = saved if eta is None else done * eta + (1 - done) * saved
            epoch_seconds = epoch_seconds or before
        return eta, epoch_seconds

    def _phase(self) -> Phase:
        if self._outcome:
            return "ended"
        if self.validation:
            return "validating"
        return (
            "between epochs" if not self._in_epoch else "running" if self.compiled else "compiling"
        )

    def _fraction(self, has_epochs: bool) -> float | None:
        within = self.step / self.steps if self.steps else None
        if not has_epochs:
            return within
        if self.plan.epochs is None:
            return None
        done = self._completed_epochs + ((within or 0.0) if self._in_epoch and self.stepped else 0)
        return min(1.0, done / self.plan.epochs) if self.plan.epochs else 1.0

    def _time_shares(self, now: float, waited: float, validating: float) -> TimeShares:
        first_seconds, first_steps = self._first_execution
        first_work = min(first_seconds, first_steps * (self._estimator.seconds_per_step or 0.0))
        stepping = self._in_epoch and not self._outcome and self.step != self.steps
        training = self.timed_seconds + first_work
        validation = self._validation_seconds - self._validation_compilation + validating
        compilation = first_seconds - first_work + self._validation_compilation
        between = self._closing_seconds
        if not self._in_epoch:
            between += waited
        elif not self.compiled:
            compilation += waited
        elif stepping:
            training += waited
        rest = now - self._begun - training - validation - compilation - between
        return TimeShares(training, validation, compilation, between, max(0.0, rest))
