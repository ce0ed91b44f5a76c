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
