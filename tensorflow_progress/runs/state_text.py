"""A run's state as tables word it."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .run_summary import RunSummary


def state_text(run: "RunSummary") -> str:
    """The state or, for a run that has halted, the cause; and whether a loss went NaN."""
    text: str = run.state
    if run.hung_for:
        text = "hung"
    elif run.outcome == "paused":
        text = "waiting to resume"
    elif run.outcome in ("interrupted", "terminated", "failed"):
        text = run.outcome
    return text + ", NaN" * run.loss_went_nan


def progress_text(run: "RunSummary") -> str:
    """Such as `3/6 epochs`, `25 epochs` or `step 2,901`."""
    if run.step is not None and run.total_steps and not run.total_epochs:
        return f"step {run.step:,}/{run.total_steps:,}"
    if run.completed_epochs is None:
        return f"step {run.step or 0:,}"
    if run.total_epochs:
        return f"{run.completed_epochs}/{run.total_epochs} epochs"
    return f"{run.completed_epochs} epoch" + "s" * (run.completed_epochs != 1)
