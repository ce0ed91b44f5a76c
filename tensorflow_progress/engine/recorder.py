"""Passes steps on, in batches, to the displays that want each one."""

import math
from collections.abc import Callable

from ..core.executions import Executions
from ..core.steps import Steps
from ..core.tracker import Tracker
from .displays import Displays

# A batch is due when it has this many steps or is this old. It is ripe a little sooner, and is
# then recorded if the engine is at work anyway.
BATCH_STEPS = 4096
_BATCH_SECONDS, _RIPE_SECONDS = 0.6, 0.45


class Recorder:
    """Holds the steps that the tracker has had and the displays have not.

    Args:
        displays: Whom to tell.
        clock: The clock of the steps' times.
        wall_clock: Unix time.
        executions: For a loop that reports its steps as Keras 3 does.
    """

    def __init__(
        self,
        displays: Displays,
        clock: Callable[[], float],
        wall_clock: Callable[[], float],
        executions: Executions | None,
    ) -> None:
        self._displays = displays
        self._clock, self._wall_clock = clock, wall_clock
        self._executions = executions
        self._waiting, self._recorded_at = Steps(), -math.inf

    @property
    def due_time(self) -> float:
        return self._recorded_at + _BATCH_SECONDS

    def is_ripe(self, now: float) -> bool:
        return now - self._recorded_at >= _RIPE_SECONDS or len(self._waiting) >= BATCH_STEPS

    def add(self, steps: Steps, total: int | None) -> None:
        """Takes steps of an epoch that is expected to have `total`."""
        if self._displays.any_records:
            ready = self._executions.release(steps, total) if self._executions else steps
            self._waiting.extend(ready)

    def record(self, tracker: Tracker) -> None:
        steps, self._waiting, self._recorded_at = self._waiting, Steps(), self._clock()
        if steps:
            time_offset = self._wall_clock() - self._clock()
            self._displays.tell_all("record", steps, tracker.step_offset, time_offset)

    def end_epoch(self, tracker: Tracker) -> None:
        """Records all that is left of an epoch, or of a run."""
        if self._executions:
            self._waiting.extend(self._executions.end_epoch(tracker.step))
        self.record(tracker)
