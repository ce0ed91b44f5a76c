"""Protobuf's wire format, read at many offsets of a buffer at once."""

import numpy as np
from numpy.typing import NDArray

from ..records import Bytes, Offsets, at_every_byte

#: The end given to a field that is not what was expected: past any buffer.
NOWHERE = 1 << 60
#: With fewer messages than this still going, a Python loop beats a round of array operations.
_FEW = 48

_ONES = np.uint64(0x0101010101010101)
_MORE = np.uint64(0x8080808080808080)
#: Each step closes the gaps between pairs of 7-bit groups: (lower halves, upper halves, gap).
_SQUEEZE = [
    (np.uint64(0x007F007F007F007F), np.uint64(0x7F007F007F007F00), np.uint64(1)),
    (np.uint64(0x00003FFF00003FFF), np.uint64(0x3FFF00003FFF0000), np.uint64(2)),
    (np.uint64(0x000000000FFFFFFF), np.uint64(0x0FFFFFFF00000000), np.uint64(4)),
]


def varints(data: Bytes, at: Offsets) -> tuple[Offsets, Offsets, NDArray[np.bool_]]:
    """The varint at each offset, its size, and whether it ended within the 8 bytes read."""
    words = at_every_byte(data, "<u8")[at]
    last_bytes = ~words & _MORE
    inside = last_bytes ^ (last_bytes - np.uint64(1))
    sizes = (inside & _ONES) * _ONES >> np.uint64(56)
    words &= inside
    for lower, upper, gap in _SQUEEZE:
        words = words & lower | (words & upper) >> gap
    return words.view(np.int64), sizes.view(np.int64), last_bytes != 0


def fields(data: Bytes, at: Offsets, key: int) -> tuple[Offsets, Offsets]:
    """The start and end of the content of the length-delimited field at each offset.

    The end is NOWHERE where the field's key is not `key`.
    """
    good = data.take(at) == key
    lengths = data[1:].take(at)
    starts = at + 2
    ends = starts + lengths
    long = (lengths >= 0x80).nonzero()[0]
    if len(long):
        values, sizes, _ = varints(data, at[long] + 1)
        starts[long] += sizes - 1
        ends[long] = starts[long] + values
        good[long] &= sizes <= 4
    ends[~good] = NOWHERE
    return starts, ends


def repeated(data: Bytes, at: Offsets, ends: Offsets, key: int) -> tuple[Offsets, Offsets, Offsets]:
    """Splits messages that are one repeated field: each item's message, start and end, in order.

    The last item of a message ends elsewhere than the message does if that holds anything else.
    """
    messages = np.arange(len(at))
    starts, stops = fields(data, at, key)
    going = (stops < ends).nonzero()[0]
    if not len(going):
        return messages, starts, stops
    found, following = [at], stops[going]
    while len(going) >= _FEW:
        found.append(following)
        following = fields(data, following, key)[1]
        more = following < ends[going]
        going, following = going[more], following[more]
    rest, view = [], data.data
    for offset, end in zip(following.tolist(), ends[going].tolist(), strict=True):
        while offset < end:
            rest.append(offset)
            length = view[offset + 1]
            if length >= 0x80:
                if view[offset + 2] >= 0x80:
                    break
                length += (view[offset + 2] - 1 << 7) + 1
            offset += length + 2
    items = np.sort(np.concatenate([*found, np.array(rest, np.int64)]), kind="stable")
    counts = np.diff(np.searchsorted(items, at), append=len(items))
    return np.repeat(messages, counts), *fields(data, items, key)
