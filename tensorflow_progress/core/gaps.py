"""What a gap at the edge of an epoch will cost: restarting the input, or the other callbacks."""

import copy
from collections import deque
from itertools import takewhile
from statistics import fmean

_MAX_SAMPLES = 64
# A gap is long if it exceeds the shortest by this share of it, and by this share of the pass.
_LONGER, _NOTICEABLE = 0.2, 0.05
# A streak of long or of short gaps is the new rule once it is this long and this unlikely.
_STREAK, _UNLIKELY = 3, 0.02


class Gaps:
    """The latest gaps of one kind, as a usual length and a longer one that comes now and then.

    Such gaps are irregular by nature. The best weights are saved only in some epochs, and
    tf.data stalls at the end of some passes, for up to about half the length of the pass. So a
    delay of that size counts though it was seen only once; a lone longer one is a pause.
    """

    def __init__(self) -> None:
        self._samples: deque[float] = deque(maxlen=_MAX_SAMPLES)
        self._kept: list[float] = []
        self.expected: float | None = None

    def __len__(self) -> int:
        return len(self._samples)

    def copy(self) -> "Gaps":
        other = copy.copy(self)
        other._samples = self._samples.copy()
        return other

    def add(self, seconds: float, pass_seconds: float) -> None:
        """Records a gap, which came after a pass over the data of about `pass_seconds`."""
        samples = self._samples
        samples.append(seconds)
        shortest = min(samples)
        limit = shortest + max(_LONGER * shortest, _NOTICEABLE * pass_seconds)
        for _ in range(_outdated([sample > limit for sample in samples])):
            samples.popleft()

        self._kept = _without_pauses(sorted(samples), pass_seconds)
        long = [sample for sample in self._kept if sample > limit]
        short = [sample for sample in self._kept if sample <= limit]
        self.expected = fmean(short or long)
        if long and short:
            self.expected += _chance(len(long), len(samples)) * (fmean(long) - fmean(short))

    def rest(self, waited: float) -> float:
        """The time left in a gap that has lasted this long."""
        longer = [sample for sample in self._kept if sample > waited]
        if len(longer) == len(self._kept):
            return max(0.0, (self.expected or 0.0) - waited)
        return fmean(longer) - waited if longer else 0.0


def _chance(times: int, trials: int) -> float:
    """Laplace's rule of succession, which draws less from a few trials than their share does."""
    return (times + 1) / (trials + 2)


def _outdated(kinds: list[bool]) -> int:
    """How many of the samples came before a lasting change."""
    streak = len(list(takewhile(lambda kind: kind == kinds[-1], reversed(kinds))))
    before = kinds[:-streak]
    chance = _chance(before.count(kinds[-1]), len(before))
    return len(before) if streak >= _STREAK and chance**streak < _UNLIKELY else 0


def _without_pauses(ordered: list[float], pass_seconds: float) -> list[float]:
    """The gaps, with a one-off pause cut down so that it is not expected to recur.

    Only the longest gap (the longest two, of many) can be a pause. It counts in full while it
    exceeds the next by up to half a pass, and less from there, down to nothing at a whole pass.
    """
    strays = min(1 + (len(ordered) >= _MAX_SAMPLES // 2), len(ordered) - 1)
    kept = ordered[: len(ordered) - strays]
    recurring = kept[-1]
    for sample in ordered[len(kept) :]:
        kept.append(min(sample, recurring + max(0.0, pass_seconds - (sample - recurring))))
    return kept
