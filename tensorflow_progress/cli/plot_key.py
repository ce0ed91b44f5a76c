"""A plot's colours and marks, and the legends that explain them."""

from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any

from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ..core.formatting import format_value, printable
from ..runs.ranking import Entry
from .compare import setting_text
from .grid import shortened

# Matplotlib's usual colours without its grey, which here means "one of the rest".
COLOURS = [colormaps["tab10"](index) for index in (0, 1, 2, 3, 4, 5, 6, 8, 9)]
GREY = "0.7"
STAR: dict[str, Any] = {"marker": "*", "linestyle": "", "markersize": 13, "mec": "k", "mew": 0.6}
BREAK: dict[str, Any] = {"marker": "x", "linestyle": "", "markersize": 6, "mew": 1.5}
_LINE = 90  # The characters that fit beside the key of marks.

Entries = list[tuple[Line2D, str]]


def label(name: str, size: int = 40) -> str:
    """A user's name for something, as short plain text."""
    return shortened(printable(name), size)


def add_legend(to: Axes | Figure, entries: Entries, **options: Any) -> None:
    """The labels are set afterwards, since some versions drop one that starts with `_`."""
    handles = [handle for handle, _ in entries]
    legend = to.legend(handles, ["x"] * len(entries), frameon=False, **options)
    for text, (_, name) in zip(legend.get_texts(), entries, strict=True):
        text.set(text=name, parse_math=False)  # A `$` in a name is text.
    legend.get_title().set_parse_math(False)


def run_key(
    leaders: Sequence[Entry], colours: Mapping[str, Any], settings: Sequence[str], rest: int
) -> Entries:
    """A line for each run in colour, with its value and its settings, and one for the rest."""
    entries = []
    for entry in leaders:
        text = label(entry.name) + ("" if entry.value is None else f": {format_value(entry.value)}")
        own = [name for name in settings if name in entry.hparams]
        pairs = [label(f"{name}={setting_text(entry.hparams[name])}", 30) for name in own]
        ends = accumulate(len(pair) + 2 for pair in pairs)
        pairs = pairs[: sum(len(text) + end <= _LINE for end in ends)]
        pairs += ["..."] * (len(own) > len(pairs))
        text += f"   ({', '.join(pairs)})" if pairs else ""
        entries.append((Line2D([], [], color=colours[entry.name], linewidth=3), text))
    grey = Line2D([], [], color=GREY, linewidth=3), f"{rest:,} other runs"
    return entries + [grey] * bool(rest)


def mark_key(shown: set[str], dashes: Mapping[Any, Any], metric: str) -> Entries:
    """What the dashes and marks stand for. `draw_compared` says which are `shown`."""
    marks = {
        **{split: ({"linestyle": style}, split) for split, style in dashes.items()},
        "best": (STAR, f"best {label(metric)}"),
        "break": (BREAK, "became NaN or infinite"),
        "cropped": ({"linestyle": ""}, "some grey curves leave the frame"),
    }
    wanted = (mark for name, mark in marks.items() if name in shown)
    return [(Line2D([], [], color="black", **style), text) for style, text in wanted]
