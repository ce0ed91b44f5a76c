"""Where a sweep of a known number of runs stands, and when its last run will end."""

import heapq
from collections.abc import Sequence
from itertools import pairwise
from statistics import fmean, median
from typing import NamedTuple

from .run_summary import RunSummary

# TensorFlow rounds the time at which a run began down to the second.
_ROUNDING_SECONDS = 1.0
_SIMULATED_RUNS = 1000


class Sweep(NamedTuple):
    """A sweep at one moment.

    Attributes:
        total: The planned number of runs, or the number found if that is more.
        workers: How many run side by side.
        eta_seconds: The time until the last has ended, or `None` while unknown.
    """

    done: int
    total: int
    workers: int
    eta_seconds: float | None


def without_retries(runs: Sequence[RunSummary]) -> list[RunSummary]:
    """Leaves out a run that broke off, if the next in its folder began again with its settings."""

    def is_retried(run: RunSummary, later: RunSummary) -> bool:
        folder, mark, _ = run.run.rpartition("#")
        return (
            bool(mark and later.run.startswith(folder + mark))
            and run.metrics.history.says_how_it_ends
            and run.outcome not in ("finished", "stopped")
            and run.hparams == later.hparams
            and (run.last_time or 0) <= (later.start_time or 0)
        )

    return [run for run, later in pairwise(runs) if not is_retried(run, later)] + list(runs[-1:])


def assess_sweep(runs: Sequence[RunSummary], total: int, now: float) -> Sweep:
    """The runs yet to begin are taken to be like those so far, each on the next free worker."""
    spans = sorted(_span(run, now) for run in runs if run.start_time and run.last_time)
    workers, waiting = _workers(spans), max(total - len(runs), 0)
    active = _active(runs, spans, workers)
    busy = {run.run for run in active}
    ended = [run for run in runs if run.run not in busy]
    durations = [run.elapsed_seconds for run in ended if run.elapsed_seconds]
    left = [_seconds_left(run, ended, durations, now) for run in active]
    known = [seconds for seconds in left if seconds is not None]
    # Those that end first are the short ones, so the running ones count too.
    durations += [
        _elapsed(run, now) + seconds
        for run, seconds in zip(active, left, strict=True)
        if seconds is not None and run.eta_seconds is not None
    ]
    eta = max(known, default=0.0) if len(known) == len(left) else None
    if waiting and not (durations and spans):
        eta = None
    elif waiting and eta is not None:
        ends = sorted(end for _, end in spans)
        pauses = [start - end for (start, _), end in zip(spans[workers:], ends, strict=False)]
        pause = max(median(pauses or [0]), 0)  # For building the next model, say.
        idle = [max(pause - (now - ends[-1]), 0)] * (workers - len(known))
        free = [seconds + pause for seconds in known] + idle
        eta = max(eta, _last_free(free, waiting, fmean(durations) + pause) - pause)
    return Sweep(len(ended), len(runs) + waiting, workers, eta)


def _span(run: RunSummary, now: float) -> tuple[float, float]:
    """From when to when it is known to have run. Only our own logs show that they are alive."""
    assert run.start_time and run.last_time
    alive = run.state == "running" and run.metrics.history.says_how_it_ends
    return run.start_time, max(now, run.last_time) if alive else run.last_time


def _workers(spans: Sequence[tuple[float, float]]) -> int:
    """The most runs at one time, of late."""
    ends: list[float] = []
    counts = [1]
    for start, end in spans:
        certain = start + _ROUNDING_SECONDS if start % 1 == 0 else start
        while ends and ends[0] <= certain:
            heapq.heappop(ends)
        heapq.heappush(ends, end)
        counts.append(len(ends))
    return max(counts[-2 * max(counts) :])


def _active(
    runs: Sequence[RunSummary], spans: Sequence[tuple[float, float]], workers: int
) -> list[RunSummary]:
    """The runs that hold a worker.

    A log that records no end seems alive for minutes after its last point, and a killed run may
    resume. Either is over once another run has taken its worker.
    """
    newest = spans[-1][0] if spans else 0
    found = [
        run
        for run in runs
        if run.state == "running" or (run.state == "stalled" and (run.last_time or 0) >= newest)
    ]
    found.sort(key=lambda run: (run.metrics.history.says_how_it_ends, run.last_time or 0))
    return found[-workers:] if spans else found


def _elapsed(run: RunSummary, now: float) -> float:
    silence = max(now - (run.last_time or now), 0) if run.state == "running" else 0
    return (run.elapsed_seconds or 0) + silence


def _seconds_left(
    run: RunSummary, ended: Sequence[RunSummary], durations: Sequence[float], now: float
) -> float | None:
    """Judged by the runs that got further than it has, since early stopping ends it sooner."""
    done = run.fraction
    if run.eta_seconds is None or done is None or done >= 1:
        elapsed = _elapsed(run, now)
        longer = [seconds - elapsed for seconds in durations if seconds > elapsed]
        return fmean(longer or [0]) if run.eta_seconds is None and durations else run.eta_seconds
    further = [one.fraction for one in ended if one.fraction is not None and one.fraction > done]
    return run.eta_seconds * (fmean(further or [1]) - done) / (1 - done)


def _last_free(free: list[float], count: int, seconds: float) -> float:
    """When all workers are free again, if each takes one more of `count` jobs as it gets free."""
    rounds = max(count - _SIMULATED_RUNS, 0) // len(free)
    heapq.heapify(free)
    for _ in range(count - rounds * len(free)):
        heapq.heapreplace(free, free[0] + seconds)
    return max(free) + rounds * seconds
