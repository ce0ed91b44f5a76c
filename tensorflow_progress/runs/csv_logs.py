"""A CSV log as a run: its points, its history, and whether event files hold the same run."""

import math
import posixpath
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from ..core.metric_names import main_metric, parse_name
from .csv_table import COUNTERS, TIME, Column
from .history import MAX_EPOCH, History
from .liveness import patience
from .log_file import LogFile
from .other_logs import other_history
from .points import Floats, Points
from .run_logs import RunLog, RunLogs
from .shared_folders import latest_run


@dataclass(eq=False)
class CsvLog:
    """One reading of a CSV log.

    Attributes:
        modified: When the file was last written, where its store says.
        longest_gap: The most seconds between two writes that a `watch` has seen.
    """

    folder: str
    name: str
    columns: dict[str, Column]
    modified: float | None
    longest_gap: float = 0.0

    def __post_init__(self) -> None:
        for name in COUNTERS:
            if (column := self.columns.get(name)) is not None:
                limit = MAX_EPOCH if name == "epoch" else 2**62
                if len(bad := column.lines[~((column.values >= 0) & (column.values < limit))]):
                    raise ValueError(f"the {name} on line {bad[0]} is not a count")

    def points(self) -> dict[str, Points]:
        """Each column by step or else by epoch, as written. Line numbers stand for times."""
        axis = next((name for name in reversed(COUNTERS) if name in self.columns), None)
        if axis is None:
            return {}
        lines, steps = self.columns[axis]
        if (steps % 1).any():  # Fractional epochs: the rows are the steps.
            steps, axis = np.arange(1.0, len(lines) + 1), None
        found = {}
        for name, column in self.columns.items():
            has_step = np.isin(column.lines, lines)
            if name != axis and has_step.any():
                at = steps[lines.searchsorted(column.lines[has_step])].astype(np.int64)
                found[name] = Points(
                    at, column.lines[has_step].astype(float), column.values[has_step]
                )
        return found

    def history(self, epochs: int | None) -> History | None:
        """Reads it as an event file with the same points would be, less the times that it lacks."""
        series, clock = self.points(), self._clock()
        if clock:
            del series[TIME]
        if not series.keys() - {"epoch"}:
            return None
        # Without a clock, stand-in times keep the rows in order.
        series = {
            name: points._replace(
                times=np.interp(points.times, *clock) if clock else points.times / 1e3
            )
            for name, points in series.items()
        }
        if "step" not in self.columns and "epoch" not in series:  # A row is an epoch that ended.
            steps = np.unique(self.columns["epoch"].values)
            if len(steps) == 1 or np.diff(steps).min() == 1:
                series = {f"epoch_{name}": points for name, points in series.items()}
            else:
                rows = max(series.values(), key=lambda points: len(points.steps))
                series["epoch"] = rows._replace(values=rows.steps * 1.0)
        log = RunLog([LogFile(self.name, opened=0.0, series=series)], [])
        return self._read(epochs, bool(clock), log)

    def _read(self, epochs: int | None, timed: bool, log: RunLog) -> History:
        history = other_history(log, keras_layout=False, epochs=epochs)
        if latest := latest_run(history, log, partial(self._read, epochs, timed)):
            return latest
        history.start, history.last_time, history.has_dates = None, self.modified, False
        if not timed:
            history.elapsed = history.seconds_per_epoch = history.seconds_per_step = None
            history.patience = (
                patience(np.full(2, self.longest_gap)) if self.longest_gap else -math.inf
            )
            if history.epochs:
                unknown = np.full(len(history.epochs.numbers), math.nan)
                history.epochs = history.epochs._replace(seconds=unknown)
        return history

    def _clock(self) -> tuple[Floats, Floats] | None:
        """Some lines, and the seconds of training by each, if the log has a column of them."""
        if (column := self.columns.get(TIME)) is None or TIME not in self.points():
            return None
        seconds = np.diff(column.values, prepend=0)
        # It starts again from 0 with each resume. One that often falls is no running total.
        plausible = column.values.min() >= 0 and column.values.max() < 1e8
        if not plausible or (seconds <= 0).sum() > len(seconds) / 4:
            return None
        return column.lines.astype(float), np.cumsum(np.where(seconds < 0, column.values, seconds))


def by_run(csv_logs: Sequence[CsvLog], events: RunLogs) -> dict[str, CsvLog]:
    """Those that are runs of their own, by name: the folder's or, if it has several, the file's.

    A log repeats a run of the event files if it is the only one in that run's folder, has that
    run's name, or has the same losses.
    """
    if not csv_logs:
        return {}
    runs = events.folders_by_run()
    taken = {
        name
        for run, folders in runs.items()
        if any(events.tags(folder) for folder in folders)
        for name in (run, *folders)
    }
    losses = [values for tag, values in events.curves() if parse_name(tag).kind == "loss"]
    firsts = np.array([values[0] for values in losses])
    counts, found = Counter(log.folder for log in csv_logs), {}
    for log in csv_logs:
        path = posixpath.normpath(posixpath.join(log.folder, log.name))
        name = log.folder if counts[log.folder] == 1 else path
        if name in taken or posixpath.splitext(path)[0] in taken:
            continue
        if loss := main_metric(log.columns, "loss"):
            ours = log.columns[loss].values
            alike = (losses[index] for index in np.flatnonzero(_agree(firsts, ours[0])))
            if any(_agree(theirs[: len(ours)], ours[: len(theirs)]).all() for theirs in alike):
                continue
        found[name] = log
    return found


def _agree(first: Floats, second: Floats) -> NDArray[np.bool_]:
    """Where values are equal, as far as float32 and five printed digits can tell."""
    return np.isclose(first, second, rtol=1e-4, atol=0, equal_nan=True)
