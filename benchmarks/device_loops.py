"""Loop sizing beside Estimator's, the hooks beside TensorFlow's own, and calibration.

Estimator's rows need `.ci/environment tf215`; without it they have no peer.
"""

import contextlib
import io
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import tensorflow as tf
from common import Row, best_time, main

from tensorflow_progress import (
    IterationsPerLoopHook,
    MultiHostDatasetInitializerHook,
    ProgressHook,
    calibrate_steps_per_execution,
)
from tensorflow_progress.framework.keras_package import keras

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT))
from tests.support.device_loop import device_loop, v1  # noqa: E402


def sizing() -> Iterator[Row]:
    python = ROOT / ".venv-tf215" / "bin" / "python"
    command = [python if python.exists() else sys.executable, "-m", "tests.support.loop_simulation"]
    output = subprocess.run(command, cwd=ROOT, check=True, capture_output=True).stdout
    for situation, (ours, *theirs) in json.loads(output).items():
        loops, longest = theirs[0] if theirs else (None, None)
        case = f'Simulated "30s", {situation}'
        yield Row(f"{case}: to settle", ours[0], "loops", "Estimator", loops, loops and 2)
        yield Row(f"{case}: longest loop", ours[1], "s", "Estimator", longest, at_most=90)


def call_microseconds(make_hooks, calls: int) -> float:
    """The time of a session call that runs one empty step."""
    with tf.Graph().as_default(), contextlib.redirect_stderr(io.StringIO()):
        loop = device_loop()
        with v1.train.MonitoredSession(hooks=make_hooks(loop)) as session:
            session.run(loop)
            return best_time(lambda: [session.run(loop) for _ in range(calls)]) / calls * 1e6


class ReloadingHook(v1.train.SessionRunHook):
    """What TPUEstimator's stop hook does after each call: read the step, load the variable."""

    def begin(self):
        self.step = v1.train.get_global_step()
        self.variable = IterationsPerLoopHook.loop_variable()

    def after_run(self, run_context, run_values):
        run_context.session.run(self.step)
        self.variable.load(1, run_context.session)


def hooks(folder: str) -> Iterator[Row]:
    def stock(loop):
        return [
            v1.train.LoggingTensorHook({"loss": loop}, every_n_secs=30),
            v1.train.StepCounterHook(None, 1, output_dir=folder),
            v1.train.SummarySaverHook(
                save_secs=1, output_dir=folder, summary_op=v1.summary.scalar("loss", loop)
            ),
        ]

    def progress(loop):
        return [ProgressHook({"loss": loop}, last_step=10**9, log_dir=folder)]

    for calls in (300, 3000):
        ours = call_microseconds(lambda _: [IterationsPerLoopHook(1, last_step=10**9)], calls)
        theirs = call_microseconds(lambda _: [ReloadingHook()], calls)
        peer = "TPUEstimator's calls"
        yield Row(f"A call with IterationsPerLoopHook, of {calls:,}", ours, "µs", peer, theirs)
        ours, theirs = call_microseconds(progress, calls), call_microseconds(stock, calls)
        peer = "logging, counter and summary hooks"
        yield Row(f"A call with ProgressHook, of {calls:,}", ours, "µs", peer, theirs)


def initializers(hosts: int) -> Row:
    with tf.Graph().as_default():
        datasets = [tf.data.Dataset.range(9).batch(2) for _ in range(hosts)]
        operations = [v1.data.make_initializable_iterator(one).initializer for one in datasets]
        hook = MultiHostDatasetInitializerHook(operations)
        ours = best_time(lambda: hook.after_create_session(v1.Session(), None))
        theirs = best_time(lambda: list(map(v1.Session().run, operations)))
    return Row(f"Initializing {hosts} iterators", ours, "s", "one call each", theirs)


def timed_loops() -> Row:
    with tf.Graph().as_default():
        loop, seconds = device_loop(), []
        with v1.train.MonitoredSession(hooks=[IterationsPerLoopHook("1s")]) as session:
            for _ in range(16):
                seconds.append(best_time(lambda: session.run(loop), 1))
    error = statistics.median(abs(one - 1) for one in seconds[8:]) * 100
    return Row('Real "1s" loops: median error from the ninth on', error, "%", at_most=10)


def tiny_model():
    layers = [keras.Input((8,)), keras.layers.Dense(16, "relu"), keras.layers.Dense(1)]
    model = keras.Sequential(layers)
    model.compile("sgd", "mse")
    return model


def calibration() -> Iterator[Row]:
    x = np.random.default_rng(0).normal(size=(4 * 5000, 8)).astype("float32")
    data = {"x": x, "y": x[:, :1], "batch_size": 4}
    model, plain = tiny_model(), tiny_model()
    seconds = best_time(lambda: calibrate_steps_per_execution(model, **data), 1)
    ours = best_time(lambda: model.fit(**data, verbose=0))
    theirs = best_time(lambda: plain.fit(**data, verbose=0))
    yield Row("An epoch of a tiny model, calibrated", ours, "s", "one step a call", theirs, 3)
    yield Row("Calibrating it", seconds)

    endless = tf.data.Dataset.from_tensor_slices((x, x[:, :1])).batch(4).cache().repeat()
    error = float(np.median([calibration_error(model, endless) for _ in range(5)]))
    yield Row('Calibrated to "2s": error of an execution, median of 5', error, "%", at_most=25)


def calibration_error(model: keras.Model, endless: tf.data.Dataset) -> float:
    """In percent. It includes the drift of the machine's own pace."""
    size = calibrate_steps_per_execution(model, endless, target="2s", steps_per_epoch=720_720)
    ends: list[float] = []
    timer = keras.callbacks.LambdaCallback(
        on_train_batch_end=lambda batch, logs: ends.append(time.perf_counter())
    )
    model.fit(endless, steps_per_epoch=4 * size, callbacks=[timer], shuffle=False, verbose=0)
    return abs(float(np.median(np.diff(ends))) / 2 - 1) * 100


def run() -> Iterator[Row]:
    yield from sizing()
    with tempfile.TemporaryDirectory() as folder:
        yield from hooks(folder)
    yield from map(initializers, (8, 128))
    yield timed_loops()
    yield from calibration()


if __name__ == "__main__":
    main(run)
