"""Where the bar's lines go, and the plainest such place: a file or a pipe."""

from typing import Protocol, TextIO

from ...runtime.streams import write_text
from .line import BarLine


class View(Protocol):
    """Lines that stay, above lines that are replaced."""

    @property
    def width(self) -> int | None:
        """The columns there are, or `None` for a log."""

    def keep(self, lines: list[BarLine]) -> None:
        """Adds lines that stay."""

    def show(self, lines: list[BarLine]) -> None:
        """Replaces the live lines."""

    def end(self, lines: list[BarLine]) -> None:
        """Replaces the live lines for good."""

    def close(self) -> None:
        """Undoes whatever the view changed in the process."""


class PlainView:
    """Whole lines, with no carriage returns or escapes."""

    width = None

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def keep(self, lines: list[BarLine]) -> None:
        if lines:
            write_text(self._stream, "".join(f"{line.render(None)}\n" for line in lines))

    def show(self, lines: list[BarLine]) -> None:
        if lines:
            self.keep([BarLine(" | ".join(line.render(None).rstrip() for line in lines))])

    end = keep

    def close(self) -> None:
        pass
