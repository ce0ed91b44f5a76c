"""Metric values of any framework, as plain Python."""

from typing import Any

import numpy as np


def plain(value: Any) -> Any:
    """A NumPy value, tensor or variable as a number or nested list; anything else as it is.

    This waits for the device that computes the value.
    """
    if value is None or type(value) in (float, int, str):
        return value
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if hasattr(value, "tolist"):  # NumPy, JAX and torch
        return value.tolist()
    if hasattr(value, "numpy"):  # TensorFlow and Keras
        return np.asarray(value.numpy()).tolist()
    return value


def frozen(value: Any) -> Any:
    """A value that can be read later, after the loop has changed the original in place.

    Tensors stay on their device, so that the loop does not wait for it.
    """
    if hasattr(value, "detach"):  # torch, whose tensors are mutable and hold their graph
        return value.detach().clone()
    if hasattr(value, "assign") or isinstance(value, list | np.ndarray):
        return plain(value)
    return value


def numbers(value: Any) -> np.ndarray[Any, Any] | None:
    """A plain value as an array of floats, or `None` if it is text, ragged or an object."""
    try:
        array = np.array(value)
    except ValueError:
        return None
    return array.astype(np.float64, copy=False) if array.dtype.kind in "biuf" else None
