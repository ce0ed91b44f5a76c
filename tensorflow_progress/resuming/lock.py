"""Keeps a second live job out of a directory of checkpoints.

A local folder gets a POSIX lock, which the system releases when its process dies. An object store
has no locks, and nor have some file systems. There the job holds a lease: a file that it rewrites
every few seconds, and that another job may take once it has stopped changing.
"""

import errno
import json
import os
import socket
import threading
import time
import uuid
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import psutil

from ..runtime.atomic import remove_drafts
from ..runtime.streams import say
from .checkpoints import Checkpoints

RENEW_SECONDS = 10.0
_MISSED_RENEWALS = 3
# A process never conflicts with its own POSIX locks, so it keeps a list of them.
_held: dict[str, int] = {}


class DirectoryLock:
    """Held from construction until `release`.

    Raises:
        RuntimeError: If a live job holds it.
        OSError: If the directory cannot be written.
    """

    def __init__(self, checkpoints: Checkpoints) -> None:
        self._root = root = checkpoints.root
        self._lease: _Lease | None = None
        if _held.get(root) == os.getpid():
            raise _in_use(root, "another fit in this process")
        with ExitStack() as undo:
            _held[root] = os.getpid()
            undo.callback(_held.pop, root)
            if not (checkpoints.is_local and self._lock_file(undo)):
                self._lease = _Lease(checkpoints)
                undo.callback(self._lease.release)
            if checkpoints.is_local:
                remove_drafts(Path(root), older_than=0)
            self.release = undo.pop_all().close

    def _lock_file(self, undo: ExitStack) -> bool:
        """Locks the folder, or returns `False` if its file system cannot."""
        os.makedirs(self._root, exist_ok=True)
        if os.name != "posix":
            return False
        import fcntl

        file = undo.enter_context(Path(self._root, "lock").open("a+"))  # noqa: SIM115
        try:
            # Unlike `flock`, this is not inherited by data loaders, which may outlive the job.
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            if error.errno not in (errno.EACCES, errno.EAGAIN):
                return False
            file.seek(0)
            raise _in_use(self._root, file.read(200) or "another process") from None
        with suppress(OSError):  # A full disk is reported when a save fails.
            file.truncate(0)
            os.write(file.fileno(), _this_job().encode())
        return True

    def check(self) -> None:
        """Raises an error if another job has taken over, as it may after a long outage."""
        if self._lease:
            self._lease.check()


class _Lease:
    def __init__(self, checkpoints: Checkpoints) -> None:
        self._root, self._fs = checkpoints.root, checkpoints.fs
        self._path = f"{checkpoints.path}/lease.json"
        self._token = uuid.uuid4().hex
        self._released = threading.Event()
        self._wait_for_expiry()
        self._fs.makedirs(checkpoints.path, exist_ok=True)
        self._write()
        # Of two jobs that start together, the one that wrote last wins.
        time.sleep(RENEW_SECONDS / 20)
        self.check()
        self._thread = threading.Thread(target=self._renew, name="lease", daemon=True)
        self._thread.start()

    def _wait_for_expiry(self) -> None:
        """Watches the file for changes, since the clocks of two machines need not agree."""
        first = self._read()
        if not first or _has_died_here(first):
            return
        patience = RENEW_SECONDS * _MISSED_RENEWALS
        say(f"waiting up to {patience:g} s to see whether {first.get('job')} is still running.")
        for _ in range(10 * _MISSED_RENEWALS):
            time.sleep(RENEW_SECONDS / 10)
            if not (latest := self._read()):
                return
            if latest != first:
                raise _in_use(self._root, latest.get("job"))

    def _read(self) -> dict[str, Any]:
        self._fs.invalidate_cache()
        try:
            lease = json.loads(self._fs.cat_file(self._path))
        except FileNotFoundError:
            return {}
        except ValueError:  # It is being written, or its writer was killed.
            lease = None
        return lease if isinstance(lease, dict) else {"job": "another job"}

    def _write(self) -> None:
        owner = {"job": _this_job(), "host": socket.gethostname(), "pid": os.getpid()}
        lease = {**owner, "token": self._token, "time": time.time()}
        self._fs.pipe_file(self._path, json.dumps(lease).encode())

    def check(self) -> None:
        if (lease := self._read()).get("token", self._token) != self._token:
            raise _in_use(self._root, lease.get("job"))

    def _renew(self) -> None:
        while not self._released.wait(RENEW_SECONDS):
            with suppress(Exception):  # A store that is down is reported when a save fails.
                self.check()
                self._write()
        with suppress(Exception):
            self.check()
            self._fs.rm_file(self._path)

    def release(self) -> None:
        self._released.set()
        self._thread.join(RENEW_SECONDS)


def _this_job() -> str:
    return f"process {os.getpid()} on {socket.gethostname()}"


def _has_died_here(lease: dict[str, Any]) -> bool:
    pid = lease.get("pid")
    is_here = lease.get("host") == socket.gethostname()
    return is_here and isinstance(pid, int) and not psutil.pid_exists(pid)


def _in_use(root: str, job: Any) -> RuntimeError:
    return RuntimeError(
        f"{root} is in use by {str(job)[:200]!a}. Stop that job, or give this one a directory of "
        "its own."
    )
