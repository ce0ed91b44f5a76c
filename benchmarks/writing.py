"""Writing event files: `EventWriter` beside `tensorboard.summary.Writer`, close included."""

import tempfile
import time
from collections.abc import Callable, Iterator

import numpy as np
import tensorboard.summary
from common import Row, best_time, main

from tensorflow_progress import EventWriter

TAGS = [
    "batch_loss",
    "batch_accuracy",
    "batch_learning_rate",
    "grad/norm",
    "batch_steps_per_second",
]


def per_point(write: Callable[[str], None], points: int, repeats: int = 3) -> float:
    """Microseconds."""
    with tempfile.TemporaryDirectory() as folder:
        return best_time(lambda: write(folder), repeats) / points * 1e6


def one_by_one(make: Callable, points: int, tags: list[str], number: type = float) -> float:
    calls = [(tags[i % len(tags)], number(1 / (i + 1)), i // len(tags)) for i in range(points)]

    def write(folder: str) -> None:
        writer = make(folder)
        for tag, value, step in calls:
            writer.add_scalar(tag, value, step)
        writer.close()

    return per_point(write, points)


def in_series(points: int, size: int) -> float:
    values, steps, times = [0.5] * size, list(range(10**5, 10**5 + size)), [time.time()] * size

    def write(folder: str) -> None:
        with EventWriter(folder) as writer:
            for call in range(points // size):
                writer.add_series(TAGS[call % len(TAGS)], values, steps, times)

    return per_point(write, points)


def run() -> Iterator[Row]:
    peer, many = "tensorboard.summary.Writer", [f"layer_{index}/norm" for index in range(2000)]
    cases = [
        ("1,000 points", 1000, TAGS, float, None),
        ("100,000 points", 100_000, TAGS, float, 20),
        ("1M points", 1_000_000, TAGS, float, 20),
        ("NumPy values", 100_000, TAGS, np.float32, 20),
        ("2,000 tags", 100_000, many, float, 20),
    ]
    for case, points, tags, number, target in cases:
        # The peer's cost a point does not depend on how many there are.
        theirs = one_by_one(tensorboard.summary.Writer, min(points, 30_000), tags, number)
        ours = one_by_one(EventWriter, points, tags, number)
        yield Row(f"add_scalar, {case}", ours, "µs", peer, theirs, at_least=target)
    for size in (100, 10_000):
        ours = in_series(1_000_000, size)
        yield Row(f"add_series, a point in lists of {size:,}", ours, "µs", at_most=1)


if __name__ == "__main__":
    main(run)
