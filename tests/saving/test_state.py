"""Keras's own callbacks in a model file, with their arguments and their state."""

import copy
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest

from tensorflow_progress import (
    TQDMProgressBar,
    attach_callbacks,
    load_callbacks,
    load_model,
    resumable,
    save_model,
    saved_epoch,
)
from tensorflow_progress.framework.builtin_callbacks import CLASSES
from tensorflow_progress.framework.keras_package import keras
from tests.support.models import fit, hooks, tiny_model
from tests.support.saved_files import members, with_callback, with_record

keras_callbacks = keras.callbacks
SCORES = [5.0, 2.0, 3.0, 4.0, 3.5, 3.0, 6.0, 7.0]
ARGUMENTS = {
    "BackupAndRestore": {"backup_dir": "backup", "save_freq": 3, "delete_checkpoint": False},
    "CSVLogger": {"filename": "a.csv", "separator": ";", "append": True},
    "EarlyStopping": {"monitor": "auc", "min_delta": 0.5, "mode": "max", "start_from_epoch": 2},
    "History": {},
    "ModelCheckpoint": {"filepath": "{epoch}.keras", "initial_value_threshold": 2, "mode": "min"},
    "ProgbarLogger": {},
    "ReduceLROnPlateau": {"factor": 0.3, "cooldown": 2, "min_lr": 1e-5, "min_delta": 0.2},
    "RemoteMonitor": {"root": "http://example.invalid", "headers": {"a": "b"}},
    "SwapEMAWeights": {"swap_on_epoch": True},
    "TensorBoard": {"log_dir": "board", "histogram_freq": 2, "update_freq": "batch"},
    "TerminateOnNaN": {},
}


@keras.saving.register_keras_serializable("state tests")
class Averager(keras_callbacks.Callback):
    def get_config(self):
        return {}

    def on_train_begin(self, logs=None):
        self.sums = np.zeros(2, "float16")

    def on_epoch_end(self, epoch, logs=None):
        self.sums += [1, epoch]

    def state_dict(self):
        return {"sums": self.sums}

    def load_state_dict(self, state):
        self.sums = state["sums"]


@keras.saving.register_keras_serializable("state tests")
class QuietCheckpoint(keras_callbacks.ModelCheckpoint):
    def get_config(self):
        return {"filepath": self.filepath}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def usual():
    return [
        keras_callbacks.EarlyStopping("score", patience=4, mode="min", restore_best_weights=True),
        keras_callbacks.ReduceLROnPlateau("score", patience=3, mode="min"),
        keras_callbacks.ModelCheckpoint("best.keras", "score", save_best_only=True, mode="min"),
        keras_callbacks.CSVLogger("log.csv"),
        Averager(),
    ]


def train(model, callbacks, **options):
    scores = hooks(on_epoch_end=lambda _, epoch, logs: logs.update(score=SCORES[epoch]))
    return fit(model, [scores, *callbacks], shuffle=False, verbose=0, **options)


def settings(callback):
    plain = str | int | float | dict | list | set | np.ufunc | None
    return {name: value for name, value in vars(callback).items() if isinstance(value, plain)}


@pytest.mark.parametrize("name", sorted(ARGUMENTS.keys() & CLASSES.keys()))
def test_each_comes_back_as_it_was(name):
    callback = CLASSES[name](**ARGUMENTS[name])
    save_model(tiny_model(), "model.keras", [callback])
    [loaded] = load_callbacks("model.keras", paths=True)
    assert (type(loaded), settings(loaded)) == (type(callback), settings(callback))


def test_going_on_continues_patience_and_keeps_the_better_model():
    saves = hooks(
        on_epoch_end=lambda _, n, logs: n == 3 and save_model(model, "4.keras", callbacks)
    )
    model, callbacks = tiny_model(), usual()
    unbroken = train(model, [*callbacks, saves], epochs=8)
    best, rows = Path("best.keras").read_bytes(), Path("log.csv").read_bytes()

    loaded, callbacks = load_model("4.keras", paths=True)
    assert (callbacks[0].wait, callbacks[0].best, saved_epoch("4.keras")) == (2, 2.0, 4)
    save_model(loaded, "again.keras", copy.deepcopy(callbacks))
    attach_callbacks("again.keras", [TQDMProgressBar(show_epoch_progress=False)])
    loaded, callbacks = load_model("again.keras", paths=True)
    resumed = train(loaded, callbacks, initial_epoch=saved_epoch("again.keras"), epochs=8)
    assert resumed.epoch == [4, 5] == unbroken.epoch[4:]
    assert resumed.history == {name: values[4:] for name, values in unbroken.history.items()}
    np.testing.assert_equal(loaded.get_weights(), model.get_weights())
    assert (Path("best.keras").read_bytes(), Path("log.csv").read_bytes()) == (best, rows)
    assert callbacks[4].sums.tolist() == [6, 15]
    assert keras.models.load_model("again.keras").count_params() == 4


