"""What becomes of the runs in progress when the process forks, exits or gets SIGTERM."""

import atexit
import os
import threading
import time
from typing import TYPE_CHECKING

from ..core.progress import Outcome
from .display import Display

if TYPE_CHECKING:
    from .live_run import LiveRun

# How long an exit waits for reporters that the end of their run did not wait out.
_EXIT_SECONDS = 5
_FORK_SECONDS = 0.1


_runs: "dict[LiveRun, None]" = {}
_forking = threading.local()


def unfinished_displays() -> list[Display]:
    """The displays of runs that have ended and that are still catching up.

    Runs that have died unnoticed end first, so that they are off the screen before the next.
    """
    for run in list(_runs):
        run.end_if_dead()
        release(run)
    return [display for run in list(_runs) if not run.running for display in run.displays]


def add(run: "LiveRun") -> None:
    _runs[run] = None


def release(run: "LiveRun") -> None:
    """Lets go of a run whose reporters have all closed."""
    if all(display.closed for display in run.displays):
        _runs.pop(run, None)


def end_all(outcome: Outcome) -> None:
    """Ends every run, and only then waits, so that one stuck display costs the others nothing."""
    for run in (runs := list(_runs)):
        run.end(outcome)
    for run in runs:
        for display in run.displays:
            display.join()


def _at_exit() -> None:
    for run in list(_runs):
        run.end_if_dead()
    end_all("interrupted")
    deadline = time.monotonic() + _EXIT_SECONDS
    for run in list(_runs):
        for display in run.displays:
            display.join(deadline)


def _before_fork() -> None:
    """A child that is forked while a thread prints gets a stream that is locked for good."""
    displays = [display for run in list(_runs) for display in run.displays if display.prints]
    _forking.held = [one.busy for one in displays if one.busy.acquire(timeout=_FORK_SECONDS)]


def _after_fork_in_parent() -> None:
    while _forking.held:
        _forking.held.pop().release()


def _after_fork_in_child() -> None:
    while _runs:
        _runs.popitem()[0].forget_parent()


atexit.register(_at_exit)
if hasattr(os, "fork"):
    os.register_at_fork(
        before=_before_fork,
        after_in_parent=_after_fork_in_parent,
        after_in_child=_after_fork_in_child,
    )
