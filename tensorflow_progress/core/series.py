"""Steps as they were reported, and each metric's series and mean over them."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np

from .values import numbers, plain

Step = tuple[int, float, dict[str, Any]]  # The step reached, when, and its metrics.


def series(steps: Sequence[Step]) -> Iterator[tuple[str, Sequence[Step], list[Any]]]:
    """Each metric's name, the steps that have it, and its plain values there."""
    for name in dict.fromkeys(chain.from_iterable([step[2] for step in steps])):
        try:
            having, values = steps, [step[2][name] for step in steps]
        except KeyError:
            having = [step for step in steps if name in step[2]]
            values = [step[2][name] for step in having]
        if set(map(type, values)) != {float}:
            values = list(map(plain, values))
        yield name, having, values


class Means:
    """The mean of each metric. One that has no mean, such as a string, keeps its latest value."""

    def __init__(self, steps: Sequence[Step] = ()) -> None:
        self._sums: dict[str, tuple[Any, int]] = {}  # A count of 0 marks a latest value.
        for name, _, values in series(steps):
            if len(values) > 1 and (array := numbers(values)) is not None:
                with np.errstate(all="ignore"):
                    self._sums[name] = array.sum(axis=0), len(values)
            else:
                self._sums[name] = values[-1], int(numbers(values[-1]) is not None)

    def merge(self, later: "Means") -> None:
        for name, (total, count) in later._sums.items():
            before, earlier = self._sums.get(name, (None, 0))
            if count and earlier and np.shape(before) == np.shape(total):
                with np.errstate(all="ignore"):
                    total, count = np.add(before, total, dtype=float), count + earlier
            self._sums[name] = total, count

    def result(self) -> dict[str, Any]:
        return {
            name: plain(total / count if count > 1 else total)
            for name, (total, count) in self._sums.items()
        }
