"""`iterations_per_loop`: how much work one call to the device does."""

from typing import Literal, NamedTuple

from ..core.intervals import parse_interval


class IterationsPerLoopCounter(NamedTuple):
    """A number of steps, or of seconds.

    Args:
        value: How many.
        unit: "count" for steps, or "seconds".

    Example:
        >>> assert parse_iterations_per_loop(100) == IterationsPerLoopCounter(100, "count")
    """

    value: int
    unit: Literal["count", "seconds"]


def parse_iterations_per_loop(value: object) -> IterationsPerLoopCounter:
    """Reads a count such as `100` or `"100"`, or a time such as `"30s"`, `"5m"` or `"1h"`.

    Args:
        value: An integer or a string.

    Raises:
        ValueError: For anything else, or for more steps or seconds than an int32 holds.

    Example:
        >>> parse_iterations_per_loop("60m")
        IterationsPerLoopCounter(value=3600, unit='seconds')
    """
    amount, unit = parse_interval(value, "iterations_per_loop")
    return IterationsPerLoopCounter(int(amount), unit)
