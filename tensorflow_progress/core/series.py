"""Each metric's series and mean over some steps."""

import math
from collections.abc import Container, Iterator, Sequence
from itertools import chain
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from .steps import Metrics, SizedMetrics, Steps
from .values import all_plain, numbers, plain


def series(steps: Sequence[Metrics]) -> Iterator[tuple[str, list[int] | slice, list[Any]]]:
    """Each metric's name, the indices of the steps that give it a value, and the plain values."""
    for name in dict.fromkeys(chain.from_iterable(steps)):
        having: list[int] | slice = slice(None)
        try:
            values = all_plain(list(map(itemgetter(name), steps)))
        except KeyError:
            values = [None]
        if type(None) in set(map(type, values)):
            having = [index for index, step in enumerate(steps) if step.get(name) is not None]
            values = all_plain([steps[index][name] for index in having])
        if values:
            yield name, having, values


class _Sum(NamedTuple):
    """A weighted sum of numbers or of vectors. A `weight` of 0 marks a value that has no mean."""

    total: Any
    weight: float

    def plus(self, later: "_Sum") -> "_Sum":
        if not (self.weight and later.weight):
            return self if self.weight else later
        if np.shape(self.total) == np.shape(later.total):
            return _Sum(np.add(self.total, later.total, dtype=float), self.weight + later.weight)
        # Vectors of changing length hold a value for each example, and all of those are averaged.
        elements = self.weight * np.size(self.total) + later.weight * np.size(later.total)
        return _Sum(np.sum(self.total, dtype=float) + np.sum(later.total, dtype=float), elements)


class Means:
    """The mean of each metric. One that has no mean, such as a string, keeps its latest value.

    A step's numbers are weighted by the size of its batch, where that is known.
    """

    def __init__(self, steps: Sequence[Metrics] = ()) -> None:
        self._sums: dict[str, _Sum] = {}
        sized = SizedMetrics in set(map(type, steps))
        sizes = np.array([getattr(step, "size", 1) for step in steps], float) if sized else None
        with np.errstate(all="ignore"):
            for name, having, values in series(steps):
                array = numbers(values)
                if array is not None and array.ndim == 1 and sizes is not None:
                    self._sums[name] = _Sum((array * sizes[having]).sum(), sizes[having].sum())
                elif array is not None and len(values) > 1:
                    self._sums[name] = _Sum(array.sum(axis=0), len(values))
                else:
                    for value in values:
                        self._add(name, _Sum(value, numbers(value) is not None))

    def _add(self, name: str, later: _Sum) -> None:
        self._sums[name] = self._sums[name].plus(later) if name in self._sums else later

    def merge(self, later: "Means") -> None:
        with np.errstate(all="ignore"):
            for name, one in later._sums.items():
                self._add(name, one)

    def result(self) -> dict[str, Any]:
        return {
            name: plain(total if weight in (0, 1) else total / weight)
            for name, (total, weight) in self._sums.items()
        }


def means_of(steps: Steps) -> Means:
    """The means of some steps, whose tensors are read once however many ask."""
    if steps.means is None:
        steps.means = Means(steps.metrics)
    means: Means = steps.means
    return means


class RunningMeans(NamedTuple):
    """Means so far, and later steps whose tensors are yet to be read. Threads may share one."""

    means: Means = Means()
    unread: tuple[Steps, ...] = ()

    def adding(self, steps: Steps) -> "RunningMeans":
        return RunningMeans(self.means, (*self.unread, steps)) if steps else self

    def folded(self) -> "RunningMeans":
        """The same with every step read."""
        means = Means()
        for part in (self.means, *map(means_of, self.unread)):
            means.merge(part)
        return RunningMeans(means)

    def after_folding(self, earlier: "RunningMeans", folded: "RunningMeans") -> "RunningMeans":
        """This with `folded` in place of `earlier`, to which it has since added steps."""
        if earlier.means is not self.means:  # Another thread was quicker.
            return self
        return RunningMeans(folded.means, self.unread[len(earlier.unread) :])

    def result(self) -> dict[str, Any]:
        return self.folded().means.result()


def first_not_finite(steps: Steps, known: Container[str]) -> dict[str, int]:
    """The index of the first NaN or infinity of each metric that is not `known` to have had one."""
    # One such value spoils a mean, and Keras's values are means already, so few need a look.
    means = dict(steps.metrics[-1]) if steps.means is None else steps.means.result()
    return {
        name: index
        for name, mean in means.items()
        if name not in known and is_not_finite(mean)
        if (index := _first_index(steps.metrics, name)) is not None
    }


def _first_index(steps: Sequence[Metrics], name: str) -> int | None:
    return next((i for i, step in enumerate(steps) if is_not_finite(step.get(name))), None)


def is_not_finite(value: Any) -> bool:
    """Whether a metric's value is NaN or infinite, or is a vector with such an element."""
    if isinstance(value := plain(value), list):
        return any(map(is_not_finite, value))
    return isinstance(value, float) and not math.isfinite(value)
