"""Writes a `.keras` file from the parts that `model.save` uses.

`model.save` gathers all the weights in memory first; here they go to disk one at a time. Keras 3's
`zipped=False` does that too, but HDF5 crashes the process if it finds the disk full.
"""

import io
import json
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from datetime import datetime
from importlib import import_module
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from ..framework.keras_package import KERAS_3, keras
from .archive import METADATA, MODEL_CONFIG
from .member_file import ArchiveFile, MemberFile

_parts: Any = import_module(f"{keras.__name__}.src.saving.saving_lib")


def keras_metadata() -> dict[str, Any]:
    return {
        "keras_version": _parts.keras_version if KERAS_3 else _parts.keras.__version__,
        "date_saved": datetime.now().strftime("%Y-%m-%d@%H:%M:%S"),
    }


def write_model(model: Any, target: Path, metadata: Mapping[str, Any]) -> None:
    with _keras_format(), ArchiveFile(target) as file, ZipFile(file, "w") as archive:
        archive.writestr(METADATA, json.dumps(metadata))
        with _parts.ObjectSharingScope():
            config = _parts.serialize_keras_object(model)
        archive.writestr(MODEL_CONFIG, json.dumps(config))
        with (
            closing(_parts.DiskIOStore("assets", archive=archive, mode="w")) as assets,
            file.new_member(archive, "model.weights.h5") as member,
            closing(_weights_store(member)) as weights,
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


def _weights_store(member: MemberFile) -> Any:
    store = _parts.H5IOStore(io.BytesIO(), mode="w")  # It takes no other kind of open file.
    store.h5_file.close()
    store.h5_file = _parts.h5py.File(member, "w")
    make = store.make

    def make_unless_failed(*arguments: Any, **options: Any) -> Any:
        member.raise_error()  # Before HDF5 reads back what it could not write.
        return make(*arguments, **options)

    store.make = make_unless_failed
    return store
