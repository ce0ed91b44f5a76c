"""Writes a run as TensorBoard event files, laid out as `keras.callbacks.TensorBoard`'s are."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ...core.formatting import shortened
from ...core.intervals import Interval
from ...core.progress import Progress, split_validation
from ...core.steps import Steps
from ...events import run_record
from ...events.hparams import HPARAMS_TAG
from ...events.reader.scalar_reader import read_scalars
from ...events.run_record import TRAIN_FOLDER, VALIDATION_FOLDER
from ...events.writer.event_writer import EventWriter
from ...runtime.streams import say
from ..protocol import BuiltinReporter
from ..report.reporter import live_reports
from .lost_epochs import SavedEpoch, logged_run, lost_epochs
from .step_points import Rates, StepPoints, scalars

DEFAULT_EVERY = "1s"
_HEARTBEAT_SECONDS = 5
_QUICK_EPOCH_SECONDS = 0.5
_MAX_ERROR = 2000
_ENDED = ("finished", "stopped")


@dataclass
class LoggedEpochs:
    """How far one model has got in one log, so that repeated calls of `fit` make one run.

    Attributes:
        offset: What the log adds to the epochs of the latest call.
        completed: The epochs in the log.
        saved: For the next call, if it resumes from a checkpoint, the epochs of that.
    """

    offset: int = 0
    completed: int = 0
    saved: Sequence[SavedEpoch] = ()


def absolute(log_dir: str | os.PathLike[str]) -> str:
    """A URL as it is, and a path in a form that a change of directory does not affect."""
    text = os.fspath(log_dir).rstrip("/") or "/"
    return text if "://" in text else os.path.abspath(os.path.expanduser(text))


class EventReporter(BuiltinReporter):
    """Logs a run under `log_dir`, in `train/` and `validation/`.

    Args:
        log_dir: A path or an fsspec URL.
        every: How often a step's metrics are written.
        evaluation_step: For a run that only evaluates, the global step of the model.
        rates: Gives the learning rates, for steps and epochs whose metrics lack them.
        epochs: What the same model has logged there before. This updates it.
        hparams: The run's hyperparameters, from `check_hparams`.

    Raises:
        OSError: If `log_dir` cannot be written.
    """

    every = Interval(_HEARTBEAT_SECONDS, "seconds")
    shows_machine = True
    closing_seconds = 12  # A little more than the writer waits for a store.

    def __init__(
        self,
        log_dir: str | os.PathLike[str],
        every: Interval,
        evaluation_step: int | None = None,
        rates: Rates | None = None,
        epochs: LoggedEpochs | None = None,
        hparams: Mapping[str, Any] | None = None,
    ) -> None:
        self._log_dir = absolute(log_dir)
        self.name = f"the event log in {self._log_dir}"
        self._evaluation_step, self._trains = evaluation_step, evaluation_step is None
        self._rates, self._epochs = rates, epochs or LoggedEpochs()
        folder = TRAIN_FOLDER if self._trains else VALIDATION_FOLDER
        self._first = EventWriter(f"{self._log_dir}/{folder}", drop_when_full=True)
        self._writers = {folder: self._first}
        self._steps = StepPoints(self._first, every, rates)
        self._hparams = hparams
        self._previewed: dict[str, Any] = {}
        self._directions: Mapping[str, str] = {}
        self._machine: object = None
        self._must_warn_of_leak = True

    def start(self, progress: Progress) -> None:
        plan, epochs = progress.plan, self._epochs
        if not plan.initial_epoch:
            epochs.offset = epochs.completed
        lost = self._resume(progress)
        if not self._trains:
            return
        record = run_record.RunStart(
            None if plan.epochs is None else epochs.offset + plan.epochs,
            plan.steps,
            epochs.offset + plan.initial_epoch,
            plan.global_step,
            2 * _HEARTBEAT_SECONDS + self._first.longest_delay,
        )
        self._write_text(run_record.RUN_TAG, run_record.encode(record), progress)
        if self._hparams:
            self._write_text(HPARAMS_TAG, json.dumps(self._hparams), progress)
            # Above `train` and `validation`, so that TensorBoard shows the metrics of both.
            self._writer(".").add_hparams(self._hparams, progress.wall_time)
        for epoch in lost:
            self._write_lost(epoch)
        self.update(progress)
        self._first.flush(wait=False)  # Until readers see the record, they guess at the plan.

    def _resume(self, progress: Progress) -> list[SavedEpoch]:
        """Goes on from the saved epochs, if there are any, and returns those that the log lacks."""
        epochs = self._epochs
        saved, epochs.saved = epochs.saved, ()
        if not saved:
            return []
        epochs.completed = saved[-1].index_in_log + 1
        epochs.offset = epochs.completed - progress.plan.initial_epoch
        run = logged_run(self._log_dir)
        lost = lost_epochs(saved, run)
        if run and progress.epoch is None:  # Nothing is left to train.
            has_gone_on = (run.completed_epochs or 0) > epochs.completed
            # A new attempt would replace a later `fit`'s epochs, or move the time of the end.
            self._trains = not (has_gone_on or (run.outcome in _ENDED and not lost))
        return lost

    def _write_lost(self, epoch: SavedEpoch) -> None:
        at = Progress(wall_time=epoch.wall_time)
        training, validation = split_validation(epoch.metrics)
        self._write_evaluation(validation, epoch.global_step, at)
        self._write_results(training, validation, epoch.index_in_log, at)
        if training:
            seconds = {run_record.EPOCH_SECONDS_TAG: epoch.seconds}
            self._write(TRAIN_FOLDER, seconds, epoch.index_in_log, at)

    def _write_results(
        self, training: Mapping[str, Any], validation: Mapping[str, Any], epoch: int, at: Progress
    ) -> None:
        for folder, metrics in ((VALIDATION_FOLDER, validation), (TRAIN_FOLDER, training)):
            self._write(folder, {f"epoch_{n}": v for n, v in metrics.items()}, epoch, at)

    def record(self, steps: Steps, step_offset: int, time_offset: float) -> None:
        if self._trains:
            self._steps.add(steps, step_offset, time_offset)

    def update(self, progress: Progress) -> None:
        if not self._trains:
            return
        epochs: float | None = None
        if progress.epoch is not None:
            epochs = progress.completed_epochs
            if progress.fraction is not None and progress.epochs:
                epochs = round(progress.fraction * progress.epochs, 6)
            epochs += self._epochs.offset
        heartbeat = {
            run_record.EPOCHS_TAG: epochs,
            run_record.ELAPSED_TAG: progress.elapsed,
            run_record.ETA_TAG: progress.eta,
            run_record.SOONEST_ETA_TAG: progress.soonest_eta,
            run_record.RATE_TAG: progress.steps_per_second,
            run_record.HUNG_TAG: progress.hung_for,
        }
        # Leak warnings are the report's job, if there is one. Remember that there is, since
        # the report may have finished by the time this thread sees the leak.
        if live_reports:
            self._must_warn_of_leak = False
        if progress.leak and self._must_warn_of_leak:
            self._must_warn_of_leak = False
            say(str(progress.leak))
        if (use := progress.machine) and use is not self._machine:
            self._machine = use
            heartbeat |= {tag: getattr(use, name) for name, tag in run_record.MACHINE_TAGS.items()}
        self._write(TRAIN_FOLDER, heartbeat, progress.global_step, progress)

    def end_validation(self, progress: Progress) -> None:
        if progress.validation:
            _, metrics = split_validation(progress.validation.prefixed_metrics)
            self._write_evaluation(metrics, progress.global_step, progress)

    def preview_epoch(self, progress: Progress) -> None:
        """Writes what is known, so that a kill during a slow checkpoint does not lose it."""
        self._write_epoch(progress)
        self._previewed = dict(progress.metrics)

    def end_epoch(self, progress: Progress) -> None:
        self._write_epoch(progress)
        self._previewed = {}

    def _write_epoch(self, progress: Progress) -> None:
        epoch = self._epochs.offset + (progress.epoch or 0)
        self._epochs.completed = epoch + 1
        before = self._previewed
        # By their text, since NaN is not equal to itself.
        new = {
            n: v
            for n, v in progress.metrics.items()
            if n not in before or repr(before[n]) != repr(v)
        }
        training, validation = split_validation(new)
        if self._rates and not before:
            training = self._rates([progress.global_step])[0] | training
        if progress.directions != self._directions:
            self._directions = progress.directions
            self._write_text(run_record.DIRECTIONS_TAG, json.dumps(self._directions), progress)
        self._write_results(training, validation, epoch, progress)
        if not before:
            seconds = {run_record.EPOCH_SECONDS_TAG: progress.epoch_elapsed}
            self._write(TRAIN_FOLDER, seconds, epoch, progress)
            self.update(progress)
        # A run that resumes from this epoch's checkpoint would not log the epoch again.
        if progress.epoch_elapsed > _QUICK_EPOCH_SECONDS:
            for writer in self._writers.values():
                writer.flush(wait=False)

    def finish(self, progress: Progress) -> None:
        if self._evaluation_step is not None and progress.outcome in ("finished", "stopped"):
            self._write_evaluation(progress.metrics, self._evaluation_step, progress)
        completed = None
        if progress.epoch is not None or progress.epochs:
            completed = self._epochs.offset + progress.completed_epochs
        error = progress.error and shortened(progress.error, _MAX_ERROR)
        record = run_record.RunEnd(
            progress.outcome or "finished", completed, progress.global_step, error
        )
        try:
            self._steps.finish()
        finally:
            self.update(progress)
            self._write_text(run_record.RUN_TAG, run_record.encode(record), progress)

    def end_before_start(self, progress: Progress) -> None:
        """Logs the outcome in an empty log only: a start record at step 0 replaces earlier runs."""
        if not any(len(run) or run.texts for run in read_scalars(self._log_dir).values()):
            self._write_text(run_record.RUN_TAG, run_record.encode(run_record.RunStart()), progress)
            self.finish(progress)

    def close(self) -> None:
        self._first.close()  # With those alongside it.

    def _write_text(self, tag: str, text: str, at: Progress) -> None:
        if self._trains:
            self._first.add_text(tag, text, at.global_step, at.wall_time)

    def _write_evaluation(self, metrics: Mapping[str, Any], step: int, at: Progress) -> None:
        tagged = {f"evaluation_{name}_vs_iterations": value for name, value in metrics.items()}
        self._write(VALIDATION_FOLDER, tagged, step, at)

    def _write(self, folder: str, metrics: Mapping[str, Any], step: int, at: Progress) -> None:
        if points := scalars(metrics):
            self._writer(folder).add_scalars(points, step, at.wall_time)

    def _writer(self, folder: str) -> EventWriter:
        if folder not in self._writers:
            path = self._log_dir if folder == "." else f"{self._log_dir}/{folder}"
            self._writers[folder] = EventWriter(path, drop_when_full=True, alongside=self._first)
        return self._writers[folder]
