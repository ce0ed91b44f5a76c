"""The progress bar: its lines, and a view of them for a terminal, a notebook or a file."""

from .reporter import BarReporter
from .style import BarStyle

__all__ = ["BarReporter", "BarStyle"]
