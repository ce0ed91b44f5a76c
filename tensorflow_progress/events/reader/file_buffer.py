"""A sliding view of a file, in one buffer that is small enough to stay in the processor's cache."""

import numpy as np

from ...runtime.storage import Stream
from ..records import Bytes

BUFFER_SIZE = 1 << 20
#: Spare bytes after the data, so that a fixed-width read near its end stays inside the buffer.
PADDING = 512

_NOTHING: Bytes = np.empty(0, np.uint8)

# Freeing one large block raises the amount of freed memory that glibc keeps (see M_MMAP_THRESHOLD
# in `man mallopt`). Otherwise it returns each piece's temporary arrays to the system, which doubles
# the page faults and makes a long read about 15% slower.
np.empty(4 * BUFFER_SIZE, np.uint8)


class FileBuffer:
    """Holds the bytes of a file from offset `start` up to `end`, as `data`."""

    def __init__(self, stream: Stream, file_size: int) -> None:
        self._stream = stream
        self.file_size = file_size
        self.start = self.end = 0
        self.data = _NOTHING

    def load(self, offset: int, size: int) -> bool:
        """Brings `size` bytes at `offset` into view, if the file has them."""
        if self.start <= offset and offset + size <= self.end:
            return True
        if offset + size > self.file_size:
            return False
        wanted = min(max(size, BUFFER_SIZE), self.file_size - offset)
        old = self.data
        if len(old) < wanted + PADDING:
            self.data = np.empty(wanted + PADDING, np.uint8)
        kept = 0
        if self.start <= offset < self.end:
            kept = self.end - offset
            self.data.data[:kept] = old.data[offset - self.start : self.end - self.start]
        self.start = offset
        self.end = offset + kept + self._fill(offset + kept, self.data.data[kept:wanted])
        return offset + size <= self.end

    def peek(self, offset: int, size: int) -> bytes:
        """Up to `size` bytes at `offset`, without moving the buffer."""
        if self.start <= offset and offset + size <= self.end:
            return self.data[offset - self.start : offset - self.start + size].tobytes()
        buffer = memoryview(bytearray(max(0, min(size, self.file_size - offset))))
        return bytes(buffer[: self._fill(offset, buffer)])

    def _fill(self, offset: int, buffer: memoryview) -> int:
        filled = 0
        self._stream.seek(offset)
        while filled < len(buffer):
            count = self._stream.readinto(buffer[filled:])
            if not count:  # The file was cut since it was listed.
                self.file_size = offset + filled
                break
            filled += count
        return filled
