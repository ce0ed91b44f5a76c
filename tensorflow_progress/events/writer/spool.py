"""The thread that stores a writer's backlog, and how callers hand work to it.

Callers share no `threading.Condition` with the thread, since Ctrl-C can leave one held, and a
signal handler may call in at any moment. They add rows in one step, and ask for the rest through
a `SimpleQueue`, which is reentrant.
"""

import contextlib
import errno
import sys
import threading
from collections.abc import Callable
from queue import Empty, SimpleQueue

from .backlog import Backlog
from .delivery import Delivery, Outage
from .encoding import ROW
from .sink import Sink

#: The buffer is full when the rows take this many bytes: half a million points.
CAPACITY = 16 << 20
#: A spool that drops accepts each kind of point up to this multiple of `CAPACITY`.
SERIES_LIMIT, SCALAR_LIMIT, TEXT_LIMIT = 1.0, 1.5, 2.0

#: Gets None once a requested write is done, or else its error.
Reply = SimpleQueue[Exception | None]


class Spool:
    """Takes rows from any thread, and has a thread of its own deliver them.

    Attributes:
        drops: Whether a full buffer drops points instead of making the caller wait.
        is_closed: Whether points are refused. The thread ends once it has stored the rest.
        is_used: Whether it was opened or given points in this process, as opposed to inherited.
        is_attended: Whether rows that are added now are sure to be written with no more ado.
    """

    def __init__(
        self, make_sink: Callable[[], Sink], delay: float, drops: bool, outage: Outage
    ) -> None:
        self._make_sink, self._delay, self.drops = make_sink, delay, drops
        self.backlog = Backlog()
        self.is_closed = False
        self.reset(outage)

    def reset(self, outage: Outage) -> None:
        """Starts over with no rows, file or thread, as a forked child must."""
        self.backlog.reset()
        self.delivery = Delivery(self.backlog, self._make_sink(), self._delay, outage)
        self.is_used = self.is_attended = self.has_ended = False
        self._is_hurried = self._is_stopped = False
        #: A `Reply` asks for a write now, and None for one as soon as the sink allows.
        self._requests: SimpleQueue[Reply | None] = SimpleQueue()
        self._thread: threading.Thread | None = None
        self._serving, self._writing = threading.Lock(), threading.Lock()

    def start(self) -> bool:
        """Starts the thread if there is none. False if Python can run none."""
        if sys.is_finalizing():
            return False
        if self._thread is None:
            try:
                # A daemon, so that a hung write cannot keep the process from exiting.
                threading.Thread(target=self._serve, name="EventWriter", daemon=True).start()
            except RuntimeError:
                return False
        return True

    def make_room(self, size: int, limit: float) -> bool:
        """Whether to add `size` bytes of rows. Unless it drops, this waits until there is room."""
        self.refuse_if_closed()
        if not self.drops:
            while len(self.backlog.rows) >= CAPACITY:
                self.flush()
            return True
        if len(self.backlog.rows) >= CAPACITY // 2:
            self.hurry()
        if len(self.backlog.rows) < limit * CAPACITY:
            return True
        self.delivery.outage.drop(self.delivery.sink.folder, size // ROW.size)
        return False

    def refuse_if_closed(self) -> None:
        if self.is_closed:
            raise ValueError(f"The EventWriter of {self.delivery.sink.path!r} is closed")

    def flush(self) -> None:
        """Returns once everything added so far is written, or raises why it cannot be."""
        if not self.is_own_thread() and (error := self.request_write().get()):
            raise error

    def hurry(self) -> None:
        """Has the thread write as soon as the sink allows, rather than after the delay."""
        if not self._is_hurried:  # The queue must not grow while the thread hangs.
            self._is_hurried = True
            self._requests.put(None)

    def request_write(self) -> Reply:
        """Asks for a write now. Where no thread can run, this call does the write."""
        reply = Reply()
        if self.has_ended or not self.is_used:
            reply.put(None)
        elif not self.start():
            reply.put(self._write_without_thread())
        else:
            self._requests.put(reply)
            if self.has_ended:  # The thread may have left without taking the request.
                reply.put(None)
        return reply

    def release(self) -> None:
        """Closes without waiting, as for a writer that was garbage collected."""
        self.is_closed, self.is_attended = True, False
        self.hurry()

    def stop(self) -> None:
        """Has the thread end without another write, and waits for that unless it is in one."""
        self._is_stopped = True
        self._requests.put(Reply())
        if self._thread and not self._writing.locked() and not sys.is_finalizing():
            self._thread.join(timeout=1)

    def is_own_thread(self) -> bool:
        """Whether the writing thread is calling, as it can through the garbage collector."""
        return self._thread is threading.current_thread()

    def _serve(self) -> None:
        if not self._serving.acquire(blocking=False):  # Two callers started a thread at once.
            return
        self._thread, delivery = threading.current_thread(), self.delivery
        while not self.has_ended:
            try:
                reply = self._requests.get(timeout=delivery.seconds_until_due())
            except Empty:
                self._is_hurried = False  # In case Ctrl-C kept the request from being made.
                self._write(announce=not self.is_closed)  # Whoever closed it has the last word.
                continue
            if reply is None:
                self._is_hurried = False
                delivery.hurry(urgently=len(self.backlog.rows) >= CAPACITY // 2)
            else:
                reply.put(self._write(announce=False))
        while not self._requests.empty():
            if reply := self._requests.get():
                reply.put(None)

    def _write(self, *, announce: bool) -> Exception | None:
        if self._is_stopped:
            with contextlib.suppress(OSError):
                self.delivery.sink.close()
            self.has_ended = True
            return None
        # Only a write that began after the close is sure to include every row.
        is_last = self.is_closed
        if not self._writing.acquire(blocking=False):
            return OSError(errno.EBUSY, "Another write has not returned")
        try:
            error = self.delivery.attempt(announce=announce, close=is_last)
        finally:
            self._writing.release()
        self.has_ended = is_last and error is None
        return error

    def _write_without_thread(self) -> Exception | None:
        if sys.is_finalizing() and self.delivery.sink.needs_threads:
            self.delivery.error = OSError(errno.ECANCELED, "Python has stopped its threads")
            return self.delivery.error
        return self._write(announce=False)
