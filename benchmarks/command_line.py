"""The command line, whole process, beside scripts that use tbparse; and the summary under it."""

import os
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from common import Row, best_time, main, process_time

from tensorflow_progress import EventWriter, parse_tb_event_logs, read_scalars
from tensorflow_progress.cli.status import status_lines
from tensorflow_progress.runs import Summarizer
from tensorflow_progress.runs.follower import RunFollower

COMMAND = [sys.executable, "-m", "tensorflow_progress"]
# With TensorFlow installed, TensorBoard's reader loads it. The peer is spared those seconds.
LOAD = (
    "import sys; sys.modules['tensorflow'] = None; import tbparse; "
    "frame = tbparse.SummaryReader(sys.argv[1], extra_columns={'dir_name', 'wall_time'}).scalars"
)
SIZES = {"1,000": 1_000, "1M": 1_000_000, "10M": 10_000_000}


def write_run(folder: Path, scalars: int) -> Path:
    """A Lightning-like run of 50 epochs and five tags, which are interleaved in pieces."""
    steps = np.arange(scalars // 5)
    times = time.time() + 0.05 * steps
    noise = np.random.default_rng(0).random(len(steps))
    columns = {
        "train_loss": 1 / (1 + steps / 1000) + noise / 10,
        "train_acc": 1 - noise / 10,
        "grad_norm": noise,
        "lr": np.full(len(steps), 1e-3),
        "epoch": steps * 50 // len(steps),
    }
    with EventWriter(folder) as writer:
        if scalars <= 1_000_000:  # Point by point, as a training loop writes.
            rows = zip(*(column.tolist() for column in columns.values()), strict=True)
            for step, (moment, row) in enumerate(zip(times.tolist(), rows, strict=True)):
                writer.add_scalars(dict(zip(columns, row, strict=True)), step, moment)
        else:
            for start in range(0, len(steps), 1000):
                piece = slice(start, start + 1000)
                for tag, column in columns.items():
                    writer.add_series(tag, column[piece], steps[piece], times[piece])
    return folder


def write_keras_runs(root: Path, count: int) -> Path:
    epochs = np.arange(30)
    for index in range(count):
        for split in ("train", "validation"):
            with EventWriter(root / f"trial_{index}" / split) as writer:
                for tag in ("epoch_loss", "epoch_accuracy"):
                    writer.add_series(
                        tag, 1 / (epochs + 1), epochs, time.time() + 60 * (epochs + 1)
                    )
    return root


def tbparse(logs: Path, then: str = "") -> float:
    return process_time([sys.executable, "-c", f"{LOAD}; {then}", logs], repeats=1)


def look(follower: RunFollower) -> None:
    follower.poll(clock=time.time)
    status_lines(follower.summaries(time.time()), time.time(), 120)


def idle_poll(logs: Path) -> float:
    """Milliseconds for one turn of `watch` that finds nothing new."""
    follower = RunFollower(logs, epochs=100)
    return 1000 * best_time(lambda: look(follower), repeats=50)


def busy_poll(logs: Path) -> float:
    """The mean milliseconds of 300 turns of `watch` that each find a step. It adds to the log."""
    follower, total = RunFollower(logs, epochs=100), 0.0
    follower.poll()
    (summary,) = follower.summaries(time.time())
    with EventWriter(logs) as writer:
        for turn in range(-2, 300):  # The first two meet a new file and its tags.
            values = dict.fromkeys(summary.latest, 0.5) | {"epoch": 50}
            writer.add_scalars(values, summary.step + 3 + turn, summary.last_time + 3 + turn)
            writer.flush()
            total += best_time(lambda: look(follower), 1) * (turn >= 0)
    return 1000 * total / 300


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        logs = {name: write_run(root / name, size) for name, size in SIZES.items()}

        def ours(*args: str | os.PathLike, repeats: int = 3) -> float:
            return process_time([*COMMAND, *args], repeats)

        peer = tbparse(logs["1,000"])
        yield Row(
            "`status`, 1,000 scalars",
            ours("status", logs["1,000"]),
            "s",
            "tbparse",
            peer,
            at_most=0.5,
        )
        peer, usual = tbparse(logs["1M"]), ours("status", logs["1M"])
        yield Row("`status`, 1M scalars", usual, "s", "tbparse", peer, at_least=15)
        yield Row(
            "`status`, 10M scalars", ours("status", logs["10M"]), at_most=round(10 * usual, 1)
        )
        yield Row("`summary`, 1M scalars", ours("summary", logs["1M"]), "s", "tbparse", peer)
        yield Row(
            "`plot`, 1M scalars",
            ours("plot", logs["1M"], "-o", root / "a.png"),
            "s",
            "tbparse, loading only",
            peer,
        )

        for count in (100, 1000):
            tree = write_keras_runs(root / f"{count} runs", count)
            yield Row(
                f"`status`, {count:,} runs",
                ours("status", tree),
                "s",
                "tbparse",
                tbparse(tree),
                at_most=5,
            )

        seconds = best_time(lambda: parse_tb_event_logs(logs["1M"]))
        yield Row("`parse_tb_event_logs`, 1M scalars", seconds)

        small = idle_poll(logs["1,000"])
        yield Row("Idle `watch` poll, 1,000 scalars", small, "ms")
        yield Row(
            "Idle `watch` poll, 10M scalars",
            idle_poll(logs["10M"]),
            "ms",
            at_most=round(2 * small, 2),
        )

        for name in ("1M", "10M"):
            scalars = read_scalars(logs[name])
            seconds = best_time(lambda scalars=scalars: Summarizer().add(scalars))
            yield Row(f"`summarize` without reading, {name} scalars", seconds)

        file = root / "points.csv"
        for name, target in (("1,000", None), ("1M", 5)):
            peer = tbparse(logs[name], f"frame.to_csv({str(file)!r}, index=False)")
            seconds = ours("export", logs[name], "-o", file)
            yield Row(
                f"`export` to CSV, {name} scalars", seconds, "s", "tbparse, pandas", peer, target
            )
        yield Row(
            "`export` to CSV, 10M scalars", ours("export", logs["10M"], "-o", file, repeats=1)
        )
        for kind in ("jsonl", "parquet"):
            seconds = ours("export", logs["1M"], "-o", file.with_suffix(f".{kind}"))
            yield Row(f"`export` to .{kind}, 1M scalars", seconds)
        small = busy_poll(write_run(root / "100,000", 100_000))
        yield Row("`watch` poll with news, 100,000 scalars", small, "ms")
        large = busy_poll(logs["10M"])
        yield Row("`watch` poll with news, 10M scalars", large, "ms", at_most=round(3 * small, 1))


if __name__ == "__main__":
    main(run)
