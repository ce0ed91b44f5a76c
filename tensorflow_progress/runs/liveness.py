"""When a run of another writer last showed a sign of life, and how long it may stay silent."""

import math

import numpy as np

from ..core.metric_names import parse_name
from .points import Floats
from .run_logs import RunLog
from .tags import COUNTER_TAGS

# A run counts as alive for this many of its longest gaps, plus the time for which writers buffer.
_GAPS = 3
_FLUSH_SECONDS = 150
PATIENCE_WITHOUT_A_PACE = 1800
_LONGEST_LAST_VALIDATION = 1800


def patience(gaps: Floats) -> float:
    """The longest silence of a living run, from the seconds that led up to each of its points."""
    if len(gaps) > 1:  # The first includes starting up.
        return _GAPS * float(gaps[1:].max()) + _FLUSH_SECONDS
    return _GAPS * float(gaps[0]) + _FLUSH_SECONDS if gaps[0] > 1 else PATIENCE_WITHOUT_A_PACE


def last_time(log: RunLog, limit: float = math.inf) -> float | None:
    """When training last wrote.

    A validation counts if it follows within `limit` seconds. A later one is a separate evaluation,
    which neither revives the run nor moves its end.
    """
    training, others = [], []
    for file, tag, points in log.parts():
        if file.prefix or tag in COUNTER_TAGS or parse_name(tag).split != "train":
            others.append(points.times)
        else:
            training.append(float(points.times[-1]))
    evaluated = max((float(times[-1]) for times in others), default=-math.inf)
    # A file with only a header is a fit in its first epoch, unless an evaluation came of it.
    empty = [file for file in (*log.training, *log.held_out) if not file.series]
    training += [file.opened for file in empty if file.opened > evaluated and not file.prefix]
    if not training:
        opened = [file.opened for file in empty if not math.isnan(file.opened)]
        return evaluated if others else max(opened, default=None)
    latest = max(training)
    if evaluated <= latest:
        return latest
    times = np.sort(np.concatenate([[latest], *(one[one > latest] for one in others)]))
    breaks = np.flatnonzero(np.diff(times) > min(limit, _LONGEST_LAST_VALIDATION))
    return float(times[breaks[0] if len(breaks) and limit < math.inf else -1])
