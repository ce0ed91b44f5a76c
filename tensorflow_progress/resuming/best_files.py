"""Protects the files of `ModelCheckpoint` from a kill.

Keras writes over the file in place, so we make that write atomic. The file may also be newer than
our latest checkpoint, and the epochs that are done again may come out worse, as they can on a GPU.
So a best-model file carries its own score, in the zip comment or an HDF5 attribute.
"""

import json
import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from ..framework.keras_package import keras
from ..runtime import atomic

_ATTRIBUTE = "tensorflow_progress"
_SUFFIXES = (".keras", ".weights.h5", ".h5")


def guard(model: Any, callbacks: Sequence[Any], undo: ExitStack) -> None:
    """Until `undo` is closed, the model's saves to a local file are atomic."""
    checkpoints = _model_checkpoints(callbacks)
    for method in ("save", "save_weights") if checkpoints else ():
        if method not in vars(model):
            vars(model)[method] = partial(_save, getattr(model, method), checkpoints)
            undo.callback(vars(model).pop, method)


def adopt_scores(callbacks: Sequence[Any]) -> None:
    """Gives each `ModelCheckpoint` the score of its file as the one to beat."""
    for callback in _model_checkpoints(callbacks):
        with suppress(Exception):  # There is no file, or it has no score.
            note = _read_note(callback.filepath)
            if callback.save_best_only and note["monitor"] == callback.monitor:
                callback.best = float(note["best"])


def _model_checkpoints(callbacks: Sequence[Any]) -> list[Any]:
    return [one for one in callbacks if isinstance(one, keras.callbacks.ModelCheckpoint)]


def _save(
    save: Callable[..., Any], checkpoints: list[Any], filepath: Any, *args: Any, **options: Any
) -> Any:
    path = os.fspath(filepath) if isinstance(filepath, str | os.PathLike) else ""
    suffix = next((suffix for suffix in _SUFFIXES if path.endswith(suffix)), None)
    is_plain = options.get("overwrite") and options.keys() <= {"overwrite", "options"}
    if not suffix or "://" in path or args or not is_plain:  # Not a call by `ModelCheckpoint`.
        return save(filepath, *args, **options)
    with atomic.replacing(os.path.abspath(path)) as new:
        draft = new.with_name(f"draft{suffix}")  # Keras chooses the format by the suffix.
        save(str(draft), **options)
        for callback in checkpoints:
            if callback.filepath == path and callback.save_best_only and callback.best is not None:
                _write_note(draft, {"monitor": callback.monitor, "best": float(callback.best)})
        draft.rename(new)
    return None


def _write_note(path: Path, note: dict[str, Any]) -> None:
    if path.suffix == ".keras":
        with ZipFile(path, "a") as archive:
            archive.comment = json.dumps(note).encode()
    else:
        with import_module("h5py").File(path, "r+") as file:
            file.attrs[_ATTRIBUTE] = json.dumps(note)


def _read_note(path: str) -> Any:
    if path.endswith(".keras"):
        with ZipFile(path) as archive:
            return json.loads(archive.comment)
    with import_module("h5py").File(path, "r") as file:
        return json.loads(file.attrs[_ATTRIBUTE])
