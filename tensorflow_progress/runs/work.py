"""The time left in a logged run. The summary and the JSON view both ask here."""

from typing import NamedTuple

#: An epoch that has not ended never counts as more done than this, however long it has taken.
MAX_SHARE = 0.99


class Work(NamedTuple):
    """A run's progress in one unit, epochs or steps.

    Attributes:
        total: The user's total, or else the run's own.
        planned: The run's own total.
        seconds_each: The pace, from the live bar's estimator.
        logged_eta: The time left that the live bar last wrote, which is for `planned`.
    """

    done: float
    total: int | None
    planned: int | None
    seconds_each: float | None
    logged_eta: float | None = None

    @property
    def fraction(self) -> float | None:
        if self.total is None:
            return None
        return 1.0 if self.done >= self.total else max(self.done, 0) / max(self.total, 1)

    @property
    def seconds_left(self) -> float | None:
        """The run's own estimate, scaled if the user has another total; else from its pace."""
        logged = self.logged_eta if self.logged_eta and self.logged_eta > 0 else None
        if self.total is None:
            return logged
        left = max(self.total - self.done, 0)
        if logged and self.planned and self.planned > self.done:
            return logged * left / (self.planned - self.done)
        return left * self.seconds_each if self.seconds_each else None
