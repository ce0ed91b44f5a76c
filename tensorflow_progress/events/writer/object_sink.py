"""Stores records behind an fsspec URL, where a file cannot be appended to."""

import errno
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from time import monotonic
from typing import Any

from ...runtime.storage import RemoteStore
from .sink import Sink

#: The log goes on in a new object past this size. Smaller objects cost fewer bytes to keep
#: current, and more requests to read: a day at one step a second makes about 230.
FULL_BYTES = 80 << 10
#: A request fails after this long, plus a second for each `_SLOWEST_RATE` bytes that it sends.
TIMEOUT_SECONDS = 30
_SLOWEST_RATE = 50_000

_CODES: dict[type, int] = {FileNotFoundError: errno.ENOENT, PermissionError: errno.EACCES}


class ObjectSink(Sink):
    """Objects in a store. Each write uploads the whole current object, so that a live log shows.

    Stores limit how often one object may be replaced. So an upload that cannot wait until
    `ready_at`, as for an explicit `flush`, is that object's last.
    """

    interval = 10.0
    needs_threads = True

    def __init__(self, folder: str, options: Mapping[str, Any] | None) -> None:
        super().__init__(folder)
        self._options = options or {}
        self._store: RemoteStore | None = None
        self._name = ""
        self._content = self.header
        self._has_failed = False

    def open(self) -> None:
        self._opened_store()

    def _opened_store(self) -> RemoteStore:
        if self._store is None:
            with _as_os_error(self.folder):
                store = RemoteStore(self.folder, self._options)
                self._name = self._name or self.new_name(_names_in(store))
            self._upload(store, self.header)
            self._store, self.path = store, self._url()
        return self._store

    def write(self, batch: bytearray) -> None:
        content = self._content + batch
        # An upload that failed may still arrive late, and must not replace a longer one.
        is_last = self._has_failed or monotonic() < self.ready_at or len(content) >= FULL_BYTES
        self._has_failed = True
        self._upload(self._opened_store(), content)
        self._has_failed = False
        self.ready_at = monotonic() + self.interval
        if is_last:
            self._name, self._content = self.new_name(), self.header
        else:
            self._content = content

    def _upload(self, store: RemoteStore, content: bytes) -> None:
        path = f"{store.path}/{self._name}"
        with _as_os_error(self._url()):
            store.fs.pipe_file(path, content, **_time_limit(store, len(content)))

    def _url(self) -> str:
        return f"{self.folder.rstrip('/')}/{self._name}"


def _names_in(store: RemoteStore) -> list[str]:
    """The names in the folder, which is created if it is missing and the store needs folders."""
    store.fs.invalidate_cache(store.path)
    try:
        paths = store.fs.ls(store.path, detail=False, **_time_limit(store))
    except (FileNotFoundError, PermissionError):  # A job may be allowed to write, not to list.
        # Object stores, which fsspec drives asynchronously, need no folders. There, this would
        # create a misspelt bucket.
        if not store.fs.async_impl:
            store.fs.makedirs(store.path, exist_ok=True)
        return []
    return [path.rpartition("/")[2] for path in paths]


def _time_limit(store: RemoteStore, size: int = 0) -> dict[str, float]:
    """The argument that cancels a request which hangs. Only asynchronous drivers have one."""
    return {"timeout": TIMEOUT_SECONDS + size / _SLOWEST_RATE} if store.fs.async_impl else {}


@contextmanager
def _as_os_error(url: str) -> Iterator[None]:
    """Raises any error as an `OSError` that names `url`. Each driver has errors of its own."""
    try:
        yield
    except Exception as error:
        if isinstance(error, TimeoutError):
            raise TimeoutError(errno.ETIMEDOUT, "The store did not answer", url) from error
        code = getattr(error, "errno", None) or _CODES.get(type(error), errno.EIO)
        raise OSError(code, getattr(error, "strerror", None) or str(error), url) from error
