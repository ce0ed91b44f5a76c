"""The side of the engine that any thread may use: reading the progress, and ending the run."""

import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from ..alerts.targets import hide_urls
from ..core.leaks import LeakDetector
from ..core.machine_use import MachineUse
from ..core.progress import Ending, Outcome, Progress
from ..reporters.protocol import Reporter
from ..runtime import sigterm
from ..runtime.machine import MachineSampler
from . import lifetime
from .display import Display
from .ended_epoch import EndedEpoch
from .name_check import NameCheck
from .snapshot import Snapshot
from .state import RunState


class LiveRun:
    """Owns the lock and the displays' threads. `Engine` adds the training loop's events.

    The lock covers only arithmetic and posting to queues. `Engine` describes the arguments.
    """

    def __init__(
        self,
        reporters: Sequence[Reporter],
        raw_metrics: bool,
        clock: Callable[[], float] | None,
        check_ended: Callable[[], Ending | None],
        wanted_metrics: Sequence[str] | None,
    ) -> None:
        self.clock, self._wall_clock = clock or time.monotonic, clock or time.time
        self._threaded = clock is None
        self._check_ended = check_ended
        self._names = NameCheck((reporters and wanted_metrics) or ())
        self._begun = self.clock()
        self._lock = threading.RLock()  # A signal handler may read `progress`.
        self._state: RunState | None = None
        self._final: Snapshot | None = None
        self._ended_epoch: EndedEpoch | None = None
        self._sampler, self._leaks = MachineSampler(), LeakDetector()
        self._note = self._note_validation = _ignore
        self.displays = [Display(reporter, self._begun, raw_metrics) for reporter in reporters]
        if self._threaded and self.displays:
            earlier = lifetime.unfinished_displays()
            for display in self.displays:
                display.start_thread(self._tick, earlier)
            lifetime.add(self)
            sigterm.register(self._terminate, announce=True)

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

    def _take_sample(self, use: MachineUse) -> None:
        """Runs on the sampler's thread."""
        if state := self._state:
            with self._lock:
                state.machine, at = use, state.snapshot().progress
            state.leak = state.leak or self._leaks.add(at, use)

    def _tick(self) -> float:
        """Posts what is due. A display's thread calls it, so clocks move during a long step."""
        self.end_if_dead()
        with self._lock:
            if state := None if self._final else self._state:
                state.collect()
            self._post_due(state)
        return self.clock()

    def _post_due(self, state: RunState | None) -> None:
        now = self.clock()
        if state:
            if self._ended_epoch and now >= self._ended_epoch.preview_time:
                self._ended_epoch.post("preview_epoch")
            state.post_updates()
            return
        for display in self.displays:
            if display.trigger.fires(0, now) and not self._final:
                display.post("wait", now - self._begun)

    def _post_epoch(self) -> None:
        epoch, self._ended_epoch = self._ended_epoch, None
        if epoch:
            epoch.post("end_epoch")

    def end(
        self,
        outcome: Outcome | None = None,
        metrics: Mapping[str, Any] | None = None,
        error: str | None = None,
    ) -> None:
        """`finish`, without waiting for the displays."""
        if epoch := self._ended_epoch:
            epoch.judge(final=True)
        self._sampler.stop()
        error = error and hide_urls(error)
        with self._lock:
            if self._final:
                return
            ended = Progress(
                phase="ended", outcome=outcome or "finished", wall_time=self._wall_clock()
            )
            final = Snapshot(ended, {}, {})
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
                display.post_end("finish" if state else "end_before_start", final)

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
            self._sampler.join()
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
