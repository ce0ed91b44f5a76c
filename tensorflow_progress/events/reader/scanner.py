"""Goes through a growing file: hands out its sound records, and finds a way past damage."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..records import HEADER_SIZE, OVERHEAD, TRAILER_SIZE, Bytes, Offsets, extend_crc32c, mask
from .file_buffer import BUFFER_SIZE, FileBuffer
from .framing import chain, payload_length, walk

#: This many records are checked one by one, to see whether array operations would be faster.
_SAMPLE = 32
#: They are when records are smaller than this on average, and this many bytes are left.
_SMALL_RECORD, _WORTHWHILE = 1024, 4096
#: A longer record has its checksum verified in passing, before any memory is set aside for it.
_TRUSTED_LENGTH = 8 << 20
#: This much of a damaged end of file is read again at the next scan, since a network disk can show
#: zeros where the data has yet to arrive.
_SECOND_LOOK = 1 << 16

_ZEROS = re.compile(rb"\0\0\0\0\0*")


class Piece(NamedTuple):
    """Consecutive sound records, valid until the scanner goes on."""

    data: Bytes
    #: Where in `data` each record starts, and then where the last one ends.
    bounds: list[int] | Offsets
    #: The offset of `data` in the file.
    offset: int


class Gap(NamedTuple):
    """Bytes that hold no sound record."""

    start: int
    end: int


class Scanner:
    """The position in one file. A torn last record is left for the next scan."""

    def __init__(self) -> None:
        self.offset = 0
        self._reported_until = 0
        self._walk_until = 0
        self._checked_in_vain = 0

    @property
    def in_damage(self) -> bool:
        """Whether the file ended in damage, which may yet be filled in."""
        return self.offset < self._reported_until

    def scan(self, buffer: FileBuffer) -> Iterator[Piece | Gap]:
        """Everything new, in order. The position passes an item once the next is asked for."""
        while buffer.load(self.offset, HEADER_SIZE):
            bounds = self._sound_records(buffer)
            if len(bounds) > 1:
                yield Piece(buffer.data, bounds, buffer.start)
                self.offset = buffer.start + int(bounds[-1])
                continue
            length = payload_length(buffer.peek(self.offset, HEADER_SIZE))
            if length is not None and self._load_rest(buffer, length):
                continue
            resume = self._next_header(buffer, length)
            torn = length is not None and self.offset + length + OVERHEAD > buffer.file_size
            if resume is None and torn:
                return
            end = buffer.file_size if resume is None else resume
            if end > self._reported_until:
                yield Gap(max(self.offset, self._reported_until), end)
                self._reported_until = end
            if resume is None:
                self.offset = max(self.offset, end - _SECOND_LOOK)
                return
            self.offset = resume

    def _load_rest(self, buffer: FileBuffer, length: int) -> bool:
        """Brings a record into view, if that is what kept it from being read."""
        start = self.offset + HEADER_SIZE
        end = start + length
        if end + TRAILER_SIZE <= buffer.end:
            return False
        if length > _TRUSTED_LENGTH and end + TRAILER_SIZE <= buffer.file_size:
            crc = 0
            for offset in range(start, end, BUFFER_SIZE):
                crc = extend_crc32c(crc, buffer.peek(offset, min(BUFFER_SIZE, end - offset)))
            if mask(crc) != int.from_bytes(buffer.peek(end, TRAILER_SIZE), "little"):
                return False
        return buffer.load(self.offset, length + OVERHEAD)

    def _sound_records(self, buffer: FileBuffer) -> list[int] | Offsets:
        start, stop = self.offset - buffer.start, buffer.end - buffer.start
        if self.offset < self._walk_until or stop - start < _WORTHWHILE:
            return walk(buffer.data, start, stop, most=stop)
        bounds = [start]
        while True:
            more = walk(buffer.data, bounds.pop(), stop, most=_SAMPLE)
            bounds += more
            if len(more) <= _SAMPLE:
                return bounds
            if more[-1] - more[0] < _SAMPLE * _SMALL_RECORD and stop - more[-1] > _WORTHWHILE:
                break
        # One attempt a buffer, or much damage would have it searched again and again.
        self._walk_until = buffer.end - _WORTHWHILE
        return np.concatenate([bounds[:-1], chain(buffer.data, bounds[-1], stop)])

    def _next_header(self, buffer: FileBuffer, length: int | None) -> int | None:
        """Where to go on, after a record that is not sound or not whole."""
        if length is None:
            return _find_header(buffer, self.offset + 1)
        end = self.offset + length + OVERHEAD
        if end <= buffer.file_size:
            # A failed write leaves part of a record, whose stated length then covers the records
            # after it, so look for those inside it. Cap that work, or a file full of such lengths
            # would take quadratic time.
            self._checked_in_vain += length
            exhausted = self._checked_in_vain > 8 * buffer.file_size
            if exhausted or payload_length(buffer.peek(end, HEADER_SIZE)) is not None:
                return end
        return _find_header(buffer, self.offset + HEADER_SIZE)


def _find_header(buffer: FileBuffer, offset: int) -> int | None:
    """The offset of the first sound header at or after `offset`."""
    while buffer.load(offset, HEADER_SIZE):
        view = buffer.data.data[: buffer.end - buffer.start]
        first = offset - buffer.start
        # The upper half of a length is zero. So may be up to three bytes of the checksum after it.
        for zeros in _ZEROS.finditer(view, first + 4):
            for start in range(max(zeros.start() - 4, zeros.end() - 11), zeros.end() - 7):
                if payload_length(view[start : start + HEADER_SIZE].tobytes()) is not None:
                    return buffer.start + start
        offset = buffer.end - HEADER_SIZE + 1
    return None
