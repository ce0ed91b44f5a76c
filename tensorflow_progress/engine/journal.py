"""Where any thread notes that a step has ended, until the engine works through it."""

from collections import deque
from collections.abc import Callable
from typing import Any, Protocol

from ..core.steps import Metrics, Steps

Entry = tuple[int, float, Metrics]  # A step's number, time and metrics.


class Journal(Protocol):
    """Threads may `note` at any moment, which is one call of C code. One at a time may `take`."""

    note: Callable[[Entry], None]

    def take(self) -> Steps:
        """Removes what it holds, and returns it in order of step."""


class EveryStep:
    """Holds each step, as three items of `flat`, for the reason that `Steps` has columns."""

    def __init__(self) -> None:
        self.flat: list[Any] = []
        self.note: Callable[[Entry], None] = self.flat.extend

    def take(self) -> Steps:
        flat = self.flat.copy()
        del self.flat[: len(flat)]
        return Steps(flat[0::3], flat[1::3], flat[2::3]).in_order()


class LatestSteps:
    """Holds only the latest steps, so that each reuses memory that is still in the cache."""

    # Keras 3 reports from at most so many threads, so the highest step is always among them.
    SIZE = 32

    def __init__(self) -> None:
        self._entries: deque[Entry] = deque(maxlen=self.SIZE)
        self.note: Callable[[Entry], None] = self._entries.append

    def take(self) -> Steps:
        entries = [self._entries.popleft() for _ in range(len(self._entries))]
        return Steps(*map(list, zip(*entries, strict=True))).in_order()
