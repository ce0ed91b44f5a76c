"""What a run's log says, whoever wrote it and whenever it is read."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core.progress import Outcome
from .attempts import Attempts
from .points import Floats, Integers, Points

MAX_EPOCH = 2**31


class EpochColumns(NamedTuple):
    """The epochs that a log shows.

    Attributes:
        numbers: Each one's number, from 1.
        last_steps: Where each ends among the steps of `History.series`.
        seconds: Each one's duration, or NaN.
        wall_times: When each ended or, if it has not, when it last logged.
    """

    numbers: Integers
    last_steps: NDArray[Any]
    seconds: Floats
    wall_times: Floats

    def with_one_in_progress(self, number: int, seconds: float, time: float) -> "EpochColumns":
        """The columns with one more row, for a log whose steps are 0-based epochs."""
        row = number, number - 1, seconds, time
        return EpochColumns(*(np.append(*pair) for pair in zip(self, row, strict=True)))


NO_EPOCHS = EpochColumns(np.empty(0, np.int64), np.empty(0), np.empty(0), np.empty(0))


@dataclass
class History:
    """A run as of its latest point.

    Attributes:
        patience: The run counts as alive until it has been silent for this many seconds.
        series: Each metric's points, by step, after restarts.
        batch_series: Keras's running means within epochs. Their `steps` are epochs done.
        in_progress: The latest of those, if they are from an epoch that has not ended.
        directions: "min" or "max" for each metric whose direction the run stated.
        final: Metrics from evaluations after training.
        epochs: `None` for a log that has none.
        epochs_done: With the fraction of the one in progress.
        epochs_at_steps: Some steps and the epochs done at each, where the log states them.
        first_epoch: What the log calls the first epoch of a run: 0 or 1.
        steps_done: `step`, or one more where the log counts from 0.
        steps_unlogged: How many more steps may have been done since the last that was logged.
        eta: The time left that the run itself logged, as of `last_time`.
        soonest_eta: The same until its soonest early stop, if it can have one.
        error: The exception that it said it failed with.
        hung_for: How long no step had ended as of `last_time`, if it then said that it was hung.
        nan_steps: The global step at which each of `batch_series` was first not finite.
        says_how_it_ends: Whether the run is known to write an `outcome`.
        attempts: Its restarts, and those of earlier runs in its folder.
        earlier: Reads those earlier runs, oldest first.
        has_dates: Whether the times of its points are Unix times. A CSV log's only give an order.
    """

    start: float | None
    last_time: float | None
    patience: float
    elapsed: float | None = 0.0
    series: dict[str, Points] = field(default_factory=dict)
    batch_series: dict[str, Points] = field(default_factory=dict)
    in_progress: dict[str, float] = field(default_factory=dict)
    directions: dict[str, str] = field(default_factory=dict)
    final: dict[str, float] = field(default_factory=dict)
    epochs: EpochColumns | None = None
    epochs_done: float = 0.0
    epochs_at_steps: tuple[Integers, Floats] | None = None
    first_epoch: int = 0
    seconds_per_epoch: float | None = None
    step: int | None = None
    steps_done: int | None = None
    steps_unlogged: int = 0
    seconds_per_step: float | None = None
    total_epochs: int | None = None
    total_steps: int | None = None
    eta: float | None = None
    soonest_eta: float | None = None
    outcome: Outcome | None = None
    error: str | None = None
    hung_for: float | None = None
    nan_steps: dict[str, int] = field(default_factory=dict)
    says_how_it_ends: bool = False
    has_dates: bool = True
    hparams: dict[str, Any] = field(default_factory=dict)
    attempts: Attempts | None = None
    earlier: "Callable[[], list[History]]" = list

    @property
    def started_over(self) -> bool:
        """Whether it replaced an earlier run in its folder."""
        return bool(self.attempts and self.attempts.first_alive)
