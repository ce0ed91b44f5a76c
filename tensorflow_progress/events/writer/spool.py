"""The thread that stores a writer's backlog, and how callers deal with it.

The thread exists only while there is something to write, and an exit or SIGTERM waits for it.
Callers share no `threading.Condition` with it, since Ctrl-C can leave one held, and a signal
handler may call in at any moment. They add rows in one step, and ask for the rest through a queue.
"""

import logging
import os
import sys
import threading
import time
import weakref
from functools import partial
from queue import Empty, SimpleQueue

from ...runtime import sigterm
from . import shutdown
from .backlog import Backlog

#: Callers wait while the rows take this many bytes: half a million points.
CAPACITY = 16 << 20

_logger = logging.getLogger("tensorflow_progress")
_spools: "weakref.WeakSet[Spool]" = weakref.WeakSet()


class Spool:
    """Takes rows from any thread, and has them written within `delay` seconds.

    A failed write ends the thread. Its data stays, to be tried again.
    """

    def __init__(self, backlog: Backlog, delay: float) -> None:
        self._backlog, self._delay = backlog, delay
        self._closed = False
        self._start_afresh()
        _spools.add(self)

    def _start_afresh(self) -> None:
        #: Whether to close as well as flush, and where to put the error or None.
        self._requests: SimpleQueue[tuple[bool, SimpleQueue[Exception | None]]] = SimpleQueue()
        self._writing = threading.Lock()
        self._writer: int | None = None
        #: Whether a thread is sure to see what is added now.
        self._attended = False
        self._thread: threading.Thread | None = None
        #: Whether the last write failed, and its error until a caller has had it.
        self._failed = False
        self._error: Exception | None = None

    def put(self, rows: bytes) -> None:
        """Adds whole rows, or raises what the last write raised. Waits if the buffer is full."""
        held = self._backlog.rows
        if not self._attended or len(held) >= CAPACITY:
            self._make_room()
        held.extend(rows)
        if not self._attended:
            self._refuse_if_closed()
            if not self._start_thread():
                self.flush()

    def flush(self, close: bool = False) -> None:
        """Returns once everything put so far is written, or raises why it cannot be."""
        if self._closed and not self._writing.locked():
            return
        reply: SimpleQueue[Exception | None] = SimpleQueue()
        self._requests.put((close, reply))
        if not self._attended and not self._start_thread():
            self._run(threaded=False)
        # The garbage collector may call in from the writing thread, and Python's last act is to
        # stop a daemon that is writing. No reply would come.
        if self._writer == threading.get_ident() or (sys.is_finalizing() and reply.empty()):
            return
        error, thread = reply.get(), self._thread
        if close and thread is not None:
            thread.join(timeout=1)  # A signal handler's caller may hold the lock that it needs.
        if error is not None:
            self._error = None
            raise error

    def hurry(self) -> None:
        """Has the thread write now rather than after the delay."""
        if self._backlog and not self._closed:
            self._requests.put((False, SimpleQueue()))

    def _make_room(self) -> None:
        self._refuse_if_closed()
        error, self._error = self._error, None
        if error is not None:
            raise error
        while len(self._backlog.rows) >= CAPACITY:
            self.flush()

    def _refuse_if_closed(self) -> None:
        if self._closed:
            raise ValueError(f"The EventWriter of {self._backlog.path!r} is closed")

    def _start_thread(self) -> bool:
        if shutdown.is_past_threads():
            return False
        rescue = partial(_last_flush, self)

        def run() -> None:
            try:
                self._run()
            finally:
                sigterm.unregister(rescue)

        try:
            sigterm.register(rescue)
            shutdown.Helper(target=run, name="EventWriter", daemon=False).start()
        except BaseException as error:
            sigterm.unregister(rescue)
            if isinstance(error, RuntimeError | OSError):  # No more threads or pipes are to be had.
                return False
            raise
        return True

    def _run(self, threaded: bool = True) -> None:
        # Whoever fails to get the lock leaves its work to the holder, who looks again on release.
        while self._writing.acquire(blocking=False):
            try:
                self._writer = threading.get_ident()
                if threaded:
                    self._thread = threading.current_thread()
                self._attended = threaded and not self._closed and not shutdown.is_past_threads()
                self._serve()
            finally:
                self._attended, self._writer = False, None
                self._writing.release()
            if self._requests.empty() and (self._failed or self._closed or not self._backlog):
                return

    def _serve(self) -> None:
        """Writes at each request and after each delay, until it is idle or a write fails."""
        began = time.monotonic()
        while True:
            delay = min(self._delay, 1) if shutdown.has_begun() else self._delay
            wait = max(began + delay - time.monotonic(), 0) if self._attended else 0
            try:
                close, reply = self._requests.get(timeout=wait)
            except Empty:
                if not self._backlog:
                    return
                close, reply = False, SimpleQueue()
            began = time.monotonic()
            if close:
                self._closed, self._attended = True, False
            reply.put(self._write(close))
            if not self._attended or shutdown.has_begun():
                return

    def _write(self, close: bool) -> Exception | None:
        try:
            try:
                if close or not self._closed:
                    self._backlog.write()
            finally:
                if close:
                    self._backlog.drop()
        except Exception as error:
            self._error, self._failed, self._attended = error, True, False
            return error
        self._error, self._failed = None, False
        return None


def _after_fork() -> None:
    """The parent writes what was buffered. The child gets a file of its own, if it writes."""
    for spool in _spools:
        spool._start_afresh()
        spool._backlog.drop()


def _last_flush(spool: Spool) -> None:
    try:
        spool.flush()
    except Exception as error:
        _logger.warning("The last events were not written: %s", error)


def _at_exit() -> None:
    for spool in list(_spools):
        _last_flush(spool)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
shutdown.register(_at_exit)
