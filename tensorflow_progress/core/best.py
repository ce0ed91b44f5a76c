"""The best epoch of a run, for every display."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from .direction import higher_is_better
from .metric_names import by_importance, parse_name

_SPLITS = {"validation": 0, "test": 1, "train": 2}  # The order in which they may decide.


@dataclass(frozen=True)
class BestEpoch:
    """The epoch with the best value of the metric that decides.

    Attributes:
        metric: The one that `EarlyStopping` watches, or else the main loss or score, on the
            validation data if there is any.
        value: Its value.
        epoch: From 0, as in Keras.
        metrics: All results of that epoch.
        since: The first epoch that was compared: 0, but after a resume that forgot the others.
    """

    metric: str
    value: float
    epoch: int
    metrics: Mapping[str, Any] = field(default_factory=dict)
    since: int = 0

    @property
    def scope(self) -> str:
        """Words for a best that is not the whole run's, such as ` (since 4)`."""
        return f" (since {self.since + 1})" if self.since else ""


def deciding_metric(names: Iterable[str], watched: str | None = None) -> str | None:
    """Of metrics that have a direction, the one by which epochs are compared."""
    return min(
        by_importance(names),
        key=lambda name: (name != watched, _SPLITS[parse_name(name).split]),
        default=None,
    )


def best_after(
    best: BestEpoch | None,
    epoch: int,
    metrics: Mapping[str, Any],
    directions: Mapping[str, str],
    watched: str | None = None,
    since: int = 0,
) -> BestEpoch | None:
    """The best once another epoch has ended; `None` while no metric has a known direction.

    Args:
        best: The best until now.
        epoch: The epoch that has ended.
        metrics: Its results.
        directions: "min" or "max" for the metrics whose direction the run states.
        watched: The metric that decides, if it is there.
        since: The first epoch of this attempt.
    """
    known = {
        name: higher
        for name, value in metrics.items()
        if isinstance(name, str)
        and isinstance(value, int | float)
        and (higher := higher_is_better(name, directions)) is not None
    }
    # The standing choice competes too, as validation may not run in every epoch.
    name = deciding_metric([*known, *([best.metric] if best else [])], watched) or ""
    if name not in known:
        return best
    value, standing = metrics[name], best if best and best.metric == name else None
    if not math.isfinite(value):
        return standing
    if standing and not (value > standing.value if known[name] else value < standing.value):
        return standing
    return BestEpoch(name, value, epoch, dict(metrics), standing.since if standing else since)
