"""Locks that a fork waits for.

A process that forks while another thread prints gives its child a stream that is locked for good,
and data loaders fork at each epoch. Displays print only under such a lock.
"""

import os
import threading
from weakref import WeakSet

_locks: "WeakSet[threading.RLock]" = WeakSet()
_held: "list[threading.RLock]" = []
_registry = threading.RLock()


def fork_safe_lock() -> "threading.RLock":
    with _registry:
        _locks.add(lock := threading.RLock())
    return lock


def _acquire_all() -> None:
    _registry.acquire()
    for lock in list(_locks):
        lock.acquire()
        _held.append(lock)


def _release_all() -> None:
    while _held:
        _held.pop().release()
    _registry.release()


if hasattr(os, "fork"):
    os.register_at_fork(
        before=_acquire_all, after_in_parent=_release_all, after_in_child=_release_all
    )
