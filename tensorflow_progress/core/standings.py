"""How the epochs of a run compare so far."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from .best import BestEpoch, best_after
from .patience import Patience
from .progress import VALIDATION_PREFIX, Plan
from .values import plain


class Standings:
    """The best epoch and the soonest early stop. The methods read tensors and users' callbacks.

    Args:
        best: The best epoch of earlier attempts.
        read_patience: Tells where each `EarlyStopping` of the run stands now.

    Attributes:
        patience: Of the `EarlyStopping` that may stop the run first.
        soonest_stop: The epochs that are complete then, if that is fewer than planned.
    """

    def __init__(
        self,
        best: BestEpoch | None = None,
        read_patience: Callable[[], Sequence[Patience]] = tuple,
    ) -> None:
        self.best = self._best_before = best
        self.read_patience = read_patience
        self.patience: Patience | None = None
        self.soonest_stop: int | None = None
        self._epoch: int | None = None
        self._seen: set[str] = set()
        self._validated = False

    def judge(
        self, plan: Plan, epoch: int, metrics: Mapping[str, Any], directions: Mapping[str, str]
    ) -> None:
        """Takes an epoch's results. It may be called again for the same epoch, with more."""
        if epoch != self._epoch:
            self._epoch, self._best_before = epoch, self.best
        results = {name: plain(value) for name, value in dict(metrics).items()}
        self._seen.update(results)
        self._validated |= any(str(name).startswith(VALIDATION_PREFIX) for name in results)
        patiences = self.read_patience()
        watched = patiences[0].metric if patiences else None
        since = plan.initial_epoch
        self.best = best_after(self._best_before, epoch, results, directions, watched, since)
        if shown := self.patience:
            self.patience = next((one for one in patiences if one.metric == shown.metric), shown)

    def look_ahead(self, plan: Plan, completed: int) -> None:
        """Finds the soonest stop, once every callback has heard of this many epochs."""
        stops = []
        for patience in self.read_patience():
            on_validation = patience.metric.startswith(VALIDATION_PREFIX)
            every = plan.validate_every if on_validation else 1
            was_due = self._validated if on_validation and every else self._epoch is not None
            # One that watches a metric which is not there never stops the run.
            if patience.metric in self._seen or not was_due:
                stop = patience.soonest_stop(completed, every or 1)
                stops.append((stop or plan.epochs or 0, patience))
        stop, self.patience = min(stops, key=lambda pair: pair[0], default=(0, None))
        self.soonest_stop = stop if 0 < stop < (plan.epochs or 0) else None
