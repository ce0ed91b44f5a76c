"""Reads every scalar of a file, a run or a tree of runs: at once, or as it grows."""

import errno
import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from ...runtime.storage import Listed, PathOrUrl, locate
from .file_buffer import FileBuffer
from .results import Damage, DamagedFileWarning, EventFile, Run, Scalars, Series, SessionStart, Text
from .tail import Columns, Tail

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
        >>> "run1/train" in reader.poll()
        True
        >>> len(reader.poll())  # Nothing has been written since.
        0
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
        self._unreadable: set[str] = set()  # The paths that were warned of.
        self._unlisted: set[str] = set()  # The paths at which the latest listing failed.
        self._shrunk: set[str] = set()  # The runs that lost a file since the last result.

    def poll(self, progress: OnProgress | None = None) -> Scalars:
        """The runs that have new events, with only their new points.

        If it raises, as when the network fails, the next poll returns what this one had read. A run
        that has lost a file is in the result's `all_runs`, with the `files` that it still has.

        Args:
            progress: Called now and then with the bytes done and the bytes in all.
        """
        return _warn_of_damage(self._read(progress))

    def _read(self, progress: OnProgress | None) -> Scalars:
        self._unlisted.clear()
        files = sorted(self._store.list(self._skip_unlisted))
        self._forget_all_but(files)
        grown: dict[Listed, Tail] = {}
        for file in files:
            tails = self._runs.setdefault(file.run, {})
            if file.name not in tails:
                plugins = self._plugins.setdefault(file.run, {})
                tails[file.name] = Tail(file.path, plugins, self._tags)
            if file.size != tails[file.name].size_read:
                grown[file] = tails[file.name]
        offsets = {file: tail.offset for file, tail in grown.items()}
        done, total = 0, sum(max(0, file.size - offset) for file, offset in offsets.items())
        for file in self._store.read_ahead(offsets):
            self._read_file(file, grown[file], progress, done - offsets[file], total)
            done += max(0, file.size - offsets[file])
        if progress and grown:
            progress(total, total)
        changed = {
            name: _take_pending(tails)
            for name, tails in sorted(self._runs.items())
            if name in self._shrunk or any(tail.pending for tail in tails.values())
        }
        for name in self._shrunk:
            if not self._runs[name]:
                del self._runs[name], self._plugins[name]
        self._shrunk.clear()
        return Scalars(changed)

    def _forget_all_but(self, files: list[Listed]) -> None:
        """Forgets the files that were deleted or renamed, unless the listing failed there."""
        listed, unlisted = {(file.run, file.name) for file in files}, tuple(self._unlisted)
        for run, tails in self._runs.items():
            for name in [name for name in tails if (run, name) not in listed]:
                if not tails[name].path.startswith(unlisted):
                    del tails[name]
                    self._shrunk.add(run)

    def _skip_unlisted(self, path: str, error: OSError) -> None:
        self._unlisted.add(path)
        self._skip_unreadable(path, error)

    def _read_file(
        self, file: Listed, tail: Tail, progress: OnProgress | None, base: int, total: int
    ) -> None:
        def on_piece() -> None:
            if progress:
                progress(max(0, base + tail.offset), total)

        try:
            stream = self._store.open(file)
            try:
                tail.read(FileBuffer(stream, file.size), on_piece)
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
        >>> loss = read_scalars("logs")["run1/train"]["epoch_loss"]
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


def _take_pending(tails: Mapping[str, Tail]) -> Run:
    """Joins what the files of a run have yielded, and leaves them with nothing pending."""
    joined: dict[str, Columns] = {}
    counts: dict[str, dict[int, int]] = {}
    files, last_times, session_starts, texts, damage = [], [], [], [], []
    for index, (name, tail) in enumerate(sorted(tails.items())):
        files.append(EventFile(name, tail.first_wall_time))
        if tail.last_wall_time is not None:
            last_times.append(tail.last_wall_time)
        pending, tail.pending = tail.pending, None
        if pending is None:
            continue
        for tag, columns in pending.columns.items():
            if tag in joined:
                for column, more in zip(joined[tag], columns, strict=True):
                    column.extend(more)  # type: ignore[attr-defined]
                counts[tag][index] = len(columns[0])
            else:
                joined[tag], counts[tag] = columns, {index: len(columns[0])}
        for mark in pending.session_starts:
            session_starts.append(SessionStart(*mark, index))
        for text in pending.texts:
            texts.append(Text(*text, index))
        for gap in pending.gaps:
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
