"""What a writer has been given and has not yet stored."""

import itertools
from collections.abc import Callable

from .encoding import ROW, encode_tag, records_of
from .sinks import Sink

#: About so many bytes of records are encoded and written at a time.
_BATCH = 4 << 20


class Backlog:
    """Any thread may add to `rows`, each time in one call. One thread at a time may `write`."""

    def __init__(self, open_sink: Callable[[], Sink]) -> None:
        self._open_sink = open_sink
        self._sink: Sink | None = open_sink()
        self.path = self._sink.path
        self.rows = bytearray()
        self._numbers = itertools.count(1)
        self._tags: dict[int, bytes] = {}
        self._longest_tag = 0
        self._ready: dict[int, bytes] = {}
        self._encoded = bytearray()

    def __bool__(self) -> bool:
        return bool(self.rows or self._encoded)

    def add_tag(self, tag: str) -> int:
        """The number that stands for `tag` in a row."""
        number = next(self._numbers)
        self._tags[number] = encode_tag(tag)
        self._longest_tag = max(self._longest_tag, len(self._tags[number]))
        return number

    def rows_for(self, record: bytes) -> bytes:
        """Rows that keep the place of a ready-made record, and take as much room as it does."""
        number = -next(self._numbers)
        self._ready[number] = record
        return ROW.pack(number, 0, 0, 0) * (len(record) // ROW.size + 1)

    def write(self) -> None:
        """Stores what it holds now. If that fails, it keeps what is not stored."""
        left = len(self.rows)
        self._store_encoded()
        while left:
            while left and len(self._encoded) < _BATCH // 2:
                size = min(left, _BATCH // (self._longest_tag + 48) * ROW.size)
                self._encoded += records_of(self.rows[:size], self._tags, self._ready)
                del self.rows[:size]
                left -= size
            self._store_encoded()

    def _store_encoded(self) -> None:
        if self._encoded:
            if self._sink is None:
                self._sink = self._open_sink()
                self.path = self._sink.path
            self._sink.write(self._encoded)

    def drop(self) -> None:
        """Forgets what it holds and closes the file. A later `write` opens another."""
        sink, self._sink = self._sink, None
        self.rows, self._encoded, self._ready = bytearray(), bytearray(), {}
        if sink is not None:
            sink.close()
