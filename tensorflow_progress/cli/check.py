"""The exit status that `--check` asks for."""

import sys
from collections.abc import Sequence

from ..core.listing import listed
from ..runs import RunSummary
from ..runs.state_text import state_text
from .program import say

_TROUBLE = 3  # 1 is an error of the command itself, and 2 a wrong option.


def exit_on_trouble(runs: Sequence[RunSummary]) -> None:
    """Exits if a run failed, hung, stalled or went NaN. One that paused itself has not stalled."""
    troubled = [
        f"{run.run} ({state_text(run)})"
        for run in runs
        if run.outcome == "failed"
        or run.loss_went_nan
        or (run.state == "stalled" and run.outcome != "paused")
    ]
    if troubled:
        say(f"Check failed: {listed(troubled, 5)}.")
        sys.exit(_TROUBLE)
