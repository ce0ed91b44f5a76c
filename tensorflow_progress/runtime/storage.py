"""Finds and reads event files, on a local disk or behind an fsspec URL."""

import errno
import io
import os
import stat
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, Protocol
from urllib.parse import unquote

PathOrUrl = str | os.PathLike[str]
OnError = Callable[[str, OSError], None]


class Stream(Protocol):
    """As much of a binary file as the reader needs."""

    def seek(self, offset: int, /) -> object: ...
    def readinto(self, buffer: memoryview, /) -> int | None: ...
    def close(self) -> None: ...


class Listed(NamedTuple):
    """An event file, as a listing found it."""

    run: str
    name: str
    path: str
    size: int


def is_event_file(name: str) -> bool:
    # "._" marks the attributes that macOS saves beside a file, in an archive or on a foreign disk.
    return "tfevents" in name and not name.endswith(".profile-empty") and not name.startswith("._")


class LocalStore:
    """A file or a tree on a local disk. fsspec is slow to import, and slow to list one."""

    def __init__(self, path: str) -> None:
        # Absolute, so that a later change of working directory changes nothing.
        self.root = os.path.join(os.getcwd(), path) if not os.path.isabs(path) else path

    def exists(self) -> bool:
        return os.path.exists(self.root)

    def list(self, on_error: OnError) -> list[Listed]:
        """The event files under the root, or the root itself if it is a file of any name."""
        try:
            status = os.stat(self.root)
        except FileNotFoundError:
            return []
        if stat.S_ISREG(status.st_mode):
            return [Listed(".", os.path.basename(self.root), self.root, status.st_size)]
        found = []
        folders: list[tuple[str, str, tuple[str, ...]]] = [(".", self.root, ())]
        for run, folder, links in folders:
            for entry in self._entries(folder, on_error):
                try:
                    if entry.is_dir():
                        name = entry.name if run == "." else f"{run}/{entry.name}"
                        if not entry.is_symlink():
                            folders.append((name, entry.path, links))
                        elif not _leads_back(entry.path, (*links, folder)):
                            folders.append((name, entry.path, (*links, folder)))
                    elif is_event_file(entry.name) and entry.is_file():
                        found.append(Listed(run, entry.name, entry.path, entry.stat().st_size))
                except OSError as error:
                    if error.errno not in (errno.ENOENT, errno.ELOOP):
                        on_error(entry.path, error)
        return found

    def _entries(self, folder: str, on_error: OnError) -> "tuple[os.DirEntry[str], ...]":
        try:
            return tuple(os.scandir(folder))
        except FileNotFoundError:
            return ()
        except OSError as error:
            if folder == self.root:
                raise
            on_error(folder, error)
            return ()

    def open(self, file: Listed) -> Stream:
        return io.FileIO(file.path)


def _leads_back(link: str, visited: Iterable[str]) -> bool:
    """Whether a link leads to one of the `visited` folders, or to a folder above one."""
    target = os.path.join(os.path.realpath(link), "")
    return any(os.path.join(os.path.realpath(one), "").startswith(target) for one in visited)


class RemoteStore:
    """A file or a tree behind an fsspec URL."""

    def __init__(self, url: str, options: Mapping[str, Any]) -> None:
        from fsspec.core import url_to_fs

        self.root = url
        self.fs, path = url_to_fs(url, **options)
        self.path: str = path.rstrip("/")

    def exists(self) -> bool:
        return bool(self.fs.exists(self.path))

    def list(self, on_error: OnError) -> list[Listed]:
        """The event files under the root, or the root itself if it is a file of any name."""
        self.fs.invalidate_cache()
        try:
            listing = self.fs.find(self.path, detail=True)
        except FileNotFoundError:
            return []
        found = []
        for path, details in listing.items():
            relative = path[len(self.path) :].strip("/")
            run, _, name = (relative or path).rpartition("/")
            if path.endswith("/"):  # A marker that stands for a folder.
                continue
            if not relative:
                size = (details or self.fs.info(path))["size"]
                found.append(Listed(".", name, self.root, size))
            elif is_event_file(name):
                url = f"{self.root.rstrip('/')}/{relative}"
                found.append(Listed(run or ".", name, url, details["size"]))
        return found

    def open(self, file: Listed) -> Stream:
        path = self.path + file.path[len(self.root.rstrip("/")) :].rstrip("/")
        return _Ranges(self.fs, path, file.size)


class _Ranges:
    """Reads an object by ranges. `fs.open` would fail once a live writer put a longer one."""

    #: A request has a high fixed cost, so any but the smallest read fetches this much.
    _BLOCK = 8 << 20

    def __init__(self, fs: Any, path: str, size: int) -> None:
        self._fs, self._path, self._size = fs, path, size
        self._offset = self._block_start = 0
        self._block = b""

    def seek(self, offset: int) -> None:
        self._offset = offset

    def readinto(self, buffer: memoryview) -> int:
        if not 0 <= self._offset - self._block_start < len(self._block):
            end = min(self._offset + (self._BLOCK if len(buffer) > 64 else 64), self._size)
            self._block = self._fs.cat_file(self._path, start=self._offset, end=end)
            self._block_start = self._offset
        part = memoryview(self._block)[self._offset - self._block_start :][: len(buffer)]
        buffer[: len(part)] = part
        self._offset += len(part)
        return len(part)

    def close(self) -> None:
        self._block = b""


def locate(path: PathOrUrl, options: Mapping[str, Any] | None) -> LocalStore | RemoteStore:
    """The store for a path or URL, as a user may type it."""
    text = os.fsdecode(path)
    if not text:
        raise ValueError("The path is empty; the current folder is '.'")
    if text.startswith("file://"):
        return LocalStore(unquote(text.removeprefix("file://")))
    if "://" in text:
        return RemoteStore(text, options or {})
    if text.startswith(("s3:/", "gs:/", "gcs:/")):
        raise ValueError(f"{text!r} is a URL that lost a slash, as in a Path; pass it as a str")
    return LocalStore(os.path.expanduser(text))
