"""The bar as text: live in a terminal or console, or as plain lines in a log."""

from dataclasses import replace
from typing import TextIO

from ...core.formatting import format_duration
from ...core.intervals import Interval
from ...core.progress import Progress
from ...runtime.streams import write_text
from ..protocol import BuiltinReporter
from .console import ConsoleView
from .layout import BarLayout
from .line import BOLD, BarLine, styled
from .results import ResultLayout, epoch_row
from .style import BarStyle
from .table import EpochTable
from .terminal import TerminalView

PLAIN_SECONDS = 30
# A log gets this many lines for epochs and validations, and one more for each second of the run.
PLAIN_BURST = 50
_LIVE_ROWS = 6  # The most that the live lines and a header take of the screen.


class LiveBar(BuiltinReporter):
    """Finished epochs, above lines that are redrawn.

    Args:
        style: What it shows.
        view: What draws on the stream.
        stream: Where.
        shortest_wait: Seconds between redraws, if that is more than the style asks for.
    """

    name = "the progress bar"
    prints = True

    def __init__(
        self,
        style: BarStyle,
        view: type[TerminalView | ConsoleView],
        stream: TextIO,
        shortest_wait: float = 0.0,
    ) -> None:
        self.every = Interval(max(1 / style.update_per_second, shortest_wait), "seconds")
        self._style = style
        self._view_type, self._stream = view, stream
        self._opened: TerminalView | ConsoleView | None = None
        self._table = EpochTable(style.keeps_order) if style.tabulates else None
        self._title = [BarLine(styled(style.label, BOLD))] if style.label else []
        self._last_epoch: Progress | None = None

    @property
    def _view(self) -> TerminalView | ConsoleView:
        """It wraps the streams, and so is opened only once the run is on."""
        self._opened = self._opened or self._view_type(self._stream)
        return self._opened

    @property
    def _results(self) -> ResultLayout:
        return ResultLayout(self._style, self._view.width)

    def wait(self, seconds: float) -> None:
        self._view.show(BarLayout(self._style, self._view.width).waiting(seconds))

    def start(self, progress: Progress) -> None:
        self.update(progress)

    def update(self, progress: Progress) -> None:
        layout = BarLayout(self._style, self._view.width)
        if isinstance(view := self._view, ConsoleView):
            view.show(layout.one_line(progress))
            return
        brief = None
        if progress.phase == "compiling":  # TensorFlow logs from C++ during the first step.
            brief = f"{layout.label(progress)} starting, {format_duration(progress.epoch_elapsed)}"
        view.show(layout.live(progress), brief)

    def end_validation(self, progress: Progress) -> None:
        if self._style.keeps_epochs and (lines := self._results.validation(progress)):
            self._keep(lines)
            self._view.interrupted = True

    def end_epoch(self, progress: Progress) -> None:
        self._last_epoch = progress
        if self._style.keeps_epochs:
            self._keep_steps(progress)

    def finish(self, progress: Progress) -> None:
        self._view.end([])
        if self._style.keeps_epochs and self._results.has_open_steps(progress):
            self._keep_steps(progress)
        whole = self._style.keeps_epochs and not (self._table and self._table.left_out)
        self._view.keep(self._results.closing(progress, self._last_epoch, whole))

    def close(self) -> None:
        if self._opened:
            self._opened.close()

    def _keep_steps(self, progress: Progress) -> None:
        view = self._view
        if self._table and progress.epoch is not None:
            row, rows = epoch_row(progress, self._style), max(view.height - _LIVE_ROWS, 10)
            self._keep(self._table.lines(row, progress, view.width, rows, view.interrupted))
        elif progress.plan.task == "fit":
            self._keep(self._results.steps(progress))
        else:  # Its only line has the label in it.
            view.keep(self._results.steps(progress))

    def _keep(self, lines: list[BarLine]) -> None:
        title, self._title = self._title, []
        self._view.keep(title + lines)


class PlainBar(BuiltinReporter):
    """Whole lines for a file or a pipe, with no carriage returns or escapes."""

    name = "the progress bar"
    prints = True

    def __init__(self, style: BarStyle, stream: TextIO) -> None:
        self.every = Interval(max(1 / style.update_per_second, PLAIN_SECONDS), "seconds")
        self._label = style.label
        # A log has no live line, so there a user's own format is always printed once.
        self._style = style = replace(
            style,
            desc=None,
            leave_epoch_progress=style.leave_epoch_progress or bool(style.epoch_bar_format),
            leave_overall_progress=style.leave_overall_progress or bool(style.overall_bar_format),
        )
        self._stream = stream
        self._layout, self._results = BarLayout(style, None), ResultLayout(style, None)
        self._kept = 0
        self._withheld: list[BarLine] = []
        self._last_epoch: Progress | None = None

    def update(self, progress: Progress) -> None:
        if lines := self._layout.live(progress):
            self._write([BarLine(" | ".join(line.render(None).rstrip() for line in lines))])

    def end_validation(self, progress: Progress) -> None:
        self._keep(self._results.validation(progress), progress)

    def end_epoch(self, progress: Progress) -> None:
        self._last_epoch = progress
        self._keep(self._results.steps(progress), progress)

    def finish(self, progress: Progress) -> None:
        lines, keeps_epochs = self._withheld, self._style.keeps_epochs
        if keeps_epochs and self._results.has_open_steps(progress):
            lines += self._results.steps(progress)
        self._write(lines + self._results.closing(progress, self._last_epoch, keeps_epochs))

    def _keep(self, lines: list[BarLine], progress: Progress) -> None:
        if not (lines and self._style.keeps_epochs):
            return
        if self._kept >= PLAIN_BURST + progress.elapsed and not self._style.epoch_bar_format:
            self._withheld = lines
        else:
            self._kept, self._withheld = self._kept + 1, []
            self._write(lines)

    def _write(self, lines: list[BarLine]) -> None:
        label = self._label and f"{self._label}: "
        if lines:
            write_text(self._stream, "".join(f"{label}{line.render(None)}\n" for line in lines))
