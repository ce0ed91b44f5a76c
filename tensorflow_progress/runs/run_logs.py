"""Gathers what a reader returns, file by file, and hands out the files of each run."""

import math
import posixpath
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..events.reader.results import Run
from .folders import FolderRole, folder_roles, natural
from .log_file import LogFile, merged
from .points import Floats, Points

_LAST_DATE = 2.5e11  # Later wall times are past what `datetime` can hold.


class RunLog(NamedTuple):
    """The files of one training run, each folder's in name order.

    Attributes:
        results: The files that torch's `add_hparams` wrote.
    """

    training: list[LogFile]
    held_out: list[LogFile]
    results: Sequence[LogFile] = ()

    def parts(self) -> Iterator[tuple[LogFile, str, Points]]:
        """Each tag of each file of training and validation."""
        for file in (*self.training, *self.held_out):
            for tag, points in file.series.items():
                yield file, tag, points


class RunLogs:
    """Everything read so far under one path, with the tags in `renamed` under other names."""

    def __init__(self, renamed: Mapping[str, str]) -> None:
        self._renamed = renamed
        self._folders: dict[str, dict[str, LogFile]] = {}
        self._roles: dict[str, FolderRole] = {}
        self._runs: dict[str, list[str]] | None = None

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
                self._add_run(files, run)
            lost_a_file = not known.keys() <= {file.name for file in files}
            for file in files if lost_a_file else ():
                file.only_goes_on = False
            was_results = folder in self._roles and self._roles[folder].kind == "results"
            if lost_a_file or was_results or not all(file.only_goes_on for file in files):
                self._runs = None

    def _add_run(self, files: list[LogFile], run: Run) -> None:
        for tag, series in run.items():
            points, end = Points(series.steps, _dates(series.wall_times), series.values), 0
            for index, count in sorted(series.file_counts.items()):
                files[index].add(self._renamed.get(tag, tag), points.pick(slice(end, end + count)))
                end += count
        for start in run.session_starts:
            files[start.file].starts.append(start)
            files[start.file].only_goes_on = False
        for text in run.texts:
            time = float(_dates(np.array([text.wall_time]))[0])
            files[text.file].texts.append(text._replace(wall_time=time))
            files[text.file].only_goes_on = False

    def files(self, folders: Sequence[str]) -> list[LogFile]:
        """The files of some folders, as they were read."""
        return [file for folder in folders for file in self._folders[folder].values()]

    def tags(self, folder: str) -> set[str]:
        return {tag for file in self._folders[folder].values() for tag in file.series}

    def curves(self) -> Iterator[tuple[str, Floats]]:
        """The values of each tag of each file."""
        for file in self.files(list(self._folders)):
            for tag, points in file.series.items():
                yield tag, points.values

    def role(self, folder: str) -> FolderRole:
        self.folders_by_run()
        return self._roles[folder]

    def folders_by_run(self) -> dict[str, list[str]]:
        """The name of each run and its folders: `train`, `validation` and the like are one run."""
        if self._runs is None:
            tags = {folder: self.tags(folder) for folder in self._folders}
            self._roles = folder_roles(tags, set(filter(self._holds_results, self._folders)))
            runs: dict[str, list[str]] = {}
            for folder, role in self._roles.items():
                runs.setdefault(role.run, []).append(folder)
            self._runs = {name: runs[name] for name in sorted(runs, key=natural)}
        return self._runs

    def _holds_results(self, folder: str) -> bool:
        parents = self._folders.get(posixpath.dirname(folder) or ".", {}).values()
        return all(
            file.series
            and not file.recent
            and all(len(points.steps) == 1 for points in file.series.values())
            and file.process
            and any(file.process == parent.process for parent in parents)
            for file in self._folders[folder].values()
        )

    def log(
        self, folders: list[str], view: Callable[[LogFile], LogFile] = LogFile.settle
    ) -> RunLog:
        """The files of one of `folders_by_run`: whole, or in another `view`."""
        by_kind: dict[str, list[LogFile]] = {
            "training": [],
            "held_out": [],
            "results": [],
            "curve": [],
        }
        for folder in folders:
            _, kind, name = self._roles[folder]
            writers: dict[object, list[LogFile]] = {}
            for file in self._folders[folder].values():
                # On an object store our writer goes on in new files with the same header.
                # TensorFlow's headers are whole seconds, which separate writers may share.
                key = file.opened if file.opened % 1 > 0 else file.name
                writers.setdefault(key, []).append(view(file))
            for file in map(merged, writers.values()):
                if kind == "curve":
                    file.series = dict.fromkeys([name] * len(file.series), *file.series.values())
                by_kind[kind].append(replace(file, prefix=name) if kind == "held_out" else file)
        training = by_kind["training"]
        for file in by_kind["curve"]:  # Each joins the file of the writer that it came from.
            earlier = [index for index, one in enumerate(training) if one.opened <= file.opened]
            at = max(earlier, default=0)
            training[at : at + 1] = [merged([*training[at : at + 1], file])]
        return RunLog(training, by_kind["held_out"], by_kind["results"])


def _dates(times: Floats) -> Floats:
    if times.min() >= 0 and times.max() < _LAST_DATE:
        return times
    return np.where((times >= 0) & (times < _LAST_DATE), times, 0.0)
