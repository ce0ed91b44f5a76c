"""The result of `summarize`, and how it follows from a run's history and the time of asking."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from ..core.progress import Outcome
from ..core.troubles import BrokenLoss
from .history import History
from .metrics import BestPoint, Epoch, Metrics
from .summary_html import runs_html
from .work import Work

State = Literal["running", "finished", "stopped early", "stalled", "unknown"]

_LEAST_SECONDS = 1.0  # Counting down never reaches 0 while work remains.


@dataclass(frozen=True)
class RunSummary:
    """Where one training run stands. Times are Unix times, and what is unknown is `None`.

    Attributes:
        run: Its folder, relative to the path that was read.
        state: `stalled` has work left and may resume; `unknown` is silent with no known total.
        outcome: How it said that it ended, as in `Progress`.
        error: The type and message of the exception that it failed with.
        hung_for: The time since its last step, if it is alive and hung. It is then `stalled`.
        last_time: When it last wrote.
        completed_epochs: `None` for a log without epochs.
        fraction: How much of the planned work is done, from 0 to 1.
        elapsed_seconds: Training time, without downtime or work that a restart did again.
        eta_seconds: The time left. For a stalled run, what is left once it resumes.
        soonest_eta_seconds: The least time left, if `EarlyStopping` may end it before its plan.
        finish_time: Only of a run that is running or has ended.
        latest: The last value of each metric, the most telling metrics first.
        best: The best value of each metric that is known to be better when higher, or when lower.
        loss_went_nan: Whether any loss was NaN or infinite, in work that still counts.
        first_nan: The first such value: its `metric`, and its `step` or `epoch` (from 1).
        started_over: Whether its folder also holds an earlier run, which it replaced.
        hparams: Its hyperparameters, where it logged any.
        metrics: The curves behind `latest`, `best` and `epochs`.

    Example:
        >>> (run,) = summarize("logs/run1")
        >>> run.state, run.fraction
        ('finished', 1.0)
        >>> run.best["loss"].value, run.epochs[-1].metrics
    """

    run: str
    state: State
    outcome: Outcome | None
    error: str | None
    hung_for: float | None
    start_time: float | None
    last_time: float | None
    completed_epochs: int | None
    total_epochs: int | None
    step: int | None
    total_steps: int | None
    fraction: float | None
    elapsed_seconds: float | None
    seconds_per_epoch: float | None
    seconds_per_step: float | None
    eta_seconds: float | None
    soonest_eta_seconds: float | None
    finish_time: float | None
    latest: Mapping[str, float]
    best: Mapping[str, BestPoint]
    loss_went_nan: bool
    first_nan: BrokenLoss | None
    started_over: bool
    hparams: Mapping[str, Any]
    metrics: Metrics = field(repr=False, compare=False)

    @property
    def epochs(self) -> tuple[Epoch, ...]:
        """A row for each epoch that the log shows; the last may be in progress."""
        return self.metrics.epochs

    def _repr_html_(self) -> str:
        return runs_html([self])


class RunSummaries(list[RunSummary]):
    """A list that a notebook displays as a table with curves."""

    def _repr_html_(self) -> str:
        return runs_html(self)


def assess(
    run: str, metrics: Metrics, now: float, epochs: int | None, steps: int | None, lag: float
) -> RunSummary:
    """The summary at the time `now`, with the user's totals over the run's own. Constant time.

    `lag` is how far the run's clock is known to be behind the one that gave `now`.
    """
    history = metrics.history
    last_time = None if history.last_time is None else history.last_time + lag
    silence = math.inf if last_time is None else max(now - last_time, 0.0)
    alive = history.outcome is None and silence <= history.patience
    has_epochs = history.epochs is not None or not (history.series or history.total_steps)
    total_epochs = (epochs or history.total_epochs) if has_epochs else None
    total_steps = steps or history.total_steps
    work = epoch_work(history, total_epochs)
    if total_steps and history.steps_done is not None and not (epochs and has_epochs):
        total_epochs, done = None, history.steps_done
        if not alive and done + history.steps_unlogged >= total_steps:
            done = total_steps
        work = Work(done, total_steps, history.total_steps, history.seconds_per_step, history.eta)

    hung_for = history.hung_for + silence if alive and history.hung_for else None
    state = "stalled" if hung_for else _state(history, work, alive)
    eta = finish = None
    if state == "finished":
        eta, finish = 0.0, last_time
    elif state == "stopped early":
        finish = last_time
    elif (eta := work.seconds_left) is not None and state == "running":
        if total_epochs and work.seconds_each and history.eta is None:
            silence = min(silence, work.seconds_each)  # A finished epoch would have been logged.
        eta = max(eta - silence, min(eta, _LEAST_SECONDS))
        finish = now + eta
    soonest = None
    if eta and history.soonest_eta is not None:
        soonest = min(max(history.soonest_eta - (silence if alive else 0.0), 0.0), eta)
    return RunSummary(
        run=run,
        state=state,
        outcome=history.outcome,
        error=history.error,
        hung_for=hung_for,
        start_time=history.start,
        last_time=last_time,
        completed_epochs=int(history.epochs_done) if has_epochs else None,
        total_epochs=total_epochs,
        step=history.step,
        total_steps=total_steps,
        fraction=1.0 if state == "finished" else work.fraction,
        elapsed_seconds=history.elapsed,
        seconds_per_epoch=history.seconds_per_epoch,
        seconds_per_step=history.seconds_per_step,
        eta_seconds=eta,
        soonest_eta_seconds=soonest,
        finish_time=finish,
        latest=metrics.latest,
        best=metrics.best,
        loss_went_nan=metrics.first_nan is not None,
        first_nan=metrics.first_nan,
        started_over=history.started_over,
        hparams=history.hparams,
        metrics=metrics,
    )


def epoch_work(history: History, total: int | None) -> Work:
    """A run's progress towards `total` epochs."""
    pace = history.seconds_per_epoch
    return Work(history.epochs_done, total, history.total_epochs, pace, history.eta)


def _state(history: History, work: Work, alive: bool) -> State:
    reached, own_plan = work.fraction == 1, work.total == work.planned
    if history.outcome in ("terminated", "paused"):  # Preempted, or at its time limit.
        return "stalled"
    if history.outcome in ("interrupted", "failed"):
        return "stopped early"
    if history.outcome:
        kept_its_plan = own_plan and history.outcome == "finished"
        return "finished" if reached or kept_its_plan else "stopped early"
    if reached and not (alive and history.says_how_it_ends and own_plan):
        return "finished"
    if alive:
        return "running"
    # Work is not known to be left if there is no pace yet (the first epoch may just be long), or
    # if the plan is a single epoch, whose end a log does not show.
    paced = work.seconds_each or (history.seconds_per_step and work.total != 1)
    return "stalled" if history.says_how_it_ends or (work.total and paced) else "unknown"
