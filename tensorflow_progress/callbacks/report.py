"""The periodic report as a Keras callback."""

import logging
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from typeguard import typechecked

from ..core.formatting import MetricFormatter
from ..core.intervals import parse_interval
from ..core.progress import Task
from ..framework import model_facts
from ..framework.keras_package import keras
from ..reporters.protocol import Reporter
from ..reporters.report.reporter import parse_time_limit
from ..reporters.settings import DisplaySettings
from ..runtime.distributed import Role
from .base import ProgressCallback, register
from .input_wait import InputTimer
from .relay import Relay


@register
class TrainingReport(ProgressCallback, keras.callbacks.ProgbarLogger):
    """Logs a banner, a line every so often and after each epoch, and a closing summary.

    Only the chief reports. Keras adds no bar of its own beside it, which would run into its lines.

    Args:
        every: A number of steps, or a time such as "30s".
        logger: A logger or its name. By default lines go to stdout, or to the program's own
            logging if that is set up for INFO.
        metrics: The names of the metrics to show, in order, or patterns such as "*loss".
        measure_input: Whether to measure the wait for input, by timing each fetch of a batch.
        time_limit: Seconds from the start of `fit`, or a time such as "4h". If the run will
            take longer, the report says so once.
        json_lines: Whether to log one JSON object a line instead of text.

    Raises:
        typeguard.TypeCheckError: If an argument has the wrong type.
        ValueError: If `every` or `time_limit` is not valid.

    Example:
        >>> logger = init_logger("train", "train.log")
        >>> model.fit(x, y, callbacks=[TrainingReport("1m", logger=logger)])
    """

    @typechecked
    def __init__(
        self,
        every: int | np.integer[Any] | str = "30s",
        *,
        logger: logging.Logger | str | None = None,
        metrics: Sequence[str] | None = None,
        measure_input: bool = False,
        time_limit: float | str | None = None,
        json_lines: bool = False,
    ) -> None:
        super().__init__()
        parse_interval(every, "every")
        parse_time_limit(time_limit)
        MetricFormatter(metrics=metrics)
        self.every = every if isinstance(every, str) else int(every)
        self.logger = logger.name if isinstance(logger, logging.Logger) else logger
        self.metrics = None if metrics is None else list(metrics)
        self.measure_input = measure_input
        self.time_limit = time_limit
        self.json_lines = json_lines

    def _reporters(self, task: Task, role: Role) -> list[Reporter]:
        settings = DisplaySettings(
            bar=False,
            report=self.every,
            logger=self.logger,
            metrics=self.metrics,
            time_limit=self.time_limit,
            json_lines=self.json_lines,
        )
        facts = partial(model_facts.banner_facts, self.model)
        return settings.build(role, facts=facts, measure_input=self.measure_input)

    def _begin(self, task: Task) -> Relay:
        relay = super()._begin(task)
        # On every worker, so that all of them run the same graph.
        if self.measure_input and task == "fit" and self.model is not None:
            timer = InputTimer(self.model, relay.engine.fetch)
            timer.start()
            relay.cleanups.callback(timer.close)
        return relay
