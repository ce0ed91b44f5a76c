"""Lets HDF5, which seeks as it writes, make a zip member in its final place on the disk."""

import io
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from .archive import BLOCK


class MemberFile(io.FileIO):
    """The part of a file from `start` on.

    HDF5 can crash the process after a failed write, so errors are kept for `raise_error`.
    """

    def __init__(self, path: Path, start: int) -> None:
        super().__init__(path, "r+")
        self._start = start
        self._error: BaseException | None = None
        self.seek(0)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        shift = self._start if whence == os.SEEK_SET else 0
        return super().seek(offset + shift, whence) - self._start

    def tell(self) -> int:
        return super().tell() - self._start

    def write(self, data: Any) -> int:
        rest = memoryview(data).cast("B")
        size = len(rest)
        while rest and not self._error:
            rest = rest[self._quietly(super().write, rest) :]
        return size

    def truncate(self, size: int | None = None) -> int:
        size = self.tell() if size is None else size
        self._quietly(super().truncate, self._start + size)
        return size

    def raise_error(self) -> None:
        if self._error:
            raise self._error

    def _quietly(self, action: Callable[[Any], int], argument: Any) -> int:
        try:
            return action(argument)
        except BaseException as error:  # Ctrl-C too.
            self._error = self._error or error.with_traceback(None)
            return 0


class ArchiveFile(io.BufferedWriter):
    """A new file for a `ZipFile` to write, which can skip over bytes that are there already."""

    def __init__(self, path: Path) -> None:
        super().__init__(io.FileIO(path, "x"))
        self._path = path
        self._skipping = False

    def write(self, data: Any) -> int:
        if not self._skipping:
            return super().write(data)
        self.seek(len(data), os.SEEK_CUR)
        return len(data)

    @contextmanager
    def new_member(self, archive: ZipFile, name: str) -> Iterator[MemberFile]:
        """The archive's next member, to be written in any order."""
        with archive.open(name, "w", force_zip64=True) as sink:
            self.flush()
            with MemberFile(self._path, self.tell()) as member:
                try:
                    yield member
                finally:
                    member.raise_error()
                # The bytes are there already; `zipfile` only has to count and checksum them.
                member.seek(0)
                self._skipping = True
                try:
                    shutil.copyfileobj(member, sink, BLOCK)
                finally:
                    self._skipping = False
