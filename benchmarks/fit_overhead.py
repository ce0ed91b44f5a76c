"""How much longer a real `fit` takes under each display than with `verbose=0`.

The displays take turns, in an order that changes. The figure is the median, over the rounds, of
a fit's time against that round's silent fit. Each Keras gets a process of its own, held to one
core: that steadies the times, and leaves our threads no idle core to hide on.

A 5 ms step is a tiny model's, padded with a fixed amount of CPU time. A larger model would take
the same time only on a machine whose speed holds to 1%, which a shared one's does not. For a GPU,
set WIDTH=4096 in the environment: the steps are then those of a model that wide, on all cores.

Arguments choose among the Kerases; by default TensorFlow and JAX.
"""

import hashlib
import itertools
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

WIDTH = int(os.environ.get("WIDTH", "0"))
# The package that each needs, and the environment that selects it.
KERASES = {
    "TensorFlow": ("tensorflow", {"KERAS_BACKEND": "tensorflow"}),
    "JAX": ("jax", {"KERAS_BACKEND": "jax"}),
    "torch": ("torch", {"KERAS_BACKEND": "torch"}),
    "tf-keras": ("tf_keras", {"TF_USE_LEGACY_KERAS": "1"}),
}
OTHER_PYTHON = Path(__file__).parents[1] / ".venv-jax/bin/python"  # From `.ci/environment jax`.

BAR, ALL = "the bar", "all four, every step logged"
KERAS_BAR, KERAS_WRITER = "Keras's bar", "Keras's TensorBoard"
PEERS = {BAR: KERAS_BAR, ALL: KERAS_WRITER}


class Shape(NamedTuple):
    """A fit of about so many seconds, in steps of `step_seconds` or else of a tiny model."""

    name: str
    seconds: float
    rounds: int
    cases: tuple[str, ...] = (ALL,)
    step_seconds: float | None = None
    at_most: float | None = None
    at_least: float | None = None
    epochs: int = 1


SHAPES = [
    Shape("5 ms steps", 10, 7, step_seconds=0.005, at_most=1),
    Shape("tiny steps", 1, 15, (BAR, ALL), at_least=10),
]
SHORT_EPOCHS = Shape("tiny steps, validated epochs of 50 ms", 1, 10, epochs=20)


_MEMORY = memoryview(random.randbytes(8 << 20))
_PIECES = itertools.cycle([_MEMORY[at : at + 2**16] for at in range(0, len(_MEMORY), 2**16)])


def padded(step: Callable, seconds: float) -> Callable:
    """`step` at a fixed CPU time. Like a kernel, the padding frees the GIL and fills the caches."""

    def call(*arguments: object) -> object:
        end = time.thread_time() + seconds
        result = step(*arguments)
        while time.thread_time() < end:
            hashlib.sha256(next(_PIECES))
        return result

    return call


def timed_fits(shape: Shape, folder: str) -> dict[str, Callable[[], float]]:
    from tensorflow_progress import Alerts, EventSummaryWriter, TQDMProgressBar, TrainingReport
    from tensorflow_progress.framework.keras_package import BACKEND, KERAS_3, keras

    width = batch = WIDTH if shape.step_seconds and WIDTH else 8
    layers = [keras.layers.Dense(units) for units in (width, width, 1)]
    model = keras.Sequential([keras.Input((8,)), *layers])
    model.compile("sgd", "mse", metrics=["mae"])

    def data(steps: int) -> tuple:
        x = np.zeros((steps * batch, 8), "float32")
        if BACKEND != "tensorflow":
            return x, x[:, :1]
        import tensorflow as tf

        # Autotuning makes some passes end with a stall, which would drown the difference.
        fixed = tf.data.Options()
        fixed.autotune.enabled = False
        batches = tf.data.Dataset.from_tensors((x[:batch], x[:batch, :1])).repeat(steps)
        return (batches.with_options(fixed),)

    def fit(steps: int, callbacks: list, verbose: int = 0, epochs: int = shape.epochs) -> float:
        training, options = data(steps), {"shuffle": False, "epochs": epochs}
        if len(training) > 1:
            options["batch_size"] = batch
        if shape.epochs > 1:
            [options["validation_data"]] = data(steps // 10 + 1)
        start = time.perf_counter()
        model.fit(*training, **options, callbacks=callbacks, verbose=verbose)
        return time.perf_counter() - start

    def step_seconds() -> float:
        fit(10, [], epochs=1)
        return fit(300, [], epochs=1) / 300

    if shape.step_seconds and WIDTH:
        for _ in range(2):
            batch = round(batch * shape.step_seconds / step_seconds())
    elif shape.step_seconds:
        fit(1, [])
        model.train_function = padded(model.train_function, shape.step_seconds)
    steps = round(shape.seconds / shape.epochs / step_seconds())
    fits = {
        "silent": lambda: fit(steps, []),
        BAR: lambda: fit(steps, [TQDMProgressBar()]),
        ALL: lambda: fit(
            steps,
            [TQDMProgressBar(), TrainingReport(), EventSummaryWriter(folder, every=1), Alerts(len)],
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
            last = index >= shape.rounds - 3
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
            at_least=shape.at_least if case == ALL and peer in added else None,
            at_most=shape.at_most,
            error=np.median(resampled, axis=1).std(),
        )


def run() -> Iterator[Row]:
    for keras in sys.argv[1:] or ["TensorFlow", "JAX"]:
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
            if not WIDTH:
                os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
            shapes = [*SHAPES, *[SHORT_EPOCHS] * (sys.argv[2] == "TensorFlow")]
            rows = [row for shape in shapes for row in measure(sys.argv[2], shape)]
        print(json.dumps(rows))
    else:
        main(run)
