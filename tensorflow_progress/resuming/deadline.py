"""When the job ends, and whether another epoch fits before then."""

import math
import os
import time
from collections.abc import Callable, Sequence

import psutil

from ..core.intervals import parse_duration

# Enough epochs to include one with a validation, at any usual `validation_freq`.
_RECENT_EPOCHS = 20
_EPOCH_MARGIN = 1.2
# Time for the process to exit: a share of the time limit, within these bounds in seconds.
_EXIT_SHARE, _EXIT_LEAST, _EXIT_MOST = 0.02, 1.0, 60.0


class Deadline:
    """The earlier of `time_limit` after the process started, and the end of Slurm's job."""

    def __init__(self, time_limit: object, clock: Callable[[], float] = time.time) -> None:
        self._clock = clock
        started = clock() - max(0.0, time.time() - psutil.Process().create_time())
        limit = math.inf if time_limit is None else parse_duration(time_limit, "time_limit")
        end = min(started + limit, _slurm_end())
        self._last_moment = end - min(max(_EXIT_SHARE * (end - started), _EXIT_LEAST), _EXIT_MOST)

    def has_room(self, epoch_seconds: Sequence[float], save_seconds: float) -> bool:
        """Whether there is time for an epoch like this attempt's so far, and for saving it."""
        # The first epoch includes compilation, so it counts only while it is the only one.
        longest = max(epoch_seconds[-_RECENT_EPOCHS - 1 :][1:] or epoch_seconds)
        # A write may be in progress when the last one is due.
        return self._clock() + _EPOCH_MARGIN * longest + 2 * save_seconds <= self._last_moment


def _slurm_end() -> float:
    text = os.environ.get("SLURM_JOB_END_TIME", "").strip()
    if text and not text.isdecimal():
        raise ValueError(f"SLURM_JOB_END_TIME must be a Unix time in seconds; it is {text[:50]!r}.")
    return float(text or 0) or math.inf
