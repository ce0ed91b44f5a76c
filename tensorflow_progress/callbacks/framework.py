"""The Keras that the user's models come from: Keras 3, or Keras 2 in either of its packages."""

import os
from importlib import import_module
from typing import Any


def _import_keras() -> Any:
    # The values that make `tf.keras` the tf-keras package. TensorFlow 2.15's `keras` is Keras 2.
    legacy = os.environ.get("TF_USE_LEGACY_KERAS") in ("1", "true", "True")
    name = "tf_keras" if legacy else "keras"
    try:
        return import_module(name)
    except ModuleNotFoundError as error:
        if error.name != name:
            raise
        package = "tf-keras" if legacy else "tensorflow"
        raise ModuleNotFoundError(
            f"The callbacks of tensorflow_progress need Keras: pip install {package}", name=name
        ) from None


keras: Any = _import_keras()
KERAS_3: bool = hasattr(keras, "ops")
BACKEND: str = keras.backend.backend()
