"""The periodic report: what it says and when. `text` words it."""

import logging
import time
from collections.abc import Callable, Mapping
from typing import Any
from weakref import WeakSet

from ...core.formatting import MetricFormatter, format_share
from ...core.hangs import FIRST_SECONDS, format_hang
from ...core.intervals import Interval, parse_duration
from ...core.progress import Progress
from ...core.steps import Steps
from ...core.troubles import broken_loss_at, broken_loss_in, time_limit_miss
from ...runtime.logs import VERBATIM, console_logger
from ...runtime.training_thread import TrainingThread
from ..protocol import BuiltinReporter
from .text import STARVED, JsonReport, TextReport

DEFAULT_LOGGER = "tensorflow_progress"
_STACK_FRAMES = 12
#: The reports of the training runs in progress, whichever callback they belong to.
live_reports: "WeakSet[ReportReporter]" = WeakSet()


def parse_time_limit(value: float | str | None) -> float | None:
    """Seconds, as `parse_duration` reads them, or `None` for no limit."""
    return None if value is None else parse_duration(value, "time_limit")


class ReportReporter(BuiltinReporter):
    """Logs a banner, a line every so often and after each epoch, warnings, and a summary.

    Args:
        every: How often to report.
        logger: The logger or its name. If it would print nothing, lines go to stdout.
        facts: Gives the banner's rows, before the plan.
        formatter: Chooses and formats the metrics.
        time_limit: Seconds from the start within which the run has to end.
        json_lines: Whether to log JSON objects instead of text.
        measure_input: Whether the user asked for the wait for input, and so should hear of none.
    """

    name = "the training report"
    prints = shows_machine = True

    def __init__(
        self,
        every: Interval,
        *,
        logger: logging.Logger | str | None = None,
        facts: Callable[[], Mapping[str, Any]] = dict,
        formatter: MetricFormatter | None = None,
        time_limit: float | None = None,
        json_lines: bool = False,
        measure_input: bool = False,
    ) -> None:
        self.every = every
        self._logger = _usable_logger(logger, json_lines)
        self._facts = facts
        self._time_limit = time_limit
        self._verbatim = json_lines
        formatter = formatter or MetricFormatter()
        self._words = JsonReport(formatter) if json_lines else TextReport(formatter, measure_input)
        self._warned: set[str] = set()
        self._thread = TrainingThread()

    def wait(self, seconds: float) -> None:
        if seconds > FIRST_SECONDS:
            self._check_hang(Progress(wall_time=time.time(), hung_for=seconds))

    def start(self, progress: Progress) -> None:
        if progress.plan.task == "fit":
            live_reports.add(self)
            self._log(self._words.banner(progress, self._facts()))

    def record(self, steps: Steps, step_offset: int, time_offset: float) -> None:
        if "nan" not in self._warned and (broken := broken_loss_in(steps, step_offset)):
            step = broken.step or 0
            when = steps.times[steps.numbers.index(step - step_offset)] + time_offset
            self._warn_once("nan", f"{broken}.", Progress(global_step=step, wall_time=when))

    def update(self, progress: Progress) -> None:
        self._report("progress", progress)

    def end_validation(self, progress: Progress) -> None:
        if progress.validation and progress.plan.validation_unit == "steps":
            self._report("validation", progress)

    def end_epoch(self, progress: Progress) -> None:
        self._report("epoch", progress)

    def finish(self, progress: Progress) -> None:
        live_reports.discard(self)
        self._check_losses(progress)
        self._log(self._words.summary(progress))

    def _report(self, event: str, progress: Progress) -> None:
        self._log(self._words.report(event, progress))
        self._check_losses(progress)
        if (progress.input_wait or 0) >= STARVED:
            message = f"The job is starved: {format_share(progress.input_wait)} waiting for input."
            self._warn_once("starved", message, progress)
        times = progress.elapsed, progress.eta, progress.wall_time
        if self._time_limit and (miss := time_limit_miss(self._time_limit, *times)):
            self._warn_once("time_limit", miss, progress)
        if progress.leak:
            self._warn_once("memory", str(progress.leak), progress)
        self._check_hang(progress)

    def _check_hang(self, progress: Progress) -> None:
        if progress.hung_for is None:
            self._warned.discard("hung")
        elif "hung" not in self._warned:
            news = f"The run seems hung: {format_hang(progress.hung_for)}. Training stands at:"
            self._warn_once(
                "hung", "\n  ".join([news, *self._thread.stack(_STACK_FRAMES)]), progress
            )

    def _check_losses(self, progress: Progress) -> None:
        if broken := broken_loss_at(progress):
            self._warn_once("nan", f"{broken}.", progress)

    def _warn_once(self, kind: str, message: str, at: Progress) -> None:
        if kind not in self._warned:
            self._warned.add(kind)
            self._log(self._words.warning(kind, message, at), logging.WARNING)

    def _log(self, lines: list[str], level: int = logging.INFO) -> None:
        for line in lines:
            self._logger.log(level, line, extra={VERBATIM: self._verbatim})


def _usable_logger(given: logging.Logger | str | None, json_lines: bool) -> logging.Logger:
    logger = (
        given if isinstance(given, logging.Logger) else logging.getLogger(given or DEFAULT_LOGGER)
    )
    if given or logger.handlers:
        usable = logger.hasHandlers()
    else:  # The program's root handlers serve if they take INFO, but would put a prefix on JSON.
        usable = logger.hasHandlers() and logger.isEnabledFor(logging.INFO) and not json_lines
    return logger if usable else console_logger(logger.name)
