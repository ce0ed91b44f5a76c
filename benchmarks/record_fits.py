"""Records the hook timelines of real fits, on which `time_left.py` scores the estimate.

usage: record_fits.py FOLDER [NAME...]

Each is a `.json.gz` of `{"params": ..., "events": [[seconds, hook, index], ...]}`.
"""

import gzip
import itertools
import json
import sys
import tempfile
import time
from pathlib import Path

import keras
import numpy as np

RANDOM = np.random.default_rng(0)


class Recorder(keras.callbacks.Callback):
    def __init__(self):
        super().__init__()
        self.events = []
        for hook in ("train", "epoch", "test", "train_batch", "test_batch"):
            for edge in ("end",) if "batch" in hook else ("begin", "end"):
                setattr(self, f"on_{hook}_{edge}", self._hook(f"{hook}_{edge}"))

    def _hook(self, name):
        def record(index=None, logs=None):
            indexed = name.startswith("epoch") or "batch" in name
            self.events.append([time.perf_counter(), name, int(index) if indexed else None])

        return record

    def save(self, folder, name, **more):
        start = self.events[0][0]
        events = [[round(now - start, 4), *rest] for now, *rest in self.events]
        run = json.dumps({"params": self.params, "events": events, **more}, separators=(",", ":"))
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{name}.json.gz").write_bytes(gzip.compress(run.encode()))


def dense(width=512, **options):
    layers = [keras.layers.Dense(width, activation="relu") for _ in range(3)]
    model = keras.Sequential([keras.Input((256,)), *layers, keras.layers.Dense(1)])
    model.compile("adam", "mse", **options)
    return model


def arrays(steps):
    x = RANDOM.normal(size=(steps * 32, 256)).astype("float32")
    return x, x[:, :1]


def generated(steps, delay):
    """Data of unknown length, whose batches each take `delay()` seconds to make."""
    import tensorflow as tf

    x, y = arrays(1)

    def batches():
        for _ in range(steps):
            time.sleep(delay())
            yield x, y

    signature = tf.TensorSpec(x.shape), tf.TensorSpec(y.shape)
    return tf.data.Dataset.from_generator(batches, output_signature=signature)


def sleeps(hook, seconds):
    """A callback that spends `seconds(index)` in a hook, as an upload or a pause would."""
    return keras.callbacks.LambdaCallback(**{hook: lambda index, logs: time.sleep(seconds(index))})


def scenarios(folder):
    """Each name, with a function that gives the model and the arguments of `fit`."""

    def fit(steps=400, epochs=8, model=None, **options):
        x, y = arrays(steps) if "x" not in options else (options.pop("x"), None)
        return model or dense(), {"x": x, "y": y, "epochs": epochs, **options}

    def slowing():
        done = itertools.count()
        slow = sleeps("on_train_batch_end", lambda _: 0.002 * (next(done) > 3000))
        return fit(epochs=14, callbacks=[slow])

    def checkpoint(**options):
        return keras.callbacks.ModelCheckpoint(f"{folder}/model.keras", **options)

    return {
        "plain": fit,
        "few-long-epochs": lambda: fit(2000, 3, validation_data=arrays(1200)),
        "many-short-epochs": lambda: fit(40, 60, validation_data=arrays(20)),
        "validation-every-other": lambda: fit(
            300, 10, validation_data=arrays(1500), validation_freq=2
        ),
        "best-checkpoints": lambda: fit(
            100,
            10,
            dense(1536),
            validation_data=arrays(40),
            callbacks=[checkpoint(save_best_only=True)],
        ),
        "checkpoints-by-step": lambda: fit(
            150, 8, dense(1536), callbacks=[checkpoint(save_freq=70)]
        ),
        "slow-uploads": lambda: fit(200, 10, callbacks=[sleeps("on_epoch_end", lambda _: 1)]),
        "one-pause": lambda: fit(
            300, 14, callbacks=[sleeps("on_epoch_begin", lambda epoch: 8 * (epoch == 2))]
        ),
        "slowing-down": slowing,
        "cached": lambda: fit(epochs=12, x=generated(400, lambda: 0.006).cache()),
        "uneven-input": lambda: fit(x=generated(300, lambda: RANDOM.exponential(0.006))),
        "device-loops": lambda: fit(
            1000, 8, dense(steps_per_execution=64), validation_data=arrays(600)
        ),
        "resumed": lambda: fit(
            300, 40, initial_epoch=28, validation_data=arrays(900), validation_freq=3
        ),
    }


def record(output, names=()):
    with tempfile.TemporaryDirectory() as folder:
        for name, make in scenarios(folder).items():
            if names and name not in names:
                continue
            model, options = make()
            recorder = Recorder()
            callbacks = [recorder, *options.pop("callbacks", [])]
            model.fit(**options, callbacks=callbacks, verbose=0)
            recorder.save(output, name)


if __name__ == "__main__":
    record(Path(sys.argv[1]), sys.argv[2:])
