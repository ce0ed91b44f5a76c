"""One line of the display, and its text at a given width."""

import re
from typing import NamedTuple

from tqdm.std import Bar  # type: ignore[attr-defined]
from tqdm.utils import disp_len, disp_trim

from ...core.formatting import printable

_COLOUR = re.compile(r"(\x1b\[[0-9;]*m)")
_ONE_COLUMN_EACH = re.compile(f"[ -~{Bar.UTF}]*")
BOLD, RED, GREEN = 1, 31, 32


class BarLine(NamedTuple):
    """Text on either side of a bar. With no `fraction` there is no bar.

    The bar is `bar_width` wide between two edges or, with none given, fills the line.
    """

    left: str
    fraction: float | None = None
    right: str = ""
    bar_width: int | None = None

    def render(self, width: int | None, *, ascii_only: bool = False, colour: bool = False) -> str:
        """The line's text. It may be longer than `width`, which only sizes the bar."""
        left, right = clean(self.left, colour), clean(self.right, colour)
        if self.fraction is None:
            return left + right
        size = self.bar_width or (max(1, width - columns(left + right)) if width else 10)
        bar = Bar(min(self.fraction, 1.0), size, Bar.ASCII if ascii_only else Bar.UTF)
        return f"{left}|{bar}|{right}" if self.bar_width else f"{left}{bar}{right}"

    def room(self, width: int | None) -> float:
        """The columns that are free after the line."""
        if width is None:
            return float("inf")
        bar = 0 if self.fraction is None else (self.bar_width or 0) + 2
        return width - columns(self.left + self.right) - bar

    def filled(self, width: int | None, items: list[str], separator: str, more: str) -> "BarLine":
        """The line with as many whole items as fit, and `more` if some did not."""
        text, room = "", self.room(width)
        for index, item in enumerate(items):
            longer = f"{text}{separator if index else ' '}{item}"
            if index and columns(longer) + len(more) * (index < len(items) - 1) > room:
                text += more and f" {more}"
                break
            text = longer
        return self._replace(right=self.right + text)


def styled(text: str, code: int) -> str:
    """`text` in a colour or in bold, where the view allows that."""
    return f"\x1b[{code}m{text}\x1b[0m"


def clean(text: str, colour: bool = False) -> str:
    """`text` with no control characters but, if wanted, its colours.

    Names and values have had theirs spelled out already.
    """
    if text.isprintable():
        return text
    parts = _COLOUR.split(re.sub(r"[\t\r\n]", " ", text))
    parts[::2] = map(printable, parts[::2])
    if len(parts) > 1 and colour:
        return "".join(parts) + "\x1b[0m"
    return "".join(parts[::2])


def columns(text: str) -> int:
    """How many terminal columns `text` takes."""
    text = _COLOUR.sub("", text)
    return len(text) if _ONE_COLUMN_EACH.fullmatch(text) else int(disp_len(text))


def trim(text: str, width: int) -> str:
    if columns(text) <= width:
        return text
    # tqdm measures again for each character that it drops. Only a colour code takes no column.
    return str(disp_trim(text[: width + sum(map(len, _COLOUR.findall(text)))], width))
