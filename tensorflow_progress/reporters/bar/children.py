"""Whether other processes may be printing on our terminal, past the wrappers on our streams."""

import os
import sys
from collections.abc import Callable
from functools import cache

_SPAWN_EVENTS = frozenset({"subprocess.Popen", "os.system", "os.posix_spawn"})
_listeners: list[Callable[[], None]] = []


def has_children() -> bool:
    """Whether this process has a child. None is reaped."""
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except (OSError, AttributeError):  # No child, or no such call on this system.
        return False
    return True


def call_before_spawn(listener: Callable[[], None]) -> Callable[[], None]:
    """Calls `listener` just before each program is started. Returns what ends that."""
    _add_audit_hook()
    _listeners.append(listener)
    return lambda: _listeners.remove(listener)


@cache  # An audit hook cannot be removed, so there is only ever one.
def _add_audit_hook() -> None:
    sys.addaudithook(_audit)


def _audit(event: str, _: object) -> None:
    if event in _SPAWN_EVENTS:
        for listener in tuple(_listeners):
            listener()
