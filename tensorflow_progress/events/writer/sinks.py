"""Where records go: a local file that grows, or objects in a store that cannot append."""

import errno
import itertools
import os
import re
import socket
import time
import weakref
from collections.abc import Iterable, Mapping
from typing import Any, Protocol

from ...runtime.storage import LocalStore, RemoteStore, locate
from .encoding import file_header

_PREFIX = "events.out.tfevents."
_SECONDS = re.compile(re.escape(_PREFIX) + r"(\d{10})\b")
_CODES: dict[type, int] = {FileNotFoundError: errno.ENOENT, PermissionError: errno.EACCES}
_NEW_FILE = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)
_serials = itertools.count()


class Sink(Protocol):
    """A new event file, with its header written."""

    path: str

    def write(self, data: bytearray) -> None:
        """Stores `data` and empties it. On failure, leaves in it what is still to be stored."""

    def close(self) -> None: ...


def open_sink(log_dir: str, options: Mapping[str, Any] | None) -> Sink:
    store = locate(log_dir, options)
    return FileSink(store.root) if isinstance(store, LocalStore) else ObjectSink(store)


def _new_stem(existing: Iterable[str]) -> str:
    """A file name, less its serial number, that sorts after those in the folder.

    Readers take files in name order, so this holds even if the clock has been set back.
    """
    seconds, nanoseconds = divmod(time.time_ns(), 10**9)
    rest = f"{nanoseconds:09}.{socket.gethostname()}.{os.getpid()}"
    latest = max(filter(None, map(_SECONDS.match, existing)), key=lambda m: m.string, default=None)
    if latest and latest.string > f"{_PREFIX}{seconds:010}.{rest}":
        seconds = int(latest[1]) + 1
    return f"{_PREFIX}{seconds:010}.{rest}"


def _new_name(stem: str) -> str:
    return f"{stem}.{next(_serials):06}"


class FileSink:
    """A local file. It is unbuffered, so what `write` has stored survives `kill -9`."""

    def __init__(self, folder: str) -> None:
        try:
            os.makedirs(folder, exist_ok=True)
        except FileExistsError:
            raise NotADirectoryError(errno.ENOTDIR, "log_dir is not a folder", folder) from None
        self.path = os.path.join(folder, _new_name(_new_stem(os.listdir(folder))))
        # A file object would be closed at exit, perhaps before a `__del__` of the user's writes.
        self._descriptor = os.open(self.path, _NEW_FILE, 0o666)
        self._close = weakref.finalize(self, os.close, self._descriptor)
        self._close.atexit = False
        # Some mounted file systems count no links at all.
        self._counts_links = os.fstat(self._descriptor).st_nlink > 0
        try:
            self.write(bytearray(file_header(time.time())))
        except OSError:
            self.close()
            os.unlink(self.path)
            raise

    def write(self, data: bytearray) -> None:
        # Writes to a deleted file succeed, and nobody can ever read them.
        if self._counts_links and not os.fstat(self._descriptor).st_nlink:
            raise FileNotFoundError(errno.ENOENT, "The event file was deleted", self.path)
        try:
            while data:
                del data[: os.write(self._descriptor, data)]
        except OSError as error:
            error.filename = self.path
            raise

    def close(self) -> None:
        self._close()


class ObjectSink:
    """Objects behind a URL. Each write puts the whole object again, so that a live log shows.

    To keep that cheap, a full object is left as it is and the log goes on in a new one. All have
    the same header, by which a reader can tell this from a restart.
    """

    FULL = 512 << 10

    def __init__(self, store: RemoteStore) -> None:
        self._store = store
        store.fs.invalidate_cache(store.path)
        try:
            existing = [path.rpartition("/")[2] for path in store.fs.ls(store.path, detail=False)]
        except (FileNotFoundError, PermissionError):  # A job may be allowed to write, not to list.
            existing = []
            # Object stores, which fsspec drives asynchronously, need no folders. There, this
            # would create a misspelt bucket.
            if not store.fs.async_impl:
                store.fs.makedirs(store.path, exist_ok=True)
        self._stem = _new_stem(existing)
        self._header = file_header(time.time())
        self._begin_object()
        self.write(bytearray())

    def _begin_object(self) -> None:
        self._name, self._content = _new_name(self._stem), self._header
        self.path = f"{self._store.root.rstrip('/')}/{self._name}"

    def write(self, data: bytearray) -> None:
        if len(self._content) >= self.FULL:
            self._begin_object()
        content = self._content + data
        try:
            self._store.fs.pipe_file(f"{self._store.path}/{self._name}", content)
        except OSError as error:
            code = error.errno or _CODES.get(type(error), errno.EIO)
            raise OSError(code, error.strerror or str(error), self.path) from error
        except Exception as error:  # Each client library has errors of its own.
            raise OSError(errno.EIO, str(error), self.path) from error
        self._content = content
        data.clear()

    def close(self) -> None:
        self._content = b""
