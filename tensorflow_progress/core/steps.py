"""Steps that have ended, many at a time."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

Metrics = dict[str, Any]


@dataclass
class Steps:
    """The step that each execution reached, when, and with what metrics; in order of step.

    They are columns because an object for each step would outlive the garbage collector's young
    generations, and so bring on full collections, each of which walks all of TensorFlow.
    """

    numbers: list[int] = field(default_factory=list)
    times: list[float] = field(default_factory=list)
    metrics: list[Metrics] = field(default_factory=list)

    @classmethod
    def take_from(cls, journal: list[Any]) -> "Steps":
        """Empties a flat list of number, time, metrics, ..., which other threads may add to."""
        flat = journal.copy()
        del journal[: len(flat)]
        return cls(flat[0::3], flat[1::3], flat[2::3])._sorted()

    def _sorted(self) -> "Steps":
        if sorted(self.numbers) == self.numbers:
            return self
        return self.pick(sorted(range(len(self)), key=self.numbers.__getitem__))

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, index: int) -> tuple[int, float, Metrics]:
        return self.numbers[index], self.times[index], self.metrics[index]

    def __add__(self, other: "Steps") -> "Steps":
        return Steps(
            self.numbers + other.numbers, self.times + other.times, self.metrics + other.metrics
        )._sorted()

    def pick(self, indices: Iterable[int]) -> "Steps":
        indices = list(indices)
        return Steps(
            [self.numbers[index] for index in indices],
            [self.times[index] for index in indices],
            [self.metrics[index] for index in indices],
        )


class Sequencer:
    """Holds an epoch's steps back until they can be logged in order and under their true numbers.

    Keras 3 may report executions out of order, and TensorBoard drops what a lower step follows.
    It also counts a short last execution as whole, which only the epoch's end can correct.

    Attributes:
        execution_steps: The steps of a whole execution, if they may come in those ways.
        held: The steps that are waiting.
    """

    MAX_HELD = 4096  # A step that so many have overtaken is not going to come.

    def __init__(self) -> None:
        self.execution_steps: int | None = None
        self.held = Steps()
        self._reached = 0

    def add(self, steps: Steps, length_is_known: bool) -> Steps:
        """The steps that are ready, now that these have come."""
        if not (stride := self.execution_steps):
            return steps
        steps = self.held + steps if self.held else steps
        numbers, ready = steps.numbers, len(steps)
        if numbers[-1] > self._reached + ready * stride and ready <= self.MAX_HELD:
            ready = next(i for i, n in enumerate(numbers) if n > self._reached + (i + 1) * stride)
        elif stride > 1 and not length_is_known:
            ready -= 1
        self._reached = numbers[ready - 1] if ready else self._reached
        self.held = steps.pick(range(ready, len(steps)))
        return steps.pick(range(ready)) if self.held else steps

    def end_epoch(self) -> Steps:
        """All that are still waiting."""
        held, self.held, self._reached = self.held, Steps(), 0
        return held
