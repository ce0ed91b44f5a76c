"""`save_model`, `load_model`, `load_callbacks` and `attach_callbacks`."""

import warnings
from collections.abc import Iterable, Mapping
from typing import Any

from ..framework.keras_format import keras_metadata
from ..framework.keras_package import keras
from ..runtime.storage import PathOrUrl
from . import archive, files, record
from .model_writer import write_model
from .trust import LogDirs, check_imports, redirect_logs


def save_model(model: Any, path: PathOrUrl, callbacks: Iterable[Any]) -> None:
    """Writes the model as `model.save` does, and the callbacks' configs with it.

    An earlier file at `path` stays whole until the new one is complete.

    Args:
        model: A Keras model.
        path: A path or an fsspec URL that ends in `.keras`. Missing folders are created.
        callbacks: Ours, their subclasses, and any that are registered with Keras and have a config.

    Raises:
        TypeError: If `model` is not a model.
        ValueError: If a callback cannot be saved. Nothing has been written then.
        OSError: If the file cannot be written.

    Example:
        >>> save_model(model, "model.keras", [TQDMProgressBar(), EventSummaryWriter("logs/run1")])
    """
    if not isinstance(model, keras.Model):
        raise TypeError(f"model must be a {keras.__name__}.Model; got a {type(model).__name__}.")
    metadata = record.with_entries(keras_metadata(model), record.describe(callbacks))
    if not model.built:
        warnings.warn("The model is not built, so it may have no weights to save.", stacklevel=2)
    with files.replacing(path) as new:
        write_model(model, new, metadata)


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
    entries = record.describe(callbacks)
    names = {entry["class"] for entry in entries}
    files.open_file(path).close()  # No folder is made for a file that is not there.
    with files.replacing(path) as new, archive.opened(path) as source:
        metadata = archive.read_metadata(source)
        kept = [entry for entry in record.entries_in(metadata) if entry["class"] not in names]
        archive.repack(source, new, record.with_entries(metadata, kept + entries))


def load_callbacks(
    path: PathOrUrl,
    *,
    custom_objects: Mapping[str, Any] | None = None,
    log_dir: LogDirs = None,
) -> list[Any]:
    """Builds the callbacks that a `.keras` file carries, if any. It does not read the weights.

    Args:
        path: A path or an fsspec URL.
        custom_objects: Classes by name, besides those registered with Keras.
        log_dir: Where a loaded `EventSummaryWriter` writes, in place of its saved folder; or a
            mapping from saved folders to new ones. A saved URL is used only if it is given here.

    Raises:
        ValueError: If the file or its record is broken, too large or too new, a class is not
            known, or the file names a URL for its logs and `log_dir` does not replace it.
        OSError: If the file cannot be read.

    Example:
        >>> save_model(model, "model.keras", [TrainingReport("1m")])
        >>> load_callbacks("model.keras")[0].every
        '1m'
    """
    with archive.opened(path) as source:
        entries = record.entries_in(archive.read_metadata(source))
        callbacks = [record.build(entry, custom_objects or {}) for entry in entries]
        redirect_logs(callbacks, log_dir)
    return callbacks


def load_model(
    path: PathOrUrl,
    custom_objects: Mapping[str, Any] | None = None,
    *,
    log_dir: LogDirs = None,
    **options: Any,
) -> tuple[Any, list[Any]]:
    """Loads a `.keras` file, and returns `(model, callbacks)`.

    Args:
        path: A path or an fsspec URL.
        custom_objects: Classes and functions by name, for the model and the callbacks.
        log_dir: As for `load_callbacks`.
        **options: For `keras.models.load_model`, such as `compile=False`.

    Raises:
        ValueError: As `load_callbacks`, or if Keras would have to import a module that the file
            names, unless `safe_mode=False`.

    Example:
        >>> save_model(model, "model.keras", [TQDMProgressBar()])
        >>> model, callbacks = load_model("model.keras")
        >>> model.fit(x, y, initial_epoch=3, epochs=6, callbacks=callbacks)
    """
    with files.local_copy(path) as local:
        callbacks = load_callbacks(local, custom_objects=custom_objects, log_dir=log_dir)
        if options.get("safe_mode", True):
            with archive.opened(local) as source:
                config = archive.read_model_config(source)
                if isinstance(config, dict) and not options.get("compile", True):
                    config.pop("compile_config", None)
                check_imports(config, custom_objects or {})
        return keras.models.load_model(local, custom_objects=custom_objects, **options), callbacks
