"""Finds memory that grows steadily and will run out before the run ends."""

import math
from itertools import pairwise
from statistics import median_low
from typing import TYPE_CHECKING, Literal, NamedTuple

from .machine_use import MachineUse, format_bytes

if TYPE_CHECKING:
    from .progress import Progress

_MAX_SAMPLES = 256
# Growth is steady if it is alike from each part of the run to the next.
_LEAST_PARTS, _PARTS, _ALIKE = 3, 4, 0.6
_SAMPLES_A_PART = 2
# Allocators creep a little at first, so growth counts from this size and share of what is left.
_LEAST_BYTES, _LEAST_SHARE = 32 * 2**20, 0.01
# In a run with no epochs, this share of the steps stands in for one.
_EPOCH_SHARE = 0.02

_Sample = tuple[float, int]  # The position in the run, and the bytes held.


class Leak(NamedTuple):
    """Memory grows by `growth` bytes a `unit`, and will run out in the one numbered `ends_at`."""

    unit: Literal["epoch", "step"]
    growth: float
    ends_at: int
    total: int | None
    memory_left: int

    def __str__(self) -> str:
        count, per = (1, "an epoch") if self.unit == "epoch" else (1000, "in 1,000 steps")
        of = f" of {self.total:,}" if self.total else ""
        return (
            f"Memory grows by {format_bytes(self.growth * count)} {per}. The "
            f"{format_bytes(self.memory_left)} left will run out at {self.unit} "
            f"{self.ends_at:,}{of}."
        )


class LeakDetector:
    """Takes samples of a run's memory, but for those of the first epoch, in which caches fill."""

    def __init__(self) -> None:
        self._samples: list[_Sample] = []
        self._spacing = 0.0

    def add(self, at: "Progress", use: MachineUse) -> Leak | None:
        """The leak that the samples now show, if they show one."""
        unit: Literal["epoch", "step"] = "step" if at.epoch is None else "epoch"
        if at.epoch is None:
            first, position, total = at.plan.global_step, float(at.global_step), at.steps
            epoch_size = ((total or math.inf) - first) * _EPOCH_SHARE
        else:
            within = at.step / at.steps if at.steps else 0.0
            first, position, total = at.plan.initial_epoch, at.epoch + within, at.epochs
            epoch_size = 1
        last = self._samples[-1][0] if self._samples else first + epoch_size
        if position <= last + self._spacing:
            return None
        self._keep(position, use.memory + use.children_memory)

        least_bytes = max(_LEAST_BYTES, _LEAST_SHARE * use.memory_left)
        # A leak may begin late, so the latest half and quarter are looked at on their own too.
        for share in (1, 2, 4):
            epochs = int((position - self._samples[0][0]) / epoch_size / share)
            # Parts of whole epochs, so that memory which each epoch takes and frees cancels out.
            parts = self._parts(min(epochs, _PARTS), max(1, epochs // _PARTS) * epoch_size)
            if growth := _steady_growth(parts, least_bytes):
                end = position + use.memory_left / growth
                if end < (total or math.inf):
                    return Leak(unit, growth, int(end) + 1, total, use.memory_left)
        return None

    def _keep(self, position: float, memory: int) -> None:
        self._samples.append((position, memory))
        if len(self._samples) > _MAX_SAMPLES:
            self._samples = self._samples[::2]
            self._spacing = (position - self._samples[0][0]) / len(self._samples)

    def _parts(self, count: int, length: float) -> list[list[_Sample]]:
        """The samples of the latest `count` stretches of this length, the earliest first."""
        parts: list[list[_Sample]] = [[] for _ in range(count)]
        for sample in self._samples:
            if (back := int((self._samples[-1][0] - sample[0]) / length)) < count:
                parts[-1 - back].append(sample)
        return parts


def _steady_growth(parts: list[list[_Sample]], least_bytes: float) -> float | None:
    """Bytes for each unit of position. Medians hide spikes, such as a checkpoint's buffer."""
    if len(parts) < _LEAST_PARTS or min(map(len, parts)) < _SAMPLES_A_PART:
        return None
    middles = [[median_low(column) for column in zip(*part, strict=True)] for part in parts]
    slopes = [(b[1] - a[1]) / (b[0] - a[0]) for a, b in pairwise(middles)]
    grown = middles[-1][1] - middles[0][1]
    if grown < least_bytes or min(slopes) < _ALIKE * max(slopes):
        return None
    return float(grown / (middles[-1][0] - middles[0][0]))
