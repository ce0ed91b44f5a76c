"""`save_model`, `load_model`, `load_callbacks` and `attach_callbacks`."""

import os
import reprlib
import warnings
from collections.abc import Iterable, Mapping
from typing import Any
from weakref import WeakKeyDictionary

from ..framework.builtin_callbacks import begun_epochs
from ..framework.fit_loop import completed_epochs_in_fit
from ..framework.keras_format import keras_metadata
from ..framework.keras_package import keras
from ..runtime.storage import PathOrUrl
from . import archive, files, record
from .arrays import PREFIX, ArrayReader, write_arrays
from .model_writer import write_model
from .trust import LogDirs, Paths, check_imports, redirect_logs

_loaded_epochs: "WeakKeyDictionary[Any, int]" = WeakKeyDictionary()


def save_model(model: Any, path: PathOrUrl, callbacks: Iterable[Any]) -> None:
    """Writes the model as `model.save` does, and the callbacks and the epoch with it.

    An earlier file at `path` stays whole until the new one is complete.

    Args:
        model: A Keras model.
        path: A path or an fsspec URL that ends in `.keras`. Missing folders are created.
        callbacks: Keras's, ours, and any that are registered with Keras and have a config. They
            are saved with their state, such as the best loss so far.

    Raises:
        TypeError: If `model` is not a model.
        ValueError: If a callback cannot be saved. Nothing has been written then.
        OSError: If the file cannot be written.

    Example:
        >>> save_model(model, "model.keras", [TQDMProgressBar(), EventSummaryWriter("logs/run1")])
    """
    if not isinstance(model, keras.Model):
        raise TypeError(f"model must be a {keras.__name__}.Model; got a {type(model).__name__}.")
    callbacks = _as_list(callbacks)
    arrays: list[Any] = []
    entries = record.describe(callbacks, arrays)
    metadata = record.with_entries(keras_metadata(model), entries, _epoch_of(model, callbacks))
    if not model.built:
        warnings.warn("The model is not built, so it may have no weights to save.", stacklevel=2)
    with files.replacing(path) as new:
        write_model(model, new, metadata, arrays)


def _as_list(callbacks: Any) -> list[Any]:
    """The callbacks, without the two that `resumable` adds to a list."""
    given = callbacks if isinstance(callbacks, Iterable) else [callbacks]
    return [callback for callback in given if getattr(callback, "_is_saved_with_model", True)]


def _epoch_of(model: Any, callbacks: list[Any]) -> int:
    """How many epochs the model has completed."""
    if (epoch := completed_epochs_in_fit(model)) is not None:
        return epoch
    if epochs := getattr(getattr(model, "history", None), "epoch", None):
        return int(epochs[-1]) + 1
    # Keras 2's `evaluate` discards the history. A `ModelCheckpoint` knows the epoch too.
    return max(_loaded_epochs.get(model, 0), *map(begun_epochs, callbacks), 0)


def attach_callbacks(path: PathOrUrl, callbacks: Iterable[Any]) -> None:
    """Adds callbacks to an existing `.keras` file, such as one from `ModelCheckpoint`.

    They take the place of any saved ones of the same class. The file is replaced only once the
    new one is complete.

    Args:
        path: A path or an fsspec URL that ends in `.keras`.
        callbacks: As for `save_model`.

    Raises:
        ValueError: If a callback cannot be saved, or the file is not a whole `.keras` file.
        OSError: If the file cannot be read or written.

    Example:
        >>> model.save("model.keras")
        >>> attach_callbacks("model.keras", [TrainingReport("1m")])
    """
    arrays: list[Any] = []
    entries = record.describe(_as_list(callbacks), arrays)
    names = {entry["class"] for entry in entries}
    files.open_file(path).close()  # No folder is made for a file that is not there.
    with files.replacing(path) as new, archive.opened(path) as source:
        metadata = archive.read_metadata(source)
        kept = [entry for entry in record.entries_in(metadata) if entry["class"] not in names]
        read = ArrayReader(source)
        kept = [record.carry_over(entry, read, arrays) for entry in kept]
        metadata = record.with_entries(metadata, kept + entries, record.epoch_in(metadata))
        with archive.repacked(source, new, metadata, without=PREFIX) as copy:
            write_arrays(copy, arrays)


