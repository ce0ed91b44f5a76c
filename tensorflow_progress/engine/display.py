"""Runs one reporter on a thread of its own, so that it can hold up nothing else."""

import contextlib
import contextvars
import math
import threading
import time
from collections.abc import Callable, Iterable
from queue import Empty, SimpleQueue
from typing import Any

from ..core.intervals import Trigger, update_interval
from ..core.series import Means, means_of
from ..core.steps import Steps
from ..core.timings import Totals
from ..reporters.protocol import BuiltinReporter, Reporter
from ..runtime.streams import say_failure
from .snapshot import Snapshot

#: The longest that steps wait in the journal.
POLL_SECONDS = 0.5
# Training waits this long at most for a display, and not at all for a hook that was last slower.
_WAIT_SECONDS, _QUICK_SECONDS = 0.25, 0.05
# An update this old is skipped if a later one is queued, or the run has ended.
_STALE_SECONDS = 1.0
# A reporter that is stuck misses what comes past these limits, apart from the run's end.
_MAX_CALLS, _MAX_STEPS = 10_000, 1 << 18
_BACKLOG_STEPS = 1 << 13


class Display:
    """A reporter and its queue. The engine posts under its lock, which never waits.

    Args:
        reporter: Whose hooks to call.
        now: The engine's time.
        averages: Whether updates show the means of the steps since the last one.

    Attributes:
        trigger: When the next update is due.
        busy: Held while a hook runs.
    """

    def __init__(self, reporter: Reporter, now: float, averages: bool) -> None:
        builtin = reporter if isinstance(reporter, BuiltinReporter) else BuiltinReporter()
        self.prints, self._closing_seconds = builtin.prints, builtin.closing_seconds
        self.shows_machine = builtin.shows_machine
        self._name = builtin.name if builtin is reporter else type(reporter).__name__
        self._reporter, self._builtin = reporter, builtin
        self._wants_steps = averages or type(builtin).record is not BuiltinReporter.record
        self.trigger = Trigger(update_interval(reporter.every), 0, now)
        self.busy = threading.RLock()
        self.closed = False
        self._queue: SimpleQueue[tuple[Callable[..., None], tuple[Any, ...]]] = SimpleQueue()
        self._thread: threading.Thread | None = None
        self._means = Means() if averages else None
        self._totals: Totals = {}
        self._latest_update: Snapshot | None = None
        self._steps_posted = self._steps_done = 0
        self._ended_at = math.inf
        self._slow_hooks: set[str] = set()
        self._behind = self._failed = False

    def start_thread(self, poll: Callable[[], float], earlier: Iterable["Display"]) -> None:
        """Starts to call the hooks, once any `earlier` display of the same reporter is done.

        `poll` has the engine post what is due, and returns the engine's time.
        """
        before = [one._thread for one in earlier if one._reporter is self._reporter and one._thread]
        # Notebooks and logging libraries tell by the context where output belongs.
        run = contextvars.copy_context().run
        self._thread = threading.Thread(
            target=run, args=(self._run, poll, before), name="tensorflow_progress", daemon=True
        )
        self._thread.start()

    def post(self, hook: str, argument: Snapshot | float) -> None:
        if self._queue.qsize() < _MAX_CALLS:
            self._queue.put((self._tell, (hook, argument)))

    def post_update(self, snapshot: Snapshot) -> None:
        if self._queue.qsize() < _MAX_CALLS // 2:
            self._latest_update = snapshot
            self._queue.put((self._update, (snapshot, time.monotonic())))

    def post_steps(self, steps: Steps, step_offset: int, time_offset: float) -> None:
        if self._wants_steps and self._steps_posted - self._steps_done < _MAX_STEPS:
            self._steps_posted += len(steps)
            self._queue.put((self._record, (steps, step_offset, time_offset)))

    def post_end(self, hook: str, snapshot: Snapshot) -> None:
        self._latest_update, self._ended_at = None, time.monotonic()
        self._queue.put((self._tell, (hook, snapshot)))
        self._queue.put((self._close, ()))

    def catch_up(self, hook: str | None = None) -> None:
        """Waits briefly for the lines of `hook`, or for a loop's steps that are piling up.

        With no thread, this is when the queue is worked through.
        """
        if self._thread is None:
            with self.busy:
                while not self._queue.empty():
                    action, arguments = self._queue.get()
                    action(*arguments)
            return
        piling_up = self._steps_posted - self._steps_done > _BACKLOG_STEPS
        in_order = self.prints and hook is not None and hook not in self._slow_hooks
        if (piling_up or in_order) and not self._behind and self._ended_at == math.inf:
            self._behind = True
            self._queue.put((self._caught_up, (reply := SimpleQueue[None](),)))
            with contextlib.suppress(Empty):
                reply.get(timeout=_WAIT_SECONDS)

    def join(self, deadline: float | None = None) -> None:
        """After `post_end`, waits for the last hook: by default, for the reporter's own time."""
        if self._thread is None:
            self.catch_up()
        elif self._thread is not threading.current_thread():
            deadline = deadline or self._ended_at + self._closing_seconds
            self._thread.join(max(0.0, deadline - time.monotonic()))

    def _run(self, poll: Callable[[], float], before: list[threading.Thread]) -> None:
        for thread in before:
            thread.join()
        next_poll = 0.0
        while not self.closed:
            try:
                action, arguments = self._queue.get(timeout=max(0.0, next_poll - time.monotonic()))
            except Empty:
                now = poll()
                next_poll = time.monotonic() + min(self.trigger.due_time - now, POLL_SECONDS)
            else:
                action(*arguments)

    def _caught_up(self, reply: SimpleQueue[None]) -> None:
        self._behind = False
        reply.put(None)

    def _record(self, steps: Steps, step_offset: int, time_offset: float) -> None:
        if self._means is not None:
            self._means.merge(means_of(steps))
        self._call("record", lambda: (steps, step_offset, time_offset))
        self._steps_done += len(steps)

    def _update(self, snapshot: Snapshot, posted: float) -> None:
        if snapshot is not self._latest_update and time.monotonic() - posted > _STALE_SECONDS:
            return
        means = None
        if self._means is not None:
            means, self._means = self._means.result(), Means()
        snapshot, self._totals = snapshot._replace(since=self._totals), snapshot.totals
        self._call("update", lambda: (snapshot.read(means),))

    def _tell(self, hook: str, argument: Snapshot | float) -> None:
        self._call(hook, lambda: (argument.read() if isinstance(argument, Snapshot) else argument,))

    def _close(self) -> None:
        self._call("close", tuple)
        self.closed = True

    def _call(self, hook: str, arguments: Callable[[], tuple[Any, ...]]) -> None:
        began = time.monotonic()
        # A user's reporter may have a method that happens to be named like one of our own hooks.
        target = self._reporter if hasattr(Reporter, hook) else self._builtin
        try:
            values = arguments()
            with self.busy:
                getattr(target, hook)(*values)
        except (Exception, SystemExit) as error:
            if not self._failed:
                self._failed = True
                say_failure(self._name, error)
        if time.monotonic() - began > _QUICK_SECONDS:
            self._slow_hooks.add(hook)
        else:
            self._slow_hooks.discard(hook)
