"""A loss that is no longer finite, and a time limit that will be missed: found and put in words."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from .formatting import format_clock, format_duration, printable
from .progress import Progress
from .series import first_not_finite
from .steps import Steps
from .values import plain


class BrokenLoss(NamedTuple):
    """The first NaN or infinity of a loss. A log of epochs alone gives no step, only the epoch."""

    metric: str
    is_nan: bool
    step: int | None
    epoch: int | None = None

    @property
    def news(self) -> str:
        return f"{printable(self.metric)} went {'NaN' if self.is_nan else 'infinite'}"

    def __str__(self) -> str:
        if self.step is not None:
            return f"{self.news} at step {self.step}"
        return self.news if self.epoch is None else f"{self.news} in epoch {self.epoch}"


def broken_loss_at(progress: Progress) -> BrokenLoss | None:
    """Among the latest metrics, those of a validation included."""
    validation = progress.validation.prefixed_metrics if progress.validation else {}
    return _broken({**progress.metrics, **validation}, progress.global_step)


def broken_loss_in(steps: Steps, step_offset: int) -> BrokenLoss | None:
    """The first among some steps."""
    found = [index for name, index in first_not_finite(steps, known=()).items() if _is_loss(name)]
    if not found:
        return None
    step, _, metrics = steps[min(found)]
    return _broken(metrics, step_offset + step)


def _is_loss(name: object) -> bool:
    return "loss" in str(name).lower()


def _broken(metrics: Mapping[str, Any], step: int) -> BrokenLoss | None:
    for name in filter(_is_loss, metrics):
        if isinstance(value := plain(metrics[name]), float) and not math.isfinite(value):
            return BrokenLoss(str(name), math.isnan(value), step)
    return None


def time_limit_miss(limit: float, elapsed: float, eta: float | None, now: float) -> str | None:
    """A sentence, if a run with `eta` seconds left will last longer than `limit`."""
    if not eta or (over := elapsed + eta - limit) <= 0:
        return None
    return (
        f"The run will miss its time limit of {format_duration(limit)} "
        f"by {format_duration(over)}: it ends at {format_clock(now + eta, now)}."
    )
