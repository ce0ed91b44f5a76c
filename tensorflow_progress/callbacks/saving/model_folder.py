"""Writes the members of a `.keras` file as plain files.

`model.save` gathers all the weights in memory first. This way they go to disk one at a time.
"""

import json
from contextlib import closing
from datetime import datetime
from importlib import import_module
from pathlib import Path
from typing import Any

from ..framework import KERAS_3, keras
from .archive import METADATA, MODEL_CONFIG


def save_to_folder(model: Any, folder: Path) -> None:
    """Fills `folder`. Its path must be absolute, or Keras leaves the layers' assets elsewhere."""
    if KERAS_3:
        keras.saving.save_model(model, str(folder), zipped=False)
    else:
        _save_keras_2(model, folder)


def _save_keras_2(model: Any, folder: Path) -> None:
    """Keras 2 has no public way to do this, so it takes the parts that `model.save` uses."""
    parts = import_module(f"{keras.__name__}.src.saving.saving_lib")
    now = datetime.now().strftime("%Y-%m-%d@%H:%M:%S")
    metadata = {"keras_version": parts.keras.__version__, "date_saved": now}
    (folder / METADATA).write_text(json.dumps(metadata))
    before, parts._SAVING_V3_ENABLED.value = parts.saving_v3_enabled(), True
    try:
        with parts.ObjectSharingScope():
            config = parts.serialize_keras_object(model)
        (folder / MODEL_CONFIG).write_text(json.dumps(config))
        with (
            closing(parts.H5IOStore(str(folder / "model.weights.h5"), mode="w")) as weights,
            closing(parts.DiskIOStore(str(folder / "assets"), mode="w")) as assets,
        ):
            parts._save_state(model, weights, assets, "", set())
    finally:
        parts._SAVING_V3_ENABLED.value = before
