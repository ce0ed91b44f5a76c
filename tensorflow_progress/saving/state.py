"""What training changes in a callback, for model files and checkpoints alike.

A state is a dict with up to three keys: "keras" for the attributes of one of Keras's callbacks,
"csv" for the text of a `CSVLogger`'s file, and "own" for what a `state_dict` method returned.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..framework import builtin_callbacks, csv_log
from ..framework.call import Call
from . import values

State = Mapping[str, Any]


def has_protocol(owner: Any) -> bool:
    """Whether a callback or dataset has both `state_dict` and `load_state_dict`."""
    gives, takes = hasattr(owner, "state_dict"), hasattr(owner, "load_state_dict")
    if gives != takes:
        raise ValueError(f"{type(owner).__name__} needs both state_dict and load_state_dict")
    return gives


def encoded_state(callback: Any, arrays: list[np.ndarray]) -> Any:
    """A copy of the callback's state as JSON data, whose arrays are appended to `arrays`."""
    waiting = _waiting_state(callback)
    state: dict[str, Any] = {}
    if attributes := builtin_callbacks.builtin_state(callback):
        # `EarlyStopping` replaces its best weights and never changes them, so they need no copy.
        state["keras"] = values.encode_state(attributes, arrays, copy=False)
    if csv_log.is_csv_logger(callback) and callback.keys is not None:
        state["csv"] = waiting.get("csv", "") if waiting else csv_log.read(callback)
    if has_protocol(callback):
        state["own"] = values.encode_state(callback.state_dict(), arrays)
    return state


def set_state(callback: Any, state: State) -> None:
    """Sets the callback's attributes, and touches no file."""
    builtin_callbacks.set_builtin_state(callback, state.get("keras", {}))
    if "own" in state and has_protocol(callback):
        callback.load_state_dict(state["own"])


def before_train_begin(callback: Any, state: State, epoch: int) -> None:
    """The first half of going on from `epoch`."""
    if "csv" in state and csv_log.is_csv_logger(callback) and callback.append:
        csv_log.rewind(callback, state["csv"], epoch)


def after_train_begin(callback: Any, state: State) -> None:
    """The second half, since `on_train_begin` resets most callbacks."""
    set_state(callback, state)
    if "csv" in state and csv_log.is_csv_logger(callback) and not callback.append:
        csv_log.refill(callback, state["csv"])


def keep_for_next_fit(callback: Any, state: State) -> None:
    """Gives a loaded callback its state, and keeps it through a `fit` with `initial_epoch`."""
    if not (isinstance(state.get("keras", {}), dict) and isinstance(state.get("csv", ""), str)):
        raise ValueError("its state is broken")
    if state:
        set_state(callback, state)
        callback.on_train_begin = _TrainBegin(callback, state)


def forget_loaded_state(callback: Any) -> None:
    """Undoes `keep_for_next_fit`'s effect on the next `fit`."""
    if _waiting_state(callback):
        del callback.on_train_begin


def _waiting_state(callback: Any) -> State | None:
    hook = vars(callback).get("on_train_begin")
    return hook.state if isinstance(hook, _TrainBegin) else None


class _TrainBegin:
    """Stands in for a loaded callback's `on_train_begin`. Unlike a closure, it can be copied."""

    def __init__(self, callback: Any, state: State) -> None:
        self.callback, self.state = callback, state

    def __call__(self, logs: Any = None) -> None:
        callback, state = self.callback, self.state
        del callback.on_train_begin
        epoch = Call(callback.model, "fit").variables.get("initial_epoch")
        if epoch:
            before_train_begin(callback, state, epoch)
        callback.on_train_begin(logs)
        if epoch:
            after_train_begin(callback, state)
