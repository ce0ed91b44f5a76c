"""The progress bar, for a terminal, a notebook, a console or a file."""

from .choice import bar_reporters
from .style import BarStyle

__all__ = ["BarStyle", "bar_reporters"]
