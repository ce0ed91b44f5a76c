"""Means over a stretch of a run, such as the one since a display last spoke."""

from collections.abc import Mapping
from typing import Any

from .progress import FETCH, ITERATION
from .series import Means

Totals = Mapping[str, tuple[float, int]]  # Seconds and calls of each timed block, so far.


class Window:
    """The stretch of a run from the moment at which the timings stood at `totals`."""

    def __init__(self, totals: Totals) -> None:
        self._before = dict(totals)
        self.means = Means()

    def measured(self, totals: Totals) -> dict[str, Any]:
        """The `Progress` fields that describe the stretch up to `totals`."""
        seconds, timings = {}, {}
        for name, (total, calls) in totals.items():
            total_before, calls_before = self._before.get(name, (0.0, 0))
            if calls > calls_before:
                seconds[name] = total - total_before
                timings[name] = seconds[name] / (calls - calls_before)
        fields: dict[str, Any] = {"timings": timings}
        if FETCH in seconds and seconds.get(ITERATION):
            fields["input_wait"] = min(1.0, seconds[FETCH] / seconds[ITERATION])
        if means := self.means.result():
            fields["metrics"] = means
        return fields
