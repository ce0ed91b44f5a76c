"""Four situations that are hard on a timed loop, for our sizer and for Estimator's.

Run as a module, it prints the results of both as JSON; Estimator's only where it is installed.
"""

import importlib.util
import json
from typing import NamedTuple

from tensorflow_progress import LoopSizer

TARGET = 30
LOOPS = 200

# The loop at which the situation begins, and the seconds that a loop of some steps takes.
SITUATIONS = {
    "60 s of compilation, 10 ms steps": (0, lambda loop, n: 60 * (loop == 0) + n * 0.01),
    "1 s of overhead, 1 ms steps": (0, lambda loop, n: 1 + n * 0.001),
    "a first sample of 1 ms, then 100 ms steps": (0, lambda loop, n: n * (0.1 if loop else 0.001)),
    "step time doubles": (40, lambda loop, n: n * (0.02 if loop >= 40 else 0.01)),
}


class Result(NamedTuple):
    loops: int  # Up to and with the first from which all are within 10% of the target.
    longest: float


class EstimatorSizer:
    """Estimator's own class, with our sizer's two methods."""

    def __init__(self, target):
        from tensorflow_estimator.python.estimator.tpu import iteration_count_estimator

        self._target = int(target.removesuffix("s"))
        self._estimator = iteration_count_estimator.IterationCountEstimator()

    def next_size(self, step):
        return self._estimator.get(self._target)

    def record(self, steps, seconds):
        self._estimator.update(seconds, steps)


def has_estimator():
    return importlib.util.find_spec("tensorflow_estimator") is not None


def durations(sizer, seconds_of, loops=LOOPS):
    step, result = 0, []
    for loop in range(loops):
        steps = sizer.next_size(step)
        result.append(seconds_of(loop, steps))
        sizer.record(steps, result[-1])
        step += steps
    return result


def simulate(sizer_class, situation):
    start, seconds_of = SITUATIONS[situation]
    times = durations(sizer_class(f"{TARGET}s"), seconds_of)[start:]
    off = [loop for loop, seconds in enumerate(times, 1) if abs(seconds - TARGET) > 0.1 * TARGET]
    return Result(max(off, default=0) + 1, max(times))


if __name__ == "__main__":
    sizers = [LoopSizer, EstimatorSizer] if has_estimator() else [LoopSizer]
    print(json.dumps({name: [simulate(sizer, name) for sizer in sizers] for name in SITUATIONS}))
