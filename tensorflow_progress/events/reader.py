"""Reads every scalar of a file, a run or a tree of runs."""

import os
import struct
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
from tensorboard.compat.proto.event_pb2 import Event, SessionLog

from .records import checksum
from .results import Damage, DamagedFileWarning, EventFile, Run, Scalars, Series, SessionStart, Text


class ScalarReader:
    """Follows a log: each `poll()` returns only what is new."""

    def __init__(self, path: str | os.PathLike[str], tags: Iterable[str] | None = None) -> None:
        self._root = Path(path).expanduser()
        self._tags = None if tags is None else {tags} if isinstance(tags, str) else set(tags)
        self._offsets: dict[Path, int] = {}
        self._first: dict[Path, float] = {}
        self._last: dict[Path, float] = {}
        self._plugins: dict[tuple[str, str], str] = {}

    def poll(self, progress: Callable[[int, int], object] | None = None) -> Scalars:
        """The runs that have news, with only their new points."""
        runs: dict[str, list[Path]] = {}
        if self._root.is_file():
            runs["."] = [self._root]
        for file in sorted(self._root.rglob("*tfevents*")):
            if not file.name.endswith(".profile-empty"):
                runs.setdefault(file.parent.relative_to(self._root).as_posix(), []).append(file)
        found = {name: self._read(name, files) for name, files in sorted(runs.items())}
        return Scalars({name: run for name, run in found.items() if run is not None})

    def _read(self, name: str, files: list[Path]) -> Run | None:
        points: dict[str, list[tuple[int, float, float, int]]] = {}
        starts, texts, damage, news = [], [], [], False
        for index, file in enumerate(files):
            data, at = file.read_bytes(), self._offsets.get(file, 0)
            while at + 16 <= len(data):
                size = struct.unpack_from("<Q", data, at)[0]
                if at + size + 16 > len(data):
                    break
                payload, news = data[at + 12 : at + 12 + size], True
                at += size + 16
                if checksum(payload) != struct.unpack_from("<I", data, at - 4)[0]:
                    damage.append(Damage(str(file), at - size - 16, size + 16))
                    warnings.warn(str(damage[-1]), DamagedFileWarning, stacklevel=3)
                    continue
                event = Event.FromString(payload)
                self._first.setdefault(file, event.wall_time)
                self._last[file] = event.wall_time
                if event.session_log.status == SessionLog.START:
                    starts.append(SessionStart(event.step, event.wall_time, index))
                for value in event.summary.value:
                    tag, tensor = value.tag, value.tensor
                    plugin = value.metadata.plugin_data.plugin_name
                    plugin = self._plugins.setdefault((name, tag), plugin)
                    if value.HasField("simple_value"):
                        number = value.simple_value
                    elif plugin == "scalars":
                        content = np.frombuffer(tensor.tensor_content, "<f4")
                        number = (tensor.float_val or content)[0]
                    else:
                        if plugin == "text" and tag.startswith("progress/"):
                            text = tensor.string_val[0].decode()
                            texts.append(Text(tag, text, event.step, event.wall_time, index))
                        continue
                    if self._tags is None or tag in self._tags:
                        point = event.step, event.wall_time, number, index
                        points.setdefault(tag, []).append(point)
            self._offsets[file] = at
        if not news:
            return None
        series = {}
        for tag, rows in points.items():
            steps, times, values, where = zip(*rows, strict=True)
            counts = {index: where.count(index) for index in sorted(set(where))}
            arrays = np.array(steps), np.array(times), np.array(values, float)
            series[tag] = Series(*arrays, counts, len(files))
        latest = max((self._last[file] for file in files if file in self._last), default=None)
        listed = [EventFile(file.name, self._first.get(file)) for file in files]
        return Run(series, listed, latest, starts, texts, damage)


def read_scalars(
    path: str | os.PathLike[str],
    tags: Iterable[str] | None = None,
    *,
    progress: Callable[[int, int], object] | None = None,
) -> Scalars:
    """Every scalar under `path`. Raises FileNotFoundError if it is missing or has no event file."""
    result = ScalarReader(path, tags).poll(progress)
    if not result.all_runs:
        raise FileNotFoundError(f"No event files in {os.fspath(path)!r}")
    return result
