"""Keeps the summary of a long run current at the cost of its new points, and not of its old ones.

A full summary is made from every point. While the run then only goes on, the same code reads an
outline of its files to learn where it stands, and the rest is carried over: the start, the pace
and the curves. Those lag by at most a hundredth of the run, after which a full summary is due.
"""

import copy
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from .history import History
from .log_file import LogFile
from .metrics import BestPoint, Metrics
from .run_logs import RunLog, RunLogs
from .tags import COUNTER_TAGS

#: With fewer points than this, a full summary costs no more.
_LONG_RUN = 50_000
_MAX_LAG = 0.01


class LiveSummary:
    """The metrics of one run, from the files of its `folders`.

    Args:
        logs: What has been read.
        folders: The run's folders.
        read: Makes a history of the run's files.
    """

    def __init__(
        self, logs: RunLogs, folders: list[str], read: Callable[[RunLog], History | None]
    ) -> None:
        self.folders = folders
        self._logs, self._read = logs, read
        self._full: Metrics | None = None
        self._outline_agrees: bool | None = None

    def update(self) -> Metrics | None:
        """The metrics as of the latest points, or `None` for a run with no scalars."""
        if self._full and (carried := self._carried_over(self._full)):
            return carried
        history = self._read(self._logs.log(self.folders))
        self._full, self._outline_agrees = Metrics(history) if history else None, None
        return self._full

    def _carried_over(self, full: Metrics) -> Metrics | None:
        files = self._logs.files(self.folders)
        settled = sum(len(points.steps) for file in files for points in file.series.values())
        recent = sum(len(points.steps) for file in files for points in file.recent.values())
        goes_on = all(file.only_goes_on for file in files)
        if not goes_on or settled < _LONG_RUN or recent > _MAX_LAG * settled:
            return None
        if self._outline_agrees is None:
            self._outline_agrees = _agrees(self._outline(with_recent=False), full)
        if not (self._outline_agrees and (now := self._outline(with_recent=True))):
            return None
        old, new = full.history, now.history
        if (
            int(new.epochs_done) > (1 + _MAX_LAG) * int(old.epochs_done)
            or new.outcome
            or old.outcome
        ):
            return None
        carried = copy.copy(full)
        carried.history = replace(
            old,
            elapsed=(old.elapsed or 0) + (new.last_time or 0) - (old.last_time or 0),
            last_time=new.last_time,
            step=new.step,
            steps_done=new.steps_done,
            steps_unlogged=new.steps_unlogged,
            epochs_done=new.epochs_done,
            eta=new.eta,
            hung_for=new.hung_for,
        )
        carried.latest, carried.in_progress = now.latest, now.in_progress
        carried.first_nan = full.first_nan or now.first_nan
        better = {
            name: best for name, best in now.best.items() if _beats(best, full.best.get(name))
        }
        carried.best = full.best | better
        return carried

    def _outline(self, *, with_recent: bool) -> Metrics | None:
        view = partial(LogFile.outline, counters=COUNTER_TAGS, with_recent=with_recent)
        history = self._read(self._logs.log(self.folders, view))
        return Metrics(history) if history else None


def _agrees(outline: Metrics | None, full: Metrics) -> bool:
    """Whether the outline tells the same as all the points. If not, it is never used."""
    if outline is None or outline.latest.keys() != full.latest.keys():
        return False
    ours, theirs = outline.history, full.history
    return (
        (ours.step, ours.steps_done, ours.last_time)
        == (theirs.step, theirs.steps_done, theirs.last_time)
        and int(ours.epochs_done) == int(theirs.epochs_done)
        and abs(ours.epochs_done - theirs.epochs_done) < _MAX_LAG
        and bool(outline.first_nan) <= bool(full.first_nan)
        and not any(_beats(best, full.best.get(name)) for name, best in outline.best.items())
    )


def _beats(new: BestPoint, old: BestPoint | None) -> bool:
    if old is None:
        return True
    return new.value > old.value if new.higher_is_better else new.value < old.value
