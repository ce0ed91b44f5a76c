"""Keeps a run's displays alive while the training thread is busy, or gone."""

import atexit
import os
import threading
from collections.abc import Callable


class Ticker:
    """Calls `tick` from a thread every `period` seconds, and `at_exit` if Python ends first."""

    def __init__(
        self, period: float, tick: Callable[[], None], at_exit: Callable[[], None]
    ) -> None:
        self._stopped = threading.Event()
        self._at_exit = at_exit
        self._pid = os.getpid()
        self._thread = threading.Thread(
            target=self._run, args=(period, tick), name="tensorflow_progress", daemon=True
        )
        atexit.register(self._exit)
        self._thread.start()

    def _run(self, period: float, tick: Callable[[], None]) -> None:
        while not self._stopped.wait(period):
            tick()

    def _exit(self) -> None:
        if os.getpid() == self._pid:  # A forked worker's exit is not the end of the run.
            self._at_exit()

    def stop(self) -> None:
        self._stopped.set()
        atexit.unregister(self._exit)
        if threading.current_thread() is not self._thread:
            # Bounded, as the thread may be waiting for a lock that the caller holds.
            self._thread.join(timeout=1)
