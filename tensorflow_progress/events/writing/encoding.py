"""Turns points into records, many at a time, byte for byte as protobuf would.

A point waits in the writer's buffer as a `ROW`. A batch of rows takes the same few array operations
whatever its size and tags. That matters in a background thread: each one gives up the GIL, and then
waits up to 5 ms to get it back.
"""

import struct
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.types_pb2 import DT_STRING

from ..records import crc32c, frame, header, mask

#: A tag's number, a step, a wall time and a value.
ROW = struct.Struct("<qqdd")
ROW_DTYPE = np.dtype([("tag", "<i8"), ("step", "<i8"), ("wall_time", "<f8"), ("value", "<f8")])

_WALL_TIME_KEY, _STEP_KEY, _SUMMARY_KEY = 0x09, 0x10, 0x2A
_VARINT_LIMITS = np.array([1 << 7 * size for size in range(10)], np.uint64)
_VARINT_SHIFTS = np.arange(0, 70, 7, dtype=np.uint64)
#: Row `n` is or-ed over a step of `n` bytes: its key, the continuation bits, the summary's key.
_STEP_FRAMES = np.array(
    [
        list(bytes([_STEP_KEY, *[0x80] * (size - 1), 0] if size else []) + bytes([_SUMMARY_KEY]))
        + [0] * (10 - size if size else 11)
        for size in range(11)
    ],
    np.uint8,
)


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


def records_of(rows: bytearray, tags: Mapping[int, bytes], ready: dict[int, bytes]) -> bytes:
    """The records that `rows` stand for.

    A row's number is a key of `tags`, whose values are from `encode_tag`. If it is negative, the
    first row that has it takes a record out of `ready`, and any others stand for nothing.
    """
    points = np.frombuffer(rows, ROW_DTYPE)
    if points["tag"].min() > 0:
        return b"".join(_scalar_records(points, tags))
    scalars = iter(_scalar_records(points[points["tag"] > 0], tags))
    numbers = points["tag"].tolist()
    return b"".join([next(scalars) if key > 0 else ready.pop(key, b"") for key in numbers])


def _scalar_records(points: NDArray[Any], tags: Mapping[int, bytes]) -> list[bytes]:
    count = len(points)
    if not count:
        return []
    steps = points["step"].astype(np.uint64)
    sizes = np.searchsorted(_VARINT_LIMITS, steps, side="right")
    width = int(sizes.max())
    heads = np.zeros((count, width + 11), np.uint8)
    heads[:, 0] = _WALL_TIME_KEY
    heads[:, 1:9].view("<f8")[:, 0] = points["wall_time"]
    heads[:, 10:-1] = (steps >> _VARINT_SHIFTS[:width, None]).T
    heads[:, 9:] |= _STEP_FRAMES[:, : width + 2].take(sizes, axis=0)
    with np.errstate(over="ignore", invalid="ignore"):  # Past float32's range is infinity.
        values = points["value"].astype("<f4")

    # NumPy's "S" drops the zeros that pad a head, and its "V" keeps every byte.
    parts: tuple[Iterable[bytes], ...] = (
        heads.view(f"S{width + 11}").ravel().tolist(),
        map(tags.__getitem__, points["tag"].tolist()),
        values.view("V4").tolist(),
    )
    payloads = list(map(b"".join, zip(*parts, strict=True)))
    checksums = mask(np.fromiter(map(crc32c, payloads), np.uint32, count))
    parts = (
        map(header, map(len, payloads)),
        payloads,
        checksums.astype("<u4", copy=False).view("V4").tolist(),
    )
    return list(map(b"".join, zip(*parts, strict=True)))
