"""What something that recurs will cost from now on: a step, a validation, an epoch."""

import copy
from itertools import accumulate
from statistics import median_low

_MAX_BUCKETS = 64
# A change of pace is lasting once it has held for this many buckets, and is believed in full
# once it has held for this share of all the work so far. One of less than a factor of two has
# to hold for longer, as a machine's pace drifts and returns.
_LASTING_BUCKETS = 3
_LASTING_SHARE = 0.1
_CLEAR_CHANGE = 0.5
# Time over the usual, as a share of it, that is mere jitter.
_JITTER = 0.2

_Bucket = tuple[float, float]  # Seconds, and the units of work done in them.


class Pace:
    """Seconds per unit of work, from samples, in constant memory.

    The estimate is the mean since the last lasting change of pace. A delay that happened once
    (a pause, a cold cache) is left out, and one that recurs (a checkpoint) is counted.

    The whole history is kept in buckets of about equal work, which are merged in pairs as they
    fill up. So "lasting" is relative: seconds in a run of a minute, an hour in a run of a day.

    Args:
        resolution: Samples are pooled until they cover this many seconds.
    """

    def __init__(self, resolution: float = 0.0) -> None:
        self._resolution = resolution
        self._buckets: list[_Bucket] = []
        self._bucket_units = 0.0
        self._seconds = self._units = 0.0  # Of the bucket that is being filled.
        self._estimate: float | None = None

    def copy(self) -> "Pace":
        other = copy.copy(self)
        other._buckets = self._buckets.copy()
        return other

    def add(self, seconds: float, units: float = 1) -> None:
        """Records that `units` of work took `seconds`."""
        if not (units > 0 and seconds >= 0):
            return
        self._seconds += seconds
        self._units += units
        if self._seconds < self._resolution or self._units < self._bucket_units:
            return
        buckets = self._buckets
        buckets.append((self._seconds, self._units))
        self._seconds = self._units = 0.0
        self._estimate = None
        if len(buckets) == _MAX_BUCKETS:
            pairs = zip(buckets[::2], buckets[1::2], strict=True)
            self._buckets = [(a[0] + b[0], a[1] + b[1]) for a, b in pairs]
            self._bucket_units = sum(units for _, units in buckets) / len(self._buckets)

    @property
    def seconds_per_unit(self) -> float | None:
        """The estimate, or `None` before the first sample."""
        if len(self._buckets) < _LASTING_BUCKETS and self._units:
            return _estimate([*self._buckets, (self._seconds, self._units)])
        if self._estimate is None and self._buckets:
            self._estimate = _estimate(self._buckets)
        return self._estimate


def _estimate(buckets: list[_Bucket]) -> float:
    """The mean of the latest stretch of steady pace, believed as far as it has lasted."""
    lasting = _LASTING_SHARE * sum(units for _, units in buckets)
    estimate = _mean_without_strays(buckets)
    while start := _change_of_pace(buckets):
        buckets = buckets[start:]
        latest = _mean_without_strays(buckets)
        clarity = min(1.0, abs(latest - estimate) / (max(latest, estimate) or 1) / _CLEAR_CHANGE)
        belief = min(1.0, clarity * sum(units for _, units in buckets) / lasting)
        estimate += belief * (latest - estimate)
    return estimate


def _change_of_pace(buckets: list[_Bucket]) -> int:
    """Where one step up or down explains most of how the pace varies; 0 if nowhere does.

    Noise, a passing slow spell and a pattern that repeats each epoch are not such a step.
    """
    if len(buckets) < _LASTING_BUCKETS + 2:
        return 0
    paces = [seconds / units for seconds, units in buckets]
    # A running median of three hides single delays.
    middles = [sorted(three)[1] for three in zip(paces, paces[1:], paces[2:], strict=False)]
    paces = [middles[0], *middles, middles[-1]]
    count = len(paces)
    mean = sum(paces) / count
    deviations = [pace - mean for pace in paces]
    explained, start = max(
        (total * total * count / (index * (count - index)), index)
        for index, total in enumerate(accumulate(deviations[:-_LASTING_BUCKETS]), 1)
    )
    unexplained = sum(deviation * deviation for deviation in deviations) - explained
    noticeable = explained > count * (0.005 * mean) ** 2
    return start if noticeable and explained > unexplained else 0


def _mean_without_strays(buckets: list[_Bucket]) -> float:
    """The mean pace, with the longest delay (two, in a long history) cut down to the next."""
    usual = median_low(seconds / units for seconds, units in buckets)
    delays = sorted(((seconds - usual * units, units) for seconds, units in buckets), reverse=True)
    strays = min(1 + (len(buckets) >= _MAX_BUCKETS // 4), len(buckets) - 1)
    recurring = max(delays[strays][0], 0.0)
    cut = sum(
        delay - recurring
        for delay, units in delays[:strays]
        if delay - recurring > _JITTER * usual * units
    )
    seconds, units = map(sum, zip(*buckets, strict=True))
    return max(seconds - cut, 0.0) / units
