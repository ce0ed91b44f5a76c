"""Arrays as members of a zip archive: each is its raw bytes, and the record has type and shape."""

import math
import reprlib
from collections.abc import Sequence
from typing import Any
from zipfile import BadZipFile, ZipFile, ZipInfo

import numpy as np

from .archive import BLOCK, open_member

PREFIX = "tensorflow_progress.array."
# A deflated member may unpack to this many times its size, or to this many bytes.
_MAX_RATIO = 100
_MAX_UNPACKED_BYTES = 1 << 20


def is_numeric(dtype: np.dtype[Any]) -> bool:
    return dtype.kind in "biufc" or dtype.type.__module__.startswith("ml_dtypes")


def write_arrays(archive: ZipFile, arrays: Sequence[np.ndarray]) -> None:
    for index, array in enumerate(arrays):
        data = _bytes_of(np.ascontiguousarray(array, array.dtype.newbyteorder("=")))
        member = ZipInfo(f"{PREFIX}{index}")
        member.file_size = len(data)
        with archive.open(member, "w") as file:
            # In large blocks: after each one, this thread may have to wait for the GIL.
            for start in range(0, len(data), 64 * BLOCK):
                file.write(data[start : start + 64 * BLOCK])


class ArrayReader:
    """Reads each array of an archive at most once, so that memory stays within the file's size."""

    def __init__(self, archive: ZipFile) -> None:
        self._archive = archive
        self._unread = {member.filename: member for member in archive.infolist()}

    def __call__(self, index: int, dtype_name: str, shape: list[Any]) -> np.ndarray:
        member = self._unread.pop(f"{PREFIX}{index}", None)
        if member is None:
            raise ValueError(f"array {reprlib.repr(index)} is missing")
        dtype = _dtype(dtype_name)
        is_shape = len(shape) <= 32 and all(type(n) is int and 0 <= n < 2**48 for n in shape)
        if not is_shape or math.prod(shape) * dtype.itemsize != member.file_size:
            raise ValueError(f"array {index} does not fit its shape")
        if member.file_size > max(_MAX_RATIO * member.compress_size, _MAX_UNPACKED_BYTES):
            raise ValueError(f"array {index} unpacks to over {_MAX_RATIO} times its size")
        array = np.empty(shape, dtype)
        data = _bytes_of(array)
        with open_member(self._archive, member) as file:  # It checks the CRC at the end.
            for start in range(0, len(data), BLOCK):
                size = min(BLOCK, len(data) - start)
                if len(block := file.read(size)) != size:
                    raise BadZipFile(f"array {index} is cut short")
                data[start : start + size] = block
        return array


def _dtype(name: str) -> np.dtype[Any]:
    try:
        if name.isidentifier() and is_numeric(dtype := np.dtype(name)):
            return dtype
    except TypeError:
        pass
    raise ValueError(f"{reprlib.repr(name)} is not a numeric type")


def _bytes_of(array: np.ndarray) -> memoryview:
    return memoryview(array.reshape(-1).view(np.uint8).data)
