"""Turns points into records, many at a time, byte for byte as protobuf would.

A point waits in the writer's buffer as a `ROW`. A batch of rows becomes blank records, which a few
array operations fill in. Few matters in a background thread: each large one gives up the GIL, and
then waits up to 5 ms to get it back.
"""

import struct
from collections.abc import Mapping
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.types_pb2 import DT_STRING

from ..records import (
    HEADER_SIZE,
    OVERHEAD,
    TRAILER_SIZE,
    Offsets,
    at_every_byte,
    crc32c,
    frame,
    header,
    mask,
)

#: A tag's number, a step, a wall time and a value.
ROW = struct.Struct("<qqdd")
ROW_DTYPE = np.dtype([("tag", "<i8"), ("step", "<i8"), ("wall_time", "<f8"), ("value", "<f8")])

_VARINT_LIMITS = np.array([1 << 7 * size for size in range(10)], np.uint64)
#: By the size of its step, an event up to the summary's key. Protobuf leaves out a step of 0.
_HEADS = [
    b"\x09" + bytes(8) + (b"\x10" + b"\x80" * (size - 1) + b"\0" if size else b"") + b"\x2a"
    for size in range(11)
]


def file_header(wall_time: float) -> bytes:
    """The record that starts a file."""
    return frame(Event(wall_time=wall_time, file_version="brain.Event:2").SerializeToString())


def text_record(tag: str, text: str, step: int, wall_time: float) -> bytes:
    """The record of a summary for TensorBoard's text plugin."""
    event = Event(wall_time=wall_time, step=step)
    value = event.summary.value.add(tag=tag)
    value.metadata.plugin_data.plugin_name = "text"
    value.tensor.dtype = DT_STRING
    value.tensor.string_val.append(text.encode(errors="backslashreplace"))
    return frame(event.SerializeToString())


def encode_tag(tag: str) -> bytes:
    """The bytes of a scalar event between the summary's key and the number."""
    event = Event()
    event.summary.value.add(tag=tag, simple_value=1.0)
    encoded: bytes = event.SerializeToString()
    return encoded[1:-4]


def records_of(rows: bytearray, tags: Mapping[int, bytes], ready: dict[int, bytes]) -> bytearray:
    """The records that `rows` stand for.

    A row's number is a key of `tags`, whose values are from `encode_tag`. If it is negative, the
    first row that has it takes a record out of `ready`, and any others stand for nothing.
    """
    points = np.frombuffer(rows, ROW_DTYPE)
    is_ready = points["tag"] < 0
    if not is_ready.any():
        return _scalar_records(points, tags)[0]
    data, bounds = _scalar_records(points[~is_ready], tags)
    keys, firsts = np.unique(points["tag"], return_index=True)
    cuts = bounds[(~is_ready).cumsum()]
    parts: list[bytes | bytearray] = []
    start = 0
    for row in sorted(firsts[keys < 0].tolist()):
        parts += data[start : cuts[row]], ready.pop(int(points["tag"][row]), b"")
        start = cuts[row]
    return bytearray().join([*parts, data[start:]])


def finish_imports() -> None:
    """Has NumPy import what it loads only on first use, which it cannot once Python is exiting."""
    rows = bytearray(ROW.pack(1, 0, 0, 0) + ROW.pack(-1, 0, 0, 0))
    records_of(rows, {1: encode_tag("tag")}, {})


def _scalar_records(points: NDArray[Any], tags: Mapping[int, bytes]) -> tuple[bytearray, Offsets]:
    """The records, and where each starts and then the last one ends."""
    steps = points["step"].astype(np.uint64)
    sizes = np.searchsorted(_VARINT_LIMITS, steps, side="right")
    kinds, kind = np.unique(points["tag"] << 4 | sizes, return_inverse=True)
    blanks = [_blank_record(tags[one >> 4], one & 15) for one in kinds.tolist()]
    data = bytearray().join(np.array(blanks, object).take(kind).tolist())
    lengths = np.array(list(map(len, blanks)), np.int64).take(kind)
    bounds = np.append(0, lengths.cumsum())
    if not data:
        return data, bounds

    payloads, trailers = bounds[:-1] + HEADER_SIZE, bounds[1:] - TRAILER_SIZE
    at_every_byte(data, "<f8")[payloads + 1] = points["wall_time"]
    with np.errstate(over="ignore", invalid="ignore"):  # Past float32's range is infinity.
        at_every_byte(data, "<f4")[trailers - 4] = points["value"]
    places = np.arange(sizes.max())[:, None]
    groups = (steps >> (7 * places).astype(np.uint64)).astype(np.uint8) & 0x7F
    np.frombuffer(data, np.uint8)[payloads + 10 + places] |= groups

    # Payloads of one length become `bytes` in one operation.
    order = lengths.argsort(kind="stable")
    distinct, firsts = np.unique(lengths[order], return_index=True)
    alike = zip(distinct.tolist(), np.split(payloads[order], firsts[1:]), strict=True)
    each = (at_every_byte(data, f"V{length - OVERHEAD}")[at].tolist() for length, at in alike)
    checksums = np.fromiter(map(crc32c, chain.from_iterable(each)), np.uint32, len(order))
    at_every_byte(data, "<u4")[trailers[order]] = mask(checksums)
    return data, bounds


def _blank_record(tag: bytes, step_size: int) -> bytes:
    """A scalar's record with zeros for its wall time, step, value and checksum."""
    payload = b"".join([_HEADS[step_size], tag, bytes(4)])
    return b"".join([header(len(payload)), payload, bytes(TRAILER_SIZE)])
