"""Records real fits that `EarlyStopping` ends, on which `early_stopping.py` scores the time left.

usage: record_early_stops.py FOLDER

Each is as in `record_fits.py`, with the arguments of `EarlyStopping` and each epoch's results.
"""

import sys
from pathlib import Path

import keras
from record_fits import RANDOM, Recorder, dense, sleeps


def noisy(steps, noise):
    """Data on which the model soon overfits."""
    x = RANDOM.normal(size=(steps * 32, 256)).astype("float32")
    return x, x[:, :8].sum(axis=1) + noise * RANDOM.normal(size=len(x)).astype("float32")


# Steps an epoch, the arguments of EarlyStopping, and further ones of fit.
SCENARIOS = {
    "plain": (200, {"patience": 3}, {}),
    "patient": (60, {"patience": 10, "restore_best_weights": True}, {}),
    "impatient": (600, {"patience": 0}, {}),
    "min-delta": (150, {"patience": 5, "min_delta": 0.05}, {}),
    "warm-up": (80, {"patience": 4, "start_from_epoch": 8}, {}),
    "validation-every-third": (80, {"patience": 3}, {"validation_freq": 3}),
    "on-the-training-loss": (100, {"monitor": "loss", "patience": 2, "min_delta": 0.02}, {}),
    "slow-uploads": (100, {"patience": 5}, {"callbacks": [sleeps("on_epoch_end", lambda _: 0.5)]}),
}

if __name__ == "__main__":
    for name, (steps, stopping, options) in SCENARIOS.items():
        recorder = Recorder()
        others = [keras.callbacks.EarlyStopping(**stopping), *options.pop("callbacks", [])]
        history = dense().fit(
            *noisy(steps, 1.0),
            epochs=60,
            validation_data=noisy(steps // 4, 1.0),
            callbacks=[recorder, *others],
            verbose=0,
            **options,
        )
        every = options.get("validation_freq", 1)
        recorder.save(Path(sys.argv[1]), name, stopping=stopping, every=every, **history.history)
