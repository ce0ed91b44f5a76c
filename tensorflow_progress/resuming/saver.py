"""Writes checkpoints on a thread, one at a time, and keeps their cost within a share of the run."""

import threading
import time
from collections.abc import Callable

from ..runtime.streams import say

#: The share of the run that saving may take: the time that training waits, and the thread's CPU.
MAX_SHARE = 0.02
_FIRST_RETRY_SECONDS = 0.5
_LONGEST_RETRY_SECONDS = 60
_TRIES_AT_THE_END = 4


class Saver:
    """Holds at most one unwritten checkpoint, and tries it again until a newer one replaces it.

    Attributes:
        write_seconds: The wall time of the latest write, or `None` before the first has ended.
    """

    def __init__(self, name: str, clock: Callable[[], float] = time.perf_counter) -> None:
        self._name, self._clock = name, clock
        self._started = clock()
        self._spent = self._cost = 0.0
        self.write_seconds: float | None = None
        self._changed = threading.Condition()
        self._write: Callable[[], None] | None = None
        self._busy = self._closed = self._failing = False
        self._failures = 0
        threading.Thread(target=self._run, name="checkpoints", daemon=True).start()

    def is_affordable(self) -> bool:
        """Whether the budget has room for another save, and for the one that ends the run."""
        return self._spent + 2 * self._cost <= MAX_SHARE * (self._clock() - self._started)

    def reserve(self, timeout: float) -> bool:
        """Waits for a write in progress. If this returns `True`, `save` must follow."""
        with self._changed:
            # A checkpoint that has had no try yet is about to get one.
            if not self._changed.wait_for(self._is_idle, timeout):
                return False
            self._busy = True
            return True

    def _is_idle(self) -> bool:
        return not self._busy and (self._write is None or self._failures > 0)

    def save(self, copy: Callable[[], Callable[[], None]]) -> None:
        """Calls `copy` now, and on the thread the function that it returns."""
        began = self._clock()
        self._write, self._failures = None, 0  # Frees the earlier copy before the next is made.
        try:
            self._write = copy()
        except Exception as error:
            self._report(error)
        finally:
            with self._changed:
                self._cost = self._clock() - began
                self._spent += self._cost
                self._busy = False
                self._changed.notify_all()

    def flush(self, timeout: float, tries: int = _TRIES_AT_THE_END) -> bool:
        """Waits for the latest checkpoint, and returns whether it was written."""
        with self._changed:
            self._changed.wait_for(lambda: not self._write or self._failures >= tries, timeout)
            return not (self._write or self._failing)

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def _run(self) -> None:
        while self._wait_for_work():
            began, cpu = self._clock(), time.thread_time()
            failed = not self._try()
            with self._changed:
                self.write_seconds, cpu = self._clock() - began, time.thread_time() - cpu
                self._spent += cpu
                self._cost += 0 if self._failures else cpu
                self._failures += failed
                self._write = self._write if failed else None
                self._busy = False
                self._changed.notify_all()
        self._write = None

    def _wait_for_work(self) -> bool:
        with self._changed:
            if self._write and self._failures:
                delay = _FIRST_RETRY_SECONDS * 2 ** min(self._failures - 1, 10)
                self._changed.wait_for(
                    lambda: self._closed or not self._failures, min(delay, _LONGEST_RETRY_SECONDS)
                )
            self._changed.wait_for(lambda: self._closed or (self._write and not self._busy))
            self._busy = True
            return not self._closed

    def _try(self) -> bool:
        assert self._write
        try:
            self._write()
        except Exception as error:
            self._report(error)
            return False
        if self._failing:
            self._failing = False
            say(f"checkpoints are being saved to {self._name} again.")
        return True

    def _report(self, error: Exception) -> None:
        if not self._failing:
            self._failing = True
            say(
                f"a checkpoint could not be saved to {self._name}; training goes on, and saving "
                f"is tried again. {type(error).__name__}: {error}"
            )
