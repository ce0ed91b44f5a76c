"""The name under which a callback's class is saved, and the class that a name stands for.

A name is only ever looked up among classes that the program has defined already.
"""

import inspect
import reprlib
from collections.abc import Iterator, Mapping
from typing import Any

from ..callbacks.base import ProgressCallback
from ..framework.builtin_callbacks import CLASSES, builtin_name
from ..framework.keras_package import keras

_REGISTER = "@keras.saving.register_keras_serializable()"
_KERAS = "keras.callbacks>"
_names = reprlib.Repr()
_names.maxstring = 200


def name_of(kind: type) -> str:
    """Raises a `ValueError` that says what to do, if the class could not be built again."""
    if kind in CLASSES.values():
        return f"{_KERAS}{builtin_name(kind)}"
    if kind is keras.callbacks.LambdaCallback:
        raise ValueError("it holds functions, which a file cannot")
    if not hasattr(kind, "get_config"):
        raise ValueError(
            "it has no config. Use a subclass whose get_config() returns the constructor's "
            f"arguments, decorated with {_REGISTER}"
        )
    name = str(keras.saving.get_registered_name(kind))
    if issubclass(kind, ProgressCallback) or _is_registered(kind):
        return name
    raise ValueError(f"it is not registered with Keras. Decorate the class with {_REGISTER}")


def find(name: str, custom_objects: Mapping[str, Any]) -> Any:
    """The callback class of this name: Keras's, given, registered, or a subclass of ours."""
    if name.startswith(_KERAS) and (builtin := CLASSES.get(name.removeprefix(_KERAS))):
        return builtin
    kind = custom_objects.get(name) or keras.saving.get_registered_object(name)
    kind = kind or custom_objects.get(name.rpartition(">")[2]) or _our_subclass(name)
    if kind is None:
        raise ValueError(
            f"the callback {_names.repr(name)} is not known here. Import the module that defines "
            "it first, or pass it in custom_objects."
        )
    if not (isinstance(kind, type) and issubclass(kind, keras.callbacks.Callback)):
        raise ValueError(f"{_names.repr(name)} is saved as a callback, but is not one.")
    return kind


def has_own_from_config(kind: type) -> bool:
    """Whether the class does more than pass its config to its constructor."""
    owner = next((base for base in kind.__mro__ if "from_config" in vars(base)), None)
    return owner not in (None, ProgressCallback)


def check_arguments(kind: type, config: Mapping[str, Any]) -> None:
    """Checks that the constructor takes the config, without calling it: it may have effects."""
    try:
        inspect.signature(kind.__init__).bind(None, **config)  # type: ignore[misc]
    except TypeError as error:
        raise ValueError(
            f"its config does not fit its constructor ({error}). Make get_config() return the "
            "constructor's arguments"
        ) from None


def _is_registered(kind: type) -> bool:
    name = keras.saving.get_registered_name(kind)
    return name != kind.__name__ or keras.saving.get_registered_object(name) is kind


def _our_subclass(name: str) -> type | None:
    found = [
        kind
        for ours in ProgressCallback.__subclasses__()
        for kind in _descendants(ours)
        if keras.saving.get_registered_name(kind) == name
    ]
    if len(modules := sorted({kind.__module__ for kind in found})) > 1:
        raise ValueError(
            f"the callback {name!r} is defined in {' and in '.join(modules)}. Pass the right one "
            "in custom_objects."
        )
    return found[-1] if found else None  # The latest, if a notebook cell has run twice.


def _descendants(kind: type[Any]) -> Iterator[type]:
    for child in type.__subclasses__(kind):
        yield child
        yield from _descendants(child)
