"""Follows runs as they write."""

import io
import math
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stderr, suppress

from rich.console import Console
from rich.live import Live
from rich.text import Text

from ..core.formatting import format_clock, printable
from ..runs import RunSummary
from ..runs.follower import RunFollower, unused_totals
from ..runtime.storage import locate
from .grid import styled
from .program import Clock, chosen, reading, say, screen_width, show
from .status import labelled, status_lines

# In a pipe or a file, a change of state or a first estimate is printed at once, and mere progress
# this often.
_PLAIN_SECONDS = 30
# After a poll, sleep at least this many times as long as it took, so that a huge log does not hog a
# login node.
_REST = 4
_LONGEST_REST = 60
_Display = Callable[[list[RunSummary], float, bool], None]


def follow(
    clock: Clock,
    logdir: Sequence[str],
    *,
    epochs: int | None,
    steps: int | None,
    runs: Sequence[str],
    metrics: Sequence[str],
    interval: float,
    patience: float,
    wait: bool,
    forever: bool,
) -> None:
    """Shows the status until there are runs and each has ended, or been silent past `patience`."""
    for path in logdir:
        if not (wait or forever or locate(path, None).exists()):
            raise FileNotFoundError(f"There is no {path!r}. To wait for it, give --wait.")
    follower, where, warned = RunFollower(logdir, epochs, steps), ", ".join(logdir), set[str]()
    with reading() as progress:
        follower.poll(progress)
    waiting = printable(f"Waiting for {' or '.join(runs) or 'a run'} in {where}")
    console = Console()
    live = sys.stdout.isatty() and not console.is_dumb_terminal
    with _live(console, metrics, waiting) if live else _plain(metrics, waiting) as display:
        fault, looked, last_seen = None, clock.now(), math.inf
        while True:
            now = clock.now()
            found = follower.summaries(now)
            if runs:
                names = set(chosen((run.run for run in found), runs))
                found = [run for run in found if run.run in names]
            if found:
                done, last_seen = all(_ended(run, now, patience) for run in found), now
            else:  # If the runs were deleted, a new one may take their place.
                done = now - last_seen >= patience
            done &= not forever
            begun = [run for run in found if run.latest]
            for message in unused_totals(begun, epochs, steps) if not warned else ():
                warned.add(message)
                say(f"Warning: {message}")
            display(labelled(found, logdir), now, done)
            if done:
                return
            clock.sleep(max(interval, min(_REST * (clock.now() - looked), _LONGEST_REST)))
            looked = clock.now()
            try:
                follower.poll(clock=clock.now)
                fault = None
            except OSError as error:  # A network file system may be back at the next look.
                if fault != (fault := str(error)):
                    say(f"Warning: cannot read {where}, and will try again: {error}")


def _ended(run: RunSummary, now: float, patience: float) -> bool:
    if run.state in ("stalled", "unknown"):
        return run.last_time is None or now - run.last_time >= patience
    return run.state != "running"


@contextmanager
def _live(console: Console, metrics: Sequence[str], waiting: str) -> Iterator[_Display]:
    latest: tuple[list[RunSummary], float] = [], 0.0
    said = io.StringIO()

    def display(runs: list[RunSummary], now: float, last: bool) -> None:
        nonlocal latest
        latest = runs, now
        footer = [*said.getvalue().splitlines()[-2:], styled("Ctrl-C stops watching.", "dim")]
        room = console.height - len(footer)
        lines = fitted(runs, now, console.width, room, metrics) if runs else [waiting]
        screen.update(Text.from_ansi("\n".join(lines + footer), no_wrap=True), refresh=True)

    # The other screen survives a resize, which would leave stray lines of a table drawn in place.
    # Rich's stand-in for stdout has no encoding, which sparklines ask for.
    screen = Live(
        console=console,
        auto_refresh=False,
        screen=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )
    try:
        with screen, redirect_stderr(said):
            yield display
    finally:
        with suppress(OSError):  # The terminal may be gone.
            sys.stderr.write(said.getvalue())
            if latest[0]:
                show(status_lines(*latest, console.width, metrics))


def fitted(
    runs: Sequence[RunSummary], now: float, width: int, height: int, metrics: Sequence[str]
) -> list[str]:
    """The table in `height` lines: with fewer metrics, and then only the liveliest runs."""
    liveliest = sorted(runs, key=lambda run: (run.state != "running", -(run.last_time or 0)))
    count = min(len(runs), max(height, 1))
    while True:
        names = {run.run for run in liveliest[:count]}
        shown = [run for run in runs if run.run in names]
        more = [styled(f"... and {len(runs) - count:,} more", "dim")] * (count < len(runs))
        for most in (1, 0) if more else (None, 2, 1, 0):
            lines = status_lines(shown, now, width, metrics, most) + more
            if len(lines) <= height:
                return lines
        if count == 1:
            return lines
        count = max(count - (len(lines) - height), 1)


@contextmanager
def _plain(metrics: Sequence[str], waiting: str) -> Iterator[_Display]:
    states: object = None
    heard: object = None
    printed = 0.0

    def display(runs: list[RunSummary], now: float, last: bool) -> None:
        nonlocal states, heard, printed
        new_states = [
            (run.run, run.state, run.loss_went_nan, run.fraction is None, run.eta_seconds is None)
            for run in runs
        ]
        new_heard = [run.last_time for run in runs]
        due = new_heard != heard and (last or abs(now - printed) >= _PLAIN_SECONDS)
        if new_states != states or due:
            states, heard, printed = new_states, new_heard, now
            table = status_lines(runs, now, screen_width(), metrics) if runs else [waiting]
            show([f"[{format_clock(now, now)}]", *table, ""])

    yield display
