"""Gathers what a reader returns, file by file, and says which folders make one training run."""

import math
import posixpath
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from ..events.reader.results import Run, SessionStart, Text
from ..events.run_record import TRAIN_FOLDER, VALIDATION_FOLDER
from .points import Floats, Points, joined

_HELD_OUT_FOLDER = re.compile(r"validation|valid|val|test|eval(_.+)?")
# Writers name a file events.out.tfevents.<time>.<host>.<process id>.<serial>[.v2].
_PROCESS = re.compile(r"tfevents\.\d+\.(?:\d{6,9}\.)?(.+\.\d+)\.\d+(?:\.v2)?$")
_LAST_DATE = 2.5e11  # Later wall times are past what `datetime` can hold.


@dataclass(eq=False)
class LogFile:
    """What has been read of one event file.

    Attributes:
        opened: The time in its header, or NaN.
        prefix: What its folder puts before the names of its metrics, such as `val_`.
    """

    name: str
    prefix: str = ""
    opened: float = math.nan
    series: dict[str, Points] = field(default_factory=dict)
    starts: list[SessionStart] = field(default_factory=list)
    texts: list[Text] = field(default_factory=list)

    @property
    def process(self) -> str | None:
        """The host and process that wrote it, where its name says."""
        match = _PROCESS.search(self.name)
        return match and match[1]

    @property
    def first_time(self) -> float:
        """When its first point was written, or else its header."""
        return min((float(one.times[0]) for one in self.series.values()), default=self.opened)

    @property
    def last_time(self) -> float:
        """When its latest point was written, or else its header."""
        return max((float(one.times[-1]) for one in self.series.values()), default=self.opened)


class RunLog(NamedTuple):
    """The files of one training run, each folder's in name order."""

    training: list[LogFile]
    held_out: list[LogFile]

    def parts(self) -> Iterator[tuple[LogFile, str, Points]]:
        """Each tag of each file."""
        for file in (*self.training, *self.held_out):
            for tag, points in file.series.items():
                yield file, tag, points


class RunLogs:
    """Everything read so far under one path, with the tags in `renamed` under other names."""

    def __init__(self, renamed: Mapping[str, str]) -> None:
        self._renamed = renamed
        self._folders: dict[str, dict[str, LogFile]] = {}

    def add(self, news: Mapping[str, Run]) -> None:
        """Takes in one poll of a reader."""
        for folder, run in news.items():
            known, files = self._folders.pop(folder, {}), []
            for name, time in run.files:
                opened = time if time and 0 < time < _LAST_DATE else math.nan
                file = known.get(name)
                if file is None or abs(file.opened - opened) > 0:  # Another file took its name.
                    file = LogFile(name)
                file.opened = opened
                files.append(file)
            if files:
                self._folders[folder] = {file.name: file for file in files}
            for tag, series in run.items():
                tag = self._renamed.get(tag, tag)
                points, end = Points(series.steps, _dates(series.wall_times), series.values), 0
                for index, count in sorted(series.file_counts.items()):
                    part, end = points.pick(slice(end, end + count)), end + count
                    held = files[index].series
                    held[tag] = joined([held[tag], part]) if tag in held else part
            for start in run.session_starts:
                files[start.file].starts.append(start)
            for text in run.texts:
                time = float(_dates(np.array([text.wall_time]))[0])
                files[text.file].texts.append(text._replace(wall_time=time))

    def folders_by_run(self) -> dict[str, list[str]]:
        """The name of each run and its folders: `train`, `validation` and the like are one run."""
        runs: dict[str, list[str]] = {}
        for folder in sorted(self._folders, key=_natural):
            parent, last = posixpath.split(folder)
            trained = (parent or ".") in self._folders or (
                posixpath.join(parent, TRAIN_FOLDER) in self._folders
            )
            belongs = last in (TRAIN_FOLDER, VALIDATION_FOLDER) or (
                trained and _HELD_OUT_FOLDER.fullmatch(last)
            )
            runs.setdefault(parent or "." if belongs else folder, []).append(folder)
        return {name: runs[name] for name in sorted(runs, key=_natural)}

    def log(self, run: str, folders: list[str]) -> RunLog:
        """The files of one of `folders_by_run`."""
        log = RunLog([], [])
        for folder in folders:
            last = posixpath.basename(folder)
            trains = folder == run or last == TRAIN_FOLDER
            writers: dict[object, list[LogFile]] = {}
            for name, file in sorted(self._folders[folder].items()):
                # On an object store our writer goes on in new files with the same header.
                # TensorFlow's headers are whole seconds, which separate writers may share.
                writers.setdefault(file.opened if file.opened % 1 > 0 else name, []).append(file)
            for file in map(_whole, writers.values()):
                file.prefix = "" if trains else "val_" if last.startswith("val") else f"{last}_"
                (log.training if trains else log.held_out).append(file)
        return log


def _whole(files: list[LogFile]) -> LogFile:
    """A file and its continuations as one, with its tags in one order however it was read."""
    tags = sorted({tag for file in files for tag in file.series})
    return replace(
        files[0],
        series={tag: joined(one.series[tag] for one in files if tag in one.series) for tag in tags},
        starts=[start for file in files for start in file.starts],
        texts=[text for file in files for text in file.texts],
    )


def _dates(times: Floats) -> Floats:
    if times.min() >= 0 and times.max() < _LAST_DATE:
        return times
    return np.where((times >= 0) & (times < _LAST_DATE), times, 0.0)


def _natural(name: str) -> list[tuple[int, str]]:
    """Sorts `version_2` before `version_10`."""
    parts = re.split(r"([0-9]+)", name)
    return [(len(part) * (index % 2), part) for index, part in enumerate(parts)]
