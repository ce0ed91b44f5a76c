"""How often the true end of a fit with `EarlyStopping` lies outside the time left's two ends.

usage: early_stopping.py [FOLDER]

Recorded fits are replayed, with Keras's own callback, and read at 200 even moments between the
first step and the end. A moment with no estimate counts as a miss. The fits named `-again` were
recorded a second time, and played no part in the choice of the margin.
"""

import gzip
import json
import statistics
import sys
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from types import SimpleNamespace

from common import Row, main

from tensorflow_progress.callbacks.early_stopping import read_patience
from tensorflow_progress.core.progress import Plan
from tensorflow_progress.core.standings import Standings
from tensorflow_progress.engine.engine import Engine
from tensorflow_progress.framework.keras_package import keras

FITS = Path(__file__).parent / "early_stops"
MOMENTS = 200


def misses(path: Path) -> float:
    """In percent of the moments."""
    fit = json.loads(gzip.decompress(path.read_bytes()))
    events, every, params = fit["events"], fit["every"], fit["params"]
    stopping = keras.callbacks.EarlyStopping(**fit["stopping"], mode="min")
    stopping.set_model(SimpleNamespace(get_weights=list, set_weights=list))
    stopping.on_train_begin()
    plan = Plan(
        "fit", params["epochs"], params["steps"], 0, 0, every, "epochs", params["steps"] / 4
    )
    start, end = next(time for time, hook, _ in events if hook == "train_batch_end"), events[-1][0]
    moments = [(start + (end - start) * (n + 0.5) / MOMENTS, "", None) for n in range(MOMENTS)]
    clock = SimpleNamespace(now=0.0)
    engine, missed = Engine([], clock=lambda: clock.now), 0
    for clock.now, hook, index in sorted(events + moments, key=lambda event: event[0]):
        match hook:
            case "epoch_begin" if not engine.started:
                standings = Standings(None, partial(read_patience, [stopping]))
                engine.start(plan, in_epochs=True, standings=standings)
            case "epoch_begin":
                engine.begin_epoch(index)
            case "train_batch_end":
                engine.step(index + 1, {})
            case "test_begin":
                engine.begin_validation(params["steps"] // 4)
            case "test_batch_end":
                engine.validation_step(index + 1, {})
            case "test_end":
                engine.end_validation()
            case "epoch_end":
                logs = {"loss": fit["loss"][index]}
                if (index + 1) % every == 0:
                    logs["val_loss"] = fit["val_loss"][index // every]
                engine.end_epoch(logs, final=False)
                stopping.on_epoch_end(index, logs)
            case "":
                at = engine.progress
                soonest = at.eta if at.soonest_eta is None else at.soonest_eta
                missed += at.eta is None or not soonest <= end - clock.now <= at.eta
    assert stopping.stopped_epoch == len(fit["loss"]) - 1, f"{path.name} was not stopped early"
    return 100 * missed / MOMENTS


def run(folder: Path = FITS) -> Iterator[Row]:
    warnings.filterwarnings("ignore", "Early stopping conditioned")
    table = {path.name.split(".")[0]: misses(path) for path in sorted(folder.glob("*.json.gz"))}
    for name, share in table.items():
        yield Row(f"The end is outside the range: {name}", share, "%")
    mean = statistics.mean(table.values())
    yield Row(f"The end is outside the range: mean of {len(table)} fits", mean, "%", at_most=5)


if __name__ == "__main__":
    main(partial(run, *map(Path, sys.argv[1:])))
