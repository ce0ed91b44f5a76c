"""Writes TensorBoard event files, without making the caller wait for the disk."""

import struct
from collections.abc import Mapping
from functools import partial
from time import time
from typing import Any

import numpy as np
from typeguard import typechecked

from ...core.formatting import encodable
from ...runtime.storage import PathOrUrl, locate
from .arguments import PLAIN_TYPES, as_column, as_real, as_step
from .backlog import Backlog
from .encoding import ROW, ROW_DTYPE, text_record
from .sinks import open_sink
from .spool import CAPACITY, Spool

MAX_TAG_BYTES = 1 << 16
MAX_TEXT_LENGTH = 1 << 24

_pack = ROW.pack
#: What packing raises for arguments that need converting first, or are wrong.
_NOT_PLAIN = (KeyError, TypeError, struct.error)


class EventWriter:
    """Writes scalars and text to a new event file in `log_dir`.

    Calls only fill a buffer. A background thread writes it within `flush_seconds`, and at `flush`,
    `close` and interpreter exit. When half a million points are waiting, calls wait too. A failed
    write is raised by the next `add_` call, which adds nothing; what was buffered is tried again.
    Threads may share a writer, and a forked child that uses it gets a file of its own.

    Args:
        log_dir: A folder, created if need be, or an fsspec URL.
        flush_seconds: How long a point may wait in the buffer.
        storage_options: Arguments for the fsspec file system of a URL.
        drop_when_full: Whether `add_` calls drop points instead of waiting or raising.

    Raises:
        OSError: `log_dir` cannot be written to.

    Example:
        >>> with EventWriter("logs/train") as writer:
        ...     writer.add_scalar("loss", 0.25, step=100)
    """

    @typechecked
    def __init__(
        self,
        log_dir: PathOrUrl,
        *,
        flush_seconds: float = 1.0,
        storage_options: Mapping[str, Any] | None = None,
        drop_when_full: bool = False,
    ) -> None:
        if not 0 < flush_seconds <= 86400:
            raise ValueError(f"flush_seconds must be above 0 and at most a day: {flush_seconds!r}")
        # A forked child cannot share its parent's connection, so it locates the folder again.
        root = locate(log_dir, storage_options).root
        self._backlog = Backlog(partial(open_sink, root, storage_options))
        self._spool = Spool(self._backlog, flush_seconds)
        self._put = self._put_or_drop if drop_when_full else self._spool.put
        self._tags: dict[str, int] = {}

    @property
    def path(self) -> str:
        """The path or URL of the first event file that this process wrote."""
        return self._backlog.path

    def add_scalar(self, tag: str, value: Any, step: Any, wall_time: float | None = None) -> None:
        """Adds one point. It is stored as float32, the one type that every reader takes.

        Args:
            tag: The name of the curve.
            value: A Python or NumPy number, or an array or tensor of one element.
            step: A whole number, of any of those types.
            wall_time: Seconds since 1970; now by default.
        """
        self._put(self._row(tag, value, step, time() if wall_time is None else wall_time))

    def add_scalars(
        self, mapping: Mapping[str, Any], step: Any, wall_time: float | None = None
    ) -> None:
        """Adds a point for each tag in `mapping`: all of them, or none if one is wrong."""
        if wall_time is None:
            wall_time = time()
        if not hasattr(mapping, "items"):
            raise TypeError(f"add_scalars takes a mapping from tag to value, not {mapping!r:.80}")
        rows = [self._row(tag, value, step, wall_time) for tag, value in mapping.items()]
        self._put(b"".join(rows))

    def add_series(self, tag: str, values: Any, steps: Any, wall_times: Any = None) -> None:
        """Adds many points of one tag, from sequences or arrays of one length.

        `wall_times` may also be one time for all; now by default.
        """
        number = self._tag_number(tag)
        values = as_column(values, f"values of {tag!r}")
        steps = as_column(steps, f"steps of {tag!r}")
        wall_times = time() if wall_times is None else wall_times
        if np.isscalar(wall_times):
            wall_times = np.full(len(values), wall_times)
        wall_times = as_column(wall_times, f"wall times of {tag!r}")
        if not len(values) == len(steps) == len(wall_times):
            raise ValueError(
                f"{tag!r} has {len(values)} values, {len(steps)} steps and "
                f"{len(wall_times)} wall times"
            )
        if steps.dtype.kind != "i":
            steps = np.array([as_step(step) for step in steps.tolist()], np.int64)
        rows = np.empty(len(values), ROW_DTYPE)
        rows["tag"], rows["step"] = number, steps
        rows["wall_time"], rows["value"] = wall_times, values
        most = CAPACITY // ROW.size
        for start in range(0, len(rows) or 1, most):
            self._put(rows[start : start + most].tobytes())

    def add_text(self, tag: str, text: str, step: Any, wall_time: float | None = None) -> None:
        """Adds a summary for TensorBoard's text plugin, which shows it as Markdown."""
        self._tag_number(tag)
        if not isinstance(text, str):
            raise TypeError(f"The text of {tag!r} must be a str, not {type(text).__name__}")
        if len(text) > MAX_TEXT_LENGTH:
            raise ValueError(f"The text of {tag!r} is over {MAX_TEXT_LENGTH:,} characters long")
        wall_time = time() if wall_time is None else as_real(wall_time, "wall_time")
        record = text_record(encodable(tag), text, as_step(step), wall_time)
        self._put(b"")  # If this raises, the record is not left behind in the backlog.
        self._put(self._backlog.rows_for(record))

    def flush(self, *, wait: bool = True) -> None:
        """Writes everything added so far; unless `wait` is false, before it returns."""
        if wait:
            self._spool.flush()
        else:
            self._spool.hurry()

    def close(self) -> None:
        """Flushes, closes the file and ends the thread. A second call does nothing."""
        self._spool.flush(close=True)

    def __enter__(self) -> "EventWriter":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _put_or_drop(self, rows: bytes) -> None:
        if len(self._backlog.rows) < CAPACITY:
            try:
                self._spool.put(rows)
            except OSError:  # That of an earlier write, which is raised once.
                self._put_or_drop(rows)

    def _row(self, tag: str, value: Any, step: Any, wall_time: Any) -> bytes:
        if type(value) in PLAIN_TYPES:
            try:
                return _pack(self._tags[tag], step, wall_time, value)
            except _NOT_PLAIN:
                pass
        number, value = self._tag_number(tag), as_real(value, f"The value of {tag!r}")
        return _pack(number, as_step(step), as_real(wall_time, "wall_time"), value)

    def _tag_number(self, tag: str) -> int:
        if not isinstance(tag, str):
            raise TypeError(f"A tag must be a str, not {tag!r}")
        if tag not in self._tags:
            if not 0 < len(encodable(tag).encode()) <= MAX_TAG_BYTES:
                raise ValueError(f"A tag must have 1 to {MAX_TAG_BYTES:,} bytes: {tag[:40]!r}")
            self._tags[tag] = self._backlog.add_tag(encodable(tag))
        return self._tags[tag]
