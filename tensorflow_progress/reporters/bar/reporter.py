"""Decides which of the bar's lines are shown when, and where."""

import sys
from collections.abc import Callable

from ...core.intervals import Interval
from ...core.progress import Progress
from ..protocol import BuiltinReporter
from .layout import BarLayout
from .line import BarLine
from .notebook import in_notebook, notebook_view
from .style import BarStyle
from .terminal import TerminalView, is_terminal
from .views import PlainView, View

PLAIN_SECONDS = 30
# A log gets this many lines for epochs and validations, and one more for each second of the run.
PLAIN_BURST = 50


class BarReporter(BuiltinReporter):
    """The progress bar, on stderr or in the notebook.

    Args:
        style: What it shows.
        before_print: Called before anything else is printed on the same terminal.
    """

    name = "the progress bar"
    prints = True

    def __init__(
        self, style: BarStyle | None = None, before_print: Callable[[], object] = lambda: None
    ) -> None:
        self._style = style = style or BarStyle()
        self._before_print = before_print
        self._view: View = PlainView(sys.stderr)
        self._plain = not (in_notebook() or is_terminal(sys.stderr))
        seconds = max(1 / style.update_per_second, PLAIN_SECONDS if self._plain else 0)
        self.every = Interval(seconds, "seconds")
        self._kept = 0
        self._withheld: list[BarLine] = []
        # A log has no live line, so there a user's own format is always printed once.
        self._keeps_steps = style.show_epoch_progress and bool(
            style.leave_epoch_progress or (self._plain and style.epoch_bar_format)
        )
        self._keeps_overall = style.leave_overall_progress or (
            self._plain and bool(style.overall_bar_format)
        )

    @property
    def _layout(self) -> BarLayout:
        return BarLayout(self._style, self._view.width)

    def wait(self, seconds: float) -> None:
        if self._open_live_view():
            self._view.show(self._layout.waiting(seconds))

    def start(self, progress: Progress) -> None:
        if self._plain:
            self._view.show(self._layout.overall(progress))
        elif self._open_live_view():
            self.update(progress)

    def _open_live_view(self) -> bool:
        """Whether there is one."""
        if self._plain or not (
            self._style.show_epoch_progress or self._style.show_overall_progress
        ):
            return False
        if isinstance(self._view, PlainView):
            self._view = (
                notebook_view() if in_notebook() else TerminalView(sys.stderr, self._before_print)
            )
        return True

    def update(self, progress: Progress) -> None:
        self._view.show(self._layout.live(progress))

    def end_validation(self, progress: Progress) -> None:
        in_epoch_line = progress.epoch is not None and (
            progress.plan.validation_unit == "epochs" or progress.step == progress.steps
        )
        if self._keeps_steps and progress.validation and not in_epoch_line:
            self._keep(self._layout.finished_validation(progress, progress.validation), progress)

    def end_epoch(self, progress: Progress) -> None:
        if self._keeps_steps:
            self._keep(self._layout.finished_steps(progress), progress)

    def _keep(self, lines: list[BarLine], progress: Progress) -> None:
        limited = self._plain and not self._style.epoch_bar_format
        if limited and self._kept >= PLAIN_BURST + progress.elapsed:
            self._withheld = lines
        else:
            self._kept, self._withheld = self._kept + 1, []
            self._view.keep(lines)

    def finish(self, progress: Progress) -> None:
        lines = self._withheld
        epoch_open = progress.epoch == progress.completed_epochs
        if self._keeps_steps and (epoch_open or (progress.epoch is None and not progress.epochs)):
            lines += self._layout.finished_steps(progress)
        if self._keeps_overall:
            lines += self._layout.overall(progress)
        self._view.end(lines)

    def close(self) -> None:
        self._view.close()
