"""Which points of a restarted run still count.

An attempt is a stretch of a run that one process wrote without going back. A later attempt
replaces what it does again; one that starts over replaces everything.
"""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from .log_file import LogFile
from .points import Floats, Integers, Points, joined, one_per_step

Part = tuple[LogFile, Points]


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
        self.files, self.times, self.firsts = files, times, firsts
        self.first_alive = int(np.flatnonzero(firsts == firsts.min())[-1])
        later = np.minimum.accumulate(firsts[::-1])[::-1]
        self.cutoffs = np.append(later[1:], math.inf)
        self.cutoffs[: self.first_alive] = -math.inf

        # A timeline is when each attempt took over, and its cutoff. A file with no attempt of its
        # own, such as validation's, uses the timeline of the process that wrote it.
        groups: dict[LogFile | str | None, list[int]] = {}
        for index, file in enumerate(files):
            for key in (file, file.process):
                groups.setdefault(key, []).append(index)
        # Running maxima, since the clock may have been set back.
        self._timelines = {
            key: (np.maximum.accumulate(times[indices[1:]]), self.cutoffs[indices])
            for key, indices in groups.items()
        }
        # A file of an unknown process uses that of all attempts, and may have earlier points.
        before = -math.inf if self.first_alive else later[0]
        self._timelines[None] = np.maximum.accumulate(times), np.append(before, self.cutoffs)

    def kept(self, file: LogFile, points: Points, *, including_cutoff: bool = False) -> Points:
        """Those of a file's points that no later attempt replaced."""
        key = next(key for key in (file, file.process, None) if key in self._timelines)
        takeovers, cutoffs = self._timelines[key]
        if cutoffs[0] == math.inf:
            return points
        attempts = takeovers.searchsorted(np.maximum.accumulate(points.times), "right")
        compare = np.less_equal if including_cutoff else np.less
        return points.pick(compare(points.steps, cutoffs[attempts]))

    def merged(self, parts: Iterable[Part]) -> Points:
        """One curve from a tag's points in several files."""
        return one_per_step(joined(self.kept(file, points) for file, points in parts))


class Marks(NamedTuple):
    """The points of the tag that marks a run's progress, without those that were redone.

    Attributes:
        begins: The index of the first point of each attempt.
        opened: When each of those attempts began, or NaN.
        lead: The seconds from then until its first point.
    """

    points: Points
    begins: Integers
    opened: Floats
    lead: Floats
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
    before[before > first] = -math.inf  # It began before the attempt before it ended.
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
    alive = owners[begins]
    return Marks(points.pick(keep), begins, opened[alive], (first - opened)[alive], attempts)
