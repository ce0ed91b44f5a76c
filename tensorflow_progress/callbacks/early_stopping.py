"""Where the `EarlyStopping` callbacks of a `fit` stand."""

import math
from collections.abc import Iterable
from typing import Any

from ..core.patience import Patience
from ..framework.keras_package import keras


def read_patience(callbacks: Iterable[Any]) -> list[Patience]:
    """Each one's own count is read, so that `min_delta`, `baseline` and a resume are in it."""
    found = []
    for one in callbacks:
        if not isinstance(one, keras.callbacks.EarlyStopping):
            continue
        try:
            # Before its first check, Keras 3 has no best, and Keras 2 an infinite one.
            best = getattr(one, "best", None)
            has_best = one.baseline is not None or (best is not None and not math.isinf(best))
            counts = int(one.wait), math.ceil(one.patience), int(one.start_from_epoch)
        except (AttributeError, TypeError, ValueError, OverflowError):
            continue  # A subclass with rules of its own, or endless patience.
        found.append(Patience(str(one.monitor), *counts, has_best))
    return found
