"""The call of `fit`, `evaluate` or `predict` that a callback is in.

Keras tells a callback neither its validation settings, which the time left depends on, nor the
other callbacks, nor that an exception has ended the call. Its stack frame tells all three. A
callback that is driven by hand has no such frame; it learns the settings as they show, and ends
when it is told to.
"""

import concurrent.futures
import gc
import inspect
import sys
import threading
from collections.abc import Callable, Mapping
from typing import Any

from ..core.progress import Ending, Task, ending_by
from . import unwinding

_DEFAULT_BATCH_SIZE = 32
_BATCH_HOOKS = ("on_batch_begin", "on_batch_end", "on_train_batch_begin", "on_train_batch_end")
_LATE_HOOK_SECONDS = 1


class Call:
    """The innermost running call of the model's method named `task`.

    Attributes:
        is_known: Whether there is one.
        callbacks: All that Keras calls in it, in order.
    """

    def __init__(self, model: Any, task: Task) -> None:
        frame = inspect.currentframe() if model is not None else None
        while frame and not (frame.f_code.co_name == task and frame.f_locals.get("self") is model):
            frame = frame.f_back
        self.model, self._frame, self.is_known = model, frame, frame is not None
        self._list = frame.f_locals.get("callbacks") if frame else None
        self.callbacks: list[Any] = list(getattr(self._list, "callbacks", ()))
        self._watchable = frame is not None and not gc.is_tracked(frame)
        self._thread, self._earlier_error = threading.get_ident(), _uncaught()

    @property
    def variables(self) -> dict[str, Any]:
        """The call's arguments and local variables."""
        return dict(self._frame.f_locals) if self._frame else {}

    def release(self) -> None:
        """Lets go of the frame, and so of the call's data."""
        self.model = self._frame = self._list = self._earlier_error = None
        self.callbacks, self._watchable = [], False

    def on_exception(self, action: unwinding.Action) -> Callable[[], None] | None:
        """As `unwinding.on_exception`. Where that gives `None`, ask `check_ended` instead."""
        return unwinding.on_exception(self._frame, action) if self._frame else None

    def check_ended(self) -> Ending | None:
        """How the call was cut short, or `None` while it runs. This is for Python 3.11."""
        # CPython hands a frame to the garbage collector only once it has stopped running. Unlike
        # a walk over `sys._current_frames()`, this is safe and instant from any thread.
        if not (self._watchable and gc.is_tracked(self._frame)):
            return None
        if (error := _uncaught()) is self._earlier_error:
            handled: Any = sys._current_exceptions().get(self._thread)
            error = handled[1] if isinstance(handled, tuple) else handled
        return ending_by(error)

    def failed_hook(self, error: BaseException) -> tuple[str, int, dict[str, Any]]:
        """The hook that `error` came from, its batch or epoch, and its logs; else no name."""
        entry = error.__traceback__
        while entry and entry.tb_frame.f_locals.get("self") is not self._list:
            entry = entry.tb_next
        names = entry.tb_frame.f_locals if entry else {}
        number, logs = names.get("batch", names.get("epoch")), names.get("logs")
        if entry is None or number is None or not isinstance(logs, dict):
            return "", 0, {}
        # A hook that Keras 3 calls late raises within the hook of a later step, which did end.
        return entry.tb_frame.f_code.co_name, int(number), logs

    def wait_for_hooks(self) -> None:
        """Waits for the batch hooks that Keras 3 has left to its threads."""
        concurrent.futures.wait(getattr(self._list, "_futures", ()), _LATE_HOOK_SECONDS)

    def has_batch_hooks_of_users(self) -> bool:
        """Whether the program's own code runs between steps, and so may set the learning rate."""
        hooks = (getattr(callback, name) for callback in self.callbacks for name in _BATCH_HOOKS)
        packages = {str(getattr(hook, "__module__", "")).partition(".")[0] for hook in hooks}
        return not packages <= {"keras", "tf_keras", "tensorflow_progress"}

    def call_hooks_in_step(self) -> None:
        """Has Keras 3 call the batch-end hooks of training from the training thread."""
        if self._list is not None:
            self._list._async_train = False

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
