"""Reads objects of a remote store by ranges of bytes, and many objects at once."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any

#: A request has a high fixed cost, so any but the smallest read fetches this much.
_BLOCK = 8 << 20
#: The most bytes, and the most objects, that are fetched at once.
_BATCH_BYTES, _BATCH_OBJECTS = 64 << 20, 512
#: The start of a file, which the reader checks at each poll.
_HEAD = 64
#: Up to this offset, fetching an object from its start costs less than a second request for that.
_NEAR_START = 256 << 10


class RangeReader:
    """Reads one object of a known size. `fs.open` would fail once a writer put a longer one.

    Attributes:
        blocks: The bytes at hand, by offset.
    """

    def __init__(self, fs: Any, path: str, size: int) -> None:
        self.path, self.size = path, size
        self.blocks: dict[int, bytes] = {}
        self._fs, self._offset = fs, 0

    def seek(self, offset: int) -> None:
        self._offset = offset

    def readinto(self, buffer: memoryview) -> int:
        at = self._offset
        holding = (start for start, block in self.blocks.items() if 0 <= at - start < len(block))
        if (start := next(holding, None)) is None:
            start, end = at, min(at + (_BLOCK if len(buffer) > _HEAD else _HEAD), self.size)
            self.blocks = {start: self._fs.cat_file(self.path, start=start, end=end)}
        part = memoryview(self.blocks[start])[at - start :][: len(buffer)]
        buffer[: len(part)] = part
        self._offset += len(part)
        return len(part)

    def close(self) -> None:
        self.blocks = {}


def fetch_ahead(fs: Any, offsets: Iterable[tuple[RangeReader, int]]) -> Iterator[RangeReader]:
    """The readers in turn, each with a block at its offset in hand until the next is asked for.

    A batch of objects is fetched concurrently, since a request is mostly waiting.
    """
    waiting = deque(offsets)
    while waiting:
        ranges: list[tuple[RangeReader, int, int]] = []
        batch, room = list[RangeReader](), _BATCH_BYTES
        while waiting and room > 0 and len(batch) < _BATCH_OBJECTS:
            reader, offset = waiting.popleft()
            start = 0 if offset < _NEAR_START else offset
            end = min(start + _BLOCK, reader.size)
            if start > 0:
                ranges.append((reader, 0, _HEAD))
            if start < end:
                ranges.append((reader, start, end))
                room -= end - start
            batch.append(reader)
        if ranges:
            _fetch(fs, ranges)
        for reader in batch:
            yield reader
            reader.close()


def _fetch(fs: Any, ranges: list[tuple[RangeReader, int, int]]) -> None:
    readers, starts, ends = map(list, zip(*ranges, strict=True))
    blocks = fs.cat_ranges([reader.path for reader in readers], starts, ends, on_error="return")
    for (reader, start, _), block in zip(ranges, blocks, strict=True):
        if isinstance(block, FileNotFoundError | PermissionError):
            continue  # Reading that object meets the error again, and the caller deals with it.
        if isinstance(block, BaseException):
            raise block
        reader.blocks[start] = block
