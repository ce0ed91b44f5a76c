"""Metric values of any framework, as plain Python."""

import contextlib
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

# A larger array in the logs is data, such as a batch of outputs, and not a metric.
MAX_ELEMENTS = 10_000
MAX_DEPTH = 32


def plain(value: Any) -> Any:
    """A NumPy value, tensor or variable as a number or nested list; anything else as it is.

    This waits for the device that computes the value. One that is too large, or that cannot be
    read, becomes a string that describes it.
    """
    if value is None or type(value) in (float, int, str):
        return value
    try:
        if isinstance(value, list | tuple):
            if len(value) > MAX_ELEMENTS:
                return f"<list {len(value)}>"
            return [plain(item) for item in value]
        if math.prod(shape := getattr(value, "shape", ())) > MAX_ELEMENTS:
            return f"<array {'x'.join(map(str, shape))}>"
        if hasattr(value, "tolist"):  # NumPy, JAX and torch
            return value.tolist()
        if hasattr(value, "numpy"):  # TensorFlow and Keras
            return np.asarray(value.numpy()).tolist()
    except Exception:  # Such as a buffer that was donated, or a symbolic tensor.
        return f"<{type(value).__name__}>"
    return value


def all_plain(values: list[Any]) -> list[Any]:
    """`plain` of each of a metric's values, which is quick if they are all alike and floats."""
    types = set(map(type, values))
    if types == {float}:
        return values
    if len(types) == 1 and type(plain(values[0])) is type(plain(values[-1])) is float:
        with contextlib.suppress(Exception):
            return list(map(float, values))
    return list(map(plain, values))


def frozen(value: Any) -> Any:
    """A value that can be read later, after the loop has changed the original in place.

    Tensors stay on their device, so that the loop does not wait for it.
    """
    if hasattr(value, "detach"):  # torch, whose tensors are mutable and hold their graph
        return value.detach().clone()
    if hasattr(value, "is_deleted"):  # JAX, whose next step may be given this very buffer
        with contextlib.suppress(Exception):  # It has been already, and `plain` will say so.
            return plain(value) if value.is_ready() else value.copy()
    if isinstance(value, list | tuple) and len(value) <= MAX_ELEMENTS:
        return [frozen(item) for item in value]
    if hasattr(value, "assign") or isinstance(value, list | np.ndarray):
        return plain(value)
    return value


def frozen_metrics(metrics: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Each value `frozen`, and nested mappings flattened to names such as `losses/box`."""
    flat: dict[str, Any] = {}
    for name, value in metrics.items():
        if isinstance(value, Mapping):
            if prefix.count("/") >= MAX_DEPTH:
                raise ValueError(f"The metric {prefix!r:.80} is nested over {MAX_DEPTH} deep.")
            flat |= frozen_metrics(value, f"{prefix}{name}/")
        else:
            flat[f"{prefix}{name}"] = frozen(value)
    return flat


def batch_size(batch: Any) -> int | None:
    """The length of the first array in a batch, which may be nested in tuples, lists or dicts."""
    for _ in range(MAX_DEPTH):
        if (shape := getattr(batch, "shape", None)) is not None:
            with contextlib.suppress(TypeError, ValueError, IndexError):  # A scalar, or unknown.
                return int(shape[0]) or None
            return None
        if not (isinstance(batch, tuple | list | Mapping) and batch):
            break
        batch = next(iter(batch.values() if isinstance(batch, Mapping) else batch))
    return None


def strict(value: Any) -> Any:
    """Plain data for strict JSON: with `None` for NaN and infinity, and text for keys."""
    if isinstance(value, Mapping):
        return {str(key): strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [strict(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def numbers(value: Any) -> np.ndarray[Any, Any] | None:
    """A plain value as an array of floats, or `None` if it is text, ragged or an object."""
    try:
        array = np.array(value)
    except Exception:  # An object's own conversion may raise anything.
        return None
    return array.astype(np.float64, copy=False) if array.dtype.kind in "biuf" else None
