"""What the engine tells a display."""

from ..core.intervals import Interval
from ..core.progress import Progress
from ..core.steps import Steps


class Reporter:
    """The base of a display. Each hook does nothing until a subclass overrides it.

    Hooks run one at a time, in order, on a thread of the reporter's own, so a slow one does not
    slow training. If one raises, a message says so once, and later hooks are still called.

    Attributes:
        every: How often `update` is called: a number of steps, a time such as "10s", or `None`.

    Example:
        >>> class Percent(Reporter):
        ...     every = "10s"
        ...     def update(self, progress):
        ...         print(f"{progress.fraction or 0:.0%} done")
        >>> model.fit(x, y, epochs=2, callbacks=[ReporterCallback(Percent())])
    """

    every: int | str | Interval | None = "1s"

    def start(self, progress: Progress) -> None:
        """The run has begun, and no step has ended."""

    def update(self, progress: Progress) -> None:
        """`every` has passed, a hang has begun or ended, or a leak has been found.

        A hand-written loop's metrics are means since the last update.
        """

    def end_validation(self, progress: Progress) -> None:
        """`progress.validation` is complete."""

    def end_epoch(self, progress: Progress) -> None:
        """An epoch has ended, and `progress.metrics` are its results."""

    def finish(self, progress: Progress) -> None:
        """The run has ended, as `progress.outcome` says."""

    def close(self) -> None:
        """Releases what the reporter holds. This comes last in each run."""


class BuiltinReporter(Reporter):
    """A display of our own, with hooks and settings that are not public.

    Attributes:
        name: What messages call this display.
        prints: Whether its lines stand among the program's. To keep them in order, training waits
            for its hooks at the end of an epoch, for as long as they prove quick.
        shows_machine: Whether it wants `Progress.machine`, which takes a thread to sample.
        closing_seconds: How long the end of a run waits for it.
    """

    name = "a display"
    every: int | str | Interval | None = None
    prints = shows_machine = False
    closing_seconds = 2.0

    def wait(self, seconds: float) -> None:
        """`every` has passed, and the run, which has been on for this long, has yet to start."""

    def end_before_start(self, progress: Progress) -> None:
        """Replaces `finish` if `start` never came. `progress` has the outcome, error and time."""

    def record(self, steps: Steps, step_offset: int, time_offset: float) -> None:
        """These training steps have ended. The offsets give global steps and Unix times."""

    def preview_epoch(self, progress: Progress) -> None:
        """An epoch has ended, but `end_epoch` waits for slow callbacks that may add metrics."""
