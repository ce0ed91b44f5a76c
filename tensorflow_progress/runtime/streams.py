"""Writing to streams that may be closed, or may not take every character."""

import contextlib
import sys
from typing import TextIO

from ..core.formatting import encodable, printable


def writable(text: str, stream: TextIO) -> str:
    """`text` with each character that the stream's encoding lacks spelled out."""
    return encodable(text, getattr(stream, "encoding", None) or "utf-8")


def write_text(stream: TextIO, text: str) -> None:
    stream.write(writable(text, stream))
    stream.flush()


def say_failure(what: str, error: BaseException) -> None:
    """Tells the user that a display or log has failed. Stderr may be what failed."""
    cause = printable(f"{type(error).__name__}: {error}")
    with contextlib.suppress(Exception):
        write_text(sys.stderr, f"tensorflow_progress: {what} failed; the run goes on. {cause}\n")