def test_a_fit_from_the_first_epoch_starts_afresh_even_under_resumable():
    train(model := tiny_model(), callbacks := usual(), epochs=4)
    save_model(model, "model.keras", callbacks)
    for epochs in (2, 3):
        model, callbacks = load_model("model.keras", paths=True)
        scores = hooks(on_epoch_end=lambda _, epoch, logs: logs.update(score=SCORES[epoch]))
        fit(model, resumable("run", [scores, *callbacks]), epochs=epochs, verbose=0)
        save_model(model, "again.keras", resumable("run", callbacks))
        assert len(load_callbacks("again.keras", paths=True)) == len(callbacks)
        assert callbacks[4].sums[0] == len(Path("log.csv").read_text().splitlines()) - 1 == epochs


def test_the_frozen_file_of_version_2():
    path = Path(__file__).with_name("version_2.keras")
    stopping, plateau, checkpoint, logger, averager = load_callbacks(path, paths=True)
    assert (saved_epoch(path), saved_epoch(path.with_name("version_1.keras"))) == (4, 0)
    assert (stopping.patience, stopping.wait, plateau.wait, checkpoint.best) == (4, 2, 2, 2.0)
    assert [weight.shape for weight in stopping.best_weights] == [(3, 1), (1,)]
    assert ("score" in logger.keys, averager.sums.tolist()) == (True, [4, 6])


@pytest.mark.parametrize(
    ("name", "config", "saved"),
    [
        ("keras.callbacks>ModelCheckpoint", {"filepath": "theirs.keras"}, "theirs.keras"),
        ("state tests>QuietCheckpoint", {"filepath": "theirs.keras"}, "theirs.keras"),
        ("keras.callbacks>CSVLogger", {"filename": "theirs.keras"}, "theirs.keras"),
        ("keras.callbacks>BackupAndRestore", {"backup_dir": "."}, "."),
        ("keras.callbacks>TensorBoard", {}, "logs"),
    ],
)
def test_a_saved_path_is_used_only_if_the_loading_user_says_so(name, config, saved):
    path = with_callback("model.keras", name, **config)
    for paths in (False, {"another": "mine.keras"}):
        with pytest.raises(ValueError, match=f"would write to '{saved}'.*paths=True"):
            load_callbacks(path, paths=paths)
    [callback] = load_callbacks(path, paths={saved: Path("mine.keras")})
    assert "mine.keras" in vars(callback).values() and saved not in vars(callback).values()
    with pytest.raises(TypeError, match="paths must be True, False or a mapping"):
        load_callbacks(path, paths="mine")


def test_a_state_cannot_set_a_path():
    state = {"keras": {"filepath": "theirs.keras", "best": 1.5}}
    entry = {"class": "keras.callbacks>ModelCheckpoint", "config": {"filepath": "a.keras"}}
    with_record("model.keras", {"version": 2, "callbacks": [{**entry, "state": state}]})
    [callback] = load_callbacks("model.keras", paths=True)
    assert (callback.filepath, callback.best) == ("a.keras", 1.5)


def stored(*value):
    return {"$": "stored", "value": list(value)}


@pytest.mark.parametrize(
    ("state", "message"),
    [
        ({"wait": "long"}, "its wait is a str"),
        ({"best_weights": [stored(5, "int8", [1])]}, "array 5 is missing"),
        ({"best_weights": [stored(0, "int8", [2**40])]}, "does not fit its shape"),
        ({"best_weights": [stored(0, "O", [1])]}, "not a numeric type"),
        ({"best_weights": [stored(0, "int8", [8])] * 2}, "array 0 is missing"),
        ({"best_weights": [stored(1, "int8", [4 << 20])]}, "unpacks to over 100 times"),
    ],
)
def test_a_broken_state(state, message):
    entry = {"class": "keras.callbacks>EarlyStopping", "config": {}, "state": {"keras": state}}
    with zipfile.ZipFile(with_record("m.keras", {"version": 2, "callbacks": [entry]}), "a") as file:
        file.writestr("tensorflow_progress.array.0", bytes(8))
        file.writestr("tensorflow_progress.array.1", bytes(4 << 20), zipfile.ZIP_DEFLATED)
    with pytest.raises(ValueError, match=f"EarlyStopping is refused.*{message}"):
        load_callbacks("m.keras")


def test_functions_are_named_in_an_error():
    def halve(epoch, rate):
        return rate / 2

    callbacks = [keras_callbacks.LambdaCallback(), keras_callbacks.LearningRateScheduler(halve)]
    with pytest.raises(ValueError, match=r"(?s)LambdaCallback cannot.*Scheduler.*function halve"):
        save_model(tiny_model(), "model.keras", callbacks)


def test_an_unused_loggers_file_is_not_copied():
    Path("log.csv").write_text("private")
    save_model(tiny_model(), "model.keras", [keras_callbacks.CSVLogger("log.csv")])
    assert "private" not in str(json.loads(members("model.keras")["metadata.json"]))
