"""Which displays a hand-written loop or a session hook has."""

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass

from ..core.formatting import MetricFormatter
from ..core.intervals import parse_interval
from ..runtime.distributed import current_role
from .bar import BarReporter, BarStyle
from .event_log import DEFAULT_EVERY, EventReporter
from .protocol import Reporter
from .report.reporter import ReportReporter, parse_time_limit


@dataclass(frozen=True)
class DisplaySettings:
    """`Monitor` describes the settings.

    Raises:
        ValueError: If an interval or the time limit is not valid.
    """

    bar: bool = True
    report: int | str | None = None
    log_dir: str | os.PathLike[str] | None = None
    log_every: int | str = DEFAULT_EVERY
    logger: logging.Logger | str | None = None
    metrics: Sequence[str] | None = None
    time_limit: float | str | None = None
    json_lines: bool = False

    def __post_init__(self) -> None:
        MetricFormatter(metrics=self.metrics)
        parse_interval(self.log_every, "log_every")
        parse_time_limit(self.time_limit)
        if self.report is not None:
            parse_interval(self.report, "report")
        elif self.logger or self.time_limit or self.json_lines:
            raise ValueError(
                'logger, time_limit and json_lines need a report, such as report="30s".'
            )

    def reporters(self, evaluation_step: int | None = None) -> list[Reporter]:
        """This process's reporters; `evaluation_step` is for a run that only evaluates.

        Raises:
            OSError: If `log_dir` cannot be written.
        """
        role, formatter = current_role(), MetricFormatter(metrics=self.metrics)
        reporters: list[Reporter] = []
        if self.bar and role.is_chief:
            reporters.append(BarReporter(BarStyle(formatter)))
        if self.report is not None and role.is_chief:
            report = ReportReporter(
                parse_interval(self.report, "report"),
                logger=self.logger,
                formatter=formatter,
                time_limit=parse_time_limit(self.time_limit),
                json_lines=self.json_lines,
            )
            reporters.append(report)
        writes = role.is_chief or (role.is_evaluator and evaluation_step is not None)
        if self.log_dir is not None and writes:
            every = parse_interval(self.log_every, "log_every")
            reporters.append(EventReporter(self.log_dir, every, evaluation_step))
        return reporters
