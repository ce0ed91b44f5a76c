"""Steps that have ended, many at a time."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

Metrics = dict[str, Any]


class SizedMetrics(Metrics):
    """A step's metrics, which are means over a batch of `size` examples."""

    __slots__ = ("size",)
    size: float


@dataclass
class Steps:
    """The step that each execution reached, when, and with what metrics; in order of step.

    They are columns because an object for each step would outlive the garbage collector's young
    generations, and so bring on full collections, each of which walks all of TensorFlow.
    """

    numbers: list[int] = field(default_factory=list)
    times: list[float] = field(default_factory=list)
    metrics: list[Metrics] = field(default_factory=list)
    means: Any = field(default=None, compare=False)  # Kept here by `series.means_of`.

    def in_order(self) -> "Steps":
        if sorted(self.numbers) == self.numbers:
            return self
        return self.pick(sorted(range(len(self)), key=self.numbers.__getitem__))

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, index: int) -> tuple[int, float, Metrics]:
        return self.numbers[index], self.times[index], self.metrics[index]

    def extend(self, later: "Steps") -> None:
        self.numbers += later.numbers
        self.times += later.times
        self.metrics += later.metrics

    def part(self, start: int, stop: int | None) -> "Steps":
        return Steps(self.numbers[start:stop], self.times[start:stop], self.metrics[start:stop])

    def pick(self, indices: Iterable[int]) -> "Steps":
        indices = list(indices)
        return Steps(
            [self.numbers[index] for index in indices],
            [self.times[index] for index in indices],
            [self.metrics[index] for index in indices],
        )
