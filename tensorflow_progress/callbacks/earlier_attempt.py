"""What a display carries over to a resumed run: the global step, the pace and the best epoch."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

from ..core.best import BestEpoch
from ..core.progress import Progress


@dataclasses.dataclass(frozen=True)
class EarlierAttempt:
    """Where a run stood after its last complete epoch.

    Attributes:
        epoch_steps: The length of that epoch.
        epoch_seconds: The usual time of an epoch, with its validation.
    """

    completed_epochs: int
    global_step: int
    epoch_steps: int | None
    epoch_seconds: float | None
    best: BestEpoch | None

    @classmethod
    def of(cls, at: Progress) -> "EarlierAttempt | None":
        """`None` unless `at` is of a `fit` that has completed an epoch."""
        if at.plan.task != "fit" or not at.completed_epochs:
            return None
        in_epoch = at.epoch == at.completed_epochs
        seconds = 1 / at.epochs_per_second if at.epochs_per_second else at.plan.epoch_seconds
        step = at.global_step - at.step * in_epoch
        return cls(at.completed_epochs, step, at.steps, seconds, at.best)

    def to_state(self) -> dict[str, Any]:
        state = dict(vars(self))
        if self.best:
            metrics = {n: v for n, v in self.best.metrics.items() if isinstance(v, int | float)}
            state["best"] = {**vars(self.best), "metrics": metrics}
        return state

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> "EarlierAttempt":
        """Raises a `ValueError` if `to_state` cannot have given this, as in a stranger's file."""
        match state:
            case {
                "completed_epochs": int(epochs),
                "global_step": int(step),
                "epoch_steps": int() | None as steps,
                "epoch_seconds": float() | None as seconds,
                "best": best,
            } if _in_range(epochs, step, steps or 0, seconds or 0):
                return cls(epochs, step, steps, seconds, None if best is None else _best(best))
        raise ValueError("its state is broken")


def _best(state: Any) -> BestEpoch:
    match state:
        case {
            "metric": str(metric),
            "value": int() | float() as value,
            "epoch": int(epoch),
            "metrics": dict(metrics),
            "since": int(since),
        } if _in_range(epoch, since) and math.isfinite(value):
            return BestEpoch(metric, value, epoch, metrics, since)
    raise ValueError("its best epoch is broken")


def _in_range(*numbers: float) -> bool:
    return all(0 <= number < 2**53 for number in numbers)
