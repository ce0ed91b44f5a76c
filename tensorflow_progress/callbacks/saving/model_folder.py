"""Writes the members of a `.keras` file as plain files, from the parts that `model.save` uses.

`model.save` gathers all the weights in memory first; here they go to disk one at a time. Keras 3's
`zipped=False` does that too, but HDF5 crashes the process if it finds the disk full.
"""

import io
import json
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from importlib import import_module
from pathlib import Path
from typing import Any

from ..framework import KERAS_3, keras
from .archive import METADATA, MODEL_CONFIG

_parts: Any = import_module(f"{keras.__name__}.src.saving.saving_lib")


def save_to_folder(model: Any, folder: Path) -> None:
    """Fills `folder`. Its path must be absolute, or Keras leaves the layers' assets elsewhere."""
    now = datetime.now().strftime("%Y-%m-%d@%H:%M:%S")
    version = _parts.keras_version if KERAS_3 else _parts.keras.__version__
    (folder / METADATA).write_text(json.dumps({"keras_version": version, "date_saved": now}))
    with _keras_format():
        with _parts.ObjectSharingScope():
            config = _parts.serialize_keras_object(model)
        (folder / MODEL_CONFIG).write_text(json.dumps(config))
        with (
            _weights_store(folder / "model.weights.h5") as weights,
            closing(_parts.DiskIOStore(str(folder / "assets"), mode="w")) as assets,
        ):
            _parts._save_state(model, weights, assets, "", set())


@contextmanager
def _keras_format() -> Iterator[None]:
    """Tells Keras 2, which has older formats too, which one it is writing."""
    if KERAS_3:
        yield
        return
    before, _parts._SAVING_V3_ENABLED.value = _parts.saving_v3_enabled(), True
    try:
        yield
    finally:
        _parts._SAVING_V3_ENABLED.value = before


@contextmanager
def _weights_store(path: Path) -> Iterator[Any]:
    store = _parts.H5IOStore(io.BytesIO(), mode="w")
    store.h5_file.close()
    with _QuietFile(path, "x+") as file:
        store.h5_file = _parts.h5py.File(file, "w")
        make = store.make

        def make_unless_failed(*arguments: Any, **options: Any) -> Any:
            file.raise_error()  # Before HDF5 reads back what it could not write.
            return make(*arguments, **options)

        store.make = make_unless_failed
        try:
            with closing(store):
                yield store
        finally:
            file.raise_error()


class _QuietFile(io.FileIO):
    """A file that hides a failed write from HDF5, and keeps the error for later."""

    _error: BaseException | None = None

    def write(self, data: Any) -> int:
        rest = memoryview(data).cast("B")
        size = len(rest)
        while rest and not self._error:
            rest = rest[self._quietly(super().write, rest) :]
        return size

    def truncate(self, size: int | None = None) -> int:
        return self._quietly(super().truncate, size)

    def raise_error(self) -> None:
        if self._error:
            raise self._error

    def _quietly(self, action: Callable[[Any], int], argument: Any) -> int:
        try:
            return action(argument)
        except BaseException as error:  # Ctrl-C too.
            self._error = self._error or error.with_traceback(None)
            return 0
