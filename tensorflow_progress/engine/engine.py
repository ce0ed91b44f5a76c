"""Drives a tracker and reporters from a run's events and a clock."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

from ..core.executions import Executions
from ..core.progress import FETCH, Ending, Plan
from ..core.series import RunningMeans
from ..core.standings import Standings
from ..reporters.protocol import Reporter
from .display import POLL_SECONDS
from .ended_epoch import EndedEpoch
from .live_run import LiveRun
from .state import RunState

_BATCH_STEPS = 4096
_T = TypeVar("_T")


class Engine(LiveRun):
    """One run, as a Keras callback, the session hook or `Monitor` reports it.

    The training thread calls `start`, the events in their order, and `finish`; outside that span
    they do nothing. Any thread may report steps, read `progress` or end the run.

    Args:
        reporters: The displays. The engine closes them.
        raw_metrics: Whether metrics are single steps' values, to be averaged; Keras's are means.
        clock: Seconds, taken as Unix time. Given one, no thread runs, and events call the hooks.
        executions: For a loop that reports its steps as Keras does.
        check_ended: For a loop that can die without a word: how it has, if it has.
        wanted_metrics: Names or patterns that the user expects to see.
    """

    def __init__(
        self,
        reporters: Sequence[Reporter],
        *,
        raw_metrics: bool = False,
        clock: Callable[[], float] | None = None,
        executions: Executions | None = None,
        check_ended: Callable[[], Ending | None] = lambda: None,
        wanted_metrics: Sequence[str] | None = None,
    ) -> None:
        self._raw_metrics, self._executions = raw_metrics, executions
        self._due_step = self._due_time = -math.inf
        # Last, since it starts the threads.
        super().__init__(reporters, raw_metrics, clock, check_ended, wanted_metrics)

    def start(
        self, plan: Plan, *, in_epochs: bool = False, standings: Standings | None = None
    ) -> None:
        """Begins the run and, if it is `in_epochs`, its first epoch."""
        standings = standings or Standings()
        standings.look_ahead(plan, plan.initial_epoch)
        with self._event("start"):
            if self._final:
                return
            self._state = state = RunState(
                plan,
                self._begun,
                self.displays,
                (self.clock, self._wall_clock),
                averages=self._raw_metrics,
                executions=self._executions,
            )
            state.tracker.standings = standings
            if in_epochs:
                state.tracker.begin_epoch(self.clock(), plan.initial_epoch)
            else:
                state.tracker.rewind(self.clock(), plan.global_step)
            self._note, self._note_validation = state.journal.note, state.validation_journal.note
            state.restart_triggers()
            state.post("start", state.snapshot())
        if self._threaded and plan.task == "fit" and any(d.shows_machine for d in self.displays):
            self._sampler.start(self._take_sample)

    def begin_epoch(self, epoch: int) -> None:
        self._announce_epoch()
        with self._event() as state:
            if state:
                state.tracker.begin_epoch(self.clock(), epoch)
                state.epoch_timings, state.results = state.totals(state.tracker), {}
                self._due_step = -math.inf

    def expect_steps(self, steps: int) -> None:
        """Tells the length of this epoch."""
        with self._event() as state:
            if state:
                state.tracker.expect_steps(steps)

    def set_directions(self, directions: Mapping[str, str]) -> None:
        """Tells which metrics should fall ("min") and which should rise ("max")."""
        if self._state:
            self._state.tracker.directions = directions

    def step(self, step: int, metrics: dict[str, Any]) -> None:
        """`step` steps of this epoch, or of a run with no epochs, are done. Keeps `metrics`."""
        now = self.clock()
        self._note((step, now, metrics))
        if now >= self._due_time or step >= self._due_step:
            self.poll()

    def correct_last_step(self, step: int) -> None:
        """The latest execution really ended at `step`."""
        with self._event() as state:
            if state:
                state.tracker.correct_step(step)

    def rewind(self, step: int) -> None:
        """The run goes on from `step`, as after a restore from a checkpoint."""
        with self._event() as state:
            if state:
                state.tracker.rewind(self.clock(), step)
                state.restart_triggers()
                self._due_step = self._due_time = -math.inf

    def add_timing(self, name: str, seconds: float) -> None:
        """Counts one call of a timed block, unless the run is still compiling."""
        if (state := self._state) and state.tracker.compiled:
            total, calls = state.timings.get(name, (0.0, 0))
            state.timings[name] = total + seconds, calls + 1

    def fetch(self, batches: Iterator[_T]) -> _T:
        """The next batch, with the wait for it timed."""
        start = self.clock()
        batch = next(batches)
        self.add_timing(FETCH, self.clock() - start)
        return batch

    def begin_validation(self, steps: int | None, name: str = "") -> None:
        with self._event() as state:
            if state:
                state.tracker.begin_validation(self.clock(), name, steps)
                state.validation_means = RunningMeans()

    def validation_step(self, step: int, metrics: dict[str, Any]) -> None:
        """`step` steps of the validation in progress are done. Keeps `metrics`."""
        now = self.clock()
        self._note_validation((step, now, metrics))
        if now >= self._due_time or not step % _BATCH_STEPS:
            self.poll()

    def end_validation(self, metrics: Mapping[str, Any] | None = None) -> None:
        """Ends the validation, with these results if they are not those of its steps."""
        means = self._fold_means("validation_means")
        with self._event("end_validation" if self._raw_metrics else None) as state:
            if state and (validation := state.tracker.validation):
                validation.metrics = dict(metrics or means or validation.metrics)
                snapshot = state.snapshot(state.epoch_timings)
                state.tracker.end_validation(self.clock())
                state.results |= validation.snapshot(self.clock()).prefixed_metrics
                state.post("end_validation", snapshot._replace(validation_means=None))

    def add_results(self, metrics: Mapping[str, Any]) -> None:
        """Takes values that belong to the epoch or, in a run with none, to the latest step."""
        with self._event("end_validation") as state:
            if state:
                state.add_results(metrics)

    def end_epoch(self, metrics: Mapping[str, Any] | None = None, *, final: bool = True) -> None:
        """Ends the epoch, with these results if they are not those of its steps.

        Unless they are `final`, others may yet add to them, and the displays are told only when
        the next epoch begins or the run ends.
        """
        means = self._fold_means("epoch_means")
        with self._event() as state:
            if state:
                tracker = state.tracker
                state.post_held_steps()
                tracker.end_epoch(self.clock())
                tracker.metrics = metrics or {**(means or tracker.metrics), **state.results}
                state.epoch_means, state.results = RunningMeans(), {}
                self._ended_epoch = EndedEpoch(state, self.clock())
        if final:
            self._announce_epoch()
        else:
            self.judge_epoch()

    def judge_epoch(self) -> None:
        """Brings the best epoch up to date with what callbacks have added to the latest."""
        if epoch := self._ended_epoch:
            epoch.judge(final=False)

    def _announce_epoch(self) -> None:
        if epoch := self._ended_epoch:
            epoch.judge(final=True)
            with self._event("end_epoch"):
                self._post_epoch()
            self._names.check(list(epoch.metrics))

    def _fold_means(self, name: str) -> dict[str, Any]:
        """Reads the tensors that wait in one of the state's means, with the lock released."""
        if not (self._raw_metrics and (state := self._state)):
            return {}
        with self._event():
            before: RunningMeans = getattr(state, name)
        folded = before.folded()
        with self._lock:
            setattr(state, name, getattr(state, name).after_folding(before, folded))
        return folded.result()

    def _tick(self) -> float:
        """While displays keep the journals short, the loop polls only to have its tensors read."""
        now = super()._tick()
        if not self._raw_metrics:
            self._due_time = now + 2 * POLL_SECONDS
        return now

    def poll(self) -> None:
        """Works through the journals from the training loop, so that they stay short."""
        with self._event() as state:
            self._post_due(state)
            self._due_time = self.clock() + POLL_SECONDS
            if not self._threaded:
                self._due_time = min([self._due_time, *(d.trigger.due_time for d in self.displays)])
            if state and state.tracker.stepped:  # Blocks are timed from the end of the first step.
                self._due_step = min(state.due_step(), state.tracker.step + _BATCH_STEPS)
        self._fold_means(
            "validation_means" if state and state.tracker.validation else "epoch_means"
        )
