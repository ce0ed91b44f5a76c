"""Ends runs and empties buffers on a SIGTERM that would otherwise kill the process at once.

A Python handler would wait for the main thread, and so keep a hung process alive. `faulthandler`'s
is C code: it writes to a pipe at once, a thread of ours reads that and ends the runs, and then the
signal is sent again. Where the program has a handler, in Python or in C, we leave the signal alone.
"""

import contextlib
import ctypes
import faulthandler
import os
import signal
import sys
import threading
import time
from collections.abc import Callable

from .streams import write_text

#: The process dies after this long, even if ending a run waits for a hung device or disk.
PATIENCE_SECONDS = 5
# The handler reads each thread's stack, and may crash if one changes. Ours wait until it is done.
_HANDLER_SECONDS = 0.02
_STOP = b"\0"

# Unlike `signal.getsignal`, this knows of handlers that C code has set. `None` is the default.
_get_handler = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_int)(("PyOS_getsig", ctypes.pythonapi))


class _Listener:
    """Our handler, its pipe, and the thread that calls `on_signal` if anything comes through."""

    def __init__(self, on_signal: Callable[[], None]) -> None:
        self._reader, self._writer = os.pipe()
        os.set_blocking(self._writer, False)
        self._pid = os.getpid()
        self._thread = threading.Thread(target=self._listen, args=[on_signal], daemon=True)
        self._thread.start()
        self._handler: int | None = None

    def set_handler(self) -> None:
        # Without `all_threads`, nothing is written if the signal reaches a thread of C code.
        faulthandler.register(signal.SIGTERM, self._writer, all_threads=True)
        self._handler = _get_handler(signal.SIGTERM)

    def _listen(self, on_signal: Callable[[], None]) -> None:
        if os.read(self._reader, 1) != _STOP:
            time.sleep(_HANDLER_SECONDS)
            on_signal()

    def remove_handler(self) -> bool:
        """False if the program has set one over ours, which it may yet call or put back."""
        if self._handler and _get_handler(signal.SIGTERM) not in (None, self._handler):
            return False
        faulthandler.unregister(signal.SIGTERM)
        return True

    def close(self) -> None:
        if os.getpid() == self._pid:
            with contextlib.suppress(BlockingIOError):  # The handler has filled the pipe.
                os.write(self._writer, _STOP)
            self._thread.join()
        os.close(self._reader)
        os.close(self._writer)


class _Guard:
    """Has a listener for as long as there is something to end."""

    def __init__(self) -> None:
        self._listener: _Listener | None = None
        self._start_afresh()

    def _start_afresh(self) -> None:
        self._lock = threading.RLock()
        self._endings: dict[Callable[[], None], bool] = {}
        self._calm = threading.Event()
        self._calm.set()

    def add(self, end: Callable[[], None], *, is_run: bool = True) -> None:
        """Has `end` called, from another thread, before SIGTERM kills the process.

        Only the end of a run comes with a message. Anything else may be added while runs end.
        """
        if is_run:
            self.wait()
        with self._lock:
            self._endings[end] = is_run
            if _kills_at_once() and self._calm.is_set():
                self._stop_listening()
                # In this order, a child that another thread forks now can drop the handler.
                self._listener = _Listener(self._on_signal)
                self._listener.set_handler()

    def discard(self, end: Callable[[], None]) -> None:
        with self._lock:
            self._endings.pop(end, None)
            if not self._endings and self._calm.is_set():
                self._stop_listening()

    def wait(self) -> None:
        """Holds up a loop that has outlived its run, while the process is about to die."""
        self._calm.wait()

    def forget_parent(self) -> None:
        self._stop_listening()
        self._start_afresh()

    def _stop_listening(self) -> None:
        if (listener := self._listener) and listener.remove_handler():
            self._listener = None
            listener.close()

    def _on_signal(self) -> None:
        self._calm.clear()
        try:
            ending = threading.Thread(target=_end_all, args=[self._endings.copy()], daemon=True)
            ending.start()
            ending.join(PATIENCE_SECONDS)
        finally:
            faulthandler.unregister(signal.SIGTERM)
            os.kill(os.getpid(), signal.SIGTERM)


def _kills_at_once() -> bool:
    # Windows has no such signal, and the first process of a container ignores it.
    return os.name == "posix" and os.getpid() != 1 and _get_handler(signal.SIGTERM) is None


def _end_all(endings: dict[Callable[[], None], bool]) -> None:
    if any(endings.values()):
        with contextlib.suppress(Exception):
            write_text(sys.stderr, "tensorflow_progress: the process got SIGTERM, which ends it.\n")
    for end in reversed(endings):
        end()


guard = _Guard()
_forking = threading.local()


def _before_fork() -> None:
    """A child's SIGTERM has to wait until it has dropped our handler, or it ends the parent."""
    _forking.mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])


def _after_fork() -> None:
    signal.pthread_sigmask(signal.SIG_SETMASK, _forking.mask)


if hasattr(os, "fork"):
    os.register_at_fork(after_in_child=guard.forget_parent)
    os.register_at_fork(
        before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork
    )
