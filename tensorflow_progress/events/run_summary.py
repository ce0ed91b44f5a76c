"""The result of `summarize`, and how it follows from a run's history and the time of asking."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from .history import History
from .metrics import Best, Epoch, Metrics
from .run_record import Outcome

State = Literal["running", "finished", "stopped early", "stalled", "unknown"]


@dataclass(frozen=True)
class RunSummary:
    """Where one training run stands. Times are Unix times, and what is unknown is `None`.

    Attributes:
        run: Its folder, relative to the path that was read.
        state: `stalled` is silent with work left; `unknown` is silent with no known total.
        outcome: How it said that it ended: `finished`, `stopped`, `interrupted` or `failed`.
        last_time: When it last wrote.
        completed_epochs: `None` for a log without epochs.
        fraction: How much of the planned work is done, from 0 to 1.
        elapsed_seconds: Training time, without downtime or work that a restart did again.
        eta_seconds: The time left. For a stalled run, what is left once it resumes.
        finish_time: Only of a run that is running or has ended.
        latest: The last value of each metric, the most telling metrics first.
        best: The best value of each metric, but for settings such as the learning rate.
        loss_went_nan: Whether any loss was NaN or infinite, in work that still counts.
        metrics: The curves behind `latest`, `best` and `epochs`.
    """

    run: str
    state: State
    outcome: Outcome | None
    start_time: float | None
    last_time: float | None
    completed_epochs: int | None
    total_epochs: int | None
    step: int | None
    total_steps: int | None
    fraction: float | None
    elapsed_seconds: float
    seconds_per_epoch: float | None
    seconds_per_step: float | None
    eta_seconds: float | None
    finish_time: float | None
    latest: Mapping[str, float]
    best: Mapping[str, Best]
    loss_went_nan: bool
    metrics: Metrics = field(repr=False, compare=False)

    @property
    def epochs(self) -> tuple[Epoch, ...]:
        """A row for each epoch that the log shows; the last may be in progress."""
        return self.metrics.epochs


def assess(
    run: str, metrics: Metrics, now: float, epochs: int | None, steps: int | None
) -> RunSummary:
    """The summary at the time `now`, with the user's totals over the run's own. Constant time."""
    history = metrics.history
    silence = math.inf if history.last_time is None else max(now - history.last_time, 0.0)
    alive = history.outcome is None and silence <= history.patience
    by_epoch = history.epochs is not None or not history.series
    total_epochs = (epochs or history.total_epochs) if by_epoch else None
    total_steps = steps or history.total_steps
    done, total, each, planned = (
        history.epochs_done,
        total_epochs,
        history.seconds_per_epoch,
        history.total_epochs,
    )
    if total_steps and history.steps_done is not None and not (epochs and by_epoch):
        done, total, each, planned = (
            history.steps_done,
            total_steps,
            history.seconds_per_step,
            history.total_steps,
        )
        total_epochs = None
        if not alive and not history.says_how_it_ends and done + history.steps_unlogged >= total:
            done = total

    state = _state(history, alive, None if total is None else done >= total, total == planned)
    eta = finish = None
    if state == "finished":
        eta, finish = 0.0, history.last_time
    elif state == "stopped early":
        finish = history.last_time
    elif (eta := _time_left(history.eta, done, total, planned, each)) is not None and alive:
        # Silence cannot have brought the run further than its next point would.
        unheard = each if each and total_epochs else math.inf
        eta = max(eta - min(silence, math.inf if history.eta else unheard), min(eta, 1.0))
        finish = now + eta
    return RunSummary(
        run=run,
        state=state,
        outcome=history.outcome,
        start_time=history.start,
        last_time=history.last_time,
        completed_epochs=int(history.epochs_done) if by_epoch else None,
        total_epochs=total_epochs,
        step=history.step,
        total_steps=total_steps,
        fraction=1.0 if state == "finished" else min(done / total, 1.0) if total else None,
        elapsed_seconds=history.elapsed,
        seconds_per_epoch=history.seconds_per_epoch,
        seconds_per_step=history.seconds_per_step,
        eta_seconds=eta,
        finish_time=finish,
        latest=metrics.latest,
        best=metrics.best,
        loss_went_nan=metrics.loss_went_nan,
        metrics=metrics,
    )


def _state(history: History, alive: bool, reached: bool | None, own_plan: bool) -> State:
    if history.outcome in ("interrupted", "failed"):
        return "stopped early"
    if history.outcome:
        kept_its_plan = own_plan and history.outcome == "finished"
        return "finished" if reached or kept_its_plan else "stopped early"
    if reached and not (alive and history.says_how_it_ends and own_plan):
        return "finished"
    if alive:
        return "running"
    # With no pace, silence may be one long first epoch.
    timed = history.seconds_per_epoch or history.seconds_per_step
    return "stalled" if history.says_how_it_ends or (reached is False and timed) else "unknown"


def _time_left(
    logged: float | None, done: float, total: int | None, planned: int | None, each: float | None
) -> float | None:
    """The run's own estimate, scaled if the user has another total; else from its pace."""
    if total is None:
        return logged if logged and logged > 0 else None
    if logged is not None and logged > 0 and planned and planned > done:
        return logged * (total - done) / (planned - done)
    return None if each is None else max(total - done, 0) * each
