"""Finds and reads event files, on a local disk or behind an fsspec URL."""

import errno
import os
import stat
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, NamedTuple

PathOrUrl = str | os.PathLike[str]
#: Fills a buffer from an offset of a file, as far as it can, and returns how many bytes it read.
ReadInto = Callable[[int, memoryview], int]


class Listed(NamedTuple):
    """An event file, as a listing found it."""

    run: str
    name: str
    path: str
    size: int


def is_event_file(name: str) -> bool:
    return "tfevents" in name and not name.endswith(".profile-empty")


class LocalStore:
    """A file or a tree on a local disk. fsspec is slow to import, and slow to list one."""

    def __init__(self, path: str) -> None:
        # Absolute, so that a later change of working directory changes nothing.
        self.root = os.path.join(os.getcwd(), path) if not os.path.isabs(path) else path

    def exists(self) -> bool:
        return os.path.exists(self.root)

    def list(self, on_error: Callable[[str, OSError], None]) -> list[Listed]:
        """The event files under the root, or the root itself if it is a file of any name."""
        try:
            status = os.stat(self.root)
        except FileNotFoundError:
            return []
        if stat.S_ISREG(status.st_mode):
            return [Listed(".", os.path.basename(self.root), self.root, status.st_size)]
        found = []
        folders = [(".", self.root, (status.st_dev, status.st_ino))]
        ancestors: dict[str, frozenset[tuple[int, int]]] = {".": frozenset()}
        for run, folder, identity in folders:
            above = ancestors.pop(run) | {identity}
            for entry in self._entries(folder, on_error):
                try:
                    if entry.is_dir():
                        status = os.stat(entry.path)
                        inner = (status.st_dev, status.st_ino)
                        if not (inner in above and entry.is_symlink()):  # A link may lead back up.
                            name = entry.name if run == "." else f"{run}/{entry.name}"
                            ancestors[name] = above
                            folders.append((name, entry.path, inner))
                    elif is_event_file(entry.name) and entry.is_file():
                        found.append(Listed(run, entry.name, entry.path, entry.stat().st_size))
                except OSError as error:
                    if error.errno not in (errno.ENOENT, errno.ELOOP):
                        on_error(entry.path, error)
        return found

    def _entries(
        self, folder: str, on_error: Callable[[str, OSError], None]
    ) -> "tuple[os.DirEntry[str], ...]":
        try:
            return tuple(os.scandir(folder))
        except FileNotFoundError:
            return ()
        except OSError as error:
            if folder == self.root:
                raise
            on_error(folder, error)
            return ()

    @contextmanager
    def open(self, file: Listed) -> Iterator[ReadInto]:
        with open(file.path, "rb", buffering=0) as stream:

            def read_into(offset: int, buffer: memoryview) -> int:
                stream.seek(offset)
                return stream.readinto(buffer)

            yield read_into


class RemoteStore:
    """A file or a tree behind an fsspec URL."""

    #: A request has a high fixed cost, so each one fetches this much.
    _BLOCK = 8 << 20

    def __init__(self, url: str, options: Mapping[str, Any]) -> None:
        from fsspec.core import url_to_fs

        self.root = url
        self.fs, path = url_to_fs(url, **options)
        self.path: str = path.rstrip("/")

    def exists(self) -> bool:
        return bool(self.fs.exists(self.path))

    def list(self, on_error: Callable[[str, OSError], None]) -> list[Listed]:
        """The event files under the root, or the root itself if it is a file of any name."""
        self.fs.invalidate_cache()
        found = []
        for path, details in self.fs.find(self.path, detail=True).items():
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

    def open(self, file: Listed) -> AbstractContextManager[ReadInto]:
        # Ranges rather than `fs.open`, which fails when a live writer puts a longer object.
        path = self.path + file.path[len(self.root.rstrip("/")) :].rstrip("/")
        start, block = 0, b""

        def read_into(offset: int, buffer: memoryview) -> int:
            nonlocal start, block
            if not start <= offset < start + len(block):
                end = offset + (self._BLOCK if offset or len(buffer) > 1024 else len(buffer))
                start, block = offset, self.fs.cat_file(path, start=offset, end=min(end, file.size))
            part = memoryview(block)[offset - start : offset - start + len(buffer)]
            buffer[: len(part)] = part
            return len(part)

        return nullcontext(read_into)


def locate(path: PathOrUrl, options: Mapping[str, Any] | None) -> LocalStore | RemoteStore:
    """The store for a path or URL, as a user may type it."""
    text = os.fsdecode(path)
    if not text:
        raise ValueError("The path is empty; the current folder is '.'")
    text = text.removeprefix("file://")
    if "://" in text:
        return RemoteStore(text, options or {})
    if text.startswith(("s3:/", "gs:/", "gcs:/")):
        raise ValueError(f"{text!r} is a URL that lost a slash, as in a Path; pass it as a str")
    return LocalStore(os.path.expanduser(text))
