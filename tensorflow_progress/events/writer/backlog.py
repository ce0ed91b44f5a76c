"""What a writer has been given and has not yet stored."""

import itertools
import threading
from collections.abc import Iterator

from .encoding import ROW, encode_tag, records_of
from .sink import Sink

#: About so many bytes of records are encoded and written at a time.
_BATCH_BYTES = 4 << 20
_MAX_RUN_RECORD_BYTES = 64 << 10


class Backlog:
    """Points that wait as rows, and the batch of encoded records that is being stored.

    Any thread may add to `rows`, each time in one call. One thread at a time may `write`. Another
    may `take_unsent` meanwhile, since a write can hang.
    """

    def __init__(self) -> None:
        self._numbers = itertools.count(1)
        self._tags: dict[int, bytes] = {}
        self._longest_tag = 0
        self.reset()

    def reset(self) -> None:
        """Forgets all but the tags, as a forked child must."""
        self.rows = bytearray()
        self._batch = bytearray()
        #: Texts, which are encoded when they are added, by the number that their rows have.
        self._texts: dict[int, bytes] = {}
        self._run_records: dict[int, bytes] = {}
        #: Held to take rows or the batch, and never during I/O.
        self._taking = threading.RLock()

    def __bool__(self) -> bool:
        return bool(self.rows or self._batch)

    def add_tag(self, tag: str) -> int:
        """The number that stands for `tag` in a row."""
        number = next(self._numbers)
        self._tags[number] = encode_tag(tag)
        self._longest_tag = max(self._longest_tag, len(self._tags[number]))
        return number

    def rows_for(self, record: bytes, *, is_run_record: bool) -> bytes:
        """Rows that keep the place of an encoded text, and take as much room as it does."""
        number = -next(self._numbers)
        self._texts[number] = record
        if is_run_record:
            self._run_records[number] = record
        return ROW.pack(number, 0, 0, 0) * (len(record) // ROW.size + 1)

    def write(self, sink: Sink) -> None:
        """Stores what it holds now. If that fails, it keeps what is not stored."""
        for batch in self._batches():
            sink.write(batch)
            self._batch = bytearray()
            for number in [one for one in list(self._run_records) if one not in self._texts]:
                record = self._run_records.pop(number)
                if len(sink.run_records) + len(record) <= _MAX_RUN_RECORD_BYTES:
                    sink.run_records += record

    def take_unsent(self, sink: Sink) -> Iterator[bytearray]:
        """Removes and yields the records that `sink` is not known to have stored."""
        left = len(self.rows)
        while True:
            # At exit, Python may have stopped the writing thread while it held the lock.
            if not self._taking.acquire(timeout=1):
                raise TimeoutError("The writer's thread has stopped")
            try:
                left -= self._fill_batch(left)
                batch, self._batch = self._batch, bytearray()
            finally:
                self._taking.release()
            if not batch:
                return
            yield sink.unsent(batch)

    def _batches(self) -> Iterator[bytearray]:
        """Batches up to the rows that are there now, so that a busy caller cannot prolong this."""
        left = len(self.rows)
        while True:
            with self._taking:
                left -= self._fill_batch(left)
                batch = self._batch
            if not batch:
                return
            yield batch

    def _fill_batch(self, most: int) -> int:
        """Encodes up to `most` bytes of rows, unless a batch is waiting. Returns how many."""
        if self._batch:
            return 0
        most, taken = min(most, len(self.rows)), 0
        while taken < most and len(self._batch) < _BATCH_BYTES // 2:
            size = min(most - taken, _BATCH_BYTES // (self._longest_tag + 48) * ROW.size)
            self._batch += records_of(self.rows[:size], self._tags, self._texts)
            del self.rows[:size]
            taken += size
        return taken
