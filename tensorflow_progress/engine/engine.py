"""Drives a tracker and reporters from a run's events and a clock."""

import math
import time
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

from ..core.executions import Executions
from ..core.progress import FETCH, ITERATION, Outcome, Plan, Progress
from ..core.series import Means
from ..core.tracker import Tracker
from ..core.values import plain
from ..core.window import Window
from ..reporters.protocol import Reporter
from ..runtime import sigterm
from .displays import Display, Displays
from .journal import EveryStep, Journal, LatestSteps
from .locks import fork_safe_lock
from .recorder import BATCH_STEPS, Recorder
from .ticker import Ticker

_LONGEST_TICK = 0.25
_GRACE = 0.005  # The thread leaves a step this long to notice that a display is due.
_T = TypeVar("_T")


class Engine:
    """One run, as the Keras callbacks, the session hook and `Monitor` report it.

    Call `start`, then the events in their order, then `finish`. All are safe from any thread,
    and do nothing outside that span. `step` only notes its arguments; the work is done in
    batches, so a step costs little and tensors are not waited for one by one.

    Args:
        reporters: The displays. The engine closes them.
        raw_metrics: Whether metrics are single steps' values, to be averaged; Keras's are means.
        clock: Seconds, taken as Unix time. Given one, no thread runs, and `poll` stands in.
        fate: How the loop has died, if it has, for one that can die without calling `finish`.
        executions: For a loop that reports its steps as Keras 3 does.
    """

    def __init__(
        self,
        reporters: Sequence[Reporter],
        *,
        raw_metrics: bool = False,
        clock: Callable[[], float] | None = None,
        fate: Callable[[], Outcome | None] = lambda: None,
        executions: Executions | None = None,
    ) -> None:
        self.clock = clock or time.monotonic
        self._wall_clock = clock or time.time
        self._raw_metrics = raw_metrics
        self._fate = fate
        self._begun = self.clock()
        self._lock = fork_safe_lock()
        self._displays = Displays()
        self._tracker: Tracker | None = None
        self._final: Progress | None = None
        self._journal: Journal = LatestSteps()
        self._validation_journal = EveryStep()
        self._executions = executions
        self._recorder = Recorder(self._displays, self.clock, self._wall_clock, executions)
        self._due_step = self._due_time = -math.inf
        self._timings: dict[str, tuple[float, int]] = {}
        self._epoch_window = Window({})
        self._validation_means = Means()
        self._validated: dict[str, Any] = {}
        self._ticker = Ticker(self._tick, self.abandon) if clock is None else None
        self.add(reporters)

    @property
    def started(self) -> bool:
        return self._tracker is not None

    @property
    def running(self) -> bool:
        """Whether the run is still on. One whose loop has died ends here."""
        if self._final is None and self._fate():
            self.abandon()
        return self._final is None

    @property
    def progress(self) -> Progress:
        """Where the run stands now."""
        if self.running:
            with self._lock:
                if tracker := self._caught_up():
                    return self._snapshot(tracker, Window({}))
        return self._final or Progress()

    def add(self, reporters: Sequence[Reporter]) -> None:
        """Takes on more displays, before the first step."""
        if self._ticker and any(reporter.every.value < math.inf for reporter in reporters):
            sigterm.register(self._terminate, announce=True)
        with self._lock:
            added = self._displays.add(reporters, self.clock())
            if self._raw_metrics or self._displays.any_records:
                self._journal = EveryStep()
            self._note = self._journal.note
            if self._tracker:
                self._start(added, self._tracker)

    def start(self, plan: Plan, *, in_epochs: bool = False) -> None:
        """Begins the run and, if it is `in_epochs`, its first epoch."""
        with self._lock:
            self._tracker = tracker = Tracker(plan, self._begun)
            if in_epochs:
                tracker.begin_epoch(self.clock(), plan.initial_epoch)
            else:
                tracker.rewind(self.clock(), plan.global_step)
            self._start(self._displays, tracker)

    def _start(self, displays: Iterable[Display], tracker: Tracker) -> None:
        progress = self._snapshot(tracker, self._epoch_window)
        for display in displays:
            display.trigger.restart(tracker.global_step, self.clock())
            self._displays.tell(display, "start", progress)

    def begin_epoch(self, epoch: int) -> None:
        with self._lock:
            if tracker := self._caught_up():
                tracker.begin_epoch(self.clock(), epoch)
                self._epoch_window, self._validated = Window(self._timings), {}
                self._due_step = -math.inf

    def expect_steps(self, steps: int) -> None:
        """Tells the length of this epoch."""
        with self._lock:
            if tracker := self._tracker:
                tracker.expect_steps(steps)

    def step(self, step: int, metrics: dict[str, Any]) -> None:
        """`step` steps of this epoch, or of a run with no epochs, are done. Keeps `metrics`."""
        now = self.clock()
        self._note((step, now, metrics))
        if now >= self._due_time or step >= self._due_step:
            self.poll()

    def correct_last_step(self, step: int) -> None:
        """The latest execution ran only up to `step`."""
        with self._lock:
            if tracker := self._caught_up():
                tracker.step = step

    def rewind(self, step: int) -> None:
        """The run goes on from `step`, as after a restore from a checkpoint."""
        with self._lock:
            if tracker := self._caught_up():
                tracker.rewind(self.clock(), step)
                for display in self._displays:
                    display.trigger.restart(tracker.global_step, self.clock())
                self._due_time = -math.inf

    def add_timing(self, name: str, seconds: float) -> None:
        """Counts one call of a timed block, unless the run is still compiling."""
        if self._tracker and self._tracker.compiled:
            total, calls = self._timings.get(name, (0.0, 0))
            self._timings[name] = total + seconds, calls + 1

    def fetch(self, batches: Iterator[_T]) -> _T:
        """The next batch, with the wait for it timed."""
        start = self.clock()
        batch = next(batches)
        self.add_timing(FETCH, self.clock() - start)
        return batch

    def begin_validation(self, steps: int | None, name: str = "") -> None:
        with self._lock:
            if tracker := self._caught_up():
                tracker.begin_validation(self.clock(), name, steps)
                self._validation_means = Means()

    def validation_step(self, step: int, metrics: dict[str, Any]) -> None:
        """`step` steps of the validation in progress are done. Keeps `metrics`."""
        now = self.clock()
        self._validation_journal.note((step, now, metrics))
        if now >= self._due_time or len(self._validation_journal.flat) >= 3 * BATCH_STEPS:
            self.poll()

    def end_validation(
        self, metrics: Mapping[str, Any] | None = None, audience: Container[Reporter] | None = None
    ) -> None:
        """Ends the validation, with these results if they are not those of its steps.

        Given an `audience`, no other display is told.
        """
        with self._lock:
            if (tracker := self._caught_up()) and tracker.validation:
                tracker.validation.metrics = dict(metrics or tracker.validation.metrics)
                progress = self._snapshot(tracker, self._epoch_window)
                tracker.end_validation(self.clock())
                self._validated |= progress.validation.prefixed_metrics  # type: ignore[union-attr]
                for display in self._displays:
                    if audience is None or display.reporter in audience:
                        self._displays.tell(display, "end_validation", progress)

    def end_epoch(self, metrics: Mapping[str, Any] | None = None) -> None:
        """Ends the epoch, with these results if they are not those of its steps."""
        with self._lock:
            if tracker := self._caught_up():
                self._recorder.end_epoch(tracker)
                tracker.end_epoch(self.clock())
                means = self._epoch_window.means.result() or tracker.metrics
                tracker.metrics = dict(metrics or {**means, **self._validated})
                self._epoch_window.means = Means()
                self._displays.tell_all("end_epoch", self._snapshot(tracker, self._epoch_window))

    def poll(self) -> None:
        """Works through the journal, and updates each display that is due."""
        if not self.running:
            with self._lock:
                self._journal.take()
            return
        with self._lock:
            tracker, now = self._caught_up(record=False), self.clock()
            step = tracker.global_step if tracker else 0
            due = [display for display in self._displays if display.trigger.fires(step, now)]
            if not tracker:
                for display in due:
                    self._displays.tell(display, "wait", now - self._begun)
                return
            if self._recorder.is_ripe(now) or any(display.records for display in due):
                self._recorder.record(tracker)
            for display in due:
                began, progress = self.clock(), self._snapshot(tracker, display.window)
                display.window = Window(self._timings)
                self._displays.tell(display, "update", progress)
                display.trigger.due_time += display.reporter.rest_after(self.clock() - began)
            due_step, due_time = self._displays.next_due()
            self._due_step = min(due_step - tracker.step_offset, tracker.step + BATCH_STEPS)
            self._due_time = min(due_time, self._recorder.due_time)
            if not tracker.stepped:  # Blocks and paces are timed from the end of the first step.
                self._due_step = -math.inf

    def finish(
        self, outcome: Outcome | None = None, metrics: Mapping[str, Any] | None = None
    ) -> None:
        """Ends the run: by default as finished if its plan is done, and otherwise as stopped."""
        with self._lock:
            if self._final:
                return
            tracker = self._caught_up()
            self._final = Progress(phase="ended", outcome=outcome or "finished")
            try:
                if tracker:
                    self._recorder.end_epoch(tracker)
                    outcome = outcome or ("finished" if tracker.complete else "stopped")
                    tracker.finish(self.clock(), outcome)
                    tracker.metrics = metrics or tracker.metrics
                    self._final = self._snapshot(tracker, Window({}))
                    self._displays.tell_all("finish", self._final)
            finally:
                self._displays.close()
                self._fate = lambda: None  # Lets go of the loop's frame, and so of its data.
        if self._ticker:
            self._ticker.stop()
            sigterm.unregister(self._terminate)

    def abandon(self) -> None:
        """Ends a run whose loop will not call `finish`."""
        self.finish(self._fate() or "interrupted")

    def _terminate(self) -> None:
        self.finish("terminated")

    def _tick(self) -> float:
        # While steps keep coming they do the polling, which is cheaper than a second thread's.
        if not self.running or self.clock() < self._due_time:
            return _LONGEST_TICK
        self.poll()
        return min(max(self._displays.next_due()[1] - self.clock(), 0) + _GRACE, _LONGEST_TICK)

    def _caught_up(self, *, record: bool = True) -> Tracker | None:
        """The tracker with every step so far applied, or `None` if no run is on."""
        tracker = self._tracker
        if tracker is None or self._final:
            return None
        if steps := self._journal.take():
            if self._executions:
                self._executions.correct(steps, tracker.step, tracker.steps)
            self._recorder.add(steps, tracker.steps)
            tracker.take(steps)
            self._timings[ITERATION] = tracker.timed_seconds, tracker.timed_steps
            if self._raw_metrics:
                means = Means(steps.metrics)
                for window in (self._epoch_window, *(d.window for d in self._displays)):
                    window.means.merge(means)
        if record:
            self._recorder.record(tracker)
        if (steps := self._validation_journal.take()) and tracker.validation:
            tracker.validation.take(steps)
            if self._raw_metrics:
                self._validation_means.merge(Means(steps.metrics))
                tracker.validation.metrics = self._validation_means.result()
        return tracker

    def _snapshot(self, tracker: Tracker, window: Window) -> Progress:
        measured = window.measured(self._timings.copy())
        if "metrics" not in measured:
            measured["metrics"] = {name: plain(value) for name, value in tracker.metrics.items()}
        return tracker.snapshot(self.clock(), self._wall_clock(), **measured)
