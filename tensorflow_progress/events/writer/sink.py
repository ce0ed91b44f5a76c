"""What a place that stores records must do, and how its files are named."""

import itertools
import os
import re
import socket
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable

from .encoding import file_header

_PREFIX = "events.out.tfevents."
_SECONDS = re.compile(re.escape(_PREFIX) + r"(\d{10})\b")
_serials = itertools.count()


class Sink(ABC):
    """One writer's log in one process. Creating a sink does no I/O.

    A log may go on in further files. All start with the same header, by which a reader tells
    this from a restart.

    Attributes:
        folder: The folder's absolute path or URL.
        path: The path or URL of the log's file, or the folder until there is one.
        header: The record that starts each file.
        run_records: Stored records that a file should repeat if it replaces a lost one.
        ready_at: The monotonic time before which a write that can wait should wait.
    """

    #: The seconds that should pass between writes.
    interval = 0.0
    #: Whether a write depends on other threads, and so would hang once Python has stopped them.
    needs_threads = False

    def __init__(self, folder: str) -> None:
        self.folder = self.path = folder
        self.header = file_header(time.time())
        self.run_records = b""
        self.ready_at = 0.0
        self._stem: str | None = None

    @abstractmethod
    def open(self) -> None:
        """Stores a file with the header, unless that has been done."""

    @abstractmethod
    def write(self, batch: bytearray) -> None:
        """Stores whole records. After a failure, pass the same object again to resume."""

    def unsent(self, batch: bytearray) -> bytearray:
        """The records of `batch` that a failed or unfinished `write` may not have stored."""
        return batch

    def sync(self) -> None:  # noqa: B027
        """Makes what was written durable, if that is due."""

    def close(self) -> None:  # noqa: B027
        """Releases the file, if one is open."""

    def new_name(self, existing: Iterable[str] = ()) -> str:
        """A name for the log's next file. The first sorts after the `existing` names.

        Readers take files in name order, so this holds even if the clock has been set back.
        """
        if self._stem is None:
            seconds, nanoseconds = divmod(time.time_ns(), 10**9)
            rest = f"{nanoseconds:09}.{socket.gethostname()}.{os.getpid()}"
            matches = filter(None, map(_SECONDS.match, existing))
            latest = max(matches, key=lambda match: match.string, default=None)
            if latest and latest.string > f"{_PREFIX}{seconds:010}.{rest}":
                seconds = int(latest[1]) + 1
            self._stem = f"{_PREFIX}{seconds:010}.{rest}"
        return f"{self._stem}.{next(_serials):06}"
