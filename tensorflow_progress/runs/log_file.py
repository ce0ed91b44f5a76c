"""What has been read of one event file."""

import math
import re
from dataclasses import dataclass, field, replace

import numpy as np

from ..events.reader.results import SessionStart, Text
from .points import Points, joined

# Writers name a file events.out.tfevents.<time>.<host>.<process id>.<serial>[.v2].
_PROCESS = re.compile(r"tfevents\.\d+\.(?:\d{6,9}\.)?(.+\.\d+)\.\d+(?:\.v2)?$")
#: A gap between points that is no longer than this is never a pause.
PAUSE_SECONDS = 120
#: An outline keeps this many of a tag's last points and a thousandth more, so that the densest tag
#: stays the densest.
_OUTLINE_POINTS = 256
_OUTLINE_EPOCHS = 24


@dataclass(eq=False)
class LogFile:
    """The points and marks of one event file.

    Attributes:
        prefix: What its folder puts before the names of its metrics, such as `val_`.
        opened: The time in its header, or NaN.
        series: The points of each tag, up to the last `settle`.
        recent: The points that were added since.
        only_goes_on: Whether those just continue each curve: no new tag, step back or pause.
    """

    name: str
    prefix: str = ""
    opened: float = math.nan
    series: dict[str, Points] = field(default_factory=dict)
    starts: list[SessionStart] = field(default_factory=list)
    texts: list[Text] = field(default_factory=list)
    recent: dict[str, Points] = field(default_factory=dict)
    only_goes_on: bool = False
    _outline: dict[str, Points] | None = None

    @property
    def process(self) -> str | None:
        """The host and process that wrote it, where its name says."""
        match = _PROCESS.search(self.name)
        return match and match[1]

    @property
    def first_time(self) -> float:
        """When its first point was written, or else its header."""
        return min((float(one.times[0]) for one in self.series.values()), default=self.opened)

    @property
    def last_time(self) -> float:
        """When its latest point was written, or else its header."""
        return max((float(one.times[-1]) for one in self.series.values()), default=self.opened)

    def add(self, tag: str, points: Points) -> None:
        """Takes in new points, at a cost that does not depend on those in `series`."""
        if tag not in self.series:
            self.series[tag], self.only_goes_on = points, False
            return
        if self.only_goes_on:
            before = self.recent.get(tag, self.series[tag])
            gaps = np.diff(points.times, prepend=before.times[-1])
            forwards = np.diff(points.steps, prepend=before.steps[-1]).min() >= 0
            self.only_goes_on = bool(forwards and 0 <= gaps.min() <= gaps.max() <= PAUSE_SECONDS)
        self.recent[tag] = joined([self.recent[tag], points]) if tag in self.recent else points

    def settle(self) -> "LogFile":
        """Moves the recent points into `series`."""
        if self.recent or not self.only_goes_on:
            for tag, points in self.recent.items():
                self.series[tag] = joined([self.series[tag], points])
            self.recent, self.only_goes_on, self._outline = {}, True, None
        return self

    def outline(self, counters: tuple[str, ...], *, with_recent: bool) -> "LogFile":
        """A small stand-in that has the points which say where the run stands now.

        Those are each tag's first and last points, the points on both sides of each step back and,
        of the `counters` of epochs, those on both sides of the latest changes.
        """
        if self._outline is None:
            self._outline = {
                tag: _thinned(one, tag in counters) for tag, one in self.series.items()
            }
        recent = self.recent.items() if with_recent else ()
        extended = {tag: joined([self._outline[tag], points]) for tag, points in recent}
        return replace(self, series=self._outline | extended)


def _thinned(points: Points, is_counter: bool) -> Points:
    count = len(points.steps)
    if (tail := count - _OUTLINE_POINTS - count // 1000) <= 2:
        return points
    edges = np.append(0, np.flatnonzero(points.steps[1:] < points.steps[:-1]))
    if is_counter:
        epochs = np.ceil(points.values)
        changes = np.flatnonzero(epochs[1:] != epochs[:-1])
        edges = np.concatenate([edges, changes[:2], changes[-_OUTLINE_EPOCHS:]])
    return points.pick(np.unique(np.concatenate([edges, edges + 1, np.arange(tail, count)])))


def merged(files: list[LogFile]) -> LogFile:
    """Files of one writer as one, with its tags in one order however they were read."""
    tags = sorted({tag for file in files for tag in file.series})
    return replace(
        files[0],
        series={tag: joined(one.series[tag] for one in files if tag in one.series) for tag in tags},
        starts=[start for file in files for start in file.starts],
        texts=[text for file in files for text in file.texts],
    )
