"""Stores records in a local file that grows."""

import contextlib
import errno
import os
from time import monotonic

from ...runtime.streams import say
from ..records import last_boundary
from .sink import Sink

#: Cloud Storage FUSE uploads a file only when it is synced or closed. This is short enough that
#: `status` on another machine does not take the run for stalled.
SYNC_SECONDS = 30
_FIRST_SYNC_SECONDS = 5

_APPEND = os.O_WRONLY | os.O_APPEND | getattr(os, "O_BINARY", 0)
#: After these errors the file is still good. After others, such as a stale NFS handle, it may
#: never be again.
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_CANNOT_SYNC = (errno.EINVAL, errno.ENOSYS, errno.ENOTSUP)


class FileSink(Sink):
    """A local file. It is unbuffered, so what `write` has stored survives `kill -9`."""

    def __init__(self, folder: str) -> None:
        super().__init__(folder)
        # A file object would be closed at exit, perhaps before a `__del__` of the user's writes.
        self._descriptor: int | None = None
        self._counts_links = False
        self._deleted: str | None = None
        #: The batch that is being written, and how many of its bytes are in the file.
        self._batch: bytearray | None = None
        self._written = 0
        self._is_synced = True
        self._sync_at = monotonic() + _FIRST_SYNC_SECONDS

    def open(self) -> None:
        if self.path == self.folder:
            self._create()

    def _create(self) -> int:
        try:
            os.makedirs(self.folder, exist_ok=True)
        except FileExistsError:
            raise NotADirectoryError(
                errno.ENOTDIR, "log_dir is not a folder", self.folder
            ) from None
        path = os.path.join(self.folder, self.new_name(os.listdir(self.folder)))
        descriptor = os.open(path, _APPEND | os.O_CREAT | os.O_EXCL, 0o666)
        try:
            start = self.header + self.run_records
            while start:
                start = start[os.write(descriptor, start) :]
            # Some mounted file systems count no links at all.
            self._counts_links = os.fstat(descriptor).st_nlink > 0
        except OSError as error:
            os.close(descriptor)
            os.unlink(path)
            error.filename = path
            raise
        self.path, self._descriptor = path, descriptor
        if self._deleted:
            say(f"{self._deleted} was deleted. The log goes on in {os.path.basename(path)}.")
            self._deleted = None
        return descriptor

    def write(self, batch: bytearray) -> None:
        if batch is not self._batch:
            if self._written:  # The last batch was given up, perhaps in the middle of a record.
                self.close()
            self._batch, self._written = batch, 0
        try:
            descriptor = self._usable_descriptor(batch)
            while self._written < len(batch):
                self._written += os.write(descriptor, memoryview(batch)[self._written :])
        except OSError as error:
            error.filename = error.filename or self.path
            if error.errno not in _NO_ROOM:
                with contextlib.suppress(OSError):
                    self.close()
            raise
        self._batch, self._written, self._is_synced = None, 0, False

    def _usable_descriptor(self, batch: bytearray) -> int:
        """That of the open file, or of a new one if it was closed or deleted."""
        if self._descriptor is not None:
            # Writes to a deleted file succeed, and nobody can ever read them.
            if not self._counts_links or os.fstat(self._descriptor).st_nlink:
                return self._descriptor
            self._deleted, self._written = self.path, 0
            self.close()
        self._written = last_boundary(batch, self._written)
        return self._create()

    def unsent(self, batch: bytearray) -> bytearray:
        written = self._written if batch is self._batch else 0
        return batch[last_boundary(batch, written) :]

    def sync(self) -> None:
        if self._descriptor is None or self._is_synced or monotonic() < self._sync_at:
            return
        try:
            os.fsync(self._descriptor)
        except OSError as error:
            if error.errno not in _CANNOT_SYNC:
                error.filename = self.path
                raise
        self._reopen(self._descriptor)
        self._is_synced, self._sync_at = True, monotonic() + SYNC_SECONDS

    def _reopen(self, old: int) -> None:
        """Swaps the descriptor for a new one, since some mounts upload only on a close."""
        try:
            new = os.open(self.path, _APPEND)
        except OSError:  # It was moved or made read-only. The old descriptor still works.
            return
        if os.path.sameopenfile(old, new):
            self._descriptor = new
            os.close(old)
        else:
            os.close(new)

    def close(self) -> None:
        descriptor, self._descriptor = self._descriptor, None
        if descriptor is not None:
            os.close(descriptor)
