"""Finds the epochs that a checkpoint has and a log lacks, as after `kill -9`."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...runs import RunSummary, summarize
from .step_points import scalars


class SavedEpoch(NamedTuple):
    """An epoch as the log was to get it. The index counts from 0; `wall_time` is its end."""

    index_in_log: int
    global_step: int
    seconds: float
    wall_time: float
    metrics: Mapping[str, Any]


def logged_run(log_dir: str) -> RunSummary | None:
    """The run as `status` sees it, without the work that restarts have replaced."""
    try:
        return next((run for run in summarize(log_dir) if run.run == "."), None)
    except (OSError, ValueError):  # Writing an epoch a second time does no harm.
        return None


def lost_epochs(saved: Sequence[SavedEpoch], run: RunSummary | None) -> list[SavedEpoch]:
    """Those of `saved` that the log lacks wholly or in part, with only the metrics that it lacks.

    A metric with another value counts as lacking: it is from an attempt that was done again.
    """
    logged = (
        {epoch.number - 1: epoch.metrics for epoch in run.epochs if epoch.complete} if run else {}
    )
    lost = []
    for epoch in saved:
        found = logged.get(epoch.index_in_log, {})
        metrics = {
            name: value
            for name, value in scalars(epoch.metrics).items()
            if name not in found or _as_stored(found[name]) != _as_stored(value)
        }
        if metrics:
            lost.append(epoch._replace(metrics=metrics))
    return lost


def _as_stored(value: float) -> str:
    """As text, since NaN is not equal to itself."""
    with np.errstate(over="ignore"):
        return repr(np.float32(value))
