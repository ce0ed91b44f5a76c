"""How much longer a real `fit` of a tiny model takes under each display than with `verbose=0`.

The displays take turns, in an order that changes. The figure is the median, over the rounds, of
a fit's time against that round's silent fit. Each Keras gets a process of its own, held to one
core: that steadies the times, and leaves our threads no idle core to hide on.

Arguments choose among the Kerases. WIDTH=4096 in the environment makes the model large, so that a
GPU is what the steps wait for.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np
from common import Row, main, terminal

WIDTH = int(os.environ.get("WIDTH", "8"))
TINY = WIDTH == 8
# The package that each needs, and the environment that selects it.
KERASES = {
    "TensorFlow": ("tensorflow", {"KERAS_BACKEND": "tensorflow"}),
    "JAX": ("jax", {"KERAS_BACKEND": "jax"}),
    "torch": ("torch", {"KERAS_BACKEND": "torch"}),
    "tf-keras": ("tf_keras", {"TF_USE_LEGACY_KERAS": "1"}),
}
OTHER_PYTHON = Path(__file__).parents[1] / ".venv-jax/bin/python"  # From `.ci/environment jax`.

BAR, WRITER, THREE = "the bar", "every step logged", "all three, every step logged"
EMPTY = "a callback that does nothing"
KERAS_BAR, KERAS_WRITER = "Keras's bar", "Keras's TensorBoard"
PEERS = {BAR: KERAS_BAR, WRITER: KERAS_WRITER, THREE: KERAS_WRITER}


class Shape(NamedTuple):
    """A fit of about so many seconds of steps."""

    name: str
    seconds: float
    rounds: int
    cases: tuple[str, ...] = (THREE,)
    target: float | None = 2
    epochs: int = 1
    metrics: int = 1


USUAL = Shape("1 s", 1, 40, (EMPTY, BAR, WRITER, THREE))
# These run on TensorFlow alone.
OTHERS = [
    Shape("0.1 s", 0.1, 100, target=None),
    Shape("10 s", 10, 13),
    Shape("20 metrics", 1, 30, target=None, metrics=20),
    Shape("20 epochs of 50 ms, validated", 1, 30, (BAR, THREE), target=None, epochs=20),
]


def timed_fits(shape: Shape, folder: str) -> dict[str, Callable[[], float]]:
    from tensorflow_progress import EventSummaryWriter, TQDMProgressBar, TrainingReport
    from tensorflow_progress.framework.keras_package import BACKEND, KERAS_3, keras

    class Empty(keras.callbacks.Callback):
        async_safe = True

        def __init__(self) -> None:
            super().__init__()
            self._supports_tf_logs = True

        def on_train_batch_end(self, batch: int, logs: dict | None = None) -> None:
            pass

    layers = [keras.layers.Dense(width) for width in (WIDTH, WIDTH, 1)]
    model = keras.Sequential([keras.Input((8,)), *layers])
    metrics = [keras.metrics.MeanAbsoluteError(f"error_{n}") for n in range(shape.metrics)]
    model.compile("sgd", "mse", metrics=metrics)

    def data(steps: int) -> tuple:
        x = np.zeros((steps * WIDTH, 8), "float32")
        if BACKEND != "tensorflow":
            return x, x[:, :1]
        import tensorflow as tf

        # Autotuning makes some passes end with a stall, which would drown the difference.
        fixed = tf.data.Options()
        fixed.autotune.enabled = False
        batches = tf.data.Dataset.from_tensors((x[:WIDTH], x[:WIDTH, :1])).repeat(steps)
        return (batches.with_options(fixed),)

    def fit(steps: int, callbacks: list, verbose: int = 0, epochs: int = shape.epochs) -> float:
        training, options = data(steps), {"shuffle": False, "epochs": epochs}
        if len(training) > 1:
            options["batch_size"] = WIDTH
        if shape.epochs > 1:
            [options["validation_data"]] = data(steps // 10 + 1)
        start = time.perf_counter()
        model.fit(*training, **options, callbacks=callbacks, verbose=verbose)
        return time.perf_counter() - start

    fit(10, [], epochs=1)
    steps = round(500 * shape.seconds / shape.epochs / fit(500, [], epochs=1))
    fits = {
        "silent": lambda: fit(steps, []),
        EMPTY: lambda: fit(steps, [Empty()]),
        BAR: lambda: fit(steps, [TQDMProgressBar()]),
        WRITER: lambda: fit(steps, [EventSummaryWriter(folder, every=1)]),
        THREE: lambda: fit(
            steps, [TQDMProgressBar(), TrainingReport(), EventSummaryWriter(folder, every=1)]
        ),
        KERAS_BAR: lambda: fit(steps, [], verbose=1),
    }
    # It writes with TensorFlow on any backend. Keras 2's logs no step of a model that has trained.
    if KERAS_3 and find_spec("tensorflow"):
        fits[KERAS_WRITER] = lambda: fit(
            steps, [keras.callbacks.TensorBoard(folder, update_freq=1, write_graph=False)]
        )
    wanted = {"silent", *shape.cases, *map(PEERS.get, shape.cases)}
    return {name: timed for name, timed in fits.items() if name in wanted}


def measure(keras: str, shape: Shape) -> Iterator[Row]:
    added: dict[str, list[float]] = {}
    with tempfile.TemporaryDirectory() as folder:
        fits = timed_fits(shape, folder)
        for index in range(shape.rounds):
            # Keras's TensorBoard is so far off that a few rounds tell.
            last = index >= 0.92 * shape.rounds
            turn = [name for name in fits if last or name != KERAS_WRITER]
            random.Random(index).shuffle(turn)
            times = {name: fits[name]() for name in turn}
            for name, seconds in times.items():
                added.setdefault(name, []).append(100 * (seconds / times["silent"] - 1))
    for case in shape.cases:
        resampled = np.random.default_rng(0).choice(added[case], (1000, shape.rounds))
        yield Row(
            f"{keras}, {shape.name}: {case}",
            np.median(added[case]),
            "%",
            peer := PEERS.get(case, ""),
            np.median(added[peer]) if peer in added else None,
            at_most=shape.target if peer else None,
            error=np.median(resampled, axis=1).std(),
        )


def run() -> Iterator[Row]:
    for keras in sys.argv[1:] or KERASES:
        package, environment = KERASES[keras]
        python = sys.executable if find_spec(package) else OTHER_PYTHON
        if not os.path.exists(python):
            print(f"{keras} is left out: {package} is not installed.", file=sys.stderr)
            continue
        command = [python, __file__, "--measure", keras]
        output = subprocess.check_output(command, env=os.environ | environment)
        yield from (Row(*row) for row in json.loads(output.splitlines()[-1]))


if __name__ == "__main__":
    if sys.argv[1:2] == ["--measure"]:
        with terminal():  # First, so that the terminal's reader is free to use another core.
            if TINY:
                os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
            shapes = [USUAL, *(OTHERS if TINY and sys.argv[2] == "TensorFlow" else [])]
            rows = [row for shape in shapes for row in measure(sys.argv[2], shape)]
        print(json.dumps(rows))
    else:
        main(run)
