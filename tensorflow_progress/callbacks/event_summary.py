"""The event log as a Keras callback."""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from typeguard import typechecked

from ..core.intervals import parse_interval
from ..core.progress import Task
from ..events.hparams import check_hparams
from ..framework.learning_rates import LearningRates
from ..framework.tuner import current_trial
from ..reporters.event_log import DEFAULT_EVERY, LoggedEpochs, SavedEpoch, absolute
from ..reporters.protocol import Reporter
from ..reporters.settings import DisplaySettings
from ..runtime.distributed import Role
from ..runtime.streams import say_failure
from .base import ProgressCallback, register
from .global_step import first_global_step
from .relay import Logs

_logs: "WeakKeyDictionary[Any, dict[str, LoggedEpochs]]" = WeakKeyDictionary()


@register
class EventSummaryWriter(ProgressCallback):
    """Writes metrics and progress for TensorBoard and `tensorflow-progress status`.

    The folders and tags are those of `keras.callbacks.TensorBoard`. Each `fit` or `evaluate`
    opens new files, on the chief or an evaluator alone, and fails at once if it cannot. Under
    KerasTuner, each trial logs to `log_dir/<trial>/execution<n>` with its hyperparameters.

    Args:
        log_dir: A path or an fsspec URL.
        every: How often a step's metrics are written: a number of steps, or a time such as
            "10s". With 1, every step is.
        hparams: The run's hyperparameters, for `compare` and TensorBoard's HParams page. Nested
            mappings get names such as `adam/lr`, and other objects become text.

    Raises:
        typeguard.TypeCheckError: If an argument has the wrong type.
        ValueError: If `log_dir` is empty, or `every` or `hparams` is not valid.

    Example:
        >>> model.fit(x, y, epochs=10, callbacks=[EventSummaryWriter("logs/run1")])
    """

    @typechecked
    def __init__(
        self,
        log_dir: str | os.PathLike[str],
        every: int | np.integer[Any] | str = DEFAULT_EVERY,
        *,
        hparams: Mapping[Any, Any] | None = None,
    ) -> None:
        super().__init__()
        self.log_dir = os.fspath(log_dir)
        if not self.log_dir.strip():
            raise ValueError('log_dir is empty; give a folder such as "logs/run1".')
        parse_interval(every, "every")
        self.every = every if isinstance(every, str) else int(every)
        self.hparams = None if hparams is None else check_hparams(hparams)

    def _forget_run(self) -> None:
        super()._forget_run()
        self._rates: LearningRates | None = None
        self._epoch_start = self._execution_start = 0
        self._new_epoch = False

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_rates": None}

    def _reporters(self, task: Task, role: Role) -> list[Reporter]:
        if task == "predict":
            return []
        log_dir, hparams = self.log_dir, self.hparams or {}
        if trial := current_trial(log_dir):
            log_dir, hparams = trial.log_dir, hparams | check_hparams(trial.hparams)
        settings = DisplaySettings(
            bar=False, log_dir=log_dir, log_every=self.every, hparams=hparams
        )
        if task == "evaluate":
            return settings.build(role, evaluation_step=first_global_step(self.model))
        if self.model is None or not role.is_chief:
            return settings.build(role)
        self._rates = LearningRates(self.model)
        return settings.build(role, rates=self._rates.at, epochs=_logged(self.model, log_dir))

    def on_epoch_begin(self, epoch: int, logs: Logs = None) -> None:
        super().on_epoch_begin(epoch, logs)
        if self._rates and self._relay:
            self._new_epoch = True
            self._epoch_start = self.progress.global_step
            if self._train_step and self._relay.call.has_batch_hooks_of_users():
                self._relay.call.call_hooks_in_step()
                self._train_step = partial(self._step_with_rates, self._train_step)

    def on_train_batch_begin(self, batch: int, logs: Logs = None) -> None:
        self._execution_start = batch
        if self._new_epoch:
            self._new_epoch = False
            self._note_rates(LearningRates.begin_epoch, self._epoch_start)

    def _step_with_rates(self, step: Callable[..., None], number: int, logs: Logs) -> None:
        first_step = self._epoch_start + self._execution_start + 1
        self._note_rates(LearningRates.end_execution, first_step)
        step(number, logs)

    def ended_epoch(self) -> list[Any] | None:
        """For a checkpoint, what the log gets of the epoch that has ended, besides its logs."""
        at = self.progress
        if at.epoch is None:
            return None
        index = _logged(self.model, self.log_dir).offset + at.epoch
        rates = self._rates.latest(at.global_step) if self._rates else {}
        return [index, at.global_step, at.epoch_elapsed, at.wall_time, rates]

    def restore_epochs(self, epochs: Sequence[tuple[list[Any], dict[str, Any]]]) -> None:
        """Takes each `ended_epoch` with its logs, to write those that a kill kept from the log."""
        saved = [SavedEpoch._make([*facts, rates | logs]) for (*facts, rates), logs in epochs]
        _logged(self.model, self.log_dir).saved = saved

    def _note_rates(self, note: Callable[[LearningRates, int], None], step: int) -> None:
        try:
            if self._rates:
                note(self._rates, step)
        except Exception as error:  # The optimizer may be a user's own.
            self._rates = None
            say_failure("reading the learning rate", error)


def _logged(model: Any, log_dir: str) -> LoggedEpochs:
    """How far `model` has got in this log. A new model there begins a new run."""
    folder = absolute(log_dir)
    for other, folders in _logs.items():
        if other is not model:
            folders.pop(folder, None)
    return _logs.setdefault(model, {}).setdefault(folder, LoggedEpochs())
