"""Corrects the steps that Keras 3 reports.

It counts a short last execution as a whole one. It may also report executions out of order, and
TensorBoard drops what a lower step follows.
"""

from .steps import Steps


class Executions:
    """Gives an epoch's steps their true numbers, and holds each back until it can be logged.

    Attributes:
        stride: The steps of a whole execution. While it is unknown, nothing is held back.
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

    def release(self, steps: Steps, total: int | None) -> Steps:
        """Those that are ready, of these corrected steps and of earlier ones."""
        if not (stride := self.stride):
            return steps
        may_be_short = stride > 1 and steps.numbers[-1] > (total or 0)
        if self._held:
            self._held.extend(steps)
            steps = self._held.in_order()
        numbers, ready = steps.numbers, len(steps)
        if numbers[-1] > self._released + ready * stride and ready <= self.MAX_HELD:
            ready = next(i for i, n in enumerate(numbers) if n > self._released + (i + 1) * stride)
        elif may_be_short:
            ready -= 1
        self._released = numbers[ready - 1] if ready else self._released
        self._held = steps.pick(range(ready, len(steps)))
        return steps.pick(range(ready)) if self._held else steps

    def end_epoch(self, last_step: int) -> Steps:
        """All that are still held, now that the epoch's length is known."""
        held, self._held, self._released = self._held, Steps(), 0
        held.numbers = [min(number, last_step) for number in held.numbers]
        return held
