"""A small training script with every kind of state that a resumed run could lose."""

import json
import warnings
from pathlib import Path

import numpy as np

from tensorflow_progress import EventSummaryWriter, TQDMProgressBar, resumable
from tensorflow_progress.framework.keras_package import keras
from tests.support.models import hooks

EPOCHS, STEPS, BATCH = 30, 6, 8
DATA_KINDS = ("arrays", "dataset")


class Shuffled(keras.utils.Sequence):
    """Shuffles its arrays with NumPy's global generator, and draws its scale from its own."""

    def __init__(self, x, y, **options):
        super().__init__(**options)
        self.x, self.y, self.scale = x, y, 1.0
        self.generator = np.random.default_rng(1)

    def __len__(self):
        return len(self.x) // BATCH

    def __getitem__(self, index):
        rows = slice(index * BATCH, (index + 1) * BATCH)
        return self.x[rows] * np.float32(self.scale), self.y[rows]

    def on_epoch_end(self):
        order = np.random.permutation(len(self.x))
        self.x, self.y = self.x[order], self.y[order]
        self.scale = self.generator.uniform(0.9, 1.1)


class Noise(keras.callbacks.Callback):
    """A user's callback with a state, which also draws from the global generator."""

    total = 0.0

    def on_train_begin(self, logs=None):
        self.total = 0.0

    def on_epoch_end(self, epoch, logs=None):
        self.total += np.random.uniform()
        logs["noise"] = self.total

    def state_dict(self):
        return {"total": self.total}

    def load_state_dict(self, state):
        self.total = state["total"]


class Crash(Exception):
    pass


def crash_in(epochs):
    """A callback that raises `Crash` at the end of an epoch, or of any in a range."""

    def on_epoch_end(self, epoch, logs=None):
        if epoch in (epochs if isinstance(epochs, range) else [epochs]):
            raise Crash

    return hooks(on_epoch_end=on_epoch_end)


def new_model(width=16, activation="relu", built=True, optimizer=None):
    layers = [
        keras.layers.Dense(width, activation),
        keras.layers.BatchNormalization(),
        keras.layers.Dropout(0.3),
        keras.layers.Dense(1),
    ]
    model = keras.Sequential([keras.Input((4,)), *layers] if built else layers)
    model.compile(optimizer or keras.optimizers.Adam(0.05), "mse")
    return model


def data(kind):
    """The arguments of `fit`."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=((STEPS + 2) * BATCH, 4)).astype("float32")
    y = (x[:, :1] + rng.normal(size=(len(x), 1))).astype("float32")
    train, validation = (x[2 * BATCH :], y[2 * BATCH :]), (x[: 2 * BATCH], y[: 2 * BATCH])
    if kind == "arrays":
        return {"x": train[0], "y": train[1], "batch_size": BATCH, "validation_data": validation}
    return {"x": Shuffled(*train), "validation_data": Shuffled(*validation)}


def usual_callbacks(folder):
    return [
        keras.callbacks.EarlyStopping(patience=7, min_delta=0.01, restore_best_weights=True),
        keras.callbacks.ReduceLROnPlateau(patience=2, factor=0.5, cooldown=1),
        keras.callbacks.ModelCheckpoint(f"{folder}/best.keras", save_best_only=True),
        Noise(),
        keras.callbacks.CSVLogger(f"{folder}/log.csv"),
        keras.callbacks.CSVLogger(f"{folder}/appended.csv", append=True),
    ]


def train(folder, kind="arrays", extra=(), model=new_model, resumes=True, **options):
    """Runs the script, and returns all that must not depend on kills."""
    Path(folder).mkdir(exist_ok=True)
    keras.utils.set_random_seed(0)
    model, callbacks = model(), [*usual_callbacks(folder), *extra]
    if resumes:
        limit = options.pop("time_limit", None)
        callbacks = resumable(f"{folder}/checkpoints", callbacks, time_limit=limit)
    options = {"epochs": EPOCHS, "verbose": 0, **data(kind), **options}
    history = model.fit(callbacks=callbacks, **options)
    variables = model.optimizer.variables
    with warnings.catch_warnings(action="ignore"):
        best = keras.models.load_model(f"{folder}/best.keras", compile=False)
    return {
        "weights": as_bytes(model.get_weights()),
        "optimizer": as_bytes(variable.numpy() for variable in variables),
        "best file": as_bytes(best.get_weights()),
        "history": json.dumps(history.history, default=float),
        "epochs": history.epoch,
        **{name: Path(folder, name).read_bytes().decode() for name in ("log.csv", "appended.csv")},
    }


def displays(folder):
    return [TQDMProgressBar(), EventSummaryWriter(f"{folder}/events")]


def as_bytes(arrays):
    return [np.asarray(array).tobytes().hex() for array in arrays]
