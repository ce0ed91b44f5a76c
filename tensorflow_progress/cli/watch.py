"""Follows runs as they write."""

import io
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stderr, suppress

from rich.console import Console
from rich.live import Live
from rich.text import Text

from ..core.formatting import format_clock, printable
from ..events.reader import ScalarReader
from ..events.storage import locate
from ..events.summary import RunSummary, Summarizer
from .program import Clock, chosen, reading, say, screen_width, show
from .status import labelled, status_lines

# In a pipe or a file, a change of state is printed at once and mere progress this often.
_PLAIN_SECONDS = 30
_Display = Callable[[list[RunSummary], float, bool], None]


def follow(
    clock: Clock,
    logdir: str,
    *,
    epochs: int | None,
    steps: int | None,
    runs: Sequence[str],
    metrics: Sequence[str],
    interval: float,
    patience: float,
    forever: bool,
) -> None:
    """Shows the status until there are runs and each has ended, or been silent past `patience`."""
    if not forever and not locate(logdir, None).exists():
        raise FileNotFoundError(f"There is no {logdir!r}. To wait for it, give --forever.")
    reader, summarizer = ScalarReader(logdir), Summarizer(epochs, steps)
    with reading() as progress:
        summarizer.add(reader.poll(progress))
    waiting = f"Waiting for a run in {printable(logdir)}"
    console = Console()
    live = sys.stdout.isatty() and not console.is_dumb_terminal
    with _live(console, metrics, waiting) if live else _plain(metrics, waiting) as display:
        fault = None
        while True:
            now = clock.now()
            found = summarizer.summaries(now)
            if runs:
                names = set(chosen((run.run for run in found), runs))
                found = [run for run in found if run.run in names]
            done = bool(found) and not forever and all(_ended(run, now, patience) for run in found)
            display(labelled(found, logdir), now, done)
            if done:
                return
            clock.sleep(interval)
            try:
                summarizer.add(reader.poll())
                fault = None
            except OSError as error:  # A network file system may be back at the next look.
                if fault != (fault := str(error)):
                    say(f"Warning: cannot read {logdir}, and will try again: {error}")


def _ended(run: RunSummary, now: float, patience: float) -> bool:
    if run.state in ("stalled", "unknown"):
        return run.last_time is None or now - run.last_time >= patience
    return run.state != "running"


@contextmanager
def _live(console: Console, metrics: Sequence[str], waiting: str) -> Iterator[_Display]:
    shown: list[str] = []
    said = io.StringIO()

    def display(runs: list[RunSummary], now: float, last: bool) -> None:
        lines = status_lines(runs, now, screen_width(), metrics) if runs else [waiting]
        shown[:] = lines
        if len(lines) >= console.height:  # Those that still change stay in sight.
            runs = sorted(runs, key=lambda run: run.state != "running")[: console.height]
            lines = status_lines(runs, now, screen_width(), metrics)
        lines = said.getvalue().splitlines()[-2:] + lines
        screen.update(Text.from_ansi("\n".join(lines), no_wrap=True), refresh=True)

    # The other screen survives a resize, which would leave stray lines of a table drawn in place.
    screen = Live(console=console, auto_refresh=False, screen=True, redirect_stderr=False)
    try:
        with screen, redirect_stderr(said):
            yield display
    finally:
        with suppress(OSError):  # The terminal may be gone.
            sys.stderr.write(said.getvalue())
            show(shown)


@contextmanager
def _plain(metrics: Sequence[str], waiting: str) -> Iterator[_Display]:
    states: object = None
    heard: object = None
    printed = 0.0

    def display(runs: list[RunSummary], now: float, last: bool) -> None:
        nonlocal states, heard, printed
        new_states = [(run.run, run.state, run.loss_went_nan) for run in runs]
        new_heard = [run.last_time for run in runs]
        due = new_heard != heard and (last or abs(now - printed) >= _PLAIN_SECONDS)
        if new_states != states or due:
            states, heard, printed = new_states, new_heard, now
            table = status_lines(runs, now, screen_width(), metrics) if runs else [waiting]
            show([f"[{format_clock(now, now)}]", *table, ""])

    yield display
