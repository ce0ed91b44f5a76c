"""The call of `fit`, `evaluate` or `predict` that a callback is in.

Keras tells a callback neither its validation settings, which the time left depends on, nor the
other callbacks, nor that an exception has ended the call. Its stack frame tells all three. A
callback that is driven by hand has no such frame; it learns the settings as they show, and ends
when it is told to.
"""

import gc
import inspect
import sys
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

from ..core.progress import Outcome, Task

_DEFAULT_BATCH_SIZE = 32


class Call:
    """The innermost running call of the model's method named `task`."""

    def __init__(self, model: Any, task: Task) -> None:
        frame = inspect.currentframe() if model is not None else None
        while frame and not (frame.f_code.co_name == task and frame.f_locals.get("self") is model):
            frame = frame.f_back
        self._frame = frame
        self._watchable = frame is not None and not gc.is_tracked(frame)
        self._earlier_error = _uncaught()

    def fate(self) -> Outcome | None:
        """How the call was cut short, or `None` while it runs."""
        # CPython hands a frame to the garbage collector only once it has stopped running. Unlike
        # a walk over `sys._current_frames()`, this is safe and instant from any thread.
        if not (self._watchable and gc.is_tracked(self._frame)):
            return None
        error = _uncaught()
        crashed = isinstance(error, Exception) and error is not self._earlier_error
        return "failed" if crashed else "interrupted"

    def callback_before(self, callback: Any) -> Any:
        """The callback whose hooks Keras calls just before this one's, if that is known."""
        given = self._frame.f_locals.get("callbacks") if self._frame else None
        pairs = pairwise([None, *getattr(given, "callbacks", ())])
        return next((before for before, one in pairs if one is callback), None)

    def validation_plan(self) -> dict[str, Any]:
        """The fields of `Plan` that describe this `fit`'s validation, as far as they are known."""
        arguments = self._frame.f_locals if self._frame else {}
        frequency = arguments.get("validation_freq")
        if "val_x" not in arguments or not isinstance(frequency, int | list | tuple | set | range):
            return {}
        return {
            "validate_every": frequency if isinstance(frequency, int) else tuple(set(frequency)),
            "validation_size": _validation_size(arguments),
        }


def _uncaught() -> BaseException | None:
    """The latest exception that reached the top of the program, or of a notebook's cell."""
    return getattr(sys, "last_value", None)


def _validation_size(arguments: Mapping[str, Any]) -> float | None:
    if steps := arguments.get("validation_steps"):
        return float(steps) if steps > 0 else None
    data = arguments["val_x"]
    while isinstance(data, dict | list | tuple) and data:
        data = next(iter(data.values() if isinstance(data, dict) else data))
    try:
        if hasattr(data, "shape"):
            return float(data.shape[0] / (arguments.get("batch_size") or _DEFAULT_BATCH_SIZE))
        return len(data)
    except (TypeError, IndexError, NotImplementedError):  # It has no known length.
        return None
