"""The record of a model's callbacks: `{"version": 1, "callbacks": [{"class", "config"}, ...]}`."""

import json
import reprlib
from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from typing import Any

from ..core.formatting import printable
from ..framework.keras_package import keras
from . import classes, values
from .archive import MAX_METADATA_BYTES
from .trust import check_imports, check_logger_names

KEY = "tensorflow_progress"
VERSION = 1
MAX_CALLBACKS = 100

Entry = dict[str, Any]


def describe(callbacks: Iterable[Any]) -> list[Entry]:
    """An entry for each callback.

    Raises:
        ValueError: That names every callback that cannot be saved, and what to do about it.
    """
    entries, problems = [], []
    for callback in callbacks if isinstance(callbacks, Iterable) else [callbacks]:
        try:
            entries.append(_entry(callback))
        except ValueError as error:
            name = callback.__name__ if isinstance(callback, type) else type(callback).__name__
            problems.append(f"{name} cannot be saved: {error}.")
    if problems:
        advice = "Or leave it out here, and add it to the callbacks after loading."
        raise ValueError("\n".join([*problems, f"{advice} Nothing was written."]))
    return entries


def _entry(callback: Any) -> Entry:
    if not isinstance(callback, keras.callbacks.Callback):
        raise ValueError(f"it is not an instance of {keras.__name__}.callbacks.Callback")
    kind = type(callback)
    name = classes.name_of(kind)
    config = callback.get_config()
    if not isinstance(config, Mapping):
        raise ValueError(f"its get_config() returns a {type(config).__name__}, not a dict")
    rebuilds = classes.has_own_from_config(kind)
    if not rebuilds:
        classes.check_arguments(kind, config)

    def serialize(value: Any) -> Any:
        # As under Keras, `from_config` gets such an object serialized, and has to rebuild it.
        if not rebuilds:
            raise ValueError(
                f"its config holds a {type(value).__name__}. Put plain data there, or give the "
                "class a from_config() that calls keras.saving.deserialize_keras_object"
            )
        if getattr(value, "__name__", None) == "<lambda>":
            raise ValueError("its config holds a lambda. Use a function registered with Keras")
        try:
            return keras.saving.serialize_keras_object(value)
        except (TypeError, NotImplementedError):
            raise ValueError(
                f"its config holds a {type(value).__name__}, which Keras cannot serialize. "
                "Put plain data there"
            ) from None

    return {"class": name, "config": values.encode(config, serialize)}


def with_entries(metadata: Mapping[str, Any], entries: list[Entry]) -> dict[str, Any]:
    """Keras's metadata with a record of these entries, if that is small enough to load again."""
    _check_count(entries)
    metadata = {**metadata, KEY: {"version": VERSION, "callbacks": entries}}
    if len(json.dumps(metadata)) > MAX_METADATA_BYTES:
        largest = max(entries, key=lambda entry: len(json.dumps(entry)), default={"class": "none"})
        raise ValueError(
            f"The callbacks' configs exceed the limit of {MAX_METADATA_BYTES:,} bytes; the largest "
            f"is that of {reprlib.repr(largest['class'])}. Keep data out of a config."
        )
    return metadata


def entries_in(metadata: Mapping[str, Any]) -> list[Entry]:
    """The entries of the metadata's record, checked for their shape."""
    match metadata.get(KEY, {"version": VERSION, "callbacks": []}):
        case {"version": int(version)} if version > VERSION:
            raise ValueError(
                f"its callbacks are saved in format {reprlib.repr(version)}, and this release "
                f"reads up to {VERSION}. Upgrade it: pip install --upgrade tensorflow-progress"
            )
        case {"version": 1, "callbacks": list(entries)}:
            _check_count(entries)
        case _:
            raise ValueError("the callback record is broken: it needs a version and a list.")
    for number, entry in enumerate(entries, 1):
        match entry:
            case {"class": str(), "config": dict()}:
                continue
        raise ValueError(f"the callback record is broken: entry {number} lacks a class or config.")
    return entries


def _check_count(entries: list[Entry]) -> None:
    if len(entries) > MAX_CALLBACKS:
        raise ValueError(f"{len(entries):,} callbacks are more than the limit of {MAX_CALLBACKS}.")


def build(entry: Entry, custom_objects: Mapping[str, Any]) -> Any:
    """The callback that an entry describes."""
    kind = classes.find(entry["class"], custom_objects)
    try:
        config = values.decode(entry["config"])
        if not isinstance(config, dict):
            raise ValueError("it is not a dict")
        check_imports(config, custom_objects)
        # For what `from_config` deserializes. In Keras 3 even an empty scope hides the outer one.
        scope = keras.saving.custom_object_scope(dict(custom_objects))
        with scope if custom_objects else nullcontext():
            callback = kind.from_config(config) if hasattr(kind, "from_config") else kind(**config)
        check_logger_names(callback)
        return callback
    except Exception as error:  # A constructor may raise anything.
        reason = printable(str(error)[:500]).rstrip(".")
        raise ValueError(f"the saved config of {kind.__name__} is refused: {reason}.") from error
