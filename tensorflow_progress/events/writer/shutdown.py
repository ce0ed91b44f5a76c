"""How far Python has got with exiting.

When the main thread is done, Python runs `threading`'s exit hooks, waits for the threads that are
no daemons, and then runs `atexit`'s hooks. A child of `multiprocessing` may skip the last of these.
"""

import atexit

# Hooks run last first, and ours must run while object stores can still use thread pools.
import concurrent.futures.thread  # noqa: F401
import threading
from collections.abc import Callable

_begun = False


class Helper(threading.Thread):
    """A thread of ours, which is no reason for the process to go on."""


def has_begun() -> bool:
    return _begun


def is_past_threads() -> bool:
    """Whether a new thread might not be waited for, or would keep the process from ending."""
    return _begun and all(
        thread.daemon or thread is threading.main_thread() or isinstance(thread, Helper)
        for thread in threading.enumerate()
    )


def register(action: Callable[[], None]) -> None:
    """Has `action` called as soon as the main thread is done."""

    def hook() -> None:
        global _begun
        _begun = True
        action()

    try:
        threading._register_atexit(hook)  # type: ignore[attr-defined]
    except (AttributeError, RuntimeError):
        atexit.register(hook)
