"""How much longer a real `fit` of a tiny model takes under each display than with `verbose=0`.

The displays take turns, in an order that changes. The figure is the median, over the rounds, of
a fit's time against that round's silent fit. Each backend gets a process of its own.

WIDTH=4096 in the environment makes the model large, so that a GPU is what the steps wait for.
"""

import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from importlib.util import find_spec

from common import Row, main, terminal

ROUNDS = int(os.environ.get("ROUNDS", "40"))
WIDTH = int(os.environ.get("WIDTH", "8"))
PEER_ROUNDS = 3
FIT_SECONDS = 1
# Each of our cases, and its peer.
CASES = {
    "TQDMProgressBar": "Keras's bar",
    "EventSummaryWriter(every=1)": "Keras's TensorBoard",
    "all three callbacks, every=1": "Keras's TensorBoard",
    "nothing (the noise)": "",
}


def measure(folder: str) -> dict[str, float]:
    import keras
    import numpy as np

    from tensorflow_progress import EventSummaryWriter, TQDMProgressBar, TrainingReport

    layers = [keras.layers.Dense(width) for width in (WIDTH, WIDTH, 1)]
    model = keras.Sequential([keras.Input((8,)), *layers])
    model.compile("sgd", "mse", metrics=["mae"])

    def fit(steps: int, callbacks: list, verbose: int = 0) -> float:
        data = x = np.zeros((steps * WIDTH, 8), "float32")
        options = {"y": x[:, :1], "batch_size": WIDTH, "shuffle": False}
        if keras.backend.backend() == "tensorflow":
            import tensorflow as tf

            # Autotuning makes some passes end with a stall, which would drown the difference.
            fixed = tf.data.Options()
            fixed.autotune.enabled = False
            data = tf.data.Dataset.from_tensors((x[:WIDTH], x[:WIDTH, :1])).repeat(steps)
            data, options = data.with_options(fixed), {"shuffle": False}
        start = time.perf_counter()
        model.fit(data, **options, callbacks=callbacks, verbose=verbose)
        return time.perf_counter() - start

    fit(10, [])
    steps = round(1000 * FIT_SECONDS / fit(1000, []))
    fits = {
        "silent": lambda: fit(steps, []),
        "nothing (the noise)": lambda: fit(steps, []),
        "Keras's bar": lambda: fit(steps, [], verbose=1),
        "TQDMProgressBar": lambda: fit(steps, [TQDMProgressBar()]),
        "EventSummaryWriter(every=1)": lambda: fit(steps, [EventSummaryWriter(folder, every=1)]),
        "all three callbacks, every=1": lambda: fit(
            steps, [TQDMProgressBar(), TrainingReport(), EventSummaryWriter(folder, every=1)]
        ),
    }
    peers = {}  # So far off that a few rounds tell.
    if find_spec("tensorflow"):  # It writes with TensorFlow on any backend.
        peers["Keras's TensorBoard"] = lambda: fit(
            steps, [keras.callbacks.TensorBoard(folder, update_freq=1, write_graph=False)]
        )

    ratios: dict[str, list[float]] = {}
    with terminal():
        for index in range(ROUNDS):
            turn = list((fits | peers if index >= ROUNDS - PEER_ROUNDS else fits).items())
            random.Random(index).shuffle(turn)
            times = {name: timed_fit() for name, timed_fit in turn}
            for name, seconds in times.items():
                ratios.setdefault(name, []).append(seconds / times["silent"])
    return {name: 100 * (statistics.median(values) - 1) for name, values in ratios.items()}


def run() -> Iterator[Row]:
    for backend in filter(find_spec, ("tensorflow", "jax")):
        output = subprocess.run(
            [sys.executable, __file__, "--measure"],
            env={**os.environ, "KERAS_BACKEND": backend},
            check=True,
            stdout=subprocess.PIPE,
        ).stdout
        overhead = json.loads(output.splitlines()[-1])
        for case, peer in CASES.items():
            yield Row(
                f"Added to a `fit` of width {WIDTH} on {backend} by {case}",
                overhead[case],
                "%",
                peer,
                overhead.get(peer),
                at_most=2 if peer else None,
            )


if __name__ == "__main__":
    if sys.argv[1:] == ["--measure"]:
        with tempfile.TemporaryDirectory() as logs:
            print(json.dumps(measure(logs)))
    else:
        main(run)
