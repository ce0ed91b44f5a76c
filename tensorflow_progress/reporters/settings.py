"""Builds the reporters that a callback, a hand-written loop or a session hook asks for."""

import logging
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..alerts.targets import Target, Targets
from ..core.formatting import MetricFormatter
from ..core.intervals import parse_interval, update_interval
from ..runtime.distributed import Role
from .alerts import AlertSettings
from .bar import BarStyle, bar_reporters
from .event_log import DEFAULT_EVERY, EventReporter, LoggedEpochs, Rates
from .protocol import Reporter
from .report.reporter import ReportReporter, parse_time_limit

AlertTargets = Target | list[Target] | tuple[Target, ...] | bool | None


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
    reporters: Sequence[Reporter] = ()
    desc: str | None = None
    alerts: AlertSettings | None = None
    hparams: Mapping[str, Any] | None = None

    def __post_init__(self) -> None:
        check_reporters(self.reporters)
        MetricFormatter(metrics=self.metrics)
        parse_interval(self.log_every, "log_every")
        parse_time_limit(self.time_limit)
        if self.hparams and self.log_dir is None:
            raise ValueError('hparams go into the event files: give a log_dir such as "logs/run1".')
        if self.report is not None:
            parse_interval(self.report, "report")
        elif self.logger or self.json_lines or (self.time_limit and not self.alerts):
            raise ValueError(
                'logger, time_limit and json_lines need a report, such as report="30s".'
            )

    def build(
        self,
        role: Role,
        *,
        evaluation_step: int | None = None,
        facts: Callable[[], Mapping[str, Any]] = dict,
        measure_input: bool = False,
        rates: Rates | None = None,
        epochs: LoggedEpochs | None = None,
    ) -> list[Reporter]:
        """The reporters of a process with this role. They describe the other arguments.

        Raises:
            OSError: If `log_dir` cannot be written.
        """
        formatter = MetricFormatter(metrics=self.metrics)
        reporters: list[Reporter] = []
        if self.bar and role.is_chief:
            reporters += bar_reporters(BarStyle(formatter, desc=self.desc))
        if self.report is not None and role.is_chief:
            report = ReportReporter(
                parse_interval(self.report, "report"),
                logger=self.logger,
                facts=facts,
                formatter=formatter,
                time_limit=parse_time_limit(self.time_limit),
                json_lines=self.json_lines,
                measure_input=measure_input,
            )
            reporters.append(report)
        writes = role.is_chief or (role.is_evaluator and evaluation_step is not None)
        if self.log_dir is not None and writes:
            every = parse_interval(self.log_every, "log_every")
            log = EventReporter(self.log_dir, every, evaluation_step, rates, epochs, self.hparams)
            reporters.append(log)
        if self.alerts:
            reporters += self.alerts.build(role)
        return [*reporters, *self.reporters] if role.is_chief else reporters


def alert_settings(
    alerts: AlertTargets, name: str | None, every: str | None, time_limit: float | str | None
) -> AlertSettings | None:
    """The settings that the `alerts` and `alert_every` of a loop or a hook ask for."""
    if alerts is False or alerts is None:
        if every is not None:
            raise ValueError("alert_every needs alerts, such as alerts=True.")
        return None
    targets = () if alerts is True else alerts if isinstance(alerts, list | tuple) else [alerts]
    return AlertSettings(Targets(targets), name, every, time_limit)


def check_reporters(reporters: Sequence[Reporter]) -> tuple[Reporter, ...]:
    for reporter in reporters:
        if not isinstance(reporter, Reporter):
            raise TypeError(f"A reporter must be an instance of a Reporter; got {reporter!r:.80}.")
        update_interval(reporter.every)
    return tuple(reporters)
