"""Live lines at the foot of a terminal, under whatever else is printed."""

import contextlib
import os
import sys
import time
from collections.abc import Callable
from typing import Any, TextIO

from ...runtime.streams import writable
from .children import call_before_spawn, has_children
from .line import BarLine, trim
from .patches import Patches

_DOWN, _UP = "\x1bD", "\x1b[A"  # Both keep the column, and down scrolls.
_SAVE_CURSOR, _RESTORE_CURSOR = "\x1b7", "\x1b8"
_WRAP_OFF, _WRAP_ON = "\x1b[?7l", "\x1b[?7h"
_ERASE_LINE, _ERASE_REST = "\x1b[K", "\x1b[J"
# It erases from one column on: in the top left corner, tmux would copy the screen to its history.
_ERASE_BELOW = f"{_ERASE_LINE}{_SAVE_CURSOR}\x1b[C{_ERASE_REST}{_RESTORE_CURSOR}"
_SCROLL_ALL_ROWS = f"{_SAVE_CURSOR}\x1b[r{_RESTORE_CURSOR}"
# So many printed lines between two updates redraw the live lines at once, which avoids flicker.
# After that, the live lines stay erased until the next update, so a flood of prints stays fast.
_REDRAWS_BY_PRINTS = 5
_SPAWN_SECONDS = 1.0  # How long it may take from the notice of a new child until it exists.


class TerminalView:
    """Draws below the cursor, and leaves the cursor where the next printed line belongs.

    So nothing has to remember how many rows were drawn: erasing from the cursor down is right
    after a resize, and after a line that is half printed. While the view is open, `write` on
    stdout and stderr sends "erase below" along with its text. There is no lock: each print and
    each frame is one write that is right whatever came before it.

    A child process erases nothing, and would print into the live lines. While there is one, they
    are pinned to the last rows of the screen, and only the rows above scroll, as under `apt`.
    That is not the rule because a process that is killed outright cannot undo it.

    Attributes:
        interrupted: Whether something else may have been printed since the last line was kept.
    """

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._write = stream.write
        self._ascii_only = writable("▏█", stream) != "▏█"
        self._colour = not os.environ.get("NO_COLOR")
        self._pid = os.getpid()
        self._open = True
        self._frame = self._last_print = ""
        self._erased = self._pinned = self._at_cursor = self.interrupted = False
        self._spawned_at = -_SPAWN_SECONDS
        self._redraws_left = 0
        with contextlib.suppress(Exception):
            sys.stdout.flush()
        self._patches = Patches()
        for other in {id(s): s for s in (sys.stdout, stream) if is_terminal(s)}.values():
            self._patches.wrap(other, "write", self._print)
        self._stop_listening = call_before_spawn(self._before_spawn)

    def _size(self) -> os.terminal_size:
        """Zeros where it is unknown."""
        try:
            return os.get_terminal_size(self._stream.fileno())
        except (OSError, ValueError, AttributeError):
            return os.terminal_size((0, 0))

    @property
    def width(self) -> int:
        return max(1, (self._size().columns or 80) - 1)  # Some terminals wrap in the last column.

    @property
    def height(self) -> int:
        return self._size().lines or 24

    def keep(self, lines: list[BarLine]) -> None:
        width = self.width
        if text := "".join(f"{self._render(line, width)}\n" for line in lines):
            self.interrupted = False
            # A full row of spaces wraps to a new row only if the cursor was in mid-line.
            fresh_row = " " * (width + 1) + "\r" + _ERASE_LINE
            self._send(_ERASE_BELOW + fresh_row + text + self._frame)

    def show(self, lines: list[BarLine], brief: str | None = None) -> None:
        """Replaces the live lines.

        Args:
            lines: The new ones.
            brief: A few words to show in their place, while C code is likely to log. They stand
                at the cursor, where its first line covers them whole.
        """
        width, spawned_at = self.width, self._spawned_at
        rows = [f"\r\n{trim(self._render(line, width), width)}{_ERASE_LINE}" for line in lines]
        last_scrolling = self._size().lines - len(rows)
        pinned = last_scrolling > 1 and (
            time.monotonic() - spawned_at < _SPAWN_SECONDS or has_children()
        )
        # The size may be stale during a resize, so no row may wrap or be found by its number.
        before = _DOWN * len(rows) + _UP * len(rows) + _SAVE_CURSOR
        body = _WRAP_OFF + "".join(rows) + _ERASE_REST + _WRAP_ON
        if pinned:
            before = _SCROLL_ALL_ROWS + _ERASE_BELOW + before + "\x1b[999B" + _UP * len(rows)
            body += f"\x1b[1;{last_scrolling}r"
        elif brief:
            before = _SAVE_CURSOR
            body = _WRAP_OFF + self._render(BarLine(brief), width) + _ERASE_REST + _WRAP_ON
        self._at_cursor = bool(brief) and not pinned
        frame = before + body + _RESTORE_CURSOR
        self._redraws_left = 0 if pinned else _REDRAWS_BY_PRINTS
        if frame == self._frame and not self._erased:
            return
        reset = _SCROLL_ALL_ROWS if self._pinned and not pinned else ""
        if not self._last_print.endswith("\r"):
            reset += _ERASE_LINE  # A line from C code has moved the cursor onto the old frame.
        self._frame, self._erased = frame, False
        self._pinned &= pinned  # Prints go on erasing until the frame is pinned.
        self._send(reset + frame)
        self._pinned = pinned
        if self._spawned_at != spawned_at:  # Its erasing may have come before this frame.
            self._before_spawn()

    def end(self, lines: list[BarLine]) -> None:
        drawn, self._frame = self._frame, ""
        if drawn:
            self._send(_SCROLL_ALL_ROWS * self._pinned + _ERASE_BELOW)
        self._pinned = False
        self.keep(lines)

    def close(self) -> None:
        self._open = False
        self._patches.undo()
        self._stop_listening()
        self.end([])

    def _render(self, line: BarLine, width: int) -> str:
        text = line.render(width, ascii_only=self._ascii_only, colour=self._colour)
        return writable(text, self._stream)

    def _send(self, text: str) -> None:
        self._write(text)
        self._stream.flush()

    def _before_spawn(self) -> None:
        self._spawned_at, self._redraws_left = time.monotonic(), 0
        self._erased = self.interrupted = True
        if self._frame and not self._pinned:
            with contextlib.suppress(Exception):  # It would keep the program from starting.
                self._send(_ERASE_BELOW)

    def _print(self, write: Callable[[str], int], text: str) -> int:
        if not (text and self._open):
            return write(text)
        self._last_print = text
        self._erased = self.interrupted = True
        if self._pinned:
            return write(text)
        # Erasing before a lone newline would wipe the line of `print("done\r")`.
        lone = text == "\n" and not self._at_cursor
        erasing = "\n" + _ERASE_REST if lone else _ERASE_BELOW + text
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
    """Whether `stream` is a terminal that does more than print lines."""
    try:
        return bool(stream.isatty()) and os.environ.get("TERM") != "dumb"
    except (AttributeError, ValueError):
        return False
