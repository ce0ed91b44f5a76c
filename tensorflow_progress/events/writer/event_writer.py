"""Writes TensorBoard event files, without making the caller wait for the disk."""

import struct
import weakref
from collections.abc import Callable, Mapping
from functools import partial
from time import time
from typing import Any

import numpy as np
from typeguard import typechecked

from ...core.formatting import encodable
from ...runtime.storage import LocalStore, PathOrUrl, locate
from .. import run_record
from ..hparams import check_hparams, session_record
from . import ending, spool
from .arguments import PLAIN_TYPES, as_column, as_real, as_step
from .delivery import Outage
from .encoding import ROW, ROW_DTYPE, text_record
from .file_sink import FileSink
from .object_sink import ObjectSink
from .sink import Sink
from .spool import Spool

MAX_TAG_BYTES = 1 << 16
MAX_TEXT_LENGTH = 1 << 24

_pack = ROW.pack
#: What packing raises for arguments that need converting first, or are wrong.
_NOT_PLAIN = (KeyError, TypeError, struct.error)


class EventWriter:
    """Writes scalars and text to a new event file in `log_dir`.

    Calls only fill a buffer. A background thread writes it within `longest_delay`, and at `flush`,
    `close` and interpreter exit. What cannot be written is kept and retried, with a message on
    stderr. Threads may share a writer, and a forked child that uses it gets a file of its own.

    Args:
        log_dir: A folder, created if need be, or an fsspec URL.
        flush_seconds: How long a point may wait in the buffer. For a URL, at least 10 is used.
        storage_options: Arguments for the fsspec file system of a URL.
        drop_when_full: What happens while half a million points are waiting. By default, `add_`
            calls wait for a write, and raise if it fails. If true, they never wait or raise for
            I/O, and drop new points: first those of `add_series`, then scalars, and texts last.
        alongside: A writer of the same run, such as `train` for `validation`. This one then opens
            its file in the background, shares that one's messages, and is closed with it.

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
        alongside: "EventWriter | None" = None,
    ) -> None:
        if not 0 < flush_seconds <= 86400:
            raise ValueError(f"flush_seconds must be above 0 and at most a day: {flush_seconds!r}")
        store = locate(log_dir, storage_options)
        # A forked child cannot share its parent's file or connection, so it makes another sink.
        make_sink: Callable[[], Sink] = (
            partial(FileSink, store.root)
            if isinstance(store, LocalStore)
            else partial(ObjectSink, store.root, storage_options)
        )
        outage = alongside._spool.delivery.outage if alongside else Outage()
        self._spool: Spool = Spool(make_sink, flush_seconds, drop_when_full, outage)
        self._backlog = self._spool.backlog
        self._flush_seconds = flush_seconds
        self._tags: dict[str, int] = {}
        self._closes: list[Spool] = [self._spool]
        if alongside:
            alongside._closes.append(self._spool)
        else:
            self._spool.delivery.sink.open()
        # The exit hooks see to writers that are still in use by then.
        weakref.finalize(self, self._spool.release).atexit = False
        ending.attend(self._spool)

    @property
    def path(self) -> str:
        """The path of the event file, or the URL of the first object; `log_dir` until it exists."""
        return self._spool.delivery.sink.path

    @property
    def longest_delay(self) -> float:
        """The most seconds that a point waits for its write to start, while writes succeed."""
        return max(self._flush_seconds, self._spool.delivery.sink.interval)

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
        most = (
            spool.CAPACITY // 8 // ROW.size + 1
        )  # So that a call cannot overfill the buffer much.
        for start in range(0, len(rows) or 1, most):
            self._put(rows[start : start + most].tobytes(), spool.SERIES_LIMIT)

    def add_text(self, tag: str, text: str, step: Any, wall_time: float | None = None) -> None:
        """Adds a summary for TensorBoard's text plugin, which shows it as Markdown."""
        self._tag_number(tag)
        if not isinstance(text, str):
            raise TypeError(f"The text of {tag!r} must be a str, not {type(text).__name__}")
        if len(text) > MAX_TEXT_LENGTH:
            raise ValueError(f"The text of {tag!r} is over {MAX_TEXT_LENGTH:,} characters long")
        wall_time = time() if wall_time is None else as_real(wall_time, "wall_time")
        record = text_record(encodable(tag), text, as_step(step), wall_time)
        self._put_record(record, is_run_record=tag.startswith(run_record.PREFIX))

    def add_hparams(self, hparams: Mapping[Any, Any], wall_time: float | None = None) -> None:
        """Puts the folder on TensorBoard's HParams page, with the metrics in and below it."""
        if not isinstance(hparams, Mapping):
            raise TypeError(f"add_hparams takes a mapping from name to value, not {hparams!r:.80}")
        wall_time = time() if wall_time is None else as_real(wall_time, "wall_time")
        self._put_record(session_record(check_hparams(hparams), wall_time), is_run_record=True)

    def _put_record(self, record: bytes, *, is_run_record: bool) -> None:
        if self._spool.make_room(ROW.size, spool.TEXT_LIMIT):
            self._backlog.rows.extend(self._backlog.rows_for(record, is_run_record=is_run_record))
            if not self._spool.is_attended:
                ending.attend(self._spool)

    def flush(self, wait: bool = True) -> None:
        """Writes everything added so far.

        Args:
            wait: If false, returns at once, and the write starts as soon as the store allows.

        Raises:
            OSError: It waited, and the write failed. The points are kept and retried.
        """
        if wait:
            self._spool.flush()
        else:
            self._spool.hurry()

    def close(self, timeout: float | None = None) -> None:
        """Writes the rest, closes the file and ends the thread. A second call does nothing.

        Args:
            timeout: The seconds to wait and retry; 10 by default. What is unsent by then is saved
                as an event file in the temporary folder, and a message on stderr says where.

        Raises:
            OSError: Something was left unsent. It is not raised under `drop_when_full`.
        """
        timeout = ending.PATIENCE_SECONDS if timeout is None else timeout
        if not timeout > 0:
            raise ValueError(f"timeout must be above 0: {timeout!r}")
        error = ending.close(self._closes, timeout)
        if error and not self._spool.drops:
            raise error

    def __enter__(self) -> "EventWriter":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _put(self, rows: bytes, limit: float = spool.SCALAR_LIMIT) -> None:
        own, held = self._spool, self._backlog.rows
        if (own.is_attended and 2 * len(held) < spool.CAPACITY) or own.make_room(len(rows), limit):
            held.extend(rows)
            if not own.is_attended:
                ending.attend(own)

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
