"""The event log as a Keras callback."""

import os
from typing import Any

import numpy as np
from typeguard import typechecked

from ..core.intervals import parse_interval
from ..core.progress import Task
from ..framework import model_facts
from ..reporters.event_log import DEFAULT_EVERY, EventReporter
from ..reporters.protocol import Reporter
from ..runtime.distributed import Role
from .base import ProgressCallback, register


@register
class EventSummaryWriter(ProgressCallback):
    """Writes metrics and progress for TensorBoard and `tensorflow-progress status`.

    The folders and tags are those of `keras.callbacks.TensorBoard`. Each `fit` or `evaluate`
    opens new files, on the chief or an evaluator alone, and fails at once if it cannot.

    Args:
        log_dir: A path or an fsspec URL.
        every: How often a step's metrics are written: a number of steps, or a time such as
            "10s". With 1, every step is.

    Raises:
        typeguard.TypeCheckError: If an argument has the wrong type.
        ValueError: If `log_dir` is empty, or `every` is not valid.

    Example:
        >>> model.fit(x, y, epochs=10, callbacks=[EventSummaryWriter("logs/run1")])
    """

    @typechecked
    def __init__(
        self, log_dir: str | os.PathLike[str], every: int | np.integer[Any] | str = DEFAULT_EVERY
    ) -> None:
        super().__init__()
        self.log_dir = os.fspath(log_dir)
        if not self.log_dir.strip():
            raise ValueError('log_dir is empty; give a folder such as "logs/run1".')
        parse_interval(every, "every")
        self.every = every if isinstance(every, str) else int(every)

    def _reporters(self, task: Task, role: Role) -> list[Reporter]:
        evaluates = task == "evaluate"
        if task == "predict" or not (role.is_chief or (role.is_evaluator and evaluates)):
            return []
        step = model_facts.first_global_step(self.model, 0, None) if evaluates else None
        every = parse_interval(self.every, "every")
        return [EventReporter(self.log_dir, every, step, self._learning_rate)]

    def _learning_rate(self) -> float | None:
        return model_facts.learning_rate(self.model)
