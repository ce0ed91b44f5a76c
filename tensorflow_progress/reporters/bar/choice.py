"""Which kind of bar suits the place where the program runs."""

import os
import sys
from typing import Any

from ..protocol import Reporter
from .console import ConsoleView, in_shell_escape
from .notebook import NotebookBar
from .style import BarStyle
from .terminal import TerminalView, is_terminal
from .text import LiveBar, PlainBar

_CONSOLE_SECONDS = 1.0  # A cell keeps every redraw, even one that is overwritten.
_TERMINAL_SHARE, _SMOOTH_PER_SECOND = 0.4, 4


def bar_reporters(style: BarStyle) -> list[Reporter]:
    """The progress bar, on stderr or in the notebook."""
    if not (style.show_epoch_progress or style.show_overall_progress):
        return []
    ipython = sys.modules.get("IPython")
    if ipython and hasattr(shell := ipython.get_ipython(), "kernel"):
        if _is_notebook(shell):
            return [NotebookBar(style)]
        # This may be a console, which would show none of the notebook's display.
        return [NotebookBar(style), LiveBar(style, ConsoleView, sys.stdout, _CONSOLE_SECONDS)]
    if not is_terminal(sys.stderr):
        return [PlainBar(style, sys.stderr)]
    if in_shell_escape():
        return [LiveBar(style, ConsoleView, sys.stderr, _CONSOLE_SECONDS)]
    # A redraw takes up to 1 ms, so the default of ten a second would take 1% of a busy core.
    per_second = max(_SMOOTH_PER_SECOND, _TERMINAL_SHARE * style.update_per_second)
    return [LiveBar(style, TerminalView, sys.stderr, 1 / per_second)]


def _is_notebook(shell: Any) -> bool:
    """Whether the front end that ran this cell is known to apply display updates.

    Spyder, qtconsole and `jupyter console` ignore them, and the protocol has no way to ask.
    """
    request = getattr(shell, "parent_header", None) or {}
    return (
        "cellId" in request.get("metadata", {})  # JupyterLab, Notebook 7 and VS Code
        or not request.get("content", {}).get("allow_stdin", True)  # nbconvert and papermill
        or "google.colab" in sys.modules
        or "JPY_SESSION_NAME" in os.environ  # Any other page of a Jupyter server
    )
