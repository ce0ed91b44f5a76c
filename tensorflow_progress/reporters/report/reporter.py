"""The periodic report: what it says and when. `text` words it."""

import logging
import math
from collections.abc import Callable, Mapping
from typing import Any

from ...core.formatting import (
    MetricFormatter,
    format_clock,
    format_duration,
    format_share,
    printable,
)
from ...core.intervals import Interval, parse_duration
from ...core.progress import Progress
from ...core.series import first_not_finite
from ...core.steps import Steps
from ...core.values import plain
from ...runtime.logs import VERBATIM, console_logger
from ..protocol import BuiltinReporter
from .text import STARVED, JsonReport, TextReport

DEFAULT_LOGGER = "tensorflow_progress"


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
    prints = True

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

    def start(self, progress: Progress) -> None:
        if progress.plan.task == "fit":
            self._log(self._words.banner(progress, self._facts()))

    def record(self, steps: Steps, step_offset: int, time_offset: float) -> None:
        if "nan" in self._warned:
            return
        broken = first_not_finite(steps, known=())
        if losses := [index for name, index in broken.items() if "loss" in str(name).lower()]:
            step, time, metrics = steps[min(losses)]
            at = Progress(global_step=step_offset + step, wall_time=time + time_offset)
            self._check_losses(metrics, at)

    def update(self, progress: Progress) -> None:
        self._report("progress", progress)

    def end_validation(self, progress: Progress) -> None:
        if progress.validation and progress.plan.validation_unit == "steps":
            self._report("validation", progress)

    def end_epoch(self, progress: Progress) -> None:
        self._report("epoch", progress)

    def finish(self, progress: Progress) -> None:
        self._check_losses(progress.metrics, progress)
        self._log(self._words.summary(progress))

    def _report(self, event: str, progress: Progress) -> None:
        self._log(self._words.report(event, progress))
        validation = progress.validation.prefixed_metrics if progress.validation else {}
        self._check_losses({**progress.metrics, **validation}, progress)
        if (progress.input_wait or 0) >= STARVED:
            message = f"The job is starved: {format_share(progress.input_wait)} waiting for input."
            self._warn_once("starved", message, progress)
        if self._time_limit and progress.eta is not None:
            over = progress.elapsed + progress.eta - self._time_limit
            if over > 0 and progress.eta > 0:
                finish = format_clock(progress.finish_time, progress.wall_time)
                message = (
                    f"The run will miss its time limit of {format_duration(self._time_limit)} "
                    f"by {format_duration(over)}: it ends at {finish}."
                )
                self._warn_once("time_limit", message, progress)

    def _check_losses(self, metrics: Mapping[str, Any], at: Progress) -> None:
        if broken := _broken_loss(metrics):
            self._warn_once("nan", f"{broken} at step {at.global_step}.", at)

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


def _broken_loss(metrics: Mapping[str, Any]) -> str | None:
    """Says which loss is not finite, if one is."""
    for name, raw in metrics.items():
        if "loss" in str(name).lower():
            value = plain(raw)
            if isinstance(value, float) and not math.isfinite(value):
                return f"{printable(str(name))} went {'NaN' if math.isnan(value) else 'infinite'}"
    return None
