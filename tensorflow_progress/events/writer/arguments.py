"""What callers pass to the writer, as plain numbers; or an error that says what is wrong."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core.values import plain

#: Types that `struct` packs as they are. It would also take, say, half of a complex number.
PLAIN_TYPES = frozenset([float, int, np.float16, np.float32, np.float64, np.int32, np.int64])


def as_real(value: Any, name: str) -> float:
    return float(_number(value, name))


def as_step(value: Any) -> int:
    step = _number(value, "step")
    if not -(2**63) <= step < 2**63 or step != int(step):
        raise ValueError(f"step must be a whole number that fits in 64 bits, not {step!r}")
    return int(step)


def as_column(items: Any, name: str) -> NDArray[Any]:
    """A sequence, array or tensor as a one-dimensional array of numbers."""
    # NumPy cannot take a torch tensor that is on a GPU, needs a gradient or is bfloat16.
    column = np.asarray(items.tolist() if hasattr(items, "detach") else items)
    if column.ndim != 1:
        raise ValueError(f"The {name} must have one dimension, but have shape {column.shape}")
    if column.dtype.kind not in "fiub":  # Objects, bfloat16, or something wrong.
        return np.array([as_real(item, f"Each of the {name}") for item in column])
    return column


def _number(value: Any, name: str) -> Any:
    """The Python number that `value` is or holds."""
    item = value
    if hasattr(value, "shape"):
        shape = tuple(value.shape)
        if shape.count(1) < len(shape):
            raise ValueError(f"{name} must be one number, but has shape {shape}")
        item = plain(value)
        for _ in shape:
            item = item[0]
    if isinstance(item, complex) or not hasattr(item, "__float__"):
        raise TypeError(f"{name} must be a real number, not {value!r:.80}")
    return item
