"""Opens a model file, and replaces one atomically, on a local disk or behind an fsspec URL."""

import errno
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from ..runtime.storage import LocalStore, PathOrUrl, RemoteStore, locate

_PREFIX = ".tensorflow-progress-saving-"
_ABANDONED_SECONDS = 24 * 3600


def open_file(path: PathOrUrl) -> IO[bytes]:
    store = locate(path, None)
    if isinstance(store, LocalStore):
        return open(store.root, "rb")
    store.fs.invalidate_cache()
    file: IO[bytes] = store.fs.open(store.path, "rb", block_size=1 << 20)
    return file


@contextmanager
def local_copy(path: PathOrUrl) -> Iterator[str]:
    """The file's path, or for a URL that of a temporary copy."""
    store = _model_store(path)
    if isinstance(store, LocalStore):
        yield store.root
        return
    with tempfile.TemporaryDirectory() as folder:
        local = os.path.join(folder, store.path.rpartition("/")[2])
        store.fs.get_file(store.path, local)
        yield local


@contextmanager
def replacing(path: PathOrUrl) -> Iterator[Path]:
    """Where to write a new file, which takes the place of `path` if the block ends well."""
    store = _model_store(path)
    try:
        if isinstance(store, LocalStore):
            with _replacing_local(Path(os.path.realpath(store.root))) as new:
                yield new
        else:
            with tempfile.TemporaryDirectory() as folder:
                yield (new := Path(folder, "new"))
                store.fs.put_file(str(new), store.path)  # An object appears whole or not at all.
    except OSError as error:
        if not error.errno:
            raise
        reason = f"{os.strerror(error.errno)}; nothing was saved, and any earlier file is as it was"
        raise OSError(error.errno, reason, os.fspath(path)) from error


def _model_store(path: PathOrUrl) -> LocalStore | RemoteStore:
    if not os.fspath(path).endswith(".keras"):
        raise ValueError(f"The path must end in .keras; got {os.fspath(path)!r}.")
    return locate(path, None)


@contextmanager
def _replacing_local(target: Path) -> Iterator[Path]:
    if target.is_dir():
        raise IsADirectoryError(errno.EISDIR, "")
    if target.exists() and not os.access(target, os.W_OK):  # A rename would not ask.
        raise PermissionError(errno.EACCES, "")
    target.parent.mkdir(parents=True, exist_ok=True)
    _remove_abandoned(target.parent)
    with tempfile.TemporaryDirectory(prefix=_PREFIX, dir=target.parent) as folder:
        yield (new := Path(folder, "new"))
        with new.open("r+b") as file:
            os.fsync(file.fileno())
        with suppress(OSError):  # There is no earlier file, or the file system has no modes.
            shutil.copymode(target, new)
        os.replace(new, target)


def _remove_abandoned(folder: Path) -> None:
    """Removes what killed saves left behind."""
    for leftover in folder.glob(f"{_PREFIX}*"):
        with suppress(OSError):
            if time.time() - leftover.lstat().st_mtime > _ABANDONED_SECONDS:
                shutil.rmtree(leftover)
