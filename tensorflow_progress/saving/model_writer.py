"""Writes a `.keras` file from the parts that `model.save` uses.

`model.save` gathers all the weights in memory first; here they go to disk one at a time. Keras 3's
`zipped=False` does that too, but HDF5 crashes the process if it finds the disk full.
"""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from ..framework import keras_format
from .archive import METADATA, MODEL_CONFIG
from .arrays import write_arrays
from .member_file import ArchiveFile


def write_model(
    model: Any, target: Path, metadata: Mapping[str, Any], arrays: Sequence[Any]
) -> None:
    with ArchiveFile(target) as file, ZipFile(file, "w") as archive:
        archive.writestr(METADATA, json.dumps(metadata))
        archive.writestr(MODEL_CONFIG, json.dumps(keras_format.model_config(model)))
        with (
            keras_format.asset_store(model, archive) as assets,
            file.new_member(archive, "model.weights.h5") as member,
        ):
            # A failed write must be raised before HDF5 reads back what it could not write.
            keras_format.write_weights(model, member, assets, member.raise_error)
        write_arrays(archive, arrays)
