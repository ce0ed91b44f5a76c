"""Follows runs as they write."""

import io
import math
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stderr, suppress
from functools import partial

from rich.console import Console
from rich.live import Live
from rich.text import Text

from ..core.formatting import format_clock, format_duration, printable
from ..runs import RunSummary
from ..runs.follower import RunFollower, unused_totals
from ..runs.state_text import state_text
from ..runs.sweep import Sweep, assess_sweep, without_retries
from ..runtime.storage import locate
from .grid import styled
from .notify import Notifier
from .program import Clock, chosen_runs, reading, say, screen_width, show
from .status import labelled, status_lines

# In a pipe or a file, a change of state or a first estimate is printed at once, and mere progress
# this often.
_PLAIN_SECONDS = 30
# After a poll, sleep at least this many times as long as it took, so that a huge log does not hog a
# login node.
_REST = 4
_LONGEST_REST = 60
_Display = Callable[[list[RunSummary], Sweep | None, float, bool], None]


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
    notifier: Notifier | None,
    total_runs: int | None,
) -> list[RunSummary]:
    """Shows the status until there are runs and each has ended, or been silent past `patience`.

    With `total_runs`, it waits for that many, unless nothing at all is written for `patience`.
    """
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
        began = looked
        while True:
            now = clock.now()
            found = without_retries(follower.summaries(now, every_run=bool(total_runs)))
            if runs:
                names = set(chosen_runs((run.run for run in found), runs))
                found = [run for run in found if run.run in names]
            if found:
                done, last_seen = all(_ended(run, now, patience) for run in found), now
            else:  # If the runs were deleted, a new one may take their place.
                done = now - last_seen >= patience
            done &= not forever
            if done and total_runs and len(found) < total_runs:
                heard = max([began, *(run.last_time or 0 for run in found)])
                if done := now - heard >= patience:
                    _give_up(len(found), total_runs, now - heard)
            sweep = assess_sweep(found, total_runs, now) if total_runs and found else None
            begun = [run for run in found if run.latest]
            for message in unused_totals(begun, epochs, steps) if not warned else ():
                warned.add(message)
                say(f"Warning: {message}")
            display(labelled(found, logdir), sweep, now, done)
            if notifier:
                notifier.tell(
                    labelled(found, logdir), now, partial(_ended, now=now, patience=patience), done
                )
            if done:
                return labelled(found, logdir)
            clock.sleep(max(interval, min(_REST * (clock.now() - looked), _LONGEST_REST)))
            looked = clock.now()
            try:
                follower.poll(clock=clock.now)
                fault = None
            except OSError as error:  # A network file system may be back at the next look.
                if fault != (fault := str(error)):
                    say(f"Warning: cannot read {where}, and will try again: {error}")


def _give_up(found: int, total: int, silence: float) -> None:
    say(
        f"Warning: only {found:,} of {total:,} runs have begun, and nothing was written for "
        f"{format_duration(silence)}. To wait longer, give --patience."
    )


def _ended(run: RunSummary, now: float, patience: float) -> bool:
    if run.hung_for:
        return run.hung_for >= patience
    if run.state in ("stalled", "unknown"):
        return run.last_time is None or now - run.last_time >= patience
    return run.state != "running"


def _sweep_lines(sweep: Sweep | None, now: float) -> list[str]:
    """Such as `Sweep: 7/24 runs done, 2 at a time, 1h 05m left, ends 14:05`."""
    if sweep is None:
        return []
    parts = [f"Sweep: {sweep.done:,}/{sweep.total:,} runs done"]
    if sweep.done < sweep.total:
        parts += [f"{sweep.workers:,} at a time"] * (sweep.workers > 1)
        parts.append(f"{format_duration(sweep.eta_seconds)} left")
        if sweep.eta_seconds is not None:
            parts.append(f"ends {format_clock(now + sweep.eta_seconds, now)}")
    return [styled(", ".join(parts), "bold")]


@contextmanager
def _live(console: Console, metrics: Sequence[str], waiting: str) -> Iterator[_Display]:
    latest: tuple[list[RunSummary], float] = [], 0.0
    said, whole = io.StringIO(), list[str]()

    def display(runs: list[RunSummary], sweep: Sweep | None, now: float, last: bool) -> None:
        nonlocal latest, whole
        latest, whole = (runs, now), _sweep_lines(sweep, now)
        footer = [
            *whole,
            *said.getvalue().splitlines()[-2:],
            styled("Ctrl-C stops watching.", "dim"),
        ]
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
                show(status_lines(*latest, console.width, metrics) + whole)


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
        for most in (1,) if more else (None, 2, 1):
            lines = status_lines(shown, now, width, metrics, most) + more
            if len(lines) <= height:
                return lines
        if count == 1:
            return status_lines(shown, now, width, metrics, 0) + more
        count = max(count - max((len(lines) - height) // 2, 1), 1)


@contextmanager
def _plain(metrics: Sequence[str], waiting: str) -> Iterator[_Display]:
    states: object = None
    heard: object = None
    printed = 0.0

    def display(runs: list[RunSummary], sweep: Sweep | None, now: float, last: bool) -> None:
        nonlocal states, heard, printed
        new_states = [
            (run.run, state_text(run), run.fraction is None, run.eta_seconds is None)
            for run in runs
        ]
        new_heard = [run.last_time for run in runs]
        due = new_heard != heard and (last or abs(now - printed) >= _PLAIN_SECONDS)
        if new_states != states or due:
            states, heard, printed = new_states, new_heard, now
            table = status_lines(runs, now, screen_width(), metrics) if runs else [waiting]
            show([f"[{format_clock(now, now)}]", *table, *_sweep_lines(sweep, now), ""])

    yield display
