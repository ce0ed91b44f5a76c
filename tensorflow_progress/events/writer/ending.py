"""Stores the last events at a close, at interpreter exit and on SIGTERM, in a limited time."""

import atexit

# Importing this registers the exit hook that stops thread pools. Ours must be registered later.
import concurrent.futures.thread  # noqa: F401
import contextlib
import errno
import multiprocessing
import os
import sys
import threading
import time
from collections.abc import Collection
from queue import Empty

from ...runtime import sigterm
from ...runtime.streams import say
from .delivery import Outage, describe
from .encoding import finish_imports
from .spool import Spool

#: How long a close or an exit waits for the last writes.
PATIENCE_SECONDS = 10.0
#: How long all writers together wait on SIGTERM, which leaves time for the other cleanups.
SIGTERM_SECONDS = sigterm.PATIENCE_SECONDS / 2
#: How long to wait for a store that has already been given up on, or once threads are stopped.
_SECOND_CHANCE_SECONDS = 0.5
_POLL_SECONDS = 0.05
_RETRY_SECONDS = 0.25

_open: set[Spool] = set()
_is_past_exit_hooks = False


def attend(spool: Spool) -> None:
    """Sees to it that the spool's rows get written: when it is new, after a fork, and at exit."""
    spool.refuse_if_closed()
    spool.is_used = True
    _open.add(spool)
    if _is_past_exit_hooks or not spool.start():
        _drain([spool], PATIENCE_SECONDS)
        return
    sigterm.register(_drain_all)
    spool.is_attended = True
    if spool.is_closed or _is_past_exit_hooks:  # Another thread got there meanwhile.
        spool.is_attended = False


def close(spools: Collection[Spool], seconds: float) -> Exception | None:
    """Closes the spools at once. Returns the error of one that could not be stored in time."""
    spools = [spool for spool in spools if spool in _open]
    for spool in spools:
        spool.is_closed, spool.is_attended = True, False
    if any(spool.is_own_thread() for spool in spools):
        for spool in spools:
            spool.release()
        return None
    # The process is about to die, and writers that close in turn must not each wait in turn.
    error = _drain({*spools, *(_with_backlog() if sigterm.is_terminating() else ())}, seconds)
    for spool in spools:
        spool.stop()
    _open.difference_update(spools, [spool for spool in _open.copy() if spool.has_ended])
    if spools and not _open:
        sigterm.unregister(_drain_all)
        if _open:  # Another thread opened one meanwhile.
            sigterm.register(_drain_all)
    return error


def _drain(spools: Collection[Spool], seconds: float) -> Exception | None:
    """Has the spools write, side by side, and rescues what they have not stored in time."""
    waiting = [spool for spool in spools if spool.backlog] or spools
    if sys.is_finalizing() or all(spool.delivery.was_rescued for spool in waiting):
        seconds = min(seconds, _SECOND_CHANCE_SECONDS)
    deadline = time.monotonic() + seconds
    replies = {spool: spool.request_write() for spool in spools}
    retry_at: dict[Spool, float] = {}
    error: Exception | None = None
    while (replies or retry_at) and (now := time.monotonic()) < deadline:
        if sigterm.is_terminating():
            deadline = min(deadline, now + SIGTERM_SECONDS)
        for spool in [spool for spool, due in retry_at.items() if due <= now]:
            del retry_at[spool]
            replies[spool] = spool.request_write()
        if not replies:
            time.sleep(_POLL_SECONDS)
        for spool, reply in list(replies.items()):
            with contextlib.suppress(Empty):
                failure = reply.get(timeout=_POLL_SECONDS / len(replies))
                del replies[spool]
                if failure and spool.backlog:
                    retry_at[spool] = time.monotonic() + _RETRY_SECONDS
                # With no backlog, either closing failed or a retry has since written everything.
                elif failure and spool.delivery.failed_to_close:
                    error = failure
                    say(f"{spool.delivery.sink.path} may be incomplete. {describe(failure)}")
    for spool in [*replies, *retry_at]:
        if spool.backlog:
            folder = spool.delivery.sink.folder
            error = spool.delivery.error or TimeoutError(errno.ETIMEDOUT, "No answer", folder)
            spool.delivery.rescue()
    return error


def _with_backlog() -> list[Spool]:
    return [spool for spool in _open.copy() if spool.backlog]


def _drain_all() -> None:
    """Leaves the writers open, since what runs later in an exit may still add points."""
    _drain(_with_backlog(), PATIENCE_SECONDS)


def _after_last_hook() -> None:
    """From now on, each call that adds points waits for them to be written."""
    global _is_past_exit_hooks
    _is_past_exit_hooks = True
    for spool in _open.copy():
        spool.is_attended = False
    if _open:  # A `__del__` may yet add a writer's first point.
        finish_imports()
    _drain_all()


def _after_main_thread() -> None:
    if multiprocessing.parent_process():  # It may skip the hooks of `atexit`.
        _after_last_hook()
    else:
        _drain_all()


def _after_fork() -> None:
    """The parent writes what was buffered. The child gets a file of its own, if it writes."""
    for spool in _open:
        with contextlib.suppress(OSError):
            spool.delivery.sink.close()
        spool.reset(Outage())


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
atexit.register(_after_last_hook)
# The drivers of object stores look up host names in a thread pool, and Python stops all pools
# before it runs `atexit`'s hooks. Only this private function gets in ahead of that. Without it, the
# last events for such a store would go to the temporary folder.
with contextlib.suppress(AttributeError, RuntimeError):
    threading._register_atexit(_after_main_thread)  # type: ignore[attr-defined]
