"""The error of the time left, on recorded runs that are replayed under a stand-in clock.

usage: time_left.py [FOLDER]

FOLDER holds fits of about a minute, from record_fits.py. Public runs of up to a day are scored too,
by ../shared/eta/score_long.py, where that is present.
"""

import io
import re
import statistics
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from unittest import mock

from common import Row, main
from replay import FITS, errors
from tqdm import tqdm

LONG_RUNS = Path(__file__).parents[2] / "shared/eta/score_long.py"
PEERS = ("tqdm over epochs", "tqdm over steps", "mean pace after the first step")


class Peers:
    """The estimates of `PEERS`."""

    def __init__(self, params: dict) -> None:
        self.now = 0.0
        self.params, self.steps = params, params["steps"]
        self.first_step = self.last_step = None  # A time, and the steps done by then.

    def feed(self, now: float, hook: str, index: int | None) -> None:
        self.now = now
        if hook == "train_begin":
            with mock.patch("tqdm.std.time", lambda: self.now):  # A bar keeps its first clock.
                self.over_epochs, self.over_steps = (tqdm(file=io.StringIO()) for _ in range(2))
        elif hook == "epoch_begin":
            self.epochs_left, self.step = self.params["epochs"] - index, 0
        elif hook == "train_batch_end":
            step = min(index + 1, self.steps or index + 1)
            self.over_steps.update(step - self.step)
            self.step, self.last_step = step, (now, self.over_steps.n)
            self.first_step = self.first_step or self.last_step
        elif hook == "epoch_end":
            self.over_epochs.update()
            self.steps, self.step, self.epochs_left = self.step, 0, self.epochs_left - 1

    def estimates(self, now: float) -> list[float]:
        steps_left = self.epochs_left * self.steps - self.step if self.steps else 0
        seconds, steps = (b - a for a, b in zip(self.first_step, self.last_step, strict=True))
        rates = [bar.format_dict["rate"] for bar in (self.over_epochs, self.over_steps)]
        rates.append(steps and steps / seconds)
        lefts = self.epochs_left, steps_left, steps_left
        return [left / rate if rate else 0 for left, rate in zip(lefts, rates, strict=True)]


def short_fits(folder: Path) -> Iterator[Row]:
    paths = sorted(folder.glob("*.json.gz"))
    table = {path.name.split(".")[0]: errors(path) + errors(path, Peers) for path in paths}
    means = [statistics.mean(column) for column in zip(*table.values(), strict=True)]
    best = means.index(min(means[1:]), 1)
    for name, row in table.items():
        yield Row(f"Error of the time left: {name}", row[0], "%", PEERS[best - 1], row[best])
    for peer, mean in zip(PEERS, means[1:], strict=True):
        yield Row(
            f"Error of the time left: mean of {len(table)} fits", means[0], "%", peer, mean, 2
        )


def long_runs() -> Iterator[Row]:
    # It prints "88 runs: tqdm 1.23%, ..., package 1.00%", and exits with 1 if a peer wins.
    result = subprocess.run([sys.executable, LONG_RUNS], stdout=subprocess.PIPE, text=True)
    count, scores = result.stdout.split(" runs: ")
    means = {name: float(mean) for name, mean in re.findall(r"(\w[\w ]*) ([\d.]+)%", scores)}
    ours = means.pop("package")
    for peer, mean in means.items():
        yield Row(f"Error of the time left: {count} public runs", ours, "%", peer, mean, 1)


def run(folder: Path = FITS) -> Iterator[Row]:
    yield from short_fits(folder)
    if LONG_RUNS.exists():
        yield from long_runs()


if __name__ == "__main__":
    main(partial(run, *map(Path, sys.argv[1:])))
