"""Reads every scalar of a file, a run or a tree of runs: at once, or as it grows."""

import errno
import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from ...runtime.storage import Listed, PathOrUrl, locate
from .results import Damage, DamagedFileWarning, EventFile, Run, Scalars, Series, SessionStart, Text
from .tail import Columns, Tail
from .window import Window

#: Called now and then with the bytes done and the bytes in all.
OnProgress = Callable[[int, int], object]

_STEP, _REAL = np.dtype(np.int64), np.dtype(np.float64)


class ScalarReader:
    """Follows a log as it grows. Each `poll` reads only the bytes that are new, in every file.

    Args:
        path: An event file of any name, a run's folder or a tree of runs; a path or an fsspec URL.
            It need not exist yet.
        tags: The tag or tags to keep, spelt exactly. None keeps all.
        storage_options: Arguments for the fsspec file system of a URL.

    Example:
        >>> reader = ScalarReader("logs")
        >>> everything_so_far = reader.poll()
        >>> only_the_new_points = reader.poll()
    """

    def __init__(
        self,
        path: PathOrUrl,
        tags: str | Iterable[str] | None = None,
        *,
        storage_options: Mapping[str, Any] | None = None,
    ) -> None:
        self._store = locate(path, storage_options)
        self._tags = None if tags is None else frozenset([tags] if isinstance(tags, str) else tags)
        for tag in self._tags or ():
            if not isinstance(tag, str):
                raise TypeError(f"tags must be strings, not {tag!r}")
        self._runs: dict[str, dict[str, Tail]] = {}
        self._plugins: dict[str, dict[str, str]] = {}
        self._unreadable: set[str] = set()

    def poll(self, progress: OnProgress | None = None) -> Scalars:
        """The runs that have new events, with only their new points.

        If it raises, as when the network fails, the next poll returns what this one had read.

        Args:
            progress: Called now and then with the bytes done and the bytes in all.
        """
        return _warn_of_damage(self._read(progress))

    def _read(self, progress: OnProgress | None) -> Scalars:
        grown = []
        for file in sorted(self._store.list(self._skip_unreadable)):
            tails = self._runs.setdefault(file.run, {})
            if file.name not in tails:
                plugins = self._plugins.setdefault(file.run, {})
                tails[file.name] = Tail(file.path, plugins, self._tags)
            tail = tails[file.name]
            if file.size != tail.size_read:
                grown.append((file, tail, max(0, file.size - tail.offset)))
        done, total = 0, sum(size for _, _, size in grown)
        for file, tail, size in grown:
            self._read_file(file, tail, progress, done - tail.offset, total)
            done += size
        if progress and grown:
            progress(total, total)
        return Scalars(
            {
                name: _take_news(tails)
                for name, tails in sorted(self._runs.items())
                if any(tail.news for tail in tails.values())
            }
        )

    def _read_file(
        self, file: Listed, tail: Tail, progress: OnProgress | None, base: int, total: int
    ) -> None:
        def on_piece() -> None:
            if progress:
                progress(max(0, base + tail.offset), total)

        try:
            stream = self._store.open(file)
            try:
                tail.read(Window(stream, file.size), on_piece)
            finally:
                stream.close()
        except FileNotFoundError:
            pass  # Deleted since it was listed.
        except PermissionError as error:
            if file.path == self._store.root:
                raise
            self._skip_unreadable(file.path, error)

    def _skip_unreadable(self, path: str, error: OSError) -> None:
        if path not in self._unreadable:
            self._unreadable.add(path)
            warnings.warn(f"Skipped {path}: {error.strerror or error}", stacklevel=2)


def read_scalars(
    path: PathOrUrl,
    tags: str | Iterable[str] | None = None,
    *,
    progress: OnProgress | None = None,
    storage_options: Mapping[str, Any] | None = None,
) -> Scalars:
    """Every scalar under `path`, in the order written, with checksums verified.

    Damaged records are skipped, warned of, and listed in the result's `damage`.

    Args:
        path: An event file of any name, a run's folder or a tree of runs; a path or an fsspec URL.
        tags: The tag or tags to keep, spelt exactly. None keeps all.
        progress: Called now and then with the bytes done and the bytes in all.
        storage_options: Arguments for the fsspec file system of a URL.

    Raises:
        FileNotFoundError: `path` is missing, or is a folder with no event file in it.
        ValueError: No file at `path` holds any event.

    Example:
        >>> loss = read_scalars("logs")["train"]["epoch_loss"]
        >>> loss.steps, loss.wall_times, loss.values
    """
    reader = ScalarReader(path, tags, storage_options=storage_options)
    result, store = reader._read(progress), reader._store
    if not reader._runs:
        cause = "No event files (*tfevents*) in" if store.exists() else "No such file or folder"
        raise FileNotFoundError(errno.ENOENT, cause, store.root)
    if not result and all(run.latest_wall_time is None for run in result.all_runs.values()):
        raise ValueError(f"{store.root!r} holds no TensorBoard events")
    return _warn_of_damage(result)


def _take_news(tails: Mapping[str, Tail]) -> Run:
    """Joins what the files of a run have yielded, and leaves them with no news."""
    joined: dict[str, Columns] = {}
    counts: dict[str, dict[int, int]] = {}
    files, last_times, session_starts, texts, damage = [], [], [], [], []
    for index, (name, tail) in enumerate(sorted(tails.items())):
        files.append(EventFile(name, tail.first_wall_time))
        if tail.last_wall_time is not None:
            last_times.append(tail.last_wall_time)
        news, tail.news = tail.news, None
        if news is None:
            continue
        for tag, columns in news.columns.items():
            if tag in joined:
                for column, more in zip(joined[tag], columns, strict=True):
                    column.extend(more)  # type: ignore[attr-defined]
                counts[tag][index] = len(columns[0])
            else:
                joined[tag], counts[tag] = columns, {index: len(columns[0])}
        for mark in news.session_starts:
            session_starts.append(SessionStart(*mark, index))
        for text in news.texts:
            texts.append(Text(*text, index))
        for gap in news.gaps:
            damage.append(Damage(tail.path, gap.start, gap.end - gap.start))
    series = {}
    for tag, (steps, wall_times, values) in joined.items():
        # Unlike `np.frombuffer`, this makes no memoryview for the garbage collector to track.
        size = len(steps)
        series[tag] = Series(
            np.ndarray(size, _STEP, steps),
            np.ndarray(size, _REAL, wall_times),
            np.ndarray(size, _REAL, values),
            counts[tag],
            len(files),
        )
    return Run(series, files, max(last_times, default=None), session_starts, texts, damage)


def _warn_of_damage(result: Scalars) -> Scalars:
    """Warns once for each damaged file."""
    by_file: dict[str, list[Damage]] = {}
    for damage in result.damage:
        by_file.setdefault(damage.path, []).append(damage)
    for first, *others in by_file.values():
        more = f" (the first of {len(others) + 1:,} stretches)" if others else ""
        warnings.warn(f"{first}{more}", DamagedFileWarning, stacklevel=3)
    return result
