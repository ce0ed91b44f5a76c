"""Live lines at the foot of a terminal, under whatever else is printed."""

import contextlib
import os
import sys
from collections.abc import Callable
from functools import partial
from typing import Any, TextIO

from ...runtime.streams import writable
from .line import BarLine, trim

_ERASE_LINE, _ERASE_BELOW = "\x1b[K", "\x1b[J"
_DOWN, _UP = "\x1bD", "\x1b[A"  # Both keep the column, and down scrolls.
_SAVE_CURSOR, _RESTORE_CURSOR = "\x1b7", "\x1b8"
_DEFAULT_WIDTH = 80
# So many printed lines between two updates redraw the live lines at once, which avoids flicker.
# After that, the live lines stay erased until the next update, so a flood of prints stays fast.
_REDRAWS_BY_PRINTS = 5


class TerminalView:
    """Draws below the cursor, and leaves the cursor where the next printed line belongs.

    So nothing has to remember how many rows were drawn: erasing from the cursor down is right
    after a resize, and after a line that is half printed.

    While the view is open, `write` on stdout and stderr sends "erase below" along with its text.
    It is set on the stream objects themselves, since logging handlers hold on to those. There is
    no lock: each print and each frame is one write that is right whatever came before it.

    Args:
        stream: The terminal.
        before_print: Called before anything else is printed; it may close the view.
    """

    def __init__(self, stream: TextIO, before_print: Callable[[], object]) -> None:
        self._stream = stream
        self._write = stream.write
        self._before_print = before_print
        self._ascii_only = writable("▏█", stream) != "▏█"
        self._pid = os.getpid()
        self._frame = ""
        self._last_print = ""  # The latest text printed since the frame was sent.
        self._redraws_left = 0
        self._hooks: list[tuple[Any, Any, Any]] = []
        with contextlib.suppress(Exception):
            sys.stdout.flush()
        for other in {id(s): s for s in (sys.stdout, stream) if is_terminal(s)}.values():
            with contextlib.suppress(AttributeError, TypeError):  # It may take no attributes.
                hook, earlier = partial(self._print, other.write), vars(other).get("write")
                other.write = hook  # type: ignore[method-assign]
                self._hooks.append((other, hook, earlier))

    @property
    def width(self) -> int:
        try:
            width = os.get_terminal_size(self._stream.fileno()).columns
        except (OSError, ValueError, AttributeError):
            width = 0
        return max(1, (width or _DEFAULT_WIDTH) - 1)  # Some terminals wrap in the last column.

    def keep(self, lines: list[BarLine]) -> None:
        width = self.width
        if text := "".join(f"{self._render(line, width)}\n" for line in lines):
            # A full row of spaces wraps to a new row only if the cursor was in mid-line.
            fresh_row = " " * (width + 1) + "\r" + _ERASE_LINE
            self._send(_ERASE_BELOW + fresh_row + text + self._frame)

    def show(self, lines: list[BarLine]) -> None:
        width = self.width
        rows = [f"\r\n{trim(self._render(line, width), width)}{_ERASE_LINE}" for line in lines]
        make_room = _DOWN * len(rows) + _UP * len(rows)
        frame = f"{make_room}{_SAVE_CURSOR}{''.join(rows)}{_ERASE_BELOW}{_RESTORE_CURSOR}"
        self._redraws_left = _REDRAWS_BY_PRINTS
        if frame != self._frame or self._last_print:
            self._frame, self._last_print = frame, ""
            self._send(frame)

    def end(self, lines: list[BarLine]) -> None:
        drawn, self._frame = self._frame, ""
        if lines:
            self.keep(lines)
        elif drawn:
            self._send(_ERASE_BELOW)

    def close(self) -> None:
        hooks, self._hooks = self._hooks, []
        for stream, hook, earlier in hooks:
            if vars(stream).get("write") is hook:  # If not, another wraps ours, which must stay.
                del stream.write
                if earlier:
                    stream.write = earlier
        self.end([])

    def _render(self, line: BarLine, width: int) -> str:
        text = line.render(width, ascii_only=self._ascii_only, colour=True)
        return writable(text, self._stream)

    def _send(self, text: str) -> None:
        self._write(text)
        self._stream.flush()

    def _print(self, write: Callable[[str], int], text: str) -> int:
        if self._redraws_left > 0 and os.getpid() == self._pid:
            self._before_print()
        if not (text and self._hooks):
            return write(text)
        self._last_print = text
        # Erasing before a lone newline would wipe the line of `print("done\r")`.
        erasing = "\n" + _ERASE_BELOW if text == "\n" else _ERASE_BELOW + text
        if self._redraws_left > 0 and text[-1] == "\n" and os.getpid() == self._pid:
            self._redraws_left -= 1
            frame = self._frame
            write(erasing + frame)
            if frame and not self._frame:  # The run ended on another thread meanwhile.
                write(_ERASE_BELOW)
        else:
            write(erasing)
        return len(text)


def is_terminal(stream: Any) -> bool:
    """Whether `stream` is a terminal that can move its cursor."""
    try:
        return bool(stream.isatty()) and os.environ.get("TERM") != "dumb"
    except (AttributeError, ValueError):
        return False
