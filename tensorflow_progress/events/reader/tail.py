"""Follows one file, and gathers what its new records hold."""

import struct
from array import array
from bisect import bisect
from collections import defaultdict
from collections.abc import Callable, Iterable
from operator import itemgetter
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError
from tensorboard.compat.proto.event_pb2 import Event, SessionLog

from ..hparams import SESSION_END_TAG, SESSION_START_TAG, session_text
from ..records import HEADER_SIZE, TRAILER_SIZE
from . import bulk
from .file_buffer import FileBuffer
from .framing import WALL_TIME_KEY
from .scanner import Gap, Piece, Scanner
from .values import SCALARS_PLUGIN, TEXT_PREFIXES, tensor_number

#: The bytes that tell one file from another: up to the end of its first wall time.
_FINGERPRINT = HEADER_SIZE + 9

_unpack_first_field: Callable[[Any, Any], tuple[int, float]] = struct.Struct("<Bd").unpack_from

#: Steps, wall times and values. An `array` grows in place, and NumPy takes it over without a copy.
Columns = tuple["array[int]", "array[float]", "array[float]"]
#: Record, tag, step, wall time and value.
_Point = tuple[int, str, int, float, float]


class NewRecords:
    """What a file has yielded that no poll has returned yet."""

    def __init__(self) -> None:
        self.columns: dict[str, Columns] = defaultdict(lambda: (array("q"), array("d"), array("d")))
        self.session_starts: list[tuple[int, float]] = []
        self.texts: list[tuple[str, str, int, float]] = []
        self.gaps: list[Gap] = []

    def add_gap(self, gap: Gap) -> None:
        if self.gaps and self.gaps[-1].end == gap.start:
            gap = Gap(self.gaps.pop().start, gap.end)
        self.gaps.append(gap)


