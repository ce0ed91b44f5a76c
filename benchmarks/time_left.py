"""The error of the time left, on recorded fits that are replayed under a stand-in clock.

usage: time_left.py [FOLDER]

Each estimate is read at 71 moments, from 20% to 90% of the time after the first step. The error
is the mean distance from the truth, as a share of that time; no estimate counts as zero.
"""

import contextlib
import gzip
import io
import json
import statistics
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from unittest import mock

from common import Row, main
from tqdm import tqdm

from tensorflow_progress import TQDMProgressBar
from tensorflow_progress.callbacks import relay

FITS = Path(__file__).parent / "fits"
PEERS = ("tqdm over epochs", "tqdm over steps", "mean pace after the first step")


class Replay:
    """Our bar and its peers, all told of the same hooks."""

    def __init__(self, params: dict) -> None:
        self.now = 0.0
        self.bar = TQDMProgressBar()
        self.bar.set_params(params)
        self.params, self.steps = params, params["steps"]
        self.first_step = self.last_step = None  # A time, and the steps done by then.

    def feed(self, hook: str, index: int | None) -> None:
        getattr(self.bar, f"on_{hook}")(*([] if index is None else [index]), {})
        if hook == "train_begin":
            self.over_epochs, self.over_steps = tqdm(), tqdm()
        elif hook == "epoch_begin":
            self.epochs_left, self.step = self.params["epochs"] - index, 0
        elif hook == "train_batch_end":
            step = min(index + 1, self.steps or index + 1)
            self.over_steps.update(step - self.step)
            self.step, self.last_step = step, (self.now, self.over_steps.n)
            self.first_step = self.first_step or self.last_step
        elif hook == "epoch_end":
            self.over_epochs.update()
            self.steps, self.step, self.epochs_left = self.step, 0, self.epochs_left - 1

    def estimates(self) -> list[float]:
        steps_left = self.epochs_left * self.steps - self.step if self.steps else 0
        seconds, steps = (b - a for a, b in zip(self.first_step, self.last_step, strict=True))
        rates = [bar.format_dict["rate"] for bar in (self.over_epochs, self.over_steps)]
        rates.append(steps and steps / seconds)
        lefts = self.epochs_left, steps_left, steps_left
        peers = [left / rate if rate else 0 for left, rate in zip(lefts, rates, strict=True)]
        return [self.bar.progress.eta or 0, *peers]


def errors(path: Path) -> list[float]:
    """In percent: ours, then each peer's."""
    fit = json.loads(gzip.decompress(path.read_bytes()))
    events, replay, misses = fit["events"], Replay(fit["params"]), []
    start = next(time for time, hook, _ in events if hook == "train_batch_end")
    end = events[-1][0]
    moments = [(start + (end - start) * percent / 100, "", None) for percent in range(20, 91)]
    with (
        mock.patch.object(relay, "Engine", partial(relay.Engine, clock=lambda: replay.now)),
        mock.patch("tqdm.std.time", lambda: replay.now),
        contextlib.redirect_stderr(io.StringIO()),
    ):
        for replay.now, hook, index in sorted(events + moments, key=lambda event: event[0]):
            if hook:
                replay.feed(hook, index)
            else:
                misses.append([abs(eta - (end - replay.now)) for eta in replay.estimates()])
    return [100 * statistics.mean(each) / (end - start) for each in zip(*misses, strict=True)]


def run(folder: Path = FITS) -> Iterator[Row]:
    table = {path.name.split(".")[0]: errors(path) for path in sorted(folder.glob("*.json.gz"))}
    means = [statistics.mean(column) for column in zip(*table.values(), strict=True)]
    best = means.index(min(means[1:]), 1)
    for name, row in table.items():
        yield Row(f"Error of the time left: {name}", row[0], "%", PEERS[best - 1], row[best])
    for peer, mean in zip(PEERS, means[1:], strict=True):
        yield Row(
            f"Error of the time left: mean of {len(table)} fits", means[0], "%", peer, mean, 2
        )


if __name__ == "__main__":
    main(partial(run, *map(Path, sys.argv[1:])))
