"""The mean time of steps and of timed blocks, over a stretch of a run."""

from collections.abc import Mapping
from typing import Any

from .progress import FETCH, ITERATION

Totals = Mapping[str, tuple[float, int]]  # Seconds and calls of each timed block, so far.


def timings_between(before: Totals, after: Totals) -> dict[str, Any]:
    """The fields `timings` and `input_wait` of a `Progress`."""
    seconds, timings = {}, {}
    for name, (total, calls) in after.items():
        total_before, calls_before = before.get(name, (0.0, 0))
        if calls > calls_before:
            seconds[name] = total - total_before
            timings[name] = seconds[name] / (calls - calls_before)
    input_wait = None
    if FETCH in seconds and seconds.get(ITERATION):
        input_wait = min(1.0, seconds[FETCH] / seconds[ITERATION])
    return {"timings": timings, "input_wait": input_wait}
