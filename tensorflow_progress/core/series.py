"""Each metric's series and mean over some steps."""

from collections.abc import Iterator, Sequence
from itertools import chain
from operator import itemgetter
from typing import Any

import numpy as np

from .steps import Metrics
from .values import all_plain, numbers, plain


def series(steps: Sequence[Metrics]) -> Iterator[tuple[str, list[int] | slice, list[Any]]]:
    """Each metric's name, the indices of the steps that have it, and its plain values there."""
    for name in dict.fromkeys(chain.from_iterable(steps)):
        having: list[int] | slice = slice(None)
        try:
            values = list(map(itemgetter(name), steps))
        except KeyError:
            having = [index for index, step in enumerate(steps) if name in step]
            values = [steps[index][name] for index in having]
        yield name, having, all_plain(values)


class Means:
    """The mean of each metric. One that has no mean, such as a string, keeps its latest value."""

    def __init__(self, steps: Sequence[Metrics] = ()) -> None:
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
