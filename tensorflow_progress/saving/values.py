"""Configs and states as strict JSON, and back, with nothing changed on the way.

JSON would turn a tuple into a list and the key `3` into `"3"`, and has no infinity. Such a value
becomes `{"$": kind, "value": ...}`.
"""

import math
import os
import reprlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from .arrays import is_numeric

MAX_DEPTH = 32
_TAG = "$"
_DTYPES = [np.dtype(code).name for code in "?bhiqBHIQefd"]
ReadArray = Callable[[int, str, list[Any]], np.ndarray]


def encode_state(value: Any, arrays: list[np.ndarray] | None, copy: bool = True) -> Any:
    """Like `encode`, but NumPy's scalars keep their types, and tensors become arrays.

    Arrays are appended to `arrays`, to be stored beside the JSON, or go into it if that is `None`.
    """

    def exact(item: Any) -> Any:
        if isinstance(item, np.generic) and item.dtype.name in _DTYPES:
            return _tagged("scalar", [item.dtype.name, encode(item.item(), _as_array)])
        if arrays is not None and isinstance(item, np.ndarray) and is_numeric(item.dtype):
            arrays.append(item.copy() if copy else item)
            return _tagged("stored", [len(arrays) - 1, item.dtype.name, list(item.shape)])
        return None

    return encode(value, _as_array, special=exact)


def _as_array(value: Any) -> np.ndarray:
    if hasattr(value, "detach"):  # A tensor of torch, which may be on a GPU.
        value = value.detach().cpu()
    if isinstance(value, np.ndarray | np.generic) or not hasattr(value, "__array__"):
        kind = getattr(value, "dtype", type(value).__name__)
        raise ValueError(f"its state holds a value of type {kind}. Put plain data or arrays there")
    return np.asarray(value)


def encode(
    value: Any,
    other: Callable[[Any], Any],
    depth: int = 0,
    special: Callable[[Any], Any] = lambda _: None,
) -> Any:
    """`value` for `json.dumps`.

    Args:
        value: Plain data.
        other: Turns an object that is not data into data, or raises.
        depth: How deep `value` is nested already.
        special: Encodes some values in its own way, and returns `None` for the rest.
    """
    _check_depth(depth)

    def inner(item: Any) -> Any:
        return encode(item, other, depth + 1, special)

    if encoded := special(value):
        return encoded
    if isinstance(value, np.generic) and value.dtype.name in _DTYPES:
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return _tagged("float", str(value))
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list):
        return [inner(item) for item in value]
    if isinstance(value, tuple):
        return _tagged("tuple", [inner(item) for item in value])
    if isinstance(value, set | frozenset):
        return _tagged("set", [inner(_key(item)) for item in value])
    if isinstance(value, Mapping):
        if _TAG not in value and all(isinstance(key, str) for key in value):
            return {key: inner(item) for key, item in value.items()}
        return _tagged("dict", [[inner(_key(key)), inner(item)] for key, item in value.items()])
    if isinstance(value, np.ndarray) and value.dtype.name in _DTYPES:
        items = [inner(item) for item in value.ravel().tolist()]
        return _tagged("array", [value.dtype.name, list(value.shape), items])
    if isinstance(value, bytes):
        return _tagged("bytes", value.hex())
    if isinstance(value, os.PathLike):
        return _tagged("path", os.fspath(value))
    return inner(other(value))


def decode(value: Any, read: ReadArray | None = None, depth: int = 0) -> Any:
    """The value that `encode` or `encode_state` was given. `read` fetches a stored array.

    Raises:
        ValueError: If `encode` cannot have written this.
    """
    _check_depth(depth)

    def inner(item: Any) -> Any:
        return decode(item, read, depth + 1)

    if isinstance(value, list):
        return [inner(item) for item in value]
    if not isinstance(value, dict):
        return value
    if _TAG not in value:
        return {key: inner(item) for key, item in value.items()}
    match value[_TAG], value.get("value"):
        case "float", "inf" | "-inf" | "nan" as text:
            return float(text)
        case "tuple", list(items):
            return tuple(map(inner, items))
        case "set", list(items):
            return {_key(inner(item)) for item in items}
        case "dict", list(pairs) if all(isinstance(p, list) and len(p) == 2 for p in pairs):
            return {_key(inner(key)): inner(item) for key, item in pairs}
        case "array", [str(dtype), list(shape), list(items)] if dtype in _DTYPES:
            return _array(dtype, shape, [inner(item) for item in items])
        case "scalar", [str(dtype), item] if dtype in _DTYPES:
            return _array(dtype, [], [inner(item)])[()]
        case "stored", [int(index), str(dtype), list(shape)] if read:
            return read(index, dtype, shape)
        case "bytes", str(text):
            return bytes.fromhex(text)
        case "path", str(text):
            return Path(text)
    raise ValueError(f"it holds a broken value of the kind {reprlib.repr(value[_TAG])}")


def _tagged(kind: str, value: Any) -> dict[str, Any]:
    return {_TAG: kind, "value": value}


def _check_depth(depth: int) -> None:
    if depth > MAX_DEPTH:
        raise ValueError(f"it is nested too deeply; the limit is {MAX_DEPTH} levels")


def _key(key: Any) -> Any:
    """Checks a key. Tuples and huge integers can be chosen so that their hashes all collide."""
    if isinstance(key, np.generic):
        key = key.item()
    if key is None or isinstance(key, str | float) or (isinstance(key, int) and abs(key) < 2**64):
        return key
    raise ValueError("it has a key or a member of a set that is no string or 64-bit number")


def _array(dtype: str, shape: list[Any], items: list[Any]) -> Any:
    try:
        with np.errstate(all="raise"):
            return np.array(items, dtype).reshape(shape)
    except (ArithmeticError, TypeError, ValueError):
        raise ValueError("it holds an array whose items do not fit its type or shape") from None
