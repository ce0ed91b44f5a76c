"""What the engine tells a display."""

import math

from ..core.intervals import Interval
from ..core.progress import Progress
from ..core.steps import Steps


class Reporter:
    """A display of one run. Each hook does nothing until a subclass says otherwise.

    The engine calls one hook at a time, from any thread. If one raises, the engine says so,
    closes the reporter and goes on without it.

    Attributes:
        name: What users call this display.
        every: How often `update` is wanted.
    """

    name: str
    every = Interval(math.inf, "seconds")

    def wait(self, seconds: float) -> None:
        """`every` has passed, and the run, which has been on for this long, has yet to start."""

    def start(self, progress: Progress) -> None:
        """The run has begun, and no step has ended."""

    def record(self, steps: Steps, step_offset: int, time_offset: float) -> None:
        """These training steps have ended. The offsets give global steps and Unix times."""

    def update(self, progress: Progress) -> None:
        """`every` has passed. Raw metrics and timings are means since the last update."""

    def rest_after(self, seconds: float) -> float:
        """How much longer than `every` to wait, after an update that took this long."""
        return 0.0

    def end_validation(self, progress: Progress) -> None:
        """`progress.validation` is complete."""

    def end_epoch(self, progress: Progress) -> None:
        """An epoch has ended. Raw metrics and timings are its means."""

    def finish(self, progress: Progress) -> None:
        """The run has ended, in whatever way."""

    def close(self) -> None:
        """Releases what the reporter holds. This comes last, and always."""
