"""Live lines at the foot of a terminal, under whatever else is printed."""

import contextlib
import os
import sys
import threading
from collections.abc import Callable
from functools import partial
from typing import Any, TextIO

from ...runtime.streams import writable
from .line import Line, trim

_ERASE_LINE, _ERASE_BELOW = "\x1b[K", "\x1b[J"
_DOWN, _UP = "\x1bD", "\x1b[A"  # Both keep the column, and down scrolls.
_SAVE_CURSOR, _RESTORE_CURSOR = "\x1b7", "\x1b8"
_DEFAULT_WIDTH = 80


class TerminalView:
    """Draws below the cursor, and leaves the cursor where the next printed line belongs.

    So nothing has to remember how many rows were drawn: erasing from the cursor down is right
    after a resize, after a line that is half printed, and after output from C code.

    While the view is open, `write` on stdout and stderr first erases the live lines. It is set
    on the stream objects themselves, since logging handlers hold on to those.

    Args:
        stream: The terminal.
        before_print: Called before anything else is printed; it may close the view.
    """

    def __init__(self, stream: TextIO, before_print: Callable[[], object]) -> None:
        self._stream = stream
        self._write = stream.write
        self._before_print = before_print
        self._ascii_only = writable("▏█", stream) != "▏█"
        self._lock = threading.RLock()
        self._pid: int | None = os.getpid()
        self._frame = ""
        self._drawn = self._mid_line = False
        self._hooks: list[tuple[Any, Any, Any]] = []
        with contextlib.suppress(Exception):
            sys.stdout.flush()
        # A full row of spaces wraps to a fresh row only if the cursor was not at the start of one.
        self._send(" " * (self.width + 1) + "\r" + _ERASE_LINE)
        for other in {id(s): s for s in (sys.stdout, stream) if is_terminal(s)}.values():
            with contextlib.suppress(AttributeError, TypeError):  # It may take no attributes.
                hook, earlier = partial(self._print, other, other.write), vars(other).get("write")
                other.write = hook  # type: ignore[method-assign]
                self._hooks.append((other, hook, earlier))

    @property
    def width(self) -> int:
        try:
            width = os.get_terminal_size(self._stream.fileno()).columns
        except (OSError, ValueError, AttributeError):
            width = 0
        return max(1, (width or _DEFAULT_WIDTH) - 1)  # Some terminals wrap in the last column.

    def keep(self, lines: list[Line]) -> None:
        width = self.width
        text = "".join(f"{self._render(line, width)}\n" for line in lines)
        with self._lock:
            if text:
                self._send(_ERASE_BELOW + ("\n" if self._mid_line else "\r" + _ERASE_LINE) + text)
                self._drawn = self._mid_line = False
                self._draw()

    def show(self, lines: list[Line]) -> None:
        width = self.width
        rows = [f"\r\n{trim(self._render(line, width), width)}{_ERASE_LINE}" for line in lines]
        make_room = _DOWN * len(rows) + _UP * len(rows)
        frame = f"{make_room}{_SAVE_CURSOR}{''.join(rows)}{_ERASE_BELOW}{_RESTORE_CURSOR}"
        with self._lock:
            if frame != self._frame or not self._drawn:
                self._frame = frame
                self._draw()

    def end(self, lines: list[Line]) -> None:
        with self._lock:
            self._frame = ""
            self._erase()
            self.keep(lines)

    def close(self) -> None:
        self._pid = None  # A hook that another has been set over stays, and passes text on.
        for stream, hook, earlier in self._hooks:
            if vars(stream).get("write") is hook:
                del stream.write
                if earlier:
                    stream.write = earlier
        self._hooks = []
        self.end([])

    def _render(self, line: Line, width: int) -> str:
        text = line.render(width, ascii_only=self._ascii_only, colour=True)
        return writable(text, self._stream)

    def _send(self, text: str) -> None:
        self._write(text)
        self._stream.flush()

    def _draw(self) -> None:
        if self._frame:
            self._drawn = True
            self._send(self._frame)

    def _erase(self) -> None:
        if self._drawn:
            self._drawn = False
            self._send(_ERASE_BELOW)

    def _print(self, stream: TextIO, write: Callable[[str], int], text: str) -> int:
        if not text or os.getpid() != self._pid:  # A forked worker's copy of the lock is stale.
            return write(text)
        self._before_print()
        with self._lock:
            with contextlib.suppress(OSError, ValueError):  # The next update will report it.
                self._erase()
            written = write(text)
            self._mid_line = not text.endswith("\n")
            with contextlib.suppress(OSError, ValueError):
                stream.flush()
                if not self._mid_line:
                    self._draw()
            return written


def is_terminal(stream: Any) -> bool:
    """Whether `stream` is a terminal that can move its cursor."""
    try:
        return bool(stream.isatty()) and os.environ.get("TERM") != "dumb"
    except (AttributeError, ValueError):
        return False
