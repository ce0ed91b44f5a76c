"""The record of a model's callbacks: `{"version": 2, "epoch": 3, "callbacks": [entry, ...]}`.

An entry has a "class", a "config" and a "state". Version 1 had no epoch and no states.
"""

import inspect
import json
import reprlib
from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from typing import Any

from ..core.formatting import printable
from ..framework.builtin_callbacks import builtin_config
from ..framework.keras_package import keras
from . import classes, state, values
from .archive import MAX_METADATA_BYTES
from .trust import Paths, check_imports, check_logger_names, with_allowed_paths

KEY = "tensorflow_progress"
VERSION = 2
MAX_CALLBACKS = 100

Entry = dict[str, Any]


def describe(callbacks: Iterable[Any], arrays: list[Any]) -> list[Entry]:
    """An entry for each callback. The arrays of their states are appended to `arrays`.

    Raises:
        ValueError: That names every callback that cannot be saved, and what to do about it.
    """
    entries, problems = [], []
    for callback in callbacks:
        try:
            entries.append(_entry(callback, arrays))
        except ValueError as error:
            name = callback.__name__ if isinstance(callback, type) else type(callback).__name__
            problems.append(f"{name} cannot be saved: {error}.")
    if problems:
        advice = "Or leave it out here, and add it to the callbacks after loading."
        raise ValueError("\n".join([*problems, f"{advice} Nothing was written."]))
    return entries


def _entry(callback: Any, arrays: list[Any]) -> Entry:
    if not isinstance(callback, keras.callbacks.Callback):
        raise ValueError(f"it is not an instance of {keras.__name__}.callbacks.Callback")
    kind = type(callback)
    name = classes.name_of(kind)
    config = callback.get_config() if hasattr(kind, "get_config") else builtin_config(callback)
    if not isinstance(config, Mapping):
        raise ValueError(f"its get_config() returns a {type(config).__name__}, not a dict")
    rebuilds = classes.has_own_from_config(kind)
    if not rebuilds:
        classes.check_arguments(kind, config)

    def serialize(value: Any) -> Any:
        # As under Keras, `from_config` gets such an object serialized, and has to rebuild it.
        if not hasattr(kind, "get_config"):
            what = f"the function {value.__name__}" if inspect.isroutine(value) else None
            raise ValueError(f"it holds {what or f'a {type(value).__name__}'}, which a file cannot")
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

    return {
        "class": name,
        "config": values.encode(config, serialize),
        "state": state.encoded_state(callback, arrays),
    }


def carry_over(entry: Entry, read: values.ReadArray, arrays: list[Any]) -> Entry:
    """An entry of one file, for another whose arrays are `arrays`."""
    saved = values.decode(entry.get("state", {}), read)
    return {**entry, "state": values.encode_state(saved, arrays, copy=False)}


def with_entries(metadata: Mapping[str, Any], entries: list[Entry], epoch: int) -> dict[str, Any]:
    """Keras's metadata with a record of these entries, if that is small enough to load again."""
    _check_count(entries)
    metadata = {**metadata, KEY: {"version": VERSION, "epoch": epoch, "callbacks": entries}}
    if len(json.dumps(metadata)) > MAX_METADATA_BYTES:
        largest = max(entries, key=lambda entry: len(json.dumps(entry)), default={"class": "none"})
        raise ValueError(
            f"The callbacks' records exceed the limit of {MAX_METADATA_BYTES:,} bytes; the largest "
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
        case {"version": 1 | 2, "callbacks": list(entries)}:
            _check_count(entries)
        case _:
            raise ValueError("the callback record is broken: it needs a version and a list.")
    for number, entry in enumerate(entries, 1):
        match entry:
            case {"class": str(), "config": dict()}:
                continue
        raise ValueError(f"the callback record is broken: entry {number} lacks a class or config.")
    return entries


def epoch_in(metadata: Mapping[str, Any]) -> int:
    """The epochs that the model had completed, or 0 if the record does not say."""
    entries_in(metadata)
    epoch = metadata.get(KEY, {}).get("epoch", 0)
    if type(epoch) is not int or not 0 <= epoch < 2**63:
        raise ValueError("the callback record is broken: its epoch is not a count.")
    return epoch


def _check_count(entries: list[Entry]) -> None:
    if len(entries) > MAX_CALLBACKS:
        raise ValueError(f"{len(entries):,} callbacks are more than the limit of {MAX_CALLBACKS}.")


def build(
    entry: Entry, custom_objects: Mapping[str, Any], read: values.ReadArray, paths: Paths
) -> Any:
    """The callback that an entry describes, with its state."""
    kind = classes.find(entry["class"], custom_objects)
    try:
        config = values.decode(entry["config"])
        if not isinstance(config, dict):
            raise ValueError("it is not a dict")
        check_imports(config, custom_objects)
        config = with_allowed_paths(kind, config, paths)
        # For what `from_config` deserializes. In Keras 3 even an empty scope hides the outer one.
        scope = keras.saving.custom_object_scope(dict(custom_objects))
        with scope if custom_objects else nullcontext():
            callback = kind.from_config(config) if hasattr(kind, "from_config") else kind(**config)
        check_logger_names(callback)
        state.keep_for_next_fit(callback, values.decode(entry.get("state", {}), read))
        return callback
    except Exception as error:  # A constructor may raise anything.
        reason = printable(str(error)[:500]).rstrip(".")
        raise ValueError(f"the saved config of {kind.__name__} is refused: {reason}.") from error
