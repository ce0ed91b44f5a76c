"""The bounded buffer between callers and a sink, and the thread that empties it.

The thread exists only while there is something to write, and it alone touches the sink, so Ctrl-C
in a caller can neither tear a record nor lose one. It is no daemon: Python waits for it at exit.
"""

import atexit

# Exit hooks run last first, and ours must run while object stores can still use thread pools.
import concurrent.futures.thread  # noqa: F401
import logging
import os
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable

from .encoding import ROW, encode_tag, scalar_records
from .sinks import Sink

#: Callers wait while the buffer holds this many bytes: half a million points.
CAPACITY = 16 << 20
#: About so many bytes of records are encoded and written at a time.
_BATCH = 4 << 20

_logger = logging.getLogger("tensorflow_progress")
_spools: "weakref.WeakSet[Spool]" = weakref.WeakSet()
_exiting = False


class Spool:
    """Takes rows and ready-made records from any thread, and writes them in order.

    A failed write is raised by the next call. Its data stays, and is tried again after that.
    """

    def __init__(self, open_sink: Callable[[], Sink], delay: float) -> None:
        self._open_sink, self._delay = open_sink, delay
        self._sink: Sink | None = open_sink()
        self.path = self._sink.path
        self._tags: list[bytes] = []
        self._longest_tag = 0
        self._closing = self._closed = False
        self._start_empty()
        _spools.add(self)

    def _start_empty(self) -> None:
        # Reentrant, for a signal handler that flushes.
        self._changed = threading.Condition(threading.RLock())
        self._rows = bytearray()
        #: Each with the number of bytes of rows that were put before it.
        self._records: deque[tuple[int, bytes]] = deque()
        self._record_bytes = self._row_bytes_taken = self._records_taken = 0
        self._unwritten = bytearray()
        self._written = (0, 0)
        self._error: Exception | None = None
        self._thread: threading.Thread | None = None
        self._last_thread: threading.Thread | None = None
        self._retiring: threading.Thread | None = None
        self._waiting = 0
        #: `put` needs no lock while the rows take fewer bytes than this.
        self._easy_until = 0

    def add_tag(self, tag: str) -> int:
        """The number that stands for `tag` in a row."""
        encoded = encode_tag(tag)
        with self._changed:
            self._tags.append(encoded)
            self._longest_tag = max(self._longest_tag, len(encoded))
            return len(self._tags) - 1

    def put(self, rows: bytes) -> None:
        """Adds whole rows. Waits if the buffer is full."""
        if len(self._rows) >= self._easy_until:
            self._wait_for_room()
        self._rows.extend(rows)  # One step, as far as other threads can see.
        if self._thread is None:
            self._start()

    def put_record(self, record: bytes) -> None:
        """Adds a record after the rows put so far. Waits if the buffer is full."""
        self._wait_for_room()
        with self._changed:
            self._records.append((self._row_bytes_taken + len(self._rows), record))
            self._record_bytes += len(record)
            self._start()

    def flush(self) -> None:
        """Returns once everything put so far is written."""
        with self._changed:
            self._raise_error()
            position = self._position()
            self._hurry_until(lambda: self._has_written(position))

    def close(self) -> None:
        """Writes what is left, and ends the thread."""
        with self._changed:
            if self._closed:
                return
            self._closing, self._easy_until = True, 0
            try:
                self.finish()
            except Exception:
                self._shut()
                raise
            self._shut()  # Not after Ctrl-C: the thread is still writing then.

    def finish(self) -> None:
        """Flushes, trying once more after a failure, and waits for the thread to end."""
        with self._changed:
            self._error = None
            self.flush()
            self._retire_thread()

    def _retire_thread(self) -> None:
        thread = self._retiring = self._last_thread
        if thread is not None:
            self._changed.notify_all()
            self._changed.wait_for(lambda: self._thread is not thread)
            thread.join()

    def _shut(self) -> None:
        self._retire_thread()
        self._closed, self._error = True, None
        self._rows.clear()
        self._records.clear()
        self._unwritten.clear()
        self._written = self._position()
        if self._sink is not None:
            self._sink.close()

    def _position(self) -> tuple[int, int]:
        """How many bytes of rows, and how many records, have been put."""
        return self._row_bytes_taken + len(self._rows), self._records_taken + len(self._records)

    def _has_written(self, position: tuple[int, int]) -> bool:
        return self._written[0] >= position[0] and self._written[1] >= position[1]

    def _raise_error(self) -> None:
        error, self._error = self._error, None
        if error is not None:
            raise error

    def _refuse_if(self, closed: bool) -> None:
        if closed:
            raise ValueError(f"The EventWriter of {self.path!r} is closed")

    def _wait_for_room(self) -> None:
        with self._changed:
            self._raise_error()
            self._hurry_until(lambda: len(self._rows) + self._record_bytes < CAPACITY)
            self._refuse_if(self._closing)
            self._easy_until = CAPACITY - self._record_bytes

    def _hurry_until(self, done: Callable[[], bool]) -> None:
        """Waits, with the lock held, while the thread writes without delay."""
        if done():
            return
        self._waiting += 1
        try:
            self._changed.notify_all()
            while not done():
                self._start()
                if self._thread is not None:
                    self._changed.wait()
                self._raise_error()
        finally:
            self._waiting -= 1

    def _start(self) -> None:
        with self._changed:
            self._refuse_if(self._closed)
            if self._thread is not None:
                return
            caller = threading.current_thread()
            # A thread would not be waited for, or would keep the process from ending.
            if _exiting and (caller.daemon or caller is threading.main_thread()):
                return self._write_all()
            thread = threading.Thread(target=self._run, name="EventWriter", daemon=False)
            try:
                thread.start()
            except RuntimeError:  # No more threads are to be had.
                return self._write_all()
            self._thread = self._last_thread = thread

    def _run(self) -> None:
        me, deadline = threading.current_thread(), time.monotonic() + self._delay
        while True:
            with self._changed:
                if self._thread is not me:  # Ctrl-C came while it was being started.
                    return
                self._changed.wait_for(
                    lambda: self._waiting or self._retiring is me, deadline - time.monotonic()
                )
                deadline = time.monotonic() + self._delay
                idle = self._has_written(self._position())
            self._write_all()
            with self._changed:
                if idle or self._error or self._retiring is me:
                    # In this order, since `put` adds its rows and then looks for a thread.
                    self._thread = None
                    if not self._error:
                        self._write_all()
                    self._changed.notify_all()
                    return

    def _write_all(self) -> None:
        """Writes what the buffer holds now, or notes why it could not."""
        with self._changed:
            position = self._position()
        try:
            while not self._has_written(position):
                if self._sink is None:
                    self._sink = self._open_sink()
                    self.path = self._sink.path
                if not self._unwritten:
                    self._encode_batch()
                self._sink.write(self._unwritten)
                with self._changed:
                    self._written = (self._row_bytes_taken, self._records_taken)
                    self._changed.notify_all()
        except Exception as error:
            with self._changed:
                self._error, self._easy_until = error, 0

    def _encode_batch(self) -> None:
        with self._changed:
            start = self._row_bytes_taken
            rows = self._rows[: _BATCH // (self._longest_tag + 48) * ROW.size]
            del self._rows[: len(rows)]
            self._row_bytes_taken += len(rows)
            records = []
            while self._records and self._records[0][0] <= self._row_bytes_taken:
                position, record = self._records.popleft()
                records.append(((position - start) // ROW.size, record))
                self._record_bytes -= len(record)
            self._records_taken += len(records)
        encoded = scalar_records(rows, self._tags)
        for index, record in reversed(records):
            encoded.insert(index, record)
        self._unwritten += b"".join(encoded)

    def _after_fork(self) -> None:
        """The parent writes what was buffered. The child gets a file of its own, if it writes."""
        sink, self._sink = self._sink, None
        self._start_empty()
        if sink is not None:
            sink.close()


def _after_fork() -> None:
    for spool in _spools:
        spool._after_fork()


def _at_exit() -> None:
    global _exiting
    _exiting = True
    for spool in list(_spools):
        try:
            spool.finish()
        except Exception as error:
            _logger.warning("The last events were not written: %s", error)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
# Unlike `atexit`, this runs before Python waits for threads, and in multiprocessing's children too.
try:
    threading._register_atexit(_at_exit)  # type: ignore[attr-defined]
except (AttributeError, RuntimeError):
    atexit.register(_at_exit)
