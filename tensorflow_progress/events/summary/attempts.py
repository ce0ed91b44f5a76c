"""Which points of a restarted run still count, and how much of its wall time was training.

An attempt is a stretch of a run that one process wrote without going back. A later attempt
replaces what it does again; one that starts over replaces everything.
"""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...core.pace import Pace
from .run_logs import Floats, Integers, LogFile, Points, joined

Part = tuple[LogFile, Points]

# A silence within one attempt is a pause if it is this long, and this many times the usual.
_PAUSE_SECONDS = 120
_PAUSE_FACTOR = 5
_PACE_SAMPLES = 60


class Attempts:
    """The attempts of a run, in order.

    Args:
        files: The file of each.
        times: When each took over from the one before.
        firsts: The first step or epoch that each did.

    Attributes:
        cutoffs: For each, the first step or epoch that a later one did again.
        first_alive: The index of the one with which the current run began.
    """

    def __init__(self, files: Sequence[LogFile], times: Floats, firsts: Floats) -> None:
        self._times = times
        self._of_file: dict[LogFile, list[int]] = {}
        for index, file in enumerate(files):
            self._of_file.setdefault(file, []).append(index)
        self._of_process: dict[str | None, list[int]] = {None: list(range(len(files)))}
        for file, indices in self._of_file.items():
            if file.process:
                self._of_process.setdefault(file.process, []).extend(indices)
        self.first_alive = int(np.flatnonzero(firsts == firsts.min())[-1])
        later = np.minimum.accumulate(firsts[::-1])[::-1]
        self.cutoffs = np.append(later[1:], math.inf)
        self.cutoffs[: self.first_alive] = -math.inf
        self._cutoff_of_strangers = -math.inf if self.first_alive else later[0]

    def kept(self, file: LogFile, points: Points) -> Points:
        """Those of a file's points that no later attempt replaced."""
        own = self._of_file.get(file) or (file.process and self._of_process.get(file.process))
        indices = own or self._of_process[None]
        cutoffs = self.cutoffs[indices]
        if not own:
            cutoffs = np.append(self._cutoff_of_strangers, cutoffs)
        elif len(indices) == 1:
            return points if cutoffs[0] == math.inf else points.pick(points.steps < cutoffs[0])
        # Running maxima, since the clock may have been set back.
        takeovers = np.maximum.accumulate(self._times[indices[bool(own) :]])
        attempts = takeovers.searchsorted(np.maximum.accumulate(points.times), "right")
        return points.pick(points.steps < cutoffs[attempts])

    def merged(self, parts: Iterable[Part]) -> Points:
        """One curve from a tag's points in several files."""
        return one_per_step(joined(self.kept(file, points) for file, points in parts))


def one_per_step(points: Points) -> Points:
    """The points by step, with the last written of those that share one."""
    if (points.steps[1:] > points.steps[:-1]).all():
        return points
    points = points.pick(np.argsort(points.steps, kind="stable"))
    return points.pick(np.append(points.steps[1:] != points.steps[:-1], True))


class Marks(NamedTuple):
    """The points that count of the tag by which a run's progress is followed.

    Attributes:
        begins: The index of the first point of each attempt.
        opened: When each of those attempts began, or NaN.
    """

    points: Points
    begins: Integers
    opened: Floats
    attempts: Attempts

    @property
    def start(self) -> float:
        return float(np.fmin(self.opened[0], self.points.times[0]))


