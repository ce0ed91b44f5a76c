"""How each training run under a path is doing, from its logs alone."""

import os
import posixpath
import time
import warnings
from collections.abc import Callable, Mapping
from typing import Any

from ..core.intervals import check_positive_integer
from ..events.reader.results import Scalars
from ..events.reader.scalar_reader import read_scalars
from ..events.run_record import TRAIN_FOLDER
from .history import History
from .metrics import Metrics
from .other_logs import other_history
from .own_logs import own_history
from .run_logs import RunLogs
from .run_summary import RunSummary, assess


class RunRecordWarning(UserWarning):
    """A run record is malformed or from a later release. The run is summed up without it."""


class Summarizer:
    """Sums up runs from the polls of a `ScalarReader`. Only runs with news cost any work.

    Args:
        epochs: The planned total of epochs, in place of each run's own.
        steps: The planned total of steps, likewise.
        epoch_tag: A tag whose value is the epoch, if it is not the usual one.
    """

    def __init__(
        self, epochs: int | None = None, steps: int | None = None, epoch_tag: str | None = None
    ) -> None:
        for name, total in (("epochs", epochs), ("steps", steps)):
            if total is not None:
                check_positive_integer(total, name)
        self._epochs, self._steps = epochs and int(epochs), steps and int(steps)
        renamed = {epoch_tag: "epoch", "epoch": epoch_tag} if epoch_tag else {}
        self._logs = RunLogs(renamed)
        self._runs: dict[str, Metrics | None] = {}
        self._folders: dict[str, list[str]] = {}
        self._lags: dict[str, float] = {}
        self._complaints: set[str] = set()

    def add(self, scalars: Scalars, now: float | None = None) -> None:
        """Takes in what a reader has returned.

        Args:
            scalars: One poll.
            now: When it was made. A run that has just written is then alive, whatever its own
                clock says.
        """
        if not (news := scalars.all_runs):
            return
        self._logs.add(news)
        known, self._runs = self._runs, {}
        known_folders, self._folders = self._folders, self._logs.folders_by_run()
        for run, folders in self._folders.items():
            before = metrics = known.get(run)
            if folders != known_folders.get(run) or any(folder in news for folder in folders):
                metrics = self._read(run, folders)
                if before and metrics and now is not None:
                    self._compare_clocks(run, before.history, metrics.history, now)
            self._runs[run] = metrics

    def summaries(self, now: float) -> list[RunSummary]:
        """Each run as it stands at the Unix time `now`, by name."""
        return [
            assess(run, metrics, now, self._epochs, self._steps, self._lags.get(run, 0.0))
            for run, metrics in self._runs.items()
            if metrics
        ]

    def _compare_clocks(self, run: str, before: History, history: History, now: float) -> None:
        if history.last_time is not None and history.last_time != before.last_time:
            lag = now - history.last_time
            self._lags[run] = lag if abs(lag) > history.patience else 0.0

    def _read(self, run: str, folders: list[str]) -> Metrics | None:
        def complain(message: str) -> None:
            if (message := f"Run {run!r}: {message}") not in self._complaints:
                self._complaints.add(message)
                warnings.warn(message, RunRecordWarning, stacklevel=2)

        log = self._logs.log(run, folders)
        keras_layout = any(posixpath.basename(folder) == TRAIN_FOLDER for folder in folders)
        history = own_history(log, complain)
        # Keras writes no scalar until its first epoch ends.
        if history is None and (keras_layout or any(log.parts())):
            history = other_history(log, keras_layout=keras_layout, epochs=self._epochs)
        return Metrics(history) if history else None


def summarize(
    path: str | os.PathLike[str],
    epochs: int | None = None,
    *,
    steps: int | None = None,
    epoch_tag: str | None = None,
    now: float | None = None,
    progress: Callable[[int, int], object] | None = None,
    storage_options: Mapping[str, Any] | None = None,
) -> list[RunSummary]:
    """Sums up each training run under `path`.

    Reads our own logs and those of Keras's TensorBoard callback, Lightning and Hugging Face by
    epoch, and any other by step. A folder's `train` and `validation` are one run.

    Args:
        path: A folder, an event file or an fsspec URL.
        epochs: The planned total of epochs. Our own logs state theirs, which this overrides.
        steps: The planned total of steps, for a run that is planned in steps.
        epoch_tag: A tag whose value is the epoch, if it is not `epoch` or `train/epoch`.
        now: The Unix time at which to judge the runs. By default, the present.
        progress: Called with the bytes read so far and their total.
        storage_options: Arguments for the fsspec file system of a URL.

    Returns:
        The runs by name. Empty if the event files hold no scalars.

    Raises:
        FileNotFoundError: If `path` is missing or has no event file.
        ValueError: If it names a file that holds no events, or a total is below 1.

    Example:
        >>> for run in summarize("logs"):
        ...     print(run.run, run.state, run.eta_seconds)
        run1 finished 0.0
    """
    summarizer = Summarizer(epochs, steps, epoch_tag)
    scalars = read_scalars(path, progress=progress, storage_options=storage_options)
    tags = {tag for run in scalars.values() for tag in run} if epoch_tag else set()
    if tags and epoch_tag not in tags:
        raise ValueError(f"There is no tag {epoch_tag!r}, only {sorted(tags)[:20]}.")
    summarizer.add(scalars)
    return summarizer.summaries(time.time() if now is None else now)
