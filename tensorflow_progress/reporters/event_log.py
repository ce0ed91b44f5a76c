"""Writes a run as TensorBoard event files, laid out as `keras.callbacks.TensorBoard`'s are."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from typing import Any

import numpy as np

from ..core.intervals import Interval, Trigger
from ..core.progress import VALIDATION_PREFIX, Progress
from ..core.series import series
from ..core.steps import Steps
from ..core.values import numbers
from ..events import run_record
from ..events.writer.event_writer import EventWriter
from .protocol import Reporter

DEFAULT_EVERY = "1s"
_PULSE_SECONDS = 5
_QUICK_EPOCH_SECONDS = 0.5


class EventReporter(Reporter):
    """Logs a run under `log_dir`, in `train/` and `validation/`.

    Args:
        log_dir: A path or an fsspec URL.
        every: How often a step's metrics are written.
        evaluation_step: For a run that only evaluates, the global step of the model.
        learning_rate: Gives the rate for an epoch whose metrics lack it.

    Raises:
        OSError: If `log_dir` cannot be written.
    """

    every = Interval(_PULSE_SECONDS, "seconds")

    def __init__(
        self,
        log_dir: str | os.PathLike[str],
        every: Interval,
        evaluation_step: int | None = None,
        learning_rate: Callable[[], float | None] = lambda: None,
    ) -> None:
        self._log_dir = os.fspath(log_dir).rstrip("/") or "/"
        if "://" not in self._log_dir:  # The second writer opens later, perhaps after a chdir.
            self._log_dir = os.path.abspath(os.path.expanduser(self._log_dir))
        self.name = f"the event log in {self._log_dir}"
        self._batch_interval = every
        self._batch_trigger: Trigger | None = None
        self._evaluation_step = evaluation_step
        self._learning_rate = learning_rate
        self._writers: dict[str, EventWriter] = {}
        self._closing = ExitStack()
        self._trains = evaluation_step is None
        self._writer(run_record.TRAIN_FOLDER if self._trains else run_record.VALIDATION_FOLDER)

    def _writer(self, folder: str = run_record.TRAIN_FOLDER) -> EventWriter:
        if folder not in self._writers:
            writer = EventWriter(f"{self._log_dir}/{folder}")
            self._writers[folder] = self._closing.enter_context(writer)
        return self._writers[folder]

    def start(self, progress: Progress) -> None:
        plan = progress.plan
        self._write_record(
            run_record.RunStart(
                plan.epochs, plan.steps, plan.initial_epoch, plan.global_step, 2 * _PULSE_SECONDS
            ),
            progress,
        )
        self.update(progress)

    def record(self, steps: Steps, step_offset: int, time_offset: float) -> None:
        if not self._trains:
            return
        if self._batch_interval != (1, "count"):
            if self._batch_trigger is None:
                # The first step is due by time, and by count if it reaches a multiple.
                before = step_offset + steps.numbers[0] - 1
                self._batch_trigger = Trigger(self._batch_interval, before, -np.inf)
            fires = self._batch_trigger.fires
            ends = enumerate(zip(steps.numbers, steps.times, strict=True))
            steps = steps.pick(i for i, (step, time) in ends if fires(step_offset + step, time))
        positions = np.array(steps.numbers) + step_offset
        times = np.array(steps.times) + time_offset
        for name, having, values in series(steps.metrics):
            for tag, column in _columns(f"batch_{name}", values):
                self._writer().add_series(tag, column, positions[having], times[having])

    def update(self, progress: Progress) -> None:
        if not self._trains:
            return
        epochs = None
        if progress.epoch is not None:
            known = progress.fraction is not None and progress.epochs
            epochs = progress.fraction * progress.epochs if known else progress.completed_epochs  # type: ignore[operator]
            epochs = round(epochs, 6)
        pulse = {
            run_record.EPOCHS_TAG: epochs,
            run_record.ELAPSED_TAG: progress.elapsed,
            run_record.ETA_TAG: progress.eta,
            run_record.RATE_TAG: progress.steps_per_second,
        }
        self._write(run_record.TRAIN_FOLDER, pulse, progress.global_step, progress)

    def end_validation(self, progress: Progress) -> None:
        if progress.validation:
            metrics = progress.validation.prefixed_metrics
            self._write_evaluation(_validation_part(metrics), progress.global_step, progress)

    def end_epoch(self, progress: Progress) -> None:
        epoch = progress.epoch or 0
        training = {
            f"epoch_{name}": value
            for name, value in progress.metrics.items()
            if not str(name).startswith(VALIDATION_PREFIX)
        }
        if "learning_rate" not in progress.metrics:
            training["epoch_learning_rate"] = self._learning_rate()
        training[run_record.EPOCH_SECONDS_TAG] = progress.epoch_elapsed
        validation = {
            f"epoch_{n}": value for n, value in _validation_part(progress.metrics).items()
        }
        self._write(run_record.VALIDATION_FOLDER, validation, epoch, progress)
        self._write(run_record.TRAIN_FOLDER, training, epoch, progress)
        self.update(progress)
        # A checkpoint may follow, after which a resumed run would not log this epoch again.
        if progress.epoch_elapsed > _QUICK_EPOCH_SECONDS:
            for writer in self._writers.values():
                writer.flush(wait=False)

    def finish(self, progress: Progress) -> None:
        if self._evaluation_step is not None and progress.outcome in ("finished", "stopped"):
            self._write_evaluation(progress.metrics, self._evaluation_step, progress)
        self.update(progress)
        epochs = (
            None if progress.epoch is None and not progress.epochs else progress.completed_epochs
        )
        outcome = progress.outcome or "finished"
        self._write_record(run_record.RunEnd(outcome, epochs, progress.global_step), progress)

    def close(self) -> None:
        self._closing.close()

    def _write_record(self, record: run_record.RunStart | run_record.RunEnd, at: Progress) -> None:
        if self._trains:
            text = run_record.encode(record)
            self._writer().add_text(run_record.RUN_TAG, text, at.global_step, at.wall_time)

    def _write_evaluation(self, metrics: Mapping[str, Any], step: int, at: Progress) -> None:
        tagged = {f"evaluation_{name}_vs_iterations": value for name, value in metrics.items()}
        self._write(run_record.VALIDATION_FOLDER, tagged, step, at)

    def _write(self, folder: str, metrics: Mapping[str, Any], step: int, at: Progress) -> None:
        scalars = {}
        for name, value in metrics.items():
            if type(value) is float:
                scalars[name] = value
            elif value is not None:
                scalars |= {tag: column[0] for tag, column in _columns(name, [value])}
        if scalars:
            self._writer(folder).add_scalars(scalars, step, at.wall_time)


def _validation_part(metrics: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name.removeprefix(VALIDATION_PREFIX): value
        for name, value in metrics.items()
        if str(name).startswith(VALIDATION_PREFIX)
    }


def _columns(tag: str, values: list[Any]) -> Iterator[tuple[str, Any]]:
    """A series of scalars under its tag, one of vectors under a tag per element, text nowhere."""
    array = numbers(values)
    if array is None:
        return
    if array.ndim == 1:
        yield tag, array
    else:
        for index, column in enumerate(array.reshape(len(array), -1).T):
            yield f"{tag}/{index}", column
