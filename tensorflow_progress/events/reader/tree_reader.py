"""Follows the event files of a store, as they appear, grow and go."""

import errno
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np

from ...runtime.storage import Listed, LocalStore, RemoteStore, Wanted, is_event_file
from .file_buffer import FileBuffer
from .results import Damage, DamagedFileWarning, EventFile, Run, Scalars, Series, SessionStart, Text
from .tail import Columns, Tail

#: Called now and then with the bytes done and the bytes in all.
OnProgress = Callable[[int, int], object]

_STEP, _REAL = np.dtype(np.int64), np.dtype(np.float64)


class TreeReader:
    """The position in each file. It keeps only the `tags`, or all if that is None."""

    def __init__(self, store: LocalStore | RemoteStore, tags: str | Iterable[str] | None) -> None:
        self._store = store
        self._tags = None if tags is None else frozenset([tags] if isinstance(tags, str) else tags)
        for tag in self._tags or ():
            if not isinstance(tag, str):
                raise TypeError(f"tags must be strings, not {tag!r}")
        self._runs: dict[str, dict[str, Tail]] = {}
        self._plugins: dict[str, dict[str, str]] = {}
        self._unreadable: set[str] = set()  # The paths that were warned of.
        self._unlisted: set[str] = set()  # The paths at which the latest listing failed.
        self._shrunk: set[str] = set()  # The runs that lost a file since the last result.

    def list(self, wanted: Wanted = is_event_file) -> Sequence[Listed]:
        """The store's files in order, with a warning for each folder that cannot be listed."""
        self._unlisted.clear()
        return sorted(self._store.list(self._skip_unlisted, wanted))

    def read(self, files: Sequence[Listed], progress: OnProgress | None) -> Scalars:
        """What is new in `files`, which are all the event files of the latest listing."""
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

    def check_found(self, first: Scalars, nothing: str) -> None:
        """Raises an error if the first result shows that there are no events at all."""
        if not self._runs:
            cause = nothing if self._store.exists() else "No such file or folder"
            raise FileNotFoundError(errno.ENOENT, cause, self._store.root)
        if not first and all(run.latest_wall_time is None for run in first.all_runs.values()):
            raise ValueError(f"{self._store.root!r} holds no TensorBoard events")

    def _forget_all_but(self, files: Sequence[Listed]) -> None:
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


def warn_of_damage(result: Scalars) -> Scalars:
    """Warns once for each damaged file."""
    by_file: dict[str, list[Damage]] = {}
    for damage in result.damage:
        by_file.setdefault(damage.path, []).append(damage)
    for first, *others in by_file.values():
        more = f" (the first of {len(others) + 1:,} stretches)" if others else ""
        warnings.warn(f"{first}{more}", DamagedFileWarning, stacklevel=3)
    return result
