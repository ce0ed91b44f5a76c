"""Finds the sound records at the start of a buffer: one at a time, or all at once.

Both ways return the bounds of consecutive records, each one's start and then the last one's end,
and stop before the first record that is damaged or not whole.
"""

import struct

import numpy as np

from ..records import (
    HEADER_SIZE,
    MAX_PAYLOAD,
    OVERHEAD,
    TRAILER_SIZE,
    Bytes,
    Offsets,
    at_every_byte,
    crc32c,
    length_checksum,
    mask,
    unmask,
)

#: The first byte of an event: the key of its wall time.
WALL_TIME_KEY = 0x09

# A message followed by (its CRC xor this constant) puts the CRC register back in its initial state.
# With every stored checksum rewritten in that form, the CRC of any number of intact records is 0,
# so one call checks them all.
_RESET = np.uint32(0x9BE09BAB)

_unpack_header = struct.Struct("<QI").unpack_from
_unpack_trailer_and_header = struct.Struct("<IQI").unpack_from


def payload_length(header: bytes) -> int | None:
    """The length that a header states, or None unless the header is whole and sound."""
    if len(header) < HEADER_SIZE:
        return None
    length, stored = _unpack_header(header)
    return length if length <= MAX_PAYLOAD and stored == length_checksum(length) else None


def walk(data: Bytes, start: int, stop: int, most: int) -> list[int]:
    """The bounds of at most `most` records in `data[start:stop]`, checked one at a time."""
    view, bounds = data.data, [start]
    length, stored = _unpack_header(view, start)
    for _ in range(most):
        end = start + length + OVERHEAD
        if end > stop or stored != length_checksum(length):
            break
        crc = crc32c(data[start + HEADER_SIZE : end - TRAILER_SIZE])
        trailer, length, stored = _unpack_trailer_and_header(view, end - TRAILER_SIZE)
        if mask(crc) != trailer:
            break
        bounds.append(end)
        start = end
    return bounds


def chain(data: Bytes, start: int, stop: int) -> Offsets:
    """The bounds of records in `data[start:stop]`, which follow another, with no work in Python.

    It guesses where records start, keeps the guesses that lead one to the next, and proves them
    with one CRC. It may stop early, and gives up if any record is damaged: `walk` finds which.
    """
    lengths = at_every_byte(data, "<i8")
    starts = _likely_starts(data[start:stop]) + start
    if not len(starts) or starts[0] != start:
        return np.array([start])
    ends = starts + lengths[starts] + OVERHEAD
    if (starts[1:] != ends[:-1]).any():
        ends.sort(kind="stable")
        reached = ends.take(np.searchsorted(ends, starts), mode="clip") == starts
        reached[0] = True
        starts = starts[reached]
        ends = starts + lengths[starts] + OVERHEAD
    linked = ends <= stop
    linked[1:] &= starts[1:] == ends[:-1]
    count = len(starts) if linked.all() else linked.argmin()
    bounds = np.concatenate([starts[:1], ends[:count]])

    # Where two records meet lie four words: a payload's checksum, a length, and its checksum.
    joints, places = at_every_byte(data, f"V{OVERHEAD}"), bounds - TRAILER_SIZE
    stored = joints[places]
    words = stored.copy().view("<u4").reshape(-1, 4)
    for checksums in (words[1:, 0], words[:-1, 3]):
        checksums[:] = unmask(checksums) ^ _RESET
    joints[places] = words.view(joints.dtype).ravel()
    if crc32c(data[start : bounds[-1]]) == 0:
        return bounds
    joints[places] = stored
    return bounds[:1]


def _likely_starts(data: Bytes) -> Offsets:
    """Where the upper half of a length would be zero, and a payload would start as events do."""
    likely = data[HEADER_SIZE:] == WALL_TIME_KEY
    zero = data == 0
    for place in (4, 7):
        likely &= zero[place : place + len(likely)]
    return np.flatnonzero(likely)
