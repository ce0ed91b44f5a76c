"""Which steps go into the log, and their metrics as series of scalars."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ...core.intervals import Interval, Trigger
from ...core.series import first_not_finite, series
from ...core.steps import Steps
from ...core.values import numbers
from ...events.writer.event_writer import EventWriter

#: Gives the learning rates, by name, after each of some global steps.
Rates = Callable[[Sequence[int]], list[dict[str, float]]]


class StepPoints:
    """Writes a step at each interval, each metric's first NaN or infinity, and the last step."""

    def __init__(self, writer: EventWriter, every: Interval, rates: Rates | None) -> None:
        self._writer, self._every, self._rates = writer, every, rates
        self._trigger: Trigger | None = None
        self._latest: int | None = None
        self._broken: set[str] = set()
        self._unwritten_last: tuple[Steps, int, float] | None = None

    def add(self, steps: Steps, step_offset: int, time_offset: float) -> None:
        before, self._latest = self._latest, step_offset + steps.numbers[-1]
        if self._every == (1, "count") or self._latest == before:  # Or more values of that step.
            self.finish()
            return self._write(steps, step_offset, time_offset)
        if self._trigger is None:
            # The first step is due by time, and by count if it reaches a multiple.
            self._trigger = Trigger(self._every, step_offset + steps.numbers[0] - 1, -math.inf)
        fires, ends = self._trigger.fires, enumerate(zip(steps.numbers, steps.times, strict=True))
        due = {index for index, (step, time) in ends if fires(step_offset + step, time)}
        broken = first_not_finite(steps, self._broken)
        self._broken.update(broken)
        due.update(broken.values())
        last = len(steps) - 1
        self._unwritten_last = (
            None if last in due else (steps.pick([last]), step_offset, time_offset)
        )
        self._write(steps.pick(sorted(due)), step_offset, time_offset)

    def finish(self) -> None:
        if self._unwritten_last:
            self._write(*self._unwritten_last)
            self._unwritten_last = None

    def _write(self, steps: Steps, step_offset: int, time_offset: float) -> None:
        if not steps:
            return
        positions = np.array(steps.numbers) + step_offset
        times = np.array(steps.times) + time_offset
        written = self._write_series(steps.metrics, positions, times, skip=set())
        if self._rates:
            self._write_series(self._rates(positions.tolist()), positions, times, skip=written)

    def _write_series(
        self, steps: Sequence[dict[str, Any]], positions: Any, times: Any, skip: set[str]
    ) -> set[str]:
        names = set()
        for name, having, values in series(steps):
            if name in skip:
                continue
            names.add(name)
            at, when = positions[having], times[having]
            if (array := numbers(values)) is not None:
                for tag, column in _columns(f"batch_{name}", array):
                    self._writer.add_series(tag, column, at, when)
            else:  # Vectors of changing length, or text among the numbers.
                for value, step, time in zip(values, at, when, strict=True):
                    for tag, number in scalars({f"batch_{name}": value}).items():
                        self._writer.add_series(tag, [number], [step], time)
        return names


def scalars(metrics: Mapping[str, Any]) -> dict[str, float]:
    """The numbers among plain values, with a tag for each element of a vector."""
    found = {}
    for name, value in metrics.items():
        if type(value) is float:
            found[name] = value
        elif value is not None and (array := numbers([value])) is not None:
            found |= {tag: column[0] for tag, column in _columns(name, array)}
    return found


def _columns(tag: str, array: np.ndarray[Any, Any]) -> Iterator[tuple[str, Any]]:
    if array.ndim == 1:
        yield tag, array
    elif array.size:
        for index, column in enumerate(array.reshape(len(array), -1).T):
            yield f"{tag}/{index}", column
