"""The Keras that the user's models come from: Keras 3, or Keras 2 in either of its packages."""

import os
import sys
from importlib import import_module
from typing import Any

from .models import is_version_3


def _import_keras() -> Any:
    # The values that make `tf.keras` the tf-keras package. TensorFlow 2.15's `keras` is Keras 2.
    legacy = os.environ.get("TF_USE_LEGACY_KERAS") in ("1", "true", "True")
    name = "tf_keras" if legacy else "keras"
    try:
        return import_module(name)
    except ModuleNotFoundError as error:
        # Keras 3 installs no backend, and fails on import without one.
        if error.name not in (name, "tensorflow", "jax", "torch"):
            raise
        raise ModuleNotFoundError(_advice(error.name, legacy), name=error.name) from None


def _advice(missing: str, legacy: bool) -> str:
    packages = missing if missing in ("jax", "torch") else "tensorflow"
    # TensorFlow 2.22 fails on import under NumPy 2.6.
    extra = (" tf-keras" if legacy else "") + (' "numpy<2.6"' if packages == "tensorflow" else "")
    advice = (
        f"The callbacks of tensorflow_progress need Keras and a backend, and {missing} is not "
        f"installed: pip install {packages}{extra}"
    )
    if sys.version_info >= (3, 15):
        advice += " (on Python 3.14, until TensorFlow has a build for 3.15)"
    return advice


keras: Any = _import_keras()
KERAS_3 = is_version_3(keras)
BACKEND: str = keras.backend.backend()
