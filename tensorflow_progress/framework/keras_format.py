"""The parts that `model.save` builds a `.keras` file from. Keras has no public names for them."""

import io
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from datetime import datetime
from importlib import import_module
from typing import IO, Any
from zipfile import ZipFile

from .models import is_keras_3, keras_of


def keras_metadata(model: Any) -> dict[str, Any]:
    """What Keras writes to `metadata.json`."""
    parts = _saving_lib(model)
    return {
        "keras_version": parts.keras_version if is_keras_3(model) else parts.keras.__version__,
        "date_saved": datetime.now().strftime("%Y-%m-%d@%H:%M:%S"),
    }


def model_config(model: Any) -> Any:
    """What Keras writes to `config.json`."""
    parts = _saving_lib(model)
    with _as_keras_format(model), parts.ObjectSharingScope():
        return parts.serialize_keras_object(model)


def asset_store(model: Any, archive: ZipFile) -> AbstractContextManager[Any]:
    """Gathers the layers' assets, and adds them to the archive when the block ends."""
    return closing(_saving_lib(model).DiskIOStore("assets", archive=archive, mode="w"))


def write_weights(model: Any, file: IO[bytes], assets: Any, check: Callable[[], None]) -> None:
    """Writes `model.weights.h5` to an open file, calling `check` before each layer."""
    parts = _saving_lib(model)
    store = parts.H5IOStore(io.BytesIO(), mode="w")  # It takes no other kind of open file.
    store.h5_file.close()
    store.h5_file = parts.h5py.File(file, "w")
    make = store.make

    def check_and_make(*arguments: Any, **options: Any) -> Any:
        check()
        return make(*arguments, **options)

    store.make = check_and_make
    with _as_keras_format(model), closing(store):
        parts._save_state(model, store, assets, "", set())


def _saving_lib(model: Any) -> Any:
    return import_module(f"{keras_of(model).__name__}.src.saving.saving_lib")


@contextmanager
def _as_keras_format(model: Any) -> Iterator[None]:
    """Tells Keras 2, which has older formats too, which one it is writing."""
    if is_keras_3(model):
        yield
        return
    parts = _saving_lib(model)
    before, parts._SAVING_V3_ENABLED.value = parts.saving_v3_enabled(), True
    try:
        yield
    finally:
        parts._SAVING_V3_ENABLED.value = before