def find_marks(parts: Sequence[Part], *, counts_epochs: bool = False) -> Marks:
    """Splits a tag into attempts: at each new file, `START` mark and step back."""
    points = steps, times, values = joined(points for _, points in parts)
    begun = np.append(True, steps[1:] < steps[:-1])
    openings, offset, ends = {}, 0, []
    for file, part in parts:
        openings[offset] = file.opened
        for start in file.starts:
            index = int(part.steps.searchsorted(start.step))
            if not (index < len(part.steps) and part.times[index] >= start.wall_time):
                index = int((part.times >= start.wall_time).argmax())
            if index:
                openings[offset + index] = start.wall_time
        ends.append(offset := offset + len(part.steps))
    begun[list(openings)] = True
    anew = np.zeros_like(begun)
    if counts_epochs:  # The epoch went back though the step went on: a second run.
        anew[1:] = (values[1:] < values[:-1]) & (steps[1:] > steps[:-1])
    begins = np.flatnonzero(begun | anew)
    firsts = np.where(anew[begins], -math.inf, steps[begins])

    opened = np.array([openings.get(index, math.nan) for index in begins.tolist()])
    first, before = times[begins], np.append(-math.inf, times[begins[1:] - 1])
    before[before > first] = -math.inf  # The two ran side by side.
    # TensorFlow rounds a header's time down to the second.
    opened = np.where((before - 1 < opened) & (opened <= first), np.fmax(opened, before), math.nan)
    takeovers = np.where(opened > before, opened, (before + first) / 2)
    takeovers[0] -= 1
    files = [parts[index][0] for index in np.searchsorted(ends, begins, "right").tolist()]
    attempts = Attempts(files, takeovers, firsts)

    owners = np.cumsum(begun | anew) - 1
    keep = steps < attempts.cutoffs[owners]
    keep[:-1] &= (steps[1:] != steps[:-1]) | (owners[1:] != owners[:-1])
    owners = owners[keep]
    begins = np.flatnonzero(np.diff(owners, prepend=-1))
    return Marks(points.pick(keep), begins, opened[owners[begins]], attempts)


def training_seconds(marks: Marks, first_units: float | None = None, usual: float = 0) -> Floats:
    """The time that led up to each mark, without downtime.

    Where the log does not show it (over a pause, after the clock was set back, or in a file whose
    header was written with its first point) it is what as many steps took elsewhere, or 0.

    Args:
        marks: The marks.
        first_units: The steps before the first mark. By default, no more than after it.
        usual: A silence up to this long is no pause.
    """
    steps, times, _ = marks.points
    seconds = np.diff(times, prepend=math.nan)
    units = np.diff(steps.astype(float), prepend=-1)
    units[0] = first_units or min(max(units[0], 0), units[:2][-1])
    within = seconds >= 0
    within[marks.begins] = False
    seconds[marks.begins] = times[marks.begins] - marks.opened
    if not within.any():
        return np.fmax(seconds, 0)
    expected = units * median(seconds[within] / np.maximum(units[within], 1))
    unknown = ~(seconds >= 0)
    unknown[marks.begins] |= seconds[marks.begins] < 0.1 * expected[marks.begins]
    seconds[unknown] = expected[unknown]

    # A long silence that recurs is work, such as validation; two in a row are a slower pace.
    limit = max(_PAUSE_SECONDS, usual, _PAUSE_FACTOR * _recurring_gap(seconds))
    long = (seconds > limit) & (seconds > _PAUSE_FACTOR * expected)
    long[0] = False
    pause = long & ~np.roll(long, 1) & ~np.roll(long, -1)
    return np.where(pause, expected, seconds)


def _recurring_gap(seconds: Floats) -> float:
    """The longest of some silences, but for up to three that stand alone."""
    index = max(len(seconds) - 1 - min(max(len(seconds) // 3, 1), 3), 0)
    return float(np.partition(seconds, index)[index])


def median(values: NDArray[Any]) -> float:
    """The lower median, which of two values is never the pause."""
    middle = (len(values) - 1) // 2
    return float(np.partition(values, middle)[middle])


def pace(seconds: Floats, units: NDArray[Any]) -> float | None:
    """What the live bar would make of these samples: the seconds that one more unit takes."""
    if len(seconds) > _PACE_SAMPLES:
        groups = np.arange(_PACE_SAMPLES) * len(seconds) // _PACE_SAMPLES
        seconds, units = np.add.reduceat(seconds, groups), np.add.reduceat(units, groups)
    estimator = Pace()
    for sample in zip(seconds.tolist(), units.tolist(), strict=True):
        estimator.add(*sample)
    return estimator.seconds_per_unit or None
