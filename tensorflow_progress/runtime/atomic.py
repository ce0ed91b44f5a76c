"""Replaces a file atomically, on a local disk or behind an fsspec URL."""

import errno
import os
import shutil
import stat
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from .storage import LocalStore, PathOrUrl, locate

DRAFT_PREFIX = ".tensorflow-progress-saving-"
_ABANDONED_SECONDS = 24 * 3600


@contextmanager
def replacing(path: PathOrUrl) -> Iterator[Path]:
    """Yields where to write a new file, which takes the place of `path` if the block succeeds.

    Missing folders are created, and a symbolic link stays a link. An existing file's owner, group
    and mode are kept, as far as this user may set them.

    Raises:
        OSError: With `path` as its file name. Any earlier file is unchanged then.
    """
    store = locate(path, None)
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


def remove_drafts(folder: Path, older_than: float = _ABANDONED_SECONDS) -> None:
    """Removes the unfinished files that killed processes left in a folder."""
    for draft in folder.glob(f"{DRAFT_PREFIX}*"):
        with suppress(OSError):
            if time.time() - draft.lstat().st_mtime >= older_than:
                shutil.rmtree(draft)


@contextmanager
def _replacing_local(target: Path) -> Iterator[Path]:
    if target.is_dir():
        raise IsADirectoryError(errno.EISDIR, "")
    # A rename would replace a read-only file too.
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, "")
    target.parent.mkdir(parents=True, exist_ok=True)
    remove_drafts(target.parent)
    with tempfile.TemporaryDirectory(prefix=DRAFT_PREFIX, dir=target.parent) as folder:
        yield (new := Path(folder, "new"))
        with new.open("r+b") as file:
            os.fsync(file.fileno())
        with suppress(OSError):  # There is no earlier file, or the file system has no modes.
            _copy_access(target.stat(), new)
        os.replace(new, target)


def _copy_access(earlier: os.stat_result, new: Path) -> None:
    if hasattr(os, "chown"):
        # Only root may give a file away, while any member of a group may set that group.
        for owner, group in ((-1, earlier.st_gid), (earlier.st_uid, -1)):
            with suppress(OSError):
                os.chown(new, owner, group)
    mode = stat.S_IMODE(earlier.st_mode)
    if new.stat().st_gid != earlier.st_gid:  # Another group gets only what all users have.
        mode &= ~stat.S_IRWXG | (mode & stat.S_IRWXO) << 3
    new.chmod(mode)
