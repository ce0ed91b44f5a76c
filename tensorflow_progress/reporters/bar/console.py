"""The bar where a carriage return works but the cursor cannot move up or down.

That is `!python train.py` in a notebook's cell, and consoles such as Spyder's.
"""

import os
import sys
from collections.abc import Callable
from typing import TextIO

from ...runtime.streams import writable
from .line import BarLine, columns, trim
from .patches import Patches


def in_shell_escape() -> bool:
    """Whether a Jupyter kernel started this program, by the variables that it sets for `!`."""
    return (os.environ.get("TERM"), os.environ.get("GIT_PAGER")) == ("xterm-color", "cat")


class ConsoleView:
    """One live line, which is overwritten with spaces before anything else is printed."""

    width, height = 79, 40

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._write = stream.write
        self._live = ""
        self._mid_line = self.interrupted = False
        self._patches = Patches()
        for other in {id(s): s for s in (sys.stdout, sys.stderr)}.values():
            self._patches.wrap(other, "write", self._print)

    def keep(self, lines: list[BarLine]) -> None:
        if lines:
            start = "\n" if self._mid_line else ""
            self._mid_line = self.interrupted = False
            self._send(self._blank() + start + "".join(f"{self._render(one)}\n" for one in lines))

    def show(self, lines: list[BarLine]) -> None:
        text = trim(self._render(lines[-1]), self.width) if lines else ""
        if text != self._live and not self._mid_line:
            padding = " " * (columns(self._live) - columns(text))
            self._live = text
            self._send(f"{text}{padding}\r")

    def end(self, lines: list[BarLine]) -> None:
        self.show([])
        self.keep(lines)

    def close(self) -> None:
        self._patches.undo()
        self.end([])

    def _render(self, line: BarLine) -> str:
        text = line.render(self.width, ascii_only=writable("▏█", self._stream) != "▏█")
        return writable(text, self._stream)

    def _blank(self) -> str:
        live, self._live = self._live, ""
        return " " * columns(live) + "\r" if live else ""

    def _send(self, text: str) -> None:
        self._write(text)
        self._stream.flush()

    def _print(self, write: Callable[[str], int], text: str) -> int:
        if text:
            self._mid_line, self.interrupted = text[-1:] != "\n", True
            if blank := self._blank():
                self._send(blank)
        return write(text)
