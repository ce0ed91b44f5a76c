"""Runs a cleanup once when a `fit` ends, even by an exception, which Keras tells no callback of."""

import atexit
import threading
from collections.abc import Callable
from contextlib import ExitStack

from ..framework.call import Call

_POLL_SECONDS = 0.2
# On Python 3.11, the calls that are watched, by the function that cleans up after each.
_watched: dict[Callable[[], None], Call] = {}


def closing_with(call: Call, cleanup: Callable[[], None]) -> Callable[[], None]:
    """Returns a function that runs `cleanup` once. An exception that leaves `call` runs it too."""
    steps, lock, closed = ExitStack(), threading.RLock(), threading.Event()

    def close() -> None:
        with lock:
            steps.close()

    def watch() -> None:
        while not closed.wait(_POLL_SECONDS):
            _close_ended_calls()

    _close_ended_calls()
    steps.callback(call.release)
    if cancel := call.on_exception(lambda _: close()):
        steps.callback(cancel)
    else:
        _watched[close] = call
        steps.callback(_watched.pop, close)
        steps.callback(closed.set)
        threading.Thread(target=watch, name="watching fit", daemon=True).start()
    steps.callback(cleanup)
    return close


@atexit.register
def _close_ended_calls() -> None:
    for close, call in _watched.copy().items():
        if call.check_ended():
            close()
