"""`compare` on 1,000 runs, whole process, beside a tbparse script that prints the same ranking."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from common import Row, main, process_time

from tensorflow_progress import EventWriter

COMMAND = [sys.executable, "-m", "tensorflow_progress"]
RUNS, EPOCHS, POINTS_AN_EPOCH = 1000, 30, 10
# With TensorFlow installed, TensorBoard's reader loads it. The peer is spared those seconds.
PEER = """
import sys; sys.modules["tensorflow"] = None
import tbparse
reader = tbparse.SummaryReader(sys.argv[1], extra_columns={"dir_name", "wall_time"})
scalars = reader.scalars
scores = scalars[scalars.tag == "val_accuracy"]
best = scores.loc[scores.groupby("dir_name").value.idxmax()]
epochs = scalars[scalars.tag == "epoch"].drop_duplicates(["dir_name", "step"])
epochs = epochs[["dir_name", "step", "value"]].rename(columns={"value": "epoch"})
table = best.merge(epochs).set_index("dir_name")
times = scalars.groupby("dir_name").wall_time
table["seconds"] = times.max() - times.min()
settings = reader.hparams.pivot(index="dir_name", columns="tag", values="value")
table = table.join(settings.loc[:, settings.nunique() > 1])
print(table.sort_values("value", ascending=False).reset_index().to_json(orient="records"))
"""


def write_sweep(folder: Path) -> None:
    """Runs as Lightning writes them: one file each, in the one encoding that tbparse reads."""
    random, now = np.random.default_rng(0), time.time() - 86400
    for trial, quality in enumerate(random.permutation(RUNS) / RUNS):
        with EventWriter(folder / f"trial{trial}") as writer:
            writer.add_hparams({"lr": 10 ** -random.uniform(1, 5), "units": 2 ** (trial % 5 + 4)})
            for step in range(EPOCHS * POINTS_AN_EPOCH):
                epoch, rest = divmod(step, POINTS_AN_EPOCH)
                values = {
                    "train_loss": 1 / (step + 1),
                    "train_accuracy": step / 400,
                    "epoch": epoch,
                }
                if rest == POINTS_AN_EPOCH - 1:
                    score = quality - abs(epoch - trial % EPOCHS) / 100
                    values |= {"val_loss": 1 - score, "val_accuracy": score}
                writer.add_scalars(values, 50 * step + 49, now + step)


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        write_sweep(Path(folder))
        ours = [*COMMAND, "compare", folder, "--by", "val_accuracy", "--json"]
        start = time.perf_counter()
        peer_rows = json.loads(subprocess.check_output([sys.executable, "-c", PEER, folder]))
        theirs = time.perf_counter() - start
        rows = json.loads(subprocess.check_output(ours))
        assert [(row["run"], row["epoch"], row["hparams"]["units"]) for row in rows] == [
            (row["dir_name"], row["epoch"] + 1, row["units"]) for row in peer_rows
        ]
        case = f"`compare`, {RUNS:,} runs of {EPOCHS} epochs"
        yield Row(case, process_time(ours), peer="tbparse", theirs=theirs, at_least=10)
        plot = [*COMMAND, "plot", folder, "-o", Path(folder, "curves.png")]
        yield Row("`plot`, the same runs", process_time(plot, repeats=1))


if __name__ == "__main__":
    main(run)
