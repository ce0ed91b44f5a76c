"""Lines up cells of text. Users' text stays text: nothing here reads markup."""

from collections.abc import Sequence
from typing import NamedTuple

import click
from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.text import Text

from ..core.formatting import printable

GAP = 2


class Cell(NamedTuple):
    """Text, and a colour or `bold` or `dim`."""

    text: str = ""
    style: str = ""


def headings(*names: str) -> list[Cell]:
    return [Cell(name, "bold") for name in names]


def widths(rows: Sequence[Sequence[Cell]]) -> list[int]:
    """The room that each column needs."""
    columns = zip(*rows, strict=True)
    return [max(cell_len(printable(cell.text)) for cell in column) for column in columns]


def span(sizes: Sequence[int]) -> int:
    """The width of a line with such columns. A column of size 0 is left out."""
    return sum(size + GAP for size in sizes if size) - GAP


def line(row: Sequence[Cell], sizes: Sequence[int], right: Sequence[int] = ()) -> str:
    """One row, with the columns in `right` set to the right."""
    pieces = []
    for index, ((text, style), size) in enumerate(zip(row, sizes, strict=True)):
        if size:
            text = shortened(printable(text), size)
            padding = " " * (size - cell_len(text))
            text = styled(text.rstrip(" "), style) + text[len(text.rstrip(" ")) :]
            pieces.append(padding + text if index in right else text + padding)
    return (" " * GAP).join(pieces)


def note(text: str, width: int, style: str = "dim") -> list[str]:
    """Prose, wrapped."""
    lines = Text(printable(text)).wrap(Console(), min(width, 10_000))
    return [styled(one.plain.rstrip(), style) for one in lines]


def styled(text: str, style: str) -> str:
    if not (style and text):
        return text
    if style in ("bold", "dim"):
        return click.style(text, bold=style == "bold" or None, dim=style == "dim" or None)
    return click.style(text, fg=style)


def shortened(text: str, size: int) -> str:
    """The text without its middle, if it is too wide: names often differ only at one end."""
    if cell_len(text) <= size:
        return text
    head = max(size - 2, 0) // 3
    tail = set_cell_size(text[::-1], max(size - 2 - head, 0))[::-1]
    return set_cell_size(f"{set_cell_size(text, head)}..{tail}", size)
