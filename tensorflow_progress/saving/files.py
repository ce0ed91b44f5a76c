"""Opens and replaces a model file, on a local disk or behind an fsspec URL."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import IO

from ..runtime import atomic
from ..runtime.storage import LocalStore, PathOrUrl, locate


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
    _check_suffix(path)
    store = locate(path, None)
    if isinstance(store, LocalStore):
        yield store.root
        return
    with tempfile.TemporaryDirectory() as folder:
        local = os.path.join(folder, store.path.rpartition("/")[2])
        store.fs.get_file(store.path, local)
        yield local


def replacing(path: PathOrUrl) -> AbstractContextManager[Path]:
    """`atomic.replacing`, for a `.keras` file."""
    _check_suffix(path)
    return atomic.replacing(path)


def _check_suffix(path: PathOrUrl) -> None:
    if not os.fspath(path).endswith(".keras"):
        raise ValueError(f"The path must end in .keras; got {os.fspath(path)!r}.")
