"""How many batches a model has been trained on, which no public name of Keras tells."""

import math
from typing import Any

from ..core.values import plain
from .models import optimizers_of


def steps_taken(optimizer: Any) -> int | None:
    """The batches that an optimizer has been given, those whose update it skipped included."""
    inner = getattr(optimizer, "inner_optimizer", optimizer)  # Inside a LossScaleOptimizer.
    # Under gradient accumulation, Keras 3's public `iterations` counts updates, not batches.
    applied = plain(getattr(inner, "_iterations", None))
    return applied + _skipped(optimizer, applied) if isinstance(applied, int) else None


def _skipped(optimizer: Any, applied: int) -> int:
    """Keras 3's loss scaling does not count a step that overflows, but halves its scale.

    The scale also doubles after each `dynamic_growth_steps` good steps in a row. So this is exact
    up to that many steps, and later may be over by one for each such stretch.
    """
    scale = plain(getattr(optimizer, "dynamic_scale", None))
    if not (isinstance(scale, float) and 0 < scale < math.inf):
        return 0
    doublings = (applied - plain(optimizer.step_counter)) // optimizer.dynamic_growth_steps
    return max(0, int(doublings) + round(math.log2(optimizer.initial_scale / scale)))


class StepCounter:
    """Counts the batches from now on. A custom `train_step` may have optimizers of its own."""

    def __init__(self, model: Any) -> None:
        self._before = [(one, steps_taken(one) or 0) for one in optimizers_of(model)]

    def count_within(self, after: int, until: int) -> int | None:
        """The count of the first optimizer that agrees with these bounds, if any does."""
        counts = ((steps_taken(optimizer) or 0) - before for optimizer, before in self._before)
        return next((count for count in counts if after < count <= until), None)
