"""Corrects the steps that Keras reports.

Keras 3 counts a short last execution as a whole one. It may also report executions out of order,
and TensorBoard drops what a lower step follows.
"""

from .steps import Steps

# The latest step waits this long, for later callbacks to add to its logs and its epoch to end.
_SETTLING_SECONDS = 0.25


class Executions:
    """Gives an epoch's steps their true numbers, and holds each back until it can be logged.

    Attributes:
        stride: The steps of a whole execution, if they may be reported short or out of order.
    """

    MAX_HELD = 4096  # A step that so many have overtaken is not going to come.

    def __init__(self) -> None:
        self.stride: int | None = None
        self._held = Steps()
        self._released = 0

    def correct(self, steps: Steps, before: int, total: int | None) -> None:
        """Cuts the last of `steps` short, if the epoch ends within it.

        Args:
            steps: At least one that has ended.
            before: The step that the epoch had reached.
            total: Its length, as planned or as in the epoch before.
        """
        numbers = steps.numbers
        if total and (numbers[-2] if len(numbers) > 1 else before) < total < numbers[-1]:
            numbers[-1] = total

    def release(self, steps: Steps, total: int | None, now: float) -> Steps:
        """Those that are ready, of these corrected steps and of earlier ones."""
        if self._held:
            self._held.extend(steps)
            steps = self._held.in_order()
        if not steps:
            return steps
        numbers, ready, stride = steps.numbers, len(steps), self.stride or 0
        may_be_short = stride > 1 and numbers[-1] >= (total or 0)
        if stride and numbers[-1] > self._released + ready * stride and ready <= self.MAX_HELD:
            ready = next(i for i, n in enumerate(numbers) if n > self._released + (i + 1) * stride)
        elif may_be_short or now - steps.times[-1] < _SETTLING_SECONDS:
            ready -= 1
        self._released = numbers[ready - 1] if ready else self._released
        self._held = steps.part(ready, None)
        return steps.part(0, ready)

    def end_epoch(self, last_step: int) -> Steps:
        """All that are still held, now that the epoch's length is known."""
        held, self._held, self._released = self._held, Steps(), 0
        if held and last_step - held.numbers[-1] < (self.stride or 1):
            held.numbers[-1] = last_step
        return held
