"""Columns of points, which every stage of a summary works on."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]


class Points(NamedTuple):
    """Some points of one tag."""

    steps: NDArray[Any]
    times: Floats
    values: Floats

    def pick(self, which: slice | NDArray[Any]) -> "Points":
        return Points(self.steps[which], self.times[which], self.values[which])


def joined(parts: Iterable[Points]) -> Points:
    """The parts, one after the other."""
    parts = list(parts) or [Points(np.empty(0, np.int64), np.empty(0), np.empty(0))]
    return parts[0] if len(parts) == 1 else Points(*map(np.concatenate, zip(*parts, strict=True)))


def one_per_step(points: Points) -> Points:
    """The points by step, with the last written of those that share one."""
    if (points.steps[1:] > points.steps[:-1]).all():
        return points
    points = points.pick(np.argsort(points.steps, kind="stable"))
    return points.pick(np.append(points.steps[1:] != points.steps[:-1], True))
