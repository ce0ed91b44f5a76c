"""Keeps a run's displays alive while the training thread is busy, or gone."""

import atexit
import os
import threading
from collections.abc import Callable

_FIRST_WAIT = 0.1


class Ticker:
    """Calls `tick` from a thread, again after as many seconds as it returns, until `stop`.

    If Python ends first, it calls `at_exit`.
    """

    def __init__(self, tick: Callable[[], float], at_exit: Callable[[], None]) -> None:
        self._stopped = threading.Event()
        self._at_exit = at_exit
        self._pid = os.getpid()
        self._thread = threading.Thread(
            target=self._run, args=(tick,), name="tensorflow_progress", daemon=True
        )
        atexit.register(self._exit)
        self._thread.start()

    def _run(self, tick: Callable[[], float]) -> None:
        wait = _FIRST_WAIT
        while not self._stopped.wait(wait):
            wait = tick()

    def _exit(self) -> None:
        if os.getpid() == self._pid:  # A forked worker's exit is not the end of the run.
            self._at_exit()

    def stop(self) -> None:
        self._stopped.set()
        atexit.unregister(self._exit)
        if threading.current_thread() is not self._thread:
            # Bounded, as the thread may be waiting for a lock that the caller holds.
            self._thread.join(timeout=1)
