"""All that the engine's lock guards. Nothing here waits, reads a tensor or runs users' code."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from ..core.executions import Executions
from ..core.leaks import Leak
from ..core.machine_use import MachineUse
from ..core.progress import ITERATION, Outcome, Plan, Validation, split_validation
from ..core.series import RunningMeans
from ..core.steps import Steps
from ..core.timings import Totals
from ..core.tracker import Tracker
from ..runtime.training_thread import TrainingThread
from .display import Display
from .journal import Journal
from .snapshot import Snapshot


class RunState:
    """Takes a started run's steps from the journals to the tracker, the means and the displays.

    Attributes:
        timings: Seconds and calls of each timed block. The training thread adds to it unlocked.
        epoch_timings: The same as it stood when the epoch began.
        results: The epoch's metrics that belong to no step, such as a validation's.
    """

    def __init__(
        self,
        plan: Plan,
        begun: float,
        displays: list[Display],
        clocks: tuple[Callable[[], float], Callable[[], float]],
        *,
        averages: bool,
        executions: Executions | None,
    ) -> None:
        self.tracker = Tracker(plan, begun)
        self.tracker.hangs.is_pausing = TrainingThread().is_pausing
        self.machine: MachineUse | None = None
        self.leak: Leak | None = None
        self._told: tuple[bool, Leak | None] = False, None
        self.journal, self.validation_journal = Journal(), Journal()
        self.timings: dict[str, tuple[float, int]] = {}
        self.epoch_timings: Totals = {}
        self.results: dict[str, Any] = {}
        self.epoch_means = self.validation_means = RunningMeans()
        self._displays = displays
        self._clock, self._wall_clock = clocks
        self._averages, self._executions = averages, executions

    def collect(self) -> None:
        """Applies the steps that have ended since the last call."""
        steps, validated = self.journal.take(), self.validation_journal.take()
        total = self.tracker.steps
        self._apply(self.tracker, steps, validated)
        if self._averages:
            self.epoch_means = self.epoch_means.adding(steps)
            self.validation_means = self.validation_means.adding(validated)
        if self._executions:
            steps = self._executions.release(steps, total, self._clock())
        self.post_steps(steps)

    def _apply(self, tracker: Tracker, steps: Steps, validated: Steps) -> None:
        if steps:
            if self._executions:
                self._executions.correct(steps, tracker.step, tracker.steps)
            tracker.take(steps)
        if validated:
            tracker.take_validation(validated)

    def add_results(self, metrics: Mapping[str, Any]) -> None:
        self.results |= metrics
        if (progress := self.snapshot().progress).epoch is None:  # No epoch's end will show them.
            training, validation = split_validation(metrics)
            if training:
                self.post_steps(Steps([self.tracker.step], [self._clock()], [training]))
            if validation:
                progress = replace(progress, validation=Validation(metrics=validation))
                self.post("end_validation", Snapshot(progress, {}, {}))

    def post(self, hook: str, snapshot: Snapshot) -> None:
        for display in self._displays:
            display.post(hook, snapshot)

    def post_steps(self, steps: Steps) -> None:
        if steps:
            time_offset = self._wall_clock() - self._clock()
            for display in self._displays:
                display.post_steps(steps, self.tracker.step_offset, time_offset)

    def post_held_steps(self) -> None:
        """Passes on all that is left of an epoch's steps."""
        if self._executions:
            self.post_steps(self._executions.end_epoch(self.tracker.step))

    def totals(self, tracker: Tracker) -> Totals:
        return {ITERATION: (tracker.timed_seconds, tracker.timed_steps), **self.timings}

    def snapshot(self, since: Totals | None = None) -> Snapshot:
        """Where the run stood at the last `collect`, with timings from `since` or the start."""
        return self._snapshot(self.tracker, self.tracker.metrics, since, self.validation_means)

    def preview(self, outcome: Outcome | None) -> Snapshot:
        """Where the run stands now, worked out on a copy so that nothing changes."""
        tracker, validated = self.tracker.copy(), self.validation_journal.peek()
        self._apply(tracker, self.journal.peek(), validated)
        if outcome:
            tracker.finish(self._clock(), outcome)
        means = self.validation_means.adding(validated)
        return self._snapshot(tracker, {**tracker.metrics, **self.results}, None, means)

    def _snapshot(
        self,
        tracker: Tracker,
        metrics: Mapping[str, Any],
        since: Totals | None,
        validation_means: RunningMeans,
    ) -> Snapshot:
        measured = {"metrics": dict(metrics), "machine": self.machine, "leak": self.leak}
        progress = tracker.snapshot(self._clock(), self._wall_clock(), **measured)
        means = validation_means if self._averages else None
        return Snapshot(progress, self.totals(tracker), since or {}, means)

    def post_updates(self) -> None:
        """Posts an update to each display that is due, and to all when a hang or a leak is news."""
        step, now = self.tracker.global_step, self._clock()
        told, self._told = self._told, (self.tracker.hangs.hung_for(now) is not None, self.leak)
        is_news = told != self._told
        if due := [one for one in self._displays if one.trigger.fires(step, now) or is_news]:
            snapshot = self.snapshot()
            for display in due:
                display.post_update(snapshot)

    def due_step(self) -> float:
        """The step of this epoch at which the next update is due."""
        steps = (display.trigger.due_step for display in self._displays)
        return min(steps, default=math.inf) - self.tracker.step_offset

    def restart_triggers(self) -> None:
        for display in self._displays:
            display.trigger.restart(self.tracker.global_step, self._clock())
