"""How much of a log's wall time was training, and what pace that shows."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.pace import Pace
from .attempts import Marks
from .log_file import PAUSE_SECONDS
from .points import Floats

# A gap within one attempt is a pause if it is over `PAUSE_SECONDS` and this many times the usual.
_PAUSE_FACTOR = 5
_LONGEST_VALIDATION = 4 * 3600  # A longer gap is downtime even if it recurs, as nights do.
_HEADER_SECONDS = 5  # A header this close to the first point may have been written with it.
_PACE_SAMPLES = 60  # More are pooled, so that no Python work is done for each point.


def training_seconds(marks: Marks, first_units: float | None = None, usual: float = 0) -> Floats:
    """The time that led up to each mark, without downtime.

    Where the log does not show it (over a pause, after the clock was set back, or in a file whose
    header was written with its first point) it is what as many steps took elsewhere, or 0.

    Args:
        marks: The marks.
        first_units: The steps before the first mark. By default, no more than after it.
        usual: A silence up to this long is no pause.
    """
    steps, times, _ = marks.points
    seconds = np.diff(times, prepend=math.nan)
    units = np.diff(steps.astype(float), prepend=-1)
    units[0] = first_units or min(max(units[0], 0), units[:2][-1])
    measured = seconds >= 0
    measured[marks.begins] = marks.lead > _HEADER_SECONDS
    seconds[marks.begins] = times[marks.begins] - marks.opened
    if not measured.any():
        return np.fmax(seconds, 0)
    expected = units * median(seconds[measured] / np.maximum(units[measured], 1))
    seconds = np.where(measured | (seconds >= 0.1 * expected), seconds, expected)

    # A long gap is a pause, unless it recurs (as validation does) or is next to another long gap
    # (the pace has slowed).
    recurring = min(_PAUSE_FACTOR * _recurring_gap(seconds), _LONGEST_VALIDATION)
    limit = max(PAUSE_SECONDS, usual, recurring)
    long = (seconds > limit) & (seconds > _PAUSE_FACTOR * expected)
    long[0] = False
    pause = long & ~np.roll(long, 1) & ~np.roll(long, -1)
    return np.where(pause, expected, seconds)


def _recurring_gap(seconds: Floats) -> float:
    """The longest gap between points, ignoring up to three outliers."""
    index = max(len(seconds) - 1 - min(max(len(seconds) // 3, 1), 3), 0)
    return float(np.partition(seconds, index)[index])


def median(values: NDArray[Any]) -> float:
    """The lower median, so that of two gaps, one of them a pause, it is the other."""
    middle = (len(values) - 1) // 2
    return float(np.partition(values, middle)[middle])


def pace(seconds: Floats, units: NDArray[Any]) -> float | None:
    """The seconds that one more unit of work takes, by the live bar's estimator."""
    if len(seconds) > _PACE_SAMPLES:
        groups = np.arange(_PACE_SAMPLES) * len(seconds) // _PACE_SAMPLES
        seconds, units = np.add.reduceat(seconds, groups), np.add.reduceat(units, groups)
    estimator = Pace()
    for sample in zip(seconds.tolist(), units.tolist(), strict=True):
        estimator.add(*sample)
    return estimator.seconds_per_unit or None