class Tail:
    """The reader's state for one file.

    Args:
        path: The file's path or URL.
        plugins: The plugin that each tag's first value named; shared by the files of a run.
        tags: The tags wanted, or None for all.
    """

    def __init__(self, path: str, plugins: dict[str, str], tags: frozenset[str] | None) -> None:
        self.path = path
        #: While the file has this size, there is nothing new in it.
        self.size_read: int | None = 0
        self.first_wall_time: float | None = None
        self.last_wall_time: float | None = None
        self.pending: NewRecords | None = None
        self._plugins, self._tags = plugins, tags
        self._scanner = Scanner()
        self._fingerprint = b""

    @property
    def offset(self) -> int:
        return self._scanner.offset

    def read(self, buffer: FileBuffer, on_piece: Callable[[], object]) -> None:
        """Adds to `pending` whatever the file holds past the last read."""
        if not self.offset:
            buffer.load(0, HEADER_SIZE)
        fingerprint = buffer.peek(0, _FINGERPRINT)
        if fingerprint[: len(self._fingerprint)] != self._fingerprint[: len(fingerprint)]:
            self._scanner, self.first_wall_time = Scanner(), None  # Another file took its name.
        if len(fingerprint) == _FINGERPRINT:
            self._fingerprint = fingerprint
        for item in self._scanner.scan(buffer):
            on_piece()
            new = self.pending = self.pending or NewRecords()
            if isinstance(item, Gap):
                new.add_gap(item)
            else:
                self._decode(item, new)
        self.size_read = None if self._scanner.in_damage else buffer.file_size

    def _decode(self, piece: Piece, new: NewRecords) -> None:
        count = len(piece.bounds) - 1
        if self.first_wall_time is None:
            self.first_wall_time = _any_wall_time(piece, range(count))
        if (last := _any_wall_time(piece, range(count - 1, -1, -1))) is not None:
            self.last_wall_time = last

        found = bulk.decode(piece) if bulk.is_worthwhile(piece) else None
        if found is not None:
            self._add_bulk(piece, found, new)
            return
        columns = new.columns
        for _, tag, step, wall_time, number in self._decode_each(piece, range(count), new):
            steps, wall_times, values = columns[tag]
            steps.append(step)
            wall_times.append(wall_time)
            values.append(number)

    def _decode_each(self, piece: Piece, records: Iterable[int], new: NewRecords) -> list[_Point]:
        """Decodes records with protobuf. This defines what the bulk decoder has to find."""
        view, bounds, plugins, wanted = piece.data.data, piece.bounds, self._plugins, self._tags
        points, parse = [], Event.FromString
        for record in records:
            start, end = bounds[record], bounds[record + 1]
            payload = view[start + HEADER_SIZE : end - TRAILER_SIZE]
            try:
                event = parse(payload)
            except (DecodeError, UnicodeDecodeError):
                new.add_gap(Gap(piece.offset + int(start), piece.offset + int(end)))
                continue
            values = event.summary.value[:]
            if not values and event.session_log.status == SessionLog.START:
                new.session_starts.append((event.step, event.wall_time))
            for value in values:
                tag = value.tag
                if value.HasField("simple_value"):
                    plugins.setdefault(tag, SCALARS_PLUGIN)
                    number = value.simple_value
                else:
                    plugin = plugins.get(tag)
                    if not plugin:
                        plugin = value.metadata.plugin_data.plugin_name
                        plugins.setdefault(tag, plugin)
                    if plugin == "text" and tag.startswith(TEXT_PREFIXES):
                        for text in value.tensor.string_val[:1]:
                            decoded = text.decode(errors="replace")
                            new.texts.append((tag, decoded, event.step, event.wall_time))
                    elif plugin == "hparams" and tag in (SESSION_START_TAG, SESSION_END_TAG):
                        decoded = session_text(value.metadata.plugin_data.content)
                        new.texts.append((tag, decoded, event.step, event.wall_time))
                    number = tensor_number(value.tensor) if plugin == SCALARS_PLUGIN else None
                if number is not None and (wanted is None or tag in wanted):
                    points.append((record, tag, event.step, event.wall_time, number))
        return points

    def _add_bulk(self, piece: Piece, found: bulk.DecodedValues, new: NewRecords) -> None:
        unusual = np.ones(len(piece.bounds) - 1, bool)
        unusual[found.records] = False
        others = unusual.nonzero()[0].tolist()

        # A tag's first value decides its plugin, so the two kinds of record take turns in order.
        points: list[_Point] = []
        firsts: list[tuple[int, str]] = []
        tags: list[str | None] = []
        done = 0
        for record, tag, layout in found.kinds:
            if done < len(others) and others[done] < record:
                before = bisect(others, record)
                points += self._decode_each(piece, others[done:before], new)
                done = before
            named = SCALARS_PLUGIN if layout.simple else layout.plugin
            plugin = self._plugins.setdefault(tag, named) or named
            scalar = layout.simple or plugin == SCALARS_PLUGIN
            if scalar and (self._tags is None or tag in self._tags):
                firsts.append((record, tag))
                tags.append(tag)
            else:
                tags.append(None)
        points += self._decode_each(piece, others[done:], new)

        firsts += [point[:2] for point in points]
        firsts.sort(key=itemgetter(0))
        names = list(dict.fromkeys(tag for _, tag in firsts))
        groups: dict[str | None, int] = {tag: group for group, tag in enumerate(names)}
        small = np.min_scalar_type(len(groups))  # NumPy sorts 8 and 16 bits in linear time.
        group = np.array([groups.get(tag, len(groups)) for tag in tags], small).take(found.kind)
        arrays = [found.steps, found.wall_times, found.numbers]
        if points:
            records, point_tags, *more = zip(*points, strict=True)
            merged = np.concatenate([found.records, records]).argsort(kind="stable")
            group = np.concatenate([group, np.array([groups[tag] for tag in point_tags], small)])
            arrays = [np.concatenate(pair) for pair in zip(arrays, more, strict=True)]
            order = merged[group[merged].argsort(kind="stable")]
        else:
            order = group.argsort(kind="stable")
        ends = (np.bincount(group, minlength=len(groups)).cumsum() * 8).tolist()
        new_steps, new_times, new_values = (one.take(order).data.cast("B") for one in arrays)
        start = 0
        for tag, end in zip(names, ends, strict=False):
            steps, wall_times, values = new.columns[tag]
            steps.frombytes(new_steps[start:end])
            wall_times.frombytes(new_times[start:end])
            values.frombytes(new_values[start:end])
            start = end


def _any_wall_time(piece: Piece, records: range) -> float | None:
    """The wall time of the first of `records` that has one."""
    data, bounds, _ = piece
    for record in records:
        key, wall_time = _unpack_first_field(data, start := bounds[record] + HEADER_SIZE)
        if key == WALL_TIME_KEY and start + 9 < bounds[record + 1]:
            return wall_time
    return None
