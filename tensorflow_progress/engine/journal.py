"""Where any thread notes that a step has ended, until the engine works through it."""

from collections.abc import Callable
from typing import Any

from ..core.steps import Metrics, Steps


class Journal:
    """Any thread may `note` a step's number, time and metrics, with no lock. One may `take`."""

    def __init__(self) -> None:
        self._flat: list[Any] = []  # Three items a step, for the reason that `Steps` has columns.
        self.note: Callable[[tuple[int, float, Metrics]], None] = self._flat.extend

    def __len__(self) -> int:
        return len(self._flat) // 3

    def peek(self) -> Steps:
        """What it holds, in order of step."""
        flat = self._flat.copy()
        return Steps(flat[0::3], flat[1::3], flat[2::3]).in_order()

    def take(self) -> Steps:
        """`peek`, and removes those steps."""
        steps = self.peek()
        del self._flat[: 3 * len(steps)]
        return steps
