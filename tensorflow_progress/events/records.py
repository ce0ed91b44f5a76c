"""The framing of an event file: `length | checksum(length) | payload | checksum(payload)`."""

import struct
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import google_crc32c
import numpy as np
from numpy.typing import DTypeLike, NDArray

Bytes = NDArray[np.uint8]
Offsets = NDArray[np.int64]

HEADER_SIZE = 12
TRAILER_SIZE = 4
OVERHEAD = HEADER_SIZE + TRAILER_SIZE
#: The longest message that protobuf can hold.
MAX_PAYLOAD = 2**31 - 1

_MASK_DELTA = 0xA282EAD8

#: Takes bytes or a NumPy array.
crc32c: Callable[[Any], int] = google_crc32c.value
extend_crc32c: Callable[[int, Any], int] = google_crc32c.extend


def at_every_byte(data: Bytes | bytearray, dtype: DTypeLike) -> NDArray[Any]:
    """A view whose item `i` is the `dtype` that starts at byte `i`."""
    count = len(data) - np.dtype(dtype).itemsize + 1
    return np.ndarray((count,), dtype, data, strides=(1,))


def mask(crc: Any) -> Any:
    """A CRC as a record stores it. Takes an int, or an array of uint32."""
    return ((crc >> 15 | crc << 17) + _MASK_DELTA) & 0xFFFFFFFF


def unmask(stored: NDArray[np.uint32]) -> Any:
    """The inverse of `mask`."""
    rotated = stored - np.uint32(_MASK_DELTA)
    return rotated >> 17 | rotated << 15


@lru_cache(maxsize=4096)
def length_checksum(length: int) -> int:
    """The checksum that follows a length field."""
    return int(mask(crc32c(length.to_bytes(8, "little"))))


@lru_cache(maxsize=4096)
def header(length: int) -> bytes:
    """What precedes a payload of `length` bytes."""
    return struct.pack("<QI", length, length_checksum(length))


def frame(payload: bytes) -> bytes:
    """The record that holds `payload`."""
    return header(len(payload)) + payload + struct.pack("<I", mask(crc32c(payload)))


def last_boundary(records: bytes | bytearray, offset: int) -> int:
    """The last place up to `offset` where one of some sound `records` starts or ends."""
    start = 0
    while (
        end := start + OVERHEAD + int.from_bytes(records[start : start + 8], "little")
    ) <= offset:
        start = end
    return start
