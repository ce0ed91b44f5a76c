"""Tells whether a checkpoint is of this model and these callbacks, and if not, what differs."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import zip_longest
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from ..framework.builtin_callbacks import builtin_config, builtin_name
from ..framework.models import optimizers_of
from ..framework.training_variables import layers_of

# A part is the name of a class, and those of its settings that must stay as they are.
Part = list[Any]
_CALLBACK_SETTINGS = ("monitor", "mode", "restore_best_weights", "save_best_only")
# Settings that differ between two runs of one script, or that building a layer adds.
_UNSTABLE = ("name", "seed", "batch_input_shape", "batch_shape")
# Training changes settings such as the learning rate, so an optimizer's first `fit` in a directory
# describes the model for its later ones.
_described: "WeakKeyDictionary[Any, dict[str, list[Part]]]" = WeakKeyDictionary()


def describe_model(model: Any, directory: str) -> list[Part]:
    """The loss, the optimizers and the layers, with the plain settings of Keras's own classes."""
    known = _described.setdefault(getattr(model, "optimizer", None) or model, {})
    if directory not in known:
        # An unbuilt `Sequential` has no input layer yet.
        layers = [one for one in layers_of(model) if type(one).__name__ != "InputLayer"]
        parts = [[type(one).__name__, _settings(one)] for one in (*optimizers_of(model), *layers)]
        loss = getattr(model, "loss", None)
        name = loss if isinstance(loss, str) else getattr(loss, "__name__", type(loss).__name__)
        known[directory] = [["compile", {"loss": name}], *parts]
    return known[directory]


def _settings(part: Any) -> dict[str, str]:
    config: Mapping[str, Any] = {}
    # A user's class may keep a time or a job's folder in its config.
    if type(part).__module__.startswith(("keras.", "tf_keras.")) and not hasattr(part, "layers"):
        with suppress(Exception):
            config = part.get_config()
    return {
        key: str(value)
        for key, value in config.items()
        if key not in _UNSTABLE and _is_plain(value)
    }


def _is_plain(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return all(isinstance(item, int | float) for item in value)
    return value is None or isinstance(value, str | int | float | np.generic)


def describe_callbacks(callbacks: Sequence[Any]) -> list[Part]:
    """Their classes and, for Keras's own, the settings that give their state its meaning."""
    return [[type(callback).__name__, _callback_settings(callback)] for callback in callbacks]


def _callback_settings(callback: Any) -> dict[str, str]:
    is_monitor = builtin_name(type(callback)) and hasattr(callback, "monitor")
    config = builtin_config(callback) if is_monitor else {}
    return {name: str(config[name]) for name in _CALLBACK_SETTINGS if name in config}


def difference(saved: Sequence[Part], given: Sequence[Part]) -> str | None:
    """The first difference, in words."""
    nothing: Part = ["nothing more", {}]
    for old, new in zip_longest(saved, given, fillvalue=nothing):
        if old[0] != new[0]:
            return f"it has {old[0]} where this run has {new[0]}"
        for key in old[1]:
            if new[1].get(key, old[1][key]) != old[1][key]:  # Releases of Keras differ in keys.
                return f"its {old[0]} has {key}={old[1][key]}, and this run's has {new[1][key]}"
    return None


def variable_difference(saved: Sequence[np.ndarray], variables: Sequence[Any]) -> str | None:
    for old, new in zip(saved, variables, strict=False):
        dtype = getattr(new.dtype, "name", new.dtype)
        # Backends differ in the integer types of their counters and seeds.
        same_type = old.dtype.name == dtype or (old.dtype.kind in "iu" and "int" in dtype)
        if old.shape != tuple(new.shape) or not same_type:
            return (
                f"it has {old.dtype.name} values of shape {old.shape} for the variable "
                f"{getattr(new, 'path', new.name)}, which is {dtype} of shape {tuple(new.shape)}"
            )
    if len(saved) != len(variables):
        return f"it has {len(saved)} variables, and this model has {len(variables)}"
    return None
