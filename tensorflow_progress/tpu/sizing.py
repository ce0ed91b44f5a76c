"""Decides how many steps the next device loop runs."""

import math
import time
from collections.abc import Callable
from typing import SupportsInt

from ..core.intervals import INT32_MAX, check_positive_integer
from .iterations import parse_iterations_per_loop

# A loop is at most this many times the one before: a full input buffer makes early steps fast.
_GROWTH = 10
# At the pace of the loop before last, a loop lasts at most this many targets, so that one
# measurement that is too short cannot lead to a very long loop.
_CAUTION = 2
# A loop this close to the target is left as it is.
_TOLERANCE = 0.03
# A caller that gets 0 this often in a row is looping on it.
_MAX_ZEROS = 100


class LoopSizer:
    """Sizes device loops by a count of steps, or by a time. It needs no framework.

    A timed loop starts at one step, and is then scaled by how far its last run was from the
    target. A loop costs a fixed overhead plus its steps, so growing it this way never overshoots,
    and compilation or a pause is forgotten two loops later.

    Args:
        iterations_per_loop: A count such as `100`, or a time such as `"30s"`.
        last_step: The step past which no loop goes.
        checkpoint_steps: A loop ends on each multiple of this, counted from `checkpoint_origin`.
        clock: Seconds, for calling the sizer as a function.

    Attributes:
        checkpoint_origin: The step from which checkpoints are counted; 0 at first.

    Example:
        >>> sizer, done = LoopSizer("30s", last_step=10_000), 0
        >>> while steps := sizer(done):
        ...     done += steps  # Train for that many steps here.
    """

    def __init__(
        self,
        iterations_per_loop: object,
        *,
        last_step: int | None = None,
        checkpoint_steps: int | None = None,
        clock: Callable[[], float] = time.perf_counter,
    ) -> None:
        self._amount, self._unit = parse_iterations_per_loop(iterations_per_loop)
        for name, value in (("last_step", last_step), ("checkpoint_steps", checkpoint_steps)):
            if value is not None:
                check_positive_integer(value, name)
        self.last_step = last_step
        self.checkpoint_steps = checkpoint_steps
        self.checkpoint_origin = 0
        self._clock = clock
        self._size: float = self._amount if self._unit == "count" else 1
        self._ceiling: float = _CAUTION
        self._last_call: tuple[int, float] | None = None
        self._zeros = 0

    def next_size(self, step: SupportsInt) -> int:
        """The steps to run from global step `step`: 0 at the last step, and at most int32."""
        step, size = int(step), round(self._size)
        if self.checkpoint_steps is not None:
            period = int(self.checkpoint_steps)
            size = min(size, period - (step - self.checkpoint_origin) % period)
        if self.last_step is not None:
            size = min(size, max(0, int(self.last_step) - step))
        return size

    def record(self, steps: SupportsInt, seconds: float) -> None:
        """Notes that a loop ran `steps` steps in `seconds`. One that ran none is ignored."""
        steps = int(steps)
        if self._unit == "count" or steps <= 0 or not 0 <= seconds < math.inf:
            return
        scale = self._amount / seconds if seconds else math.inf
        size = self._size
        if scale < 1 - _TOLERANCE:
            size = steps * scale
        elif steps < round(size):
            return  # Cut short, so it may be mostly overhead: it says little of a whole loop.
        elif scale > 1 + _TOLERANCE:
            # The fraction is kept, or a loop that is nearly all overhead would stay at 1.
            size = min(max(size, steps) * min(scale, _GROWTH), self._ceiling)
        self._size = min(max(size, 1), INT32_MAX)
        self._ceiling = max(steps * scale * _CAUTION, self._size)

    def __call__(self, step: SupportsInt) -> int:
        """`next_size`, after recording the time since the call at which the step last changed.

        This makes the sizer a `steps_per_loop` for Orbit's `Controller`.

        Raises:
            RuntimeError: If it is called on and on at `last_step`, which would never end.
        """
        step = int(step)
        if self._last_call is None or step != self._last_call[0]:
            now = self._clock()
            if self._last_call:
                self.record(step - self._last_call[0], now - self._last_call[1])
            self._last_call = step, now
        size = self.next_size(step)
        self._zeros = 0 if size else self._zeros + 1
        if self._zeros > _MAX_ZEROS:
            raise RuntimeError(
                f"The loop is to go on from step {step}, but LoopSizer has last_step="
                f"{self.last_step}. Raise last_step, or leave it out."
            )
        return size
