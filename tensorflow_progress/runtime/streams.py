"""Writing to streams that may be closed, or may not take every character."""

import contextlib
import sys
import threading
from typing import TextIO

from ..core.formatting import encodable, printable

_MESSAGE_SECONDS = 0.25


def writable(text: str, stream: TextIO) -> str:
    """`text` with each character that the stream's encoding lacks spelled out."""
    return encodable(text, getattr(stream, "encoding", None) or "utf-8")


def write_text(stream: TextIO, text: str) -> None:
    stream.write(writable(text, stream))
    stream.flush()


def say(text: str) -> None:
    """Tells the user something on stderr, which may be closed, or stuck and never return."""
    stream, line = sys.stderr, f"tensorflow_progress: {printable(text)}\n"

    def write() -> None:
        with contextlib.suppress(Exception):
            write_text(stream, line)

    if sys.is_finalizing():  # Python 3.11 would wait for ever for a new thread.
        return write()
    thread = threading.Thread(target=write, name="tensorflow_progress message", daemon=True)
    try:
        thread.start()
    except RuntimeError:  # Python is exiting.
        write()
    else:
        thread.join(_MESSAGE_SECONDS)


def say_failure(what: str, error: BaseException) -> None:
    """Tells the user that a display or log has failed."""
    say(f"{what} failed; the run goes on. {type(error).__name__}: {error}")
