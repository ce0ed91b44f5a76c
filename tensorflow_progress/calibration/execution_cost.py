"""The arithmetic of calibration: what an execution costs, and which size suits an epoch."""

import math
from collections.abc import Callable
from typing import NamedTuple

# A shorter execution is too noisy to extrapolate from, so probes aim well above it.
_RELIABLE_SECONDS = 0.2
_AIM_SECONDS = 0.3
_GROWTH = 10
# Once an execution lasts this many times the previous one, steps outweigh its overhead.
_MOSTLY_STEPS = 3
# How far from the wanted size one that divides the epoch evenly may be.
_EVEN_TOLERANCE = 0.1


class Cost(NamedTuple):
    """An execution's time in seconds: a fixed overhead, and a time for each step."""

    overhead: float
    per_step: float

    def seconds(self, steps: int) -> float:
        return self.overhead + steps * self.per_step

    def steps_in(self, seconds: float) -> float:
        """How many steps make an execution this long; at least one."""
        return max(1.0, (seconds - self.overhead) / self.per_step)


def measure_cost(
    seconds_of: Callable[[int], float | None], target: float, largest: Callable[[], int]
) -> Cost:
    """Times executions of growing size, until the cost of one that lasts `target` can be told.

    Each size costs a compilation, so there are few. None lasts over about twice the target.

    Args:
        seconds_of: The time of an execution of so many steps; `None` if the data is too short.
        target: Seconds.
        largest: The most steps that an execution can have, as far as is known by now.
    """
    size, seconds = 1, seconds_of(1)
    if seconds is None:
        raise ValueError("The training data holds no batch.")
    cost = Cost(0.0, seconds)
    while seconds < target and size < largest():
        grown = size * min(max(_GROWTH, _AIM_SECONDS / seconds), target / seconds)
        next_size = min(max(round(grown), 2 * size), largest())
        next_seconds = seconds_of(next_size)
        if next_seconds is None:
            break
        # Noise can make the slope negative, so keep it within 1-100% of the mean time per step.
        slope = (next_seconds - seconds) / (next_size - size)
        per_step = min(max(slope, next_seconds / next_size / 100), next_seconds / next_size)
        cost = Cost(next_seconds - per_step * next_size, per_step)
        reliable = next_seconds >= max(_RELIABLE_SECONDS, _MOSTLY_STEPS * seconds)
        if reliable or next_seconds >= 0.9 * target:
            break
        size, seconds = next_size, next_seconds
    return cost


def fitting_size(wanted: float, largest: int, epoch_steps: int | None, must_divide: int) -> int:
    """The size nearest to `wanted` that is at most `largest` and divides `must_divide`.

    With nothing to divide (0), it prefers a size that leaves no short execution at the end of
    an epoch of `epoch_steps`, since JAX runs that one step by step.
    """
    wanted = min(wanted, largest)
    if must_divide:
        small = [n for n in range(1, math.isqrt(must_divide) + 1) if must_divide % n == 0]
        divisors = [n for n in (*small, *(must_divide // n for n in small)) if n <= largest]
        return min(divisors, key=lambda n: abs(n - wanted))
    if epoch_steps:
        even = epoch_steps // max(1, round(epoch_steps / wanted))
        if even <= largest and abs(even - wanted) <= _EVEN_TOLERANCE * wanted:
            return even
    return round(wanted)
