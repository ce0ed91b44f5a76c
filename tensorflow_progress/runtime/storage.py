"""Finds and reads log files, on a local disk or behind an fsspec URL."""

import errno
import io
import os
import re
import stat
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, suppress
from operator import attrgetter
from typing import Any, NamedTuple, Protocol
from urllib.parse import unquote

from .ranges import RangeReader, fetch_ahead

PathOrUrl = str | os.PathLike[str]
OnError = Callable[[str, OSError], None]
#: Whether to list a file, given its name.
Wanted = Callable[[str], bool]
#: A path relative to the root, the path to open, and that path with its links resolved.
_Place = tuple[str, str, str]

# rsync's `.name.Ab3xYz`, macOS's `._name`, and the unfinished downloads of other tools.
_COPY_NAME = re.compile(
    r"^\.|(\.(part(ial)?|filepart|(cr)?download|te?mp|gstmp|bak|sagemaker-upload\w+)|~)$"
)
_COPY_FOLDER = re.compile(
    r"(^|/)\.(rsync-partial|~tmp~|ipynb_checkpoints|snapshots?|stversions|Trash[^/]*)(/|$)"
)
_AWS_DOWNLOAD = re.compile(r"(.+)\.[0-9a-fA-F]{8}")

#: botocore's default of 10 connections would make a thousand runs wait in a hundred turns.
_S3_CONNECTIONS = 64


class Stream(Protocol):
    """As much of a binary file as the reader needs."""

    def seek(self, offset: int, /) -> object: ...
    def readinto(self, buffer: memoryview, /) -> int | None: ...
    def close(self) -> None: ...


class Listed(NamedTuple):
    """A file, as a listing found it. `run` is its folder, relative to the root."""

    run: str
    name: str
    path: str
    size: int


def is_event_file(name: str) -> bool:
    """Whether a file's name is that of an event file."""
    return "tfevents" in name and not name.endswith(".profile-empty")


def _without_copies(files: list[Listed]) -> list[Listed]:
    """Leaves out what sync tools, editors and macOS put beside a log, which repeats its points."""
    names = {(file.run, file.name) for file in files}

    def is_copy(file: Listed) -> bool:
        original = _AWS_DOWNLOAD.fullmatch(file.name)
        return bool(
            _COPY_NAME.search(file.name)
            or _COPY_FOLDER.search(file.run)
            or (original and (file.run, original[1]) in names)
        )

    return [file for file in files if not is_copy(file)]


class LocalStore:
    """A file or a tree on a local disk. fsspec is slow to import, and slow to list one."""

    def __init__(self, path: str) -> None:
        # Absolute, so that a later change of working directory changes nothing.
        self.root = os.path.join(os.getcwd(), path) if not os.path.isabs(path) else path

    def exists(self) -> bool:
        return os.path.exists(self.root)

    def list(self, on_error: OnError, wanted: Wanted = is_event_file) -> list[Listed]:
        """The wanted files under the root, or the root itself if it is a file of any name."""
        try:
            status = os.stat(self.root)
        except FileNotFoundError:
            return []
        if stat.S_ISREG(status.st_mode):
            return [Listed(".", os.path.basename(self.root), self.root, status.st_size)]
        found, real_root = [], os.path.join(os.path.realpath(self.root), "")
        # Links wait until the real files and folders are done, so that these keep their own names.
        queue, links = deque([(".", self.root, os.path.realpath(self.root))]), deque[_Place]()
        seen: set[str] = set()
        while queue or links:
            relative, path, real = (queue or links).popleft()
            if real in seen:
                continue
            seen.add(real)
            try:
                status = os.stat(path)  # On Windows, a directory entry has a stale size.
                if stat.S_ISREG(status.st_mode):
                    run, _, name = relative.rpartition("/")
                    found += [Listed(run or ".", name, path, status.st_size)] * wanted(name)
                elif stat.S_ISDIR(status.st_mode):
                    for entry in sorted(os.scandir(path), key=attrgetter("name")):
                        child = entry.name if relative == "." else f"{relative}/{entry.name}"
                        if not entry.is_symlink():
                            if wanted(entry.name) or entry.is_dir():
                                queue.append((child, entry.path, os.path.join(real, entry.name)))
                        elif wanted(entry.name) or os.path.isdir(entry.path):
                            target = os.path.realpath(entry.path)
                            if not real_root.startswith(os.path.join(target, "")):  # As `..` is.
                                links.append((child, target, target))
            except OSError as error:
                if error.errno in (errno.ENOENT, errno.ELOOP):
                    continue
                if relative == ".":
                    raise
                on_error(path, error)
        return _without_copies(found)

    def read_ahead(self, offsets: Mapping[Listed, int]) -> Iterator[Listed]:
        """The files in turn. A local disk reads ahead by itself."""
        return iter(offsets)

    def open(self, file: Listed) -> Stream:
        return io.FileIO(file.path)

    def modified(self, file: Listed) -> float | None:
        """The Unix time at which a file was last written."""
        with suppress(OSError):
            return os.stat(file.path).st_mtime
        return None


class RemoteStore:
    """A file or a tree behind an fsspec URL."""

    def __init__(self, url: str, options: Mapping[str, Any]) -> None:
        from fsspec.config import conf
        from fsspec.core import url_to_fs

        if url.startswith("s3://"):
            given = options.get("config_kwargs", conf.get("s3", {}).get("config_kwargs")) or {}
            options = {
                **options,
                "config_kwargs": {"max_pool_connections": _S3_CONNECTIONS, **given},
            }
        self.root = url
        self.fs, path = url_to_fs(url, **options)
        self.path: str = path.rstrip("/")
        self._fetched: dict[Listed, RangeReader] = {}

    def exists(self) -> bool:
        return bool(self.fs.exists(self.path))

    def list(self, on_error: OnError, wanted: Wanted = is_event_file) -> list[Listed]:
        """The wanted files under the root, or the root itself if it is a file of any name."""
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
                return [Listed(".", name, self.root, size)]
            if wanted(name):
                url = f"{self.root.rstrip('/')}/{relative}"
                found.append(Listed(run or ".", name, url, details["size"]))
        return _without_copies(found)

    def read_ahead(self, offsets: Mapping[Listed, int]) -> Iterator[Listed]:
        """The files in turn, each with the bytes from its offset already fetched for `open`."""
        readers = [(self._reader(file), offset) for file, offset in offsets.items()]
        for file, reader in zip(offsets, fetch_ahead(self.fs, readers), strict=True):
            self._fetched = {file: reader}
            yield file

    def _reader(self, file: Listed) -> RangeReader:
        return RangeReader(self.fs, self._key(file), file.size)

    def _key(self, file: Listed) -> str:
        return self.path + file.path[len(self.root.rstrip("/")) :].rstrip("/")

    def open(self, file: Listed) -> Stream:
        return self._fetched.pop(file, None) or self._reader(file)

    def modified(self, file: Listed) -> float | None:
        """The Unix time at which a file was last written, if the store says."""
        with suppress(OSError, NotImplementedError):
            return float(self.fs.modified(self._key(file)).timestamp())
        return None


def read_start(store: LocalStore | RemoteStore, file: Listed) -> bytes:
    """The first `file.size` bytes of a file."""
    buffer, filled = memoryview(bytearray(file.size)), 0
    with closing(store.open(file)) as stream:
        while filled < file.size and (count := stream.readinto(buffer[filled:])):
            filled += count
    return bytes(buffer[:filled])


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
