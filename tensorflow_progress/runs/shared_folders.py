"""Tells apart the runs that were written to one folder, in turn or at the same time."""

import math
from bisect import bisect_right
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import accumulate, pairwise

import numpy as np

from ..events.hparams import SESSION_START_TAG
from .attempts import Attempts
from .history import History
from .log_file import LogFile
from .points import Points
from .run_logs import RunLog


class _Timeline:
    """The attempts of one file, one process or all: when each took over, and its run."""

    def __init__(self) -> None:
        self.times: list[float] = []
        self.runs: list[int] = []
        self._spans: tuple[list[float], list[float]] | None = None

    def add(self, time: float, run: int) -> None:
        self.times.append(max([time, *self.times[-1:]]))  # The clock may have been set back.
        self.runs.append(run)

    def at(self, time: float) -> int:
        return self.runs[max(bisect_right(self.times, time) - 1, 0)]

    def cut(self, points: Points) -> Iterator[tuple[int, Points]]:
        """The points of each run."""
        times = np.maximum.accumulate(points.times)
        first, last = (max(bisect_right(self.times, one) - 1, 0) for one in times[[0, -1]])
        runs = self.runs[first : last + 1]
        changes = [at for at in range(1, len(runs)) if runs[at] != runs[at - 1]]
        edges = [0, *times.searchsorted([self.times[first + at] for at in changes]), len(times)]
        for at, (begin, end) in zip([0, *changes], pairwise(edges), strict=True):
            if begin < end:
                yield runs[at], points.pick(slice(begin, end))

    def near(self, time: float, spans: list[list[float]], *, upcoming: bool) -> int:
        """The run that was logging at `time` or, between two runs, the later or the earlier."""
        if self._spans is None:
            firsts, lasts = zip(*(spans[run] for run in self.runs), strict=True)
            self._spans = list(accumulate(firsts, max)), list(accumulate(lasts, max))
        index = bisect_right(self._spans[upcoming], time) - (not upcoming)
        return self.runs[min(max(index, 0), len(self.runs) - 1)]


def latest_run(
    history: History, log: RunLog, read: Callable[[RunLog], History | None]
) -> History | None:
    """If `history` is of a log with several runs, that of the latest, which knows the `earlier`."""
    if not (history.attempts and history.started_over):
        return None
    logs = [one for one in _split(log, history.attempts) if any(one.parts())]
    if len(logs) < 2 or not (latest := read(logs[-1])):  # Their times do not tell them apart.
        return None
    within = latest.earlier

    def earlier() -> list[History]:
        found = filter(None, map(read, logs[:-1]))
        return [one for run in found for one in (*run.earlier(), run)] + within()

    return replace(latest, attempts=history.attempts, earlier=earlier)


def _split(log: RunLog, attempts: Attempts) -> list[RunLog]:
    """The log of each run, oldest first. An attempt that starts over begins a run."""
    timelines, count = _timelines(attempts)
    pieces: list[dict[LogFile, LogFile]] = [{} for _ in range(count)]
    spans = [[math.inf, -math.inf] for _ in range(count)]

    def timeline(file: LogFile) -> _Timeline:
        return timelines.get(file) or timelines.get(file.process) or timelines[None]

    def piece(file: LogFile, run: int) -> LogFile:
        if file not in pieces[run]:
            # A header dates only the first run in its file.
            opened = file.opened if file not in timelines or run == timeline(file).runs[0] else None
            empty = replace(file, series={}, texts=[], starts=[])
            pieces[run][file] = replace(empty, opened=math.nan if opened is None else opened)
        return pieces[run][file]

    for file, tag, points in log.parts():
        for run, some in timeline(file).cut(points):
            piece(file, run).series[tag] = some
            spans[run] = [min(spans[run][0], some.times[0]), max(spans[run][1], some.times[-1])]
    for file in (*log.training, *log.held_out):
        for start in file.starts:
            piece(file, timeline(file).at(start.wall_time)).starts.append(start)
        for text in file.texts:  # Hyperparameters are written before a run, and other texts in it.
            upcoming = text.tag == SESSION_START_TAG
            run = timeline(file).near(text.wall_time, spans, upcoming=upcoming)
            piece(file, run).texts.append(text)
    for file in log.results:  # torch's `add_hparams` is called after a run.
        pieces[timeline(file).near(file.first_time, spans, upcoming=False)][file] = file

    places = {file: (kind, at) for kind, files in enumerate(log) for at, file in enumerate(files)}
    runs = []
    for own in pieces:
        kinds: tuple[list[LogFile], ...] = [], [], []
        for file in sorted(own, key=places.__getitem__):
            kinds[places[file][0]].append(own[file])
        runs.append(RunLog(*kinds))
    return runs


def _timelines(attempts: Attempts) -> tuple[dict[object, _Timeline], int]:
    """A timeline for each file, each process and, under `None`, all; and the number of runs."""
    firsts = attempts.firsts
    begins = firsts <= firsts[np.isfinite(firsts)].min(initial=math.inf)
    begins[0], begins[attempts.first_alive + 1 :] = True, False
    runs = (begins.cumsum() - 1).tolist()
    timelines: dict[object, _Timeline] = {}
    for file, time, run in zip(attempts.files, attempts.times.tolist(), runs, strict=True):
        for key in {file, file.process, None}:
            timelines.setdefault(key, _Timeline()).add(time, run)
    return timelines, runs[-1] + 1
