"""When a wait for the next step has lasted so long that the run counts as hung."""

import copy
from collections.abc import Callable

from .formatting import format_duration

#: No wait shorter than this is a hang.
LEAST_SECONDS = 60.0
#: The same in an epoch of unknown length, any step of which may be the last.
UNSURE_SECONDS = 180.0
#: The same where a checkpoint or an evaluation may be running.
PAUSE_SECONDS = 600.0
#: The same for the first wait of its kind, which may include compilation.
FIRST_SECONDS = 1800.0
#: A hang is this many times as long as the longest earlier wait of its kind.
FACTOR = 5
# A timed device loop grows tenfold at a time, until it is as long as it should be.
_GROWING_FACTOR = 20

_STEP = "step"


class HangDetector:
    """Learns how long each kind of wait takes, such as for a step or for an epoch's callbacks.

    Each event ends one wait and begins the next.

    Attributes:
        is_pausing: Tells whether the program is saving or evaluating. It is asked only when a
            wait is overdue.
    """

    def __init__(self, now: float) -> None:
        self.is_pausing: Callable[[], bool] = lambda: False
        self._last_step = self._since = self._epoch_begun = now
        self._kind, self._least = "opening", LEAST_SECONDS
        self._longest: dict[str, float] = {}
        self._longest_hang: dict[str, float] = {}
        self._largest_execution = 1

    def copy(self) -> "HangDetector":
        other = copy.copy(self)
        other._longest, other._longest_hang = self._longest.copy(), self._longest_hang.copy()
        return other

    def begin_epoch(self, now: float) -> None:
        if self._kind != "opening":  # The run's first wait goes on until a step.
            self._end_wait(now)
        # Now and then tf.data stalls as it restarts, for up to about the length of a pass.
        stall, self._epoch_begun = now - self._epoch_begun, now
        self._kind, self._least = "opening", min(LEAST_SECONDS + stall, PAUSE_SECONDS)

    def end_step(self, now: float, execution_steps: int, is_last: bool | None) -> None:
        """`is_last` is whether an epoch's end or a validation comes next; `None` if unknown."""
        seconds = self._end_wait(now)
        self._last_step = self._since
        self._kind = "after the steps" if is_last else _STEP
        self._least = {True: PAUSE_SECONDS, None: UNSURE_SECONDS, False: LEAST_SECONDS}[is_last]
        if execution_steps > 1.5 * self._largest_execution:
            self._least = max(self._least, _GROWING_FACTOR * seconds)
        self._largest_execution = max(self._largest_execution, execution_steps)

    def begin_validation(self, now: float, name: str) -> None:
        self._end_wait(now)
        self._kind, self._least = f"validation {name}", LEAST_SECONDS

    def end_validation_step(self, now: float) -> None:
        self._end_wait(now)
        self._last_step = self._since

    def end_validation(self, now: float) -> None:
        self._end_wait(now)
        self._kind, self._least = "after a validation", PAUSE_SECONDS

    def end_epoch(self) -> None:
        """Callbacks run on both sides of this, so the wait goes on."""
        if not self._kind.startswith("after"):
            self._kind, self._least = "after the steps", PAUSE_SECONDS

    def hung_for(self, now: float) -> float | None:
        """The time since the last step, if the run is hung."""
        waited = now - self._since
        if waited <= self._limit() or (waited <= FIRST_SECONDS and self.is_pausing()):
            return None
        return now - self._last_step

    def _end_wait(self, now: float) -> float:
        kind = self._kind
        usual = seconds = max(0.0, now - self._since)
        # A hang that ends becomes usual only if it happens twice.
        if kind in self._longest and seconds > self._limit():
            earlier = self._longest_hang.get(kind, 0.0)
            self._longest_hang[kind], usual = max(earlier, seconds), min(earlier, seconds)
        self._longest[kind] = max(self._longest.get(kind, 0.0), usual)
        self._since += seconds
        return seconds

    def _limit(self) -> float:
        longest = self._longest
        if self._kind not in longest:
            return max(FIRST_SECONDS, self._least, FACTOR * max(longest.values(), default=0.0))
        return max(self._least, FACTOR * max(longest[self._kind], longest.get(_STEP, 0.0)))


def format_hang(seconds: float) -> str:
    """`no step for 4m`, or from an hour `no step for 1h 05m`."""
    time = format_duration(seconds) if seconds >= 3600 else f"{seconds // 60:.0f}m"
    return f"no step for {time}"
