"""The settings and state of Keras's own callbacks, which have no public way to give either."""

import inspect
from collections.abc import Mapping
from typing import Any

import numpy as np

from .keras_package import keras

_BATCH_COUNTERS = ("_batches_seen_since_last_saving", "_last_batch_seen")
# For each class, the attributes that change during training. Not every Keras has all of them.
_STATE: dict[str, tuple[str, ...]] = {
    "BackupAndRestore": (),
    "CSVLogger": ("keys",),
    "EarlyStopping": ("wait", "best", "best_epoch", "best_weights", "stopped_epoch"),
    "History": ("epoch", "history"),
    "LearningRateScheduler": (),
    "ModelCheckpoint": ("best", "epochs_since_last_save", *_BATCH_COUNTERS),
    "OrbaxCheckpoint": ("best", *_BATCH_COUNTERS),
    "ProgbarLogger": (),
    "ReduceLROnPlateau": ("wait", "best", "cooldown_counter"),
    "RemoteMonitor": (),
    "SwapEMAWeights": ("_ema_weights_in_model",),
    "TensorBoard": ("_global_train_batch", "_global_test_batch", "_previous_epoch_iterations"),
    "TerminateOnNaN": (),
}
# The arguments that name a file, a folder or a server.
_PATHS = {
    "BackupAndRestore": ("backup_dir",),
    "CSVLogger": ("filename",),
    "ModelCheckpoint": ("filepath",),
    "OrbaxCheckpoint": ("directory",),
    "RemoteMonitor": ("root", "path"),
    "TensorBoard": ("log_dir", "embeddings_metadata"),
}
_CONTAINERS = {"keys": list, "best_weights": list, "epoch": list, "history": dict}

CLASSES: dict[str, Any] = {
    name: getattr(keras.callbacks, name) for name in _STATE if hasattr(keras.callbacks, name)
}


def builtin_name(kind: type) -> str:
    """The name of Keras's callback that `kind` is or descends from, or ""."""
    return next((name for name, base in CLASSES.items() if issubclass(kind, base)), "")


def builtin_config(callback: Any) -> dict[str, Any]:
    """The constructor's arguments, read back from the attributes that hold them."""
    parameters = inspect.signature(CLASSES[builtin_name(type(callback))]).parameters.values()
    names = [one.name for one in parameters if one.kind is not one.VAR_KEYWORD]
    config = {name: _argument(callback, name) for name in names}
    for name, default in (("period", 1), ("load_weights_on_restart", False)):  # Keras 2's kwargs.
        if getattr(callback, name, default) != default:
            config[name] = getattr(callback, name)
    return config


def _argument(callback: Any, name: str) -> Any:
    match name:
        case "separator":
            return callback.sep
        case "min_delta" if hasattr(callback, "baseline") or _sets_direction_late(callback):
            return abs(callback.min_delta)  # Keras negates it for a metric that should fall.
        case "mode" if not hasattr(callback, "mode"):
            return "max" if callback.monitor_op is np.greater else "min"
        case "initial_value_threshold":  # It was the first value of `best`.
            return None if callback.best is None else float(callback.best)
        case "profile_batch":
            first, last = callback._start_batch, callback._stop_batch
            return first if first == last else (first, last)
        case "count_mode":
            return "steps" if callback.use_steps else "samples"
        case "options":
            return None if _are_defaults(callback._options) else callback._options
    return getattr(callback, name)


def _sets_direction_late(callback: Any) -> bool:
    return hasattr(callback, "_set_monitor_op")


def _are_defaults(options: Any) -> bool:
    defaults = type(options)()
    return all(getattr(options, name) == getattr(defaults, name) for name in options.__slots__)


def path_arguments(kind: type) -> dict[str, Any]:
    """The arguments of the class that name where it writes, with their defaults or `None`."""
    if (name := builtin_name(kind)) not in _PATHS:
        return {}
    parameters = inspect.signature(CLASSES[name]).parameters
    defaults = {argument: parameters[argument].default for argument in _PATHS[name]}
    return {key: value if isinstance(value, str) else None for key, value in defaults.items()}


def builtin_state(callback: Any) -> dict[str, Any]:
    """What training has changed in one of Keras's callbacks; nothing for any other."""
    names = _STATE.get(builtin_name(type(callback)), ())
    return {name: getattr(callback, name) for name in names if hasattr(callback, name)}


def set_builtin_state(callback: Any, state: Mapping[str, Any]) -> None:
    """Sets what `builtin_state` gave, and no other attribute."""
    for name in _STATE.get(builtin_name(type(callback)), ()):
        if name in state:
            kind = _CONTAINERS.get(name, int | float | np.generic | np.ndarray)
            if not (state[name] is None or isinstance(state[name], kind)):
                raise ValueError(f"its {name} is a {type(state[name]).__name__}")
            setattr(callback, name, state[name])


def stops_training(callback: Any) -> bool | None:
    """For an `EarlyStopping` that has stopped a run, whether its patience is still used up."""
    if not (isinstance(callback, CLASSES["EarlyStopping"]) and callback.stopped_epoch):
        return None
    return bool(callback.wait >= callback.patience)


def begun_epochs(callback: Any) -> int:
    """How many epochs a `ModelCheckpoint` has seen begin; 0 for any other callback."""
    epoch = getattr(callback, "_current_epoch", None)
    return epoch + 1 if builtin_name(type(callback)) == "ModelCheckpoint" and epoch else 0
