"""Decodes the ordinary scalar events of a piece with array operations.

An ordinary event is a wall time, a step and a summary, whose values are each a tag and then a
number of fixed width among bytes that other values share. Protobuf decodes one value of each such
layout, and every other one is compared with it byte for byte. The rest is left to protobuf.
"""

import re
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..records import HEADER_SIZE, TRAILER_SIZE, Bytes, Offsets, at_every_byte
from . import wire
from .framing import WALL_TIME_KEY
from .scanner import Piece
from .values import ValueLayout, learn_layout

_STEP_KEY, _SUMMARY_KEY, _VALUE_KEY, _TAG_KEY = 0x10, 0x2A, 0x0A, 0x0A
#: Longer tags and bodies are left to protobuf. Both must be less than the buffer's padding.
_MAX_TAG, _MAX_BODY = 255, 192
#: Learning a layout costs about as much as protobuf takes for this many values.
_WORTH_LEARNING = 12
#: After this many rare or unusable layouts of one size, its other values are left to protobuf.
_MAX_MISSES = 3
#: Decoding a piece has a fixed cost: about what protobuf takes for this many values.
_ENOUGH_VALUES = 96
#: A longer record is seldom a single scalar.
_SCALAR_RECORD = 256
#: The start of an event with a long summary whose first value is short, so that more must follow.
_SHORT_FIRST_VALUE = re.compile(
    rb"\x09.{8}(\x10[\x80-\xff]*[\0-\x7f])?\x2a[\x80-\xff]+[\0-\x7f]\x0a[\0-\x7f]", re.DOTALL
)

#: Row `n` keeps the first `n` bytes.
_KEEP = np.tri(_MAX_TAG + 1, _MAX_TAG + 1, -1, np.uint8) * np.uint8(0xFF)


class DecodedValues(NamedTuple):
    """The values of the ordinary events, in the order written. Each array has an item a value."""

    records: Offsets
    steps: Offsets
    wall_times: NDArray[np.float64]
    numbers: NDArray[np.float64]
    #: Indices into `kinds`.
    kind: Offsets
    #: Each combination of tag and layout, with the record in which it first appears, in order.
    kinds: list[tuple[int, str, ValueLayout]]


