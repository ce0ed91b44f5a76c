"""Drives a tracker and reporters from a run's events and a clock."""

import math
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, TypeVar

from ..alerts.targets import hide_urls
from ..core.executions import Executions
from ..core.leaks import LeakDetector
from ..core.machine_use import MachineUse
from ..core.progress import FETCH, Ending, Outcome, Plan, Progress, Validation, split_validation
from ..core.series import RunningMeans
from ..core.standings import Standings
from ..core.steps import Steps
from ..reporters.protocol import Reporter
from ..runtime import sigterm
from ..runtime.machine import MachineSampler
from . import lifetime
from .display import POLL_SECONDS, Display
from .name_check import NameCheck
from .snapshot import Snapshot
from .state import RunState

_BATCH_STEPS = 4096
_T = TypeVar("_T")


class Engine:
    """One run, as a Keras callback, the session hook or `Monitor` reports it.

    The training thread calls `start`, the events in their order, and `finish`; outside that span
    they do nothing. Any thread may report steps, read `progress` or end the run. The lock covers
    only arithmetic and posting to queues: reporters run on their own threads.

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
        self.clock, self._wall_clock = clock or time.monotonic, clock or time.time
        self._threaded = clock is None
        self._raw_metrics, self._executions = raw_metrics, executions
        self._check_ended = check_ended
        self._names = NameCheck((reporters and wanted_metrics) or ())
        self._begun = self.clock()
        self._lock = threading.RLock()  # A signal handler may read `progress`.
        self._state: RunState | None = None
        self._final: Snapshot | None = None
        self._unannounced: tuple[Snapshot, Mapping[str, Any]] | None = None
        self._preview_time = math.inf
        self._sampler, self._leaks = MachineSampler(), LeakDetector()
        self._note = self._note_validation = _ignore
        self._due_step = self._due_time = -math.inf
        self.displays = [Display(reporter, self._begun, raw_metrics) for reporter in reporters]
        if self._threaded and self.displays:
            lifetime.add(self)
            sigterm.register(self._terminate, announce=True)
            for display in self.displays:
                display.start_thread(self._tick)

    @property
    def started(self) -> bool:
        return self._state is not None

    @property
    def running(self) -> bool:
        return self._final is None and not self._check_ended()

    @property
    def progress(self) -> Progress:
        """Where the run stands now."""
        ending = self._check_ended()
        with self._lock:
            state = self._state
            snapshot = self._final or (state and state.preview(ending and ending.outcome))
        return snapshot.read() if snapshot else Progress()

    @contextmanager
    def _event(self, hook: str | None = None) -> Iterator[RunState | None]:
        """The state with every step so far applied, if a run is on. The block may post `hook`."""
        with self._lock:
            if state := None if self._final else self._state:
                state.collect()
            yield state
        for display in self.displays:
            display.catch_up(hook)

    def _post(self, hook: str, argument: Snapshot | float) -> None:
        for display in self.displays:
            display.post(hook, argument)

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
            self._post("start", state.snapshot())
        if self._threaded and plan.task == "fit" and any(d.shows_machine for d in self.displays):
            self._sampler.start(self._take_sample)

    def _take_sample(self, use: MachineUse) -> None:
        """Runs on the sampler's thread."""
        if state := self._state:
            with self._lock:
                state.machine, at = use, state.snapshot().progress
            state.leak = state.leak or self._leaks.add(at, use)

    def begin_epoch(self, epoch: int) -> None:
        self.announce_epoch()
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
                self._due_time = -math.inf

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
                self._post("end_validation", snapshot._replace(validation_means=None))

    def add_results(self, metrics: Mapping[str, Any]) -> None:
        """Takes values that belong to the epoch or, in a run with none, to the latest step."""
        with self._event("end_validation") as state:
            if not state:
                return
            state.results |= metrics
            if (snapshot := state.snapshot()).progress.epoch is None:
                training, validation = split_validation(metrics)
                if training:
                    state.post_steps(Steps([state.tracker.step], [self.clock()], [training]))
                if validation:
                    progress = replace(snapshot.progress, validation=Validation(metrics=validation))
                    self._post("end_validation", Snapshot(progress, {}, {}))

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
                self._unannounced = state.snapshot(state.epoch_timings), tracker.metrics
                self._preview_time = self.clock() + POLL_SECONDS
        if final:
            self.announce_epoch()
        else:
            self.judge_epoch(final=False)

    def judge_epoch(self, *, final: bool) -> None:
        """Compares the epoch that has ended with the others. The lock must not be held."""
        if (state := self._state) and (epoch := self._unannounced):
            at, standings = epoch[0].progress, state.tracker.standings
            standings.judge(at.plan, at.epoch or 0, epoch[1], at.directions)
            if final:
                standings.look_ahead(at.plan, at.completed_epochs)

    def announce_epoch(self) -> None:
        if epoch := self._unannounced:
            self.judge_epoch(final=True)
            with self._event("end_epoch"):
                self._post_epoch()
            self._names.check(list(epoch[1]))

    def _post_epoch(self, hook: str = "end_epoch") -> None:
        self._preview_time = math.inf
        if self._unannounced and self._state:
            snapshot, metrics = self._unannounced
            now = self._state.snapshot().progress
            judged = {name: getattr(now, name) for name in ("best", "patience", "soonest_eta")}
            progress = replace(snapshot.progress, metrics=dict(metrics), **judged)
            self._post(hook, snapshot._replace(progress=progress))
            if hook == "end_epoch":
                self._unannounced = None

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

    def _tick(self) -> float:
        """The same from a display's thread, which keeps the clock moving during a long step."""
        self.end_if_dead()
        with self._lock:
            if state := None if self._final else self._state:
                state.collect()
            self._post_due(state)
        return self.clock()

    def _post_due(self, state: RunState | None) -> None:
        now = self.clock()
        if state:
            if now >= self._preview_time:
                self._post_epoch("preview_epoch")
            state.post_updates()
            return
        for display in self.displays:
            if display.trigger.fires(0, now) and not self._final:
                display.post("wait", now - self._begun)

    def end(
        self,
        outcome: Outcome | None = None,
        metrics: Mapping[str, Any] | None = None,
        error: str | None = None,
    ) -> None:
        """`finish`, without waiting for the displays."""
        self.judge_epoch(final=True)
        self._sampler.stop()
        error = error and hide_urls(error)
        with self._lock:
            if self._final:
                return
            final = Snapshot(Progress(phase="ended", outcome=outcome or "finished"), {}, {})
            if state := self._state:
                tracker = state.tracker
                state.collect()
                state.post_held_steps()
                self._post_epoch()
                outcome = outcome or ("finished" if tracker.complete else "stopped")
                tracker.finish(self.clock(), outcome)
                tracker.metrics = metrics or {**tracker.metrics, **state.results}
                final = state.snapshot()
            self._final = final = final._replace(progress=replace(final.progress, error=error))
            self._note = self._note_validation = _ignore
            self._check_ended = lambda: None  # Lets go of the loop's frame, and so of its data.
            for display in self.displays:
                display.post_end(final if state else None)

    def finish(
        self,
        outcome: Outcome | None = None,
        metrics: Mapping[str, Any] | None = None,
        error: str | None = None,
    ) -> None:
        """Ends the run: by default as finished if its plan is done, and otherwise as stopped."""
        self.end(outcome, metrics, error)
        try:
            for display in self.displays:
                display.join()
        finally:
            lifetime.release(self)
            sigterm.unregister(self._terminate)
        if self._final and self._final.progress.plan.task == "fit":
            self._names.check(self._final.progress.metrics, last=True)
        self.displays = [display for display in self.displays if not display.closed]

    def end_if_dead(self) -> None:
        if ending := self._check_ended():
            self.finish(ending.outcome, error=ending.error)

    def forget_parent(self) -> None:
        """In a forked child, which has no display threads and must not write the run."""
        self._lock = threading.RLock()
        self.displays.clear()

    def _terminate(self) -> None:
        lifetime.end_all("terminated")


def _ignore(step: Any, /) -> None:
    pass
