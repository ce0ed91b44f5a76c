"""Sums up the runs under one path, poll by poll."""

import posixpath
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from types import MappingProxyType

from ..core.intervals import check_positive_integer
from ..events.reader.results import Scalars
from ..events.run_record import TRAIN_FOLDER
from .csv_logs import CsvLog, by_run
from .folders import natural
from .history import History
from .live_summary import LiveSummary
from .metrics import Metrics
from .other_logs import other_history
from .own_logs import own_history
from .plans import add_hugging_face_plan
from .run_logs import RunLog, RunLogs
from .run_summary import RunSummary, assess
from .sessions import add_session
from .settings_file import SettingsFile
from .shared_folders import latest_run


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
        #: What each run is read from, and the file of settings beside it.
        self._sources: dict[str, tuple[LiveSummary | CsvLog, SettingsFile | None]] = {}
        self._runs: dict[str, Metrics | None] = {}
        self._beside: object = ([], {})
        self._lags: dict[str, float] = {}
        self._complaints: set[str] = set()

    def add(
        self,
        scalars: Scalars,
        now: float | None = None,
        csv_logs: Sequence[CsvLog] = (),
        settings_files: Mapping[str, SettingsFile] = MappingProxyType({}),
    ) -> None:
        """Takes in what a reader has returned.

        Args:
            scalars: One poll.
            now: When it was made. A run that has just written is then alive, whatever its own
                clock says.
            csv_logs: Every CSV log under the path.
            settings_files: The files of settings beside the logs, by folder.
        """
        news, beside = scalars.all_runs, (list(csv_logs), dict(settings_files))
        if not news and beside == self._beside:
            return
        self._logs.add(news)
        self._beside = beside
        found: dict[str, list[str] | CsvLog] = dict(self._logs.folders_by_run())
        if from_csv := by_run(csv_logs, self._logs):
            found = dict(sorted((found | from_csv).items(), key=lambda item: natural(item[0])))
        known, self._runs = self._runs, {}
        sources, self._sources = self._sources, {}
        for run, logs in found.items():
            settings = settings_files.get(logs.folder if isinstance(logs, CsvLog) else run)
            source, settings_before = sources.get(run, (None, None))
            same = settings == settings_before
            before = metrics = known.get(run)
            if isinstance(logs, CsvLog):
                if not (same and source is logs):
                    history = _with_settings(logs.history(self._planned(settings)), settings)
                    source, metrics = logs, Metrics(history) if history else None
            elif not (same and isinstance(source, LiveSummary) and source.folders == logs):
                source = LiveSummary(self._logs, logs, partial(self._read, run, logs, settings))
                metrics = source.update()
            elif any(folder in news for folder in logs):
                metrics = source.update()
            if before and metrics and now is not None:
                self._compare_clocks(run, before.history, metrics.history, now)
            assert source is not None
            self._runs[run], self._sources[run] = metrics, (source, settings)

    def summaries(self, now: float, *, every_run: bool = False) -> list[RunSummary]:
        """Each run as it stands at the Unix time `now`, by name.

        Of several runs in one folder, that is the latest; with `every_run`, each, as `name#1`,
        `name#2` and so on.
        """
        found = []
        for run, latest in self._runs.items():
            each = [*(latest.earlier if every_run else ()), latest] if latest else []
            for number, metrics in enumerate(each, 1):
                one = assess(run, metrics, now, self._epochs, self._steps, self._lags.get(run, 0.0))
                if len(each) > 1:
                    one = replace(
                        one, run=f"{'' if run == '.' else run}#{number}", started_over=False
                    )
                found.append(one)
        return found

    @property
    def without_scalars(self) -> list[str]:
        """The runs that have files and nothing to sum up, but for folders that hold other runs."""
        parents = {posixpath.dirname(run) or "." for run, metrics in self._runs.items() if metrics}
        return [run for run, metrics in self._runs.items() if not (metrics or run in parents)]

    def _compare_clocks(self, run: str, before: History, history: History, now: float) -> None:
        if history.last_time is not None and history.last_time != before.last_time:
            lag = now - history.last_time
            self._lags[run] = lag if abs(lag) > history.patience else 0.0

    def _planned(self, settings: SettingsFile | None) -> int | None:
        return self._epochs or (settings.epochs if settings else None)

    def _read(
        self, run: str, folders: list[str], settings: SettingsFile | None, log: RunLog
    ) -> History | None:
        def complain(message: str) -> None:
            if (message := f"Run {run!r}: {message}") not in self._complaints:
                self._complaints.add(message)
                warnings.warn(message, RunRecordWarning, stacklevel=2)

        keras_layout = any(
            posixpath.basename(folder) == TRAIN_FOLDER
            and self._logs.role(folder).kind == "training"
            for folder in folders
        )
        history = own_history(log, complain)
        # Keras writes no scalar until its first epoch ends.
        if history is None and (keras_layout or log.results or any(log.parts())):
            history = other_history(log, keras_layout=keras_layout, epochs=self._planned(settings))
            add_hugging_face_plan(history, log)
        if history and (
            latest := latest_run(history, log, partial(self._read, run, folders, settings))
        ):
            return latest
        if history:
            add_session(history, log)
            results = {tag: points for file in log.results for tag, points in file.series.items()}
            for tag in results.keys() - history.series.keys():
                history.final[tag] = float(results[tag].values[-1])
        return _with_settings(history, settings)


def _with_settings(history: History | None, settings: SettingsFile | None) -> History | None:
    if history and settings:
        if settings.epochs and history.epochs is not None and not history.says_how_it_ends:
            history.total_epochs = settings.epochs
        history.hparams = history.hparams or settings.hparams
    return history
