"""A config's values as strict JSON, and back, with nothing changed on the way.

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

MAX_DEPTH = 32
_TAG = "$"
_DTYPES = [np.dtype(code).name for code in "?bhiqBHIQefd"]


def encode(value: Any, other: Callable[[Any], Any], depth: int = 0) -> Any:
    """`value` for `json.dumps`. `other` turns an object that is not data into data, or raises."""
    _check_depth(depth)

    def inner(item: Any) -> Any:
        return encode(item, other, depth + 1)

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


def decode(value: Any, depth: int = 0) -> Any:
    """The value that `encode` was given.

    Raises:
        ValueError: If `encode` cannot have written this.
    """
    _check_depth(depth)

    def inner(item: Any) -> Any:
        return decode(item, depth + 1)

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
