"""How near a run is to being stopped early."""

from dataclasses import dataclass

# The soonest end is a bound, and not a best guess: a run that does stop then should not beat it.
# So this share of the estimate is taken off, for a pace that may yet quicken.
MARGIN = 1 / 3


@dataclass(frozen=True)
class Patience:
    """Where an `EarlyStopping` stands.

    Attributes:
        metric: What it watches.
        waited: Its checks since the last improvement.
        limit: Its `patience`: at so many it stops the run.
        first_epoch: The first epoch, from 0, that it checks.
        has_best: Whether it has a value to beat. If not, its next check is an improvement.
    """

    metric: str
    waited: int
    limit: int
    first_epoch: int = 0
    has_best: bool = True

    def soonest_stop(self, completed: int, every: int | tuple[int, ...] = 1) -> int | None:
        """The epochs that are complete at the stop, if none improves; `None` if there is none.

        Args:
            completed: The epochs that it has seen so far.
            every: The period of the epochs that have the metric, or their numbers from 1.
        """
        checks = max(self.limit - self.waited, 1) + (not self.has_best)
        after = max(completed, self.first_epoch)
        if isinstance(every, int):
            return (after // every + checks) * every
        coming = sorted(number for number in every if number > after)
        return coming[checks - 1] if len(coming) >= checks else None
