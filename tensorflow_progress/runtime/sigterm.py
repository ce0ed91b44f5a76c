"""Runs cleanups on a SIGTERM that would otherwise kill the process at once, then lets it kill.

A Python handler alone would keep a hung process alive, as it waits for the main thread. So a
thread of ours also hears the signal, through `signal.set_wakeup_fd`, and does the work.

The handler is set only while there is a cleanup, and only where that is safe: from the main
thread, with no handler of the program's and no other user of the wake-up descriptor.
"""

import atexit
import ctypes
import os
import selectors
import signal
import threading
from collections.abc import Callable

from .streams import say

#: The process dies after this long, even if a cleanup waits for a hung device or disk.
PATIENCE_SECONDS = 5
# The handler holds the main thread up this long at most, since it may hold a lock that is needed.
_HOLD_SECONDS = 0.5
_CHECK_SECONDS = 0.25
# What goes through the pipe, besides the numbers of signals.
_STOP, _HANDLED = 0, 255

# Python's C API for signals. `signal.getsignal` does not see a handler that C code has set, as JAX
# and TensorFlow do, and `signal.signal` works only on the main thread. `None` is the default.
_get_c_handler = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_int)(("PyOS_getsig", ctypes.pythonapi))
_set_c_handler = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_int, ctypes.c_void_p)(
    ("PyOS_setsig", ctypes.pythonapi)
)

_cleanups: dict[Callable[[], None], bool] = {}
_listener: "_Listener | None" = None


def register(cleanup: Callable[[], None], *, announce: bool = False) -> None:
    """Has `cleanup` called on another thread before SIGTERM kills, later ones first.

    With `announce`, a message names the signal.
    """
    global _listener
    _cleanups[cleanup] = announce
    if _on_main_thread():
        if _listener and (_listener.terminating or kills_at_once()):
            _stop_listening()
        if _listener is None and kills_at_once():
            _listener = _Listener()
            try:
                _listener.start()
            except (OSError, RuntimeError):  # The descriptor is taken, or no thread is to be had.
                _stop_listening()


def unregister(cleanup: Callable[[], None]) -> None:
    """Undoes `register`. Once the signal has come, the main thread gets no further than this."""
    _cleanups.pop(cleanup, None)
    if _on_main_thread() and (not _cleanups or is_terminating()):
        _stop_listening()


def is_terminating() -> bool:
    """Whether the signal has come, so that the process has only seconds left."""
    return bool((listener := _listener) and listener.terminating)


def kills_at_once() -> bool:
    """Whether SIGTERM has its default action. The first process of a container ignores it."""
    return os.name == "posix" and os.getpid() != 1 and _get_c_handler(signal.SIGTERM) is None


def _on_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


def _stop_listening() -> None:
    global _listener
    if (listener := _listener) and listener.stop():
        _listener = None


class _Listener:
    """Our handler, the wake-up pipe, and the thread that reads it."""

    def __init__(self) -> None:
        self.terminating = False
        self._pipe: list[int] = []
        self._wakes = False
        self._c_handler: int | None = None
        self._thread = threading.Thread(target=self._listen, name="SIGTERM", daemon=True)

    def start(self) -> None:
        self._pipe = list(os.pipe())
        os.set_blocking(self._pipe[1], False)
        if (other := signal.set_wakeup_fd(self._pipe[1], warn_on_full_buffer=False)) != -1:
            signal.set_wakeup_fd(other)
            raise RuntimeError("The wake-up descriptor is in use.")
        self._wakes = True
        self._thread.start()
        signal.signal(signal.SIGTERM, self._handle)
        self._c_handler = _get_c_handler(signal.SIGTERM)

    def stop(self) -> bool:
        """False if the program has set its own over ours, and so may yet put ours back."""
        if not self.terminating:
            if self._c_handler and not (self._is_set() or kills_at_once()):
                return False
            if not self.reset_signals():
                return False
        if self._thread.is_alive():
            os.write(self._pipe[1], bytes([_STOP]))
            self._thread.join()  # If the signal has come, the process dies here.
        self.close_pipe()
        return True

    def reset_signals(self) -> bool:
        """Whether the wake-up descriptor was still ours."""
        if self._is_set():
            # In two moves, so that a signal that has just come still finds the Python handler.
            _set_c_handler(signal.SIGTERM, None)
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
        if self._wakes and (other := signal.set_wakeup_fd(-1)) not in (-1, self._pipe[1]):
            signal.set_wakeup_fd(other)
            return False
        self._wakes = False
        return True

    def close_pipe(self) -> None:
        while self._pipe:
            os.close(self._pipe.pop())

    def _is_python_handler(self) -> bool:
        return signal.getsignal(signal.SIGTERM) == self._handle

    def _is_set(self) -> bool:
        return self._is_python_handler() and _get_c_handler(signal.SIGTERM) == self._c_handler

    def _handle(self, *_: object) -> None:
        if not self._is_python_handler():  # The program's handler calls the one that it replaced.
            return
        if self._thread.is_alive():
            self.terminating = True
            os.write(self._pipe[1], bytes([_HANDLED]))
            self._thread.join(_HOLD_SECONDS)
        else:
            _die()

    def _listen(self) -> None:
        # A program's handler may put ours back before this thread wakes, so look now and then.
        was_ours = True
        with selectors.PollSelector() as selector:
            selector.register(reader := self._pipe[0], selectors.EVENT_READ)
            while True:
                heard = os.read(reader, 512) if selector.select(_CHECK_SECONDS) else b""
                is_ours = self._is_python_handler()
                if _HANDLED in heard or (signal.SIGTERM in heard and was_ours and is_ours):
                    self._terminate()
                if _STOP in heard:
                    return
                was_ours = is_ours

    def _terminate(self) -> None:
        self.terminating = True
        try:
            thread = threading.Thread(target=_clean_up, daemon=True)
            thread.start()
            thread.join(PATIENCE_SECONDS)
        finally:
            _die()


def _clean_up() -> None:
    cleanups = _cleanups.copy()
    if any(cleanups.values()):
        say("the process got SIGTERM, which ends it.")
    for cleanup in reversed(cleanups):
        cleanup()


def _die() -> None:
    _set_c_handler(signal.SIGTERM, None)
    os.kill(os.getpid(), signal.SIGTERM)


_forking = threading.local()


def _before_fork() -> None:
    """A child's SIGTERM has to wait until it has dropped our pipe, or it would end the parent."""
    _forking.mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])


def _after_fork() -> None:
    signal.pthread_sigmask(signal.SIG_SETMASK, _forking.mask)


def _forget_parent() -> None:
    global _listener
    _cleanups.clear()
    listener, _listener = _listener, None
    if listener and listener.reset_signals():
        listener.close_pipe()


atexit.register(_stop_listening)
if hasattr(os, "fork"):
    os.register_at_fork(after_in_child=_forget_parent)
    os.register_at_fork(
        before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork
    )
