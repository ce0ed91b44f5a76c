"""Replays the hooks of a recorded fit into the tracker that every display reads."""

import gzip
import json
import statistics
from collections.abc import Callable
from pathlib import Path

from tensorflow_progress.core.progress import Plan
from tensorflow_progress.core.steps import Steps
from tensorflow_progress.core.tracker import Tracker

FITS = Path(__file__).parent / "fits"


class Ours:
    """The package's estimate. It is not told when validations are due, and has to learn that."""

    def __init__(self, params: dict) -> None:
        self.params = params
        self.tracker: Tracker | None = None

    def feed(self, now: float, hook: str, index: int | None) -> None:
        if hook == "epoch_begin":
            if self.tracker is None:
                epochs, steps = self.params["epochs"], self.params["steps"]
                plan = Plan(
                    epochs=epochs, steps=steps, initial_epoch=index, validation_unit="epochs"
                )
                self.tracker = Tracker(plan, now)
            self.tracker.begin_epoch(now, index)
        elif hook == "train_batch_end":
            # Keras rounds an epoch's last execution up to `steps_per_execution`.
            self.tracker.take(
                Steps([min(index + 1, self.params["steps"] or index + 1)], [now], [{}])
            )
        elif hook == "test_begin":
            self.tracker.begin_validation(now, "", None)
        elif hook == "test_batch_end":
            self.tracker.validation.take(Steps([index + 1], [now], [{}]))
        elif hook == "test_end":
            self.tracker.end_validation(now)
        elif hook == "epoch_end":
            self.tracker.end_epoch(now)

    def estimates(self, now: float) -> list[float]:
        return [self.tracker.snapshot(now, now).eta or 0]


def errors(path: Path, make_estimator: Callable = Ours) -> list[float]:
    """The error of each of an estimator's estimates, in percent.

    Each is read at 71 moments, from 20% to 90% of the time after the first step. The error is the
    mean distance from the truth, as a share of that time; no estimate counts as zero.
    """
    fit = json.loads(gzip.decompress(path.read_bytes()))
    events, estimator, misses = fit["events"], make_estimator(fit["params"]), []
    start = next(time for time, hook, _ in events if hook == "train_batch_end")
    end = events[-1][0]
    moments = [(start + (end - start) * percent / 100, "", None) for percent in range(20, 91)]
    for now, hook, index in sorted(events + moments, key=lambda event: event[0]):
        if hook:
            estimator.feed(now, hook, index)
        else:
            misses.append([abs(eta - (end - now)) for eta in estimator.estimates(now)])
    return [100 * statistics.mean(each) / (end - start) for each in zip(*misses, strict=True)]
