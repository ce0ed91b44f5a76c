"""An epoch that has ended, and of which the displays have yet to hear."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from .display import POLL_SECONDS
from .state import RunState


class EndedEpoch:
    """Holds on to the epoch's results, to which later callbacks may add. Make it under the lock.

    Attributes:
        metrics: The results.
        preview_time: When the displays get them as they stand, if the callbacks take that long.
    """

    def __init__(self, state: RunState, now: float) -> None:
        self._state, self._snapshot = state, state.snapshot(state.epoch_timings)
        self.metrics: Mapping[str, Any] = state.tracker.metrics
        self.preview_time = now + POLL_SECONDS

    def judge(self, *, final: bool) -> None:
        """Compares it with the other epochs. This reads tensors, so the lock must not be held."""
        at, standings = self._snapshot.progress, self._state.tracker.standings
        standings.judge(at.plan, at.epoch or 0, self.metrics, at.directions)
        if final:
            standings.look_ahead(at.plan, at.completed_epochs)

    def post(self, hook: str) -> None:
        self.preview_time = math.inf
        now = self._state.snapshot().progress
        progress = replace(
            self._snapshot.progress,
            metrics=dict(self.metrics),
            best=now.best,
            patience=now.patience,
            soonest_eta=now.soonest_eta,
        )
        self._state.post(hook, self._snapshot._replace(progress=progress))
