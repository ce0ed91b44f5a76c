"""A standard logger that suits a job of many processes."""

import contextlib
import logging
import os
import sys
from pathlib import Path
from typing import TextIO

from typeguard import typechecked

from .distributed import current_role
from .streams import say_failure, write_text

# Set through `extra`, it makes a record go out as it is, as a line of JSON must.
VERBATIM = "tensorflow_progress_verbatim"


class _Formatter(logging.Formatter):
    def __init__(self) -> None:
        super().__init__("%(asctime)s %(levelname)s %(worker)s%(message)s", "%Y-%m-%d %H:%M:%S")

    def format(self, record: logging.LogRecord) -> str:
        if getattr(record, VERBATIM, False):
            return record.getMessage()
        role = current_role()
        record.worker = "" if role.is_chief else f"[{role.name}] "
        return super().format(record)


class _Handler(logging.Handler):
    """Writes lines to a stream. If that fails it says so once, not with each record."""

    def __init__(self) -> None:
        super().__init__()
        self.setFormatter(_Formatter())
        self._failed = False

    def stream_for(self, record: logging.LogRecord) -> TextIO | None:
        raise NotImplementedError

    def emit(self, record: logging.LogRecord) -> None:
        try:
            line = self.format(record) + "\n"
        except Exception:
            return self.handleError(record)
        try:
            if stream := self.stream_for(record):
                write_text(stream, line)
        except (OSError, ValueError) as error:
            if not self._failed:
                self._failed = True
                say_failure(f"logging to {self}", error)


class _Console(_Handler):
    def __str__(self) -> str:
        return "stdout"

    def stream_for(self, record: logging.LogRecord) -> TextIO | None:
        # Looked up now, as notebooks and tests replace it.
        return sys.stdout if record.levelno >= logging.ERROR or current_role().is_chief else None


class _File(_Handler):
    def __init__(self, path: Path) -> None:
        super().__init__()
        self._path = path
        self._file: TextIO | None = None

    def __str__(self) -> str:
        return str(self._path)

    def open(self) -> TextIO:
        """The file, made again if it was deleted or rotated away."""
        if self._file is None or not self._path.exists():
            self._path.parent.mkdir(parents=True, exist_ok=True)
            previous, self._file = self._file, self._path.open("a", encoding="utf-8")
            if previous:
                previous.close()
        return self._file

    def stream_for(self, record: logging.LogRecord) -> TextIO | None:
        return self.open() if current_role().is_chief else None

    def close(self) -> None:
        if self._file:
            with contextlib.suppress(OSError):  # Reported when the write failed.
                self._file.close()
            self._file = None
        super().close()


@typechecked
def init_logger(
    name: str,
    log_file: str | os.PathLike[str] | None = None,
    log_level: int | str = logging.INFO,
) -> logging.Logger:
    """A logger that writes timestamped lines to stdout, and appends them to a file.

    The chief logs at `log_level`, and alone writes the file. Other workers print only errors,
    marked with their rank. Calling this again replaces the earlier call's settings. Records do
    not go on to the root logger, which is left as it is.

    Args:
        name: The logger's name.
        log_file: The file, whose folder is created.
        log_level: A level of `logging`, or its name in any case.

    Raises:
        ValueError: If `name` is the root logger's, or the level is unknown.
        OSError: If the chief cannot write the file.

    Example:
        >>> init_logger("train", "output/train.log").info("Starting")
    """
    logger = logging.getLogger(name)
    if logger is logging.root:
        raise ValueError(f'name={name!r} is the root logger; give one such as "train".')
    level = log_level
    if isinstance(level, str):
        level = int(level) if level.isdecimal() else logging.getLevelName(level.strip().upper())
    if not isinstance(level, int):
        raise ValueError(f"log_level={log_level!r} is not DEBUG, INFO, WARNING, ERROR or CRITICAL.")

    chief = current_role().is_chief
    handlers: list[_Handler] = [_Console()]
    if log_file:
        handlers.append(file := _File(Path(log_file).expanduser().absolute()))
        if chief:
            file.open()
    for earlier in [handler for handler in logger.handlers if isinstance(handler, _Handler)]:
        logger.removeHandler(earlier)
        earlier.close()
    for handler in handlers:
        logger.addHandler(handler)
    logger.setLevel(max(level, 1) if chief else min(max(level, 1), logging.ERROR))
    logger.propagate = False
    return logger


def console_logger(name: str) -> logging.Logger:
    """A logger to stdout that stands outside `logging`'s tree, and so changes nothing there."""
    logger = logging.Logger(name, logging.INFO)
    logger.addHandler(_Console())
    return logger