def load_callbacks(
    path: PathOrUrl,
    *,
    custom_objects: Mapping[str, Any] | None = None,
    log_dir: LogDirs = None,
    paths: Paths = False,
) -> list[Any]:
    """Builds the callbacks that a `.keras` file carries, if any. It does not read the weights.

    Args:
        path: A path or an fsspec URL.
        custom_objects: Classes by name, besides those registered with Keras.
        log_dir: Where a loaded `EventSummaryWriter` writes, in place of its saved folder; or a
            mapping from saved folders to new ones. A saved URL is used only if it is given here.
        paths: Allows the paths in Keras's callbacks, such as `ModelCheckpoint`'s: `True` for all
            that the file names, or a mapping from each saved path to the one to use.

    Raises:
        ValueError: If the file or its record is broken, too large or too new, a class is not
            known, or the file names a path or URL that `paths` or `log_dir` must allow.
        OSError: If the file cannot be read.

    Example:
        >>> save_model(model, "model.keras", [TrainingReport("1m")])
        >>> load_callbacks("model.keras")[0].every
        '1m'
    """
    if not isinstance(paths, bool | Mapping):
        raise TypeError(f"paths must be True, False or a mapping; got {reprlib.repr(paths)}.")
    if isinstance(paths, Mapping):
        paths = {os.fspath(saved): new for saved, new in paths.items()}
    with archive.opened(path) as source:
        entries = record.entries_in(archive.read_metadata(source))
        read = ArrayReader(source)
        callbacks = [record.build(entry, custom_objects or {}, read, paths) for entry in entries]
        redirect_logs(callbacks, log_dir, paths)
    return callbacks


def load_model(
    path: PathOrUrl,
    custom_objects: Mapping[str, Any] | None = None,
    *,
    log_dir: LogDirs = None,
    paths: Paths = False,
    **options: Any,
) -> tuple[Any, list[Any]]:
    """Loads a `.keras` file, and returns `(model, callbacks)`.

    A `fit` with `initial_epoch` goes on from the callbacks' saved state; one without starts afresh.

    Args:
        path: A path or an fsspec URL.
        custom_objects: Classes and functions by name, for the model and the callbacks.
        log_dir: As for `load_callbacks`.
        paths: As for `load_callbacks`.
        **options: For `keras.models.load_model`, such as `compile=False`.

    Raises:
        ValueError: As `load_callbacks`, or if Keras would have to import a module that the file
            names, unless `safe_mode=False`.

    Example:
        >>> callbacks = [keras.callbacks.EarlyStopping("loss", patience=2)]
        >>> model.fit(x, y, epochs=3, callbacks=callbacks)
        >>> save_model(model, "model.keras", callbacks)
        >>> model, callbacks = load_model("model.keras")
        >>> model.fit(x, y, initial_epoch=saved_epoch("model.keras"), epochs=6, callbacks=callbacks)
    """
    with files.local_copy(path) as local:
        callbacks = load_callbacks(
            local, custom_objects=custom_objects, log_dir=log_dir, paths=paths
        )
        if options.get("safe_mode", True):
            with archive.opened(local) as source:
                config = archive.read_model_config(source)
                if isinstance(config, dict) and not options.get("compile", True):
                    config.pop("compile_config", None)
                check_imports(config, custom_objects or {})
        model = keras.models.load_model(local, custom_objects=custom_objects, **options)
        _loaded_epochs[model] = epoch_of_file(local)
        return model, callbacks


def epoch_of_file(path: PathOrUrl) -> int:
    with archive.opened(path) as source:
        return record.epoch_in(archive.read_metadata(source))