def is_worthwhile(piece: Piece) -> bool:
    """Whether a piece seems to hold enough values to pay for the fixed cost of array operations."""
    count = len(piece.bounds) - 1
    if count >= _ENOUGH_VALUES:
        sizes = np.diff(piece.bounds[: 16 * _ENOUGH_VALUES])
        if count > len(sizes) or np.count_nonzero(sizes < _SCALAR_RECORD) >= _ENOUGH_VALUES:
            return True
    start, end = piece.bounds[count // 2], piece.bounds[count // 2 + 1]
    if (end - start) * count < 64 * _ENOUGH_VALUES:
        return False
    return _SHORT_FIRST_VALUE.match(piece.data.data, start + HEADER_SIZE, end) is not None


def decode(piece: Piece) -> DecodedValues | None:
    """The values of those records that are ordinary, if there are any."""
    data, bounds = piece.data, np.asarray(piece.bounds)
    records, steps, starts, ends = _summaries(data, bounds)
    event, starts, stops = wire.repeated(data, starts, ends, _VALUE_KEY)
    tag_starts, tag_ends = wire.fields(data, starts, _TAG_KEY)
    tag_sizes, body_sizes = tag_ends - tag_starts, stops - tag_ends
    body_sizes[(tag_sizes > _MAX_TAG) | (body_sizes > _MAX_BODY) | (body_sizes < 0)] = 0
    several = len(event) > len(records)
    last = np.diff(event, append=-1).nonzero()[0] if several else event
    body_sizes[last[stops[last] != ends]] = 0
    numbers, layout, layouts = _numbers(data, tag_ends, body_sizes)

    wall_times = at_every_byte(data, "<f8")[bounds[records] + (HEADER_SIZE + 1)]
    if several or not layout.all():
        ordinary = np.ones(len(records), bool)
        ordinary[event[layout == 0]] = False
        keep = ordinary[event].nonzero()[0]
        event, numbers, layout = event[keep], numbers[keep], layout[keep]
        tag_starts, tag_sizes = tag_starts[keep], tag_sizes[keep]
        records, steps, wall_times = records[event], steps[event], wall_times[event]
    if not len(event):
        return None

    kind, firsts = _distinct(_tag_rows(data, tag_starts, tag_sizes, layout))
    view = data.data
    examples = (column[firsts].tolist() for column in (records, tag_starts, tag_sizes, layout))
    try:
        kinds = [
            (record, str(view[start : start + size], "utf-8"), layouts[number - 1])
            for record, start, size, number in zip(*examples, strict=True)
        ]
    except UnicodeDecodeError:
        return None
    return DecodedValues(records, steps, wall_times, numbers, kind, kinds)


def _summaries(data: Bytes, bounds: Offsets) -> tuple[Offsets, Offsets, Offsets, Offsets]:
    """The records that are a wall time, a step and a summary: index, step, the summary's bounds."""
    payloads = bounds[:-1] + HEADER_SIZE
    at = payloads + 9
    steps, sizes, good = wire.varints(data, at + 1)
    stepless = data.take(at) != _STEP_KEY  # Protobuf leaves out a zero.
    steps[stepless], sizes[stepless], good[stepless] = 0, -1, True
    starts, ends = wire.fields(data, at + sizes + 1, _SUMMARY_KEY)
    good &= (data.take(payloads) == WALL_TIME_KEY) & (ends == bounds[1:] - TRAILER_SIZE)
    if good.all():
        return np.arange(len(good)), steps, starts, ends
    records = good.nonzero()[0]
    return records, steps[records], starts[records], ends[records]


def _numbers(
    data: Bytes, starts: Offsets, sizes: Offsets
) -> tuple[NDArray[np.float64], NDArray[np.uint16], list[ValueLayout]]:
    """The number in each body, and its layout counted from 1, or 0 for a body with none."""
    numbers, layout = np.empty(len(starts)), np.zeros(len(starts), np.uint16)
    layouts: list[ValueLayout] = []
    common = (np.bincount(sizes)[1:] >= _WORTH_LEARNING).nonzero()[0] + 1
    for size in common.tolist():
        left = (sizes == size).nonzero()[0]
        rows, patience = _rows(data, starts[left], size), _MAX_MISSES
        while len(left) >= _WORTH_LEARNING and patience and len(layouts) < 1000:
            found = learn_layout(rows[0, :size].tobytes())
            if found is None:
                left, rows, patience = left[1:], rows[1:], patience - 1
                continue
            fixed = _KEEP[size, : rows.shape[1]].copy()
            fixed[found.offset : found.offset + found.size] = 0
            others = _differ(rows.view(np.uint64), fixed.view(np.uint64))
            layouts.append(found)
            # The others are overwritten later, or never used.
            with np.errstate(invalid="ignore"):
                numbers[left] = found.numbers(rows)
            layout[left] = len(layouts)
            patience -= len(left) - len(others) < max(_WORTH_LEARNING, len(left) // 32)
            left, rows = left[others], rows[others]
            layout[left] = 0
    return numbers, layout, layouts


def _rows(data: Bytes, starts: Offsets, size: int) -> Bytes:
    """A row of at least `size` bytes from each offset, in whole 8-byte words."""
    width = (size + 7) // 8 * 8
    return at_every_byte(data, f"V{width}")[starts].view(np.uint8).reshape(-1, width)


def _differ(rows: NDArray[np.uint64], fixed: NDArray[np.uint64]) -> Offsets:
    """The rows that differ from the first in any `fixed` bit."""
    difference = np.zeros(len(rows), np.uint64)
    for column, bits in zip(rows.T, fixed, strict=True):
        difference |= (column ^ column[0]) & bits
    return np.flatnonzero(difference != 0)


def _tag_rows(
    data: Bytes, starts: Offsets, sizes: Offsets, layout: NDArray[np.uint16]
) -> list[NDArray[np.uint64]]:
    """Columns of words that are all equal just where the tag and the layout are."""
    rows = _rows(data, starts, int(sizes.max()) or 1)
    rows &= np.ascontiguousarray(_KEEP[:, : rows.shape[1]]).take(sizes, axis=0)
    return [(sizes << 16 | layout).view(np.uint64), *rows.view(np.uint64).T]


def _distinct(columns: list[NDArray[np.uint64]]) -> tuple[Offsets, Offsets]:
    """Numbers the distinct rows in order of appearance: each row's number, each number's first row.

    A hash table, since `np.unique` sorts and takes longer than all the rest of the decoding.
    """
    count = len(columns[0])
    left = everyone = np.arange(count)
    first = np.empty(count, np.int64)
    bits = min(count.bit_length() + 1, 16)
    table = np.empty(1 << bits, np.int64)
    multiplier = 0x9E3779B97F4A7C15
    while len(left):
        hashes = np.zeros(len(left), np.uint64)
        for column in columns:
            hashes ^= hashes >> np.uint64(29)
            hashes += column
            hashes *= np.uint64(multiplier)
        slots = (hashes >> np.uint64(64 - bits)).view(np.int64)
        backwards = everyone[: len(left)][::-1].copy()
        table[slots[::-1].copy()] = backwards  # The last assignment to a slot stands.
        owners = table.take(slots)
        first[left] = left.take(owners)
        collided = np.zeros(len(left), bool)
        for column in columns:
            collided |= column != column[owners]
        again = collided.nonzero()[0]
        left, columns = left[again], [column[again] for column in columns]
        multiplier = multiplier * 0xD1342543DE82EF95 % 2**64
    firsts = (first == everyone).nonzero()[0]
    numbers = np.empty(count, np.int64)
    numbers[firsts] = everyone[: len(firsts)]
    return numbers.take(first), firsts
