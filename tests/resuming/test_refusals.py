"""What is refused before anything is trained or overwritten, and damaged checkpoints."""

import json
import shutil
import subprocess
import sys
import zipfile
from functools import partial
from pathlib import Path

import fsspec
import numpy as np
import pytest

from tensorflow_progress import TQDMProgressBar, resumable, saved_epoch
from tensorflow_progress.framework.keras_package import keras
from tensorflow_progress.resuming.checkpoints import Checkpoints
from tensorflow_progress.resuming.lock import DirectoryLock
from tests.support import resumable_job as job
from tests.support.models import fit, hooks, tiny_model
from tests.support.processes import running


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    job.train(folder, epochs=2)
    return folder


@pytest.fixture
def folder(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "run")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*.*")}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"width": 8}, "its Dense has units=16, and this run's has 8"),
        ({"activation": "tanh"}, "its Dense has activation=relu, and this run's has tanh"),
        ({"optimizer": "sgd"}, "it has Adam where this run has SGD"),
        ({"optimizer": "adam"}, "its Adam has learning_rate=0.05"),
    ],
)
def test_a_checkpoint_of_another_model(folder, change, message):
    before = contents(folder)
    with pytest.raises(ValueError, match=f"another model: {message}.*Nothing was trained"):
        job.train(folder, model=partial(job.new_model, **change))
    assert contents(folder) == before


def test_a_model_with_other_inputs(tmp_path):
    fit(tiny_model(), resumable(tmp_path, []), verbose=0)
    model = keras.Sequential([keras.Input((5,)), keras.layers.Dense(1)])
    model.compile("sgd", "mse")
    with pytest.raises(ValueError, match=r"another model: .*shape \(3, 1\).*shape \(5, 1\)"):
        model.fit(np.ones((2, 5)), np.ones(2), callbacks=resumable(tmp_path, []))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda usual: usual[:-1], "it has CSVLogger where this run has nothing more"),
        (lambda usual: usual[::-1], "it has EarlyStopping where this run has CSVLogger"),
        (lambda usual: [keras.callbacks.EarlyStopping("loss"), *usual[1:]], "monitor=val_loss"),
        (lambda usual: [keras.callbacks.EarlyStopping(mode="max"), *usual[1:]], "has max"),
    ],
)
def test_a_changed_list_of_callbacks(folder, change, message):
    before = contents(folder)
    callbacks = resumable(folder / "checkpoints", change(job.usual_callbacks(folder)))
    with pytest.raises(ValueError, match=f"other callbacks: .*{message}"):
        job.new_model().fit(**job.data("arrays"), epochs=4, callbacks=callbacks)
    assert contents(folder) == before


def test_bad_arguments(tmp_path):
    backup = keras.callbacks.BackupAndRestore(str(tmp_path / "backup"))
    with pytest.raises(ValueError, match="together with BackupAndRestore"):
        resumable(tmp_path, [backup])
    with pytest.raises(TypeError, match="must be instances"):
        resumable(tmp_path, [TQDMProgressBar])
    with pytest.raises(ValueError, match="time_limit must be"):
        resumable(tmp_path, [], time_limit="soon")
    with pytest.raises(ValueError, match="needs both state_dict and load_state_dict"):
        resumable(tmp_path, [hooks(state_dict=dict)])
    unsavable = hooks(state_dict=lambda _: {"file": sys.stdin}, load_state_dict=print)
    for callbacks, message in [
        ([backup, *resumable(tmp_path, [])], "together with BackupAndRestore"),
        ([*resumable(tmp_path, []), keras.callbacks.EarlyStopping()], "EarlyStopping has a state"),
        (resumable(tmp_path, [])[:1], "whole and in its order"),
        (resumable(tmp_path, [unsavable]), "Hooks cannot be saved: its state holds"),
    ]:
        with pytest.raises(ValueError, match=message):
            fit(tiny_model(), callbacks, verbose=0)
    (tmp_path / "file").touch()
    with pytest.raises(OSError, match="file"):
        fit(tiny_model(), resumable(tmp_path / "file", []))


HOLD = """
import sys
from tensorflow_progress.resuming.checkpoints import Checkpoints
from tensorflow_progress.resuming.lock import DirectoryLock
lock = DirectoryLock(Checkpoints(sys.argv[1]))
print(flush=True)
input()
"""


def test_a_second_live_job_until_the_first_is_killed(folder):
    before = contents(folder)
    command = [sys.executable, "-c", HOLD, folder / "checkpoints"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with running(command, cwd=Path(__file__).parents[2], **pipes) as first:
        first.stdout.readline()
        with pytest.raises(RuntimeError, match=f"in use by 'process {first.pid} on"):
            job.train(folder)
        first.kill()
    assert contents(folder) == before
    assert job.train(folder, epochs=2)["epochs"] == [0, 1]


def test_a_lease_on_an_object_store(tmp_path):
    memory, here = fsspec.filesystem("memory"), Checkpoints(f"memory://{tmp_path}")
    elsewhere = Checkpoints(f"memory://{tmp_path}")
    elsewhere.root += "/."  # As if in another process.
    first = DirectoryLock(here)
    with pytest.raises(RuntimeError, match="in use by"):
        DirectoryLock(elsewhere)
    first.release()
    assert not memory.find(str(tmp_path))
    killed = json.dumps({"job": "one elsewhere", "host": "other", "token": "theirs"}).encode()
    memory.pipe(f"{tmp_path}/lease.json", killed)
    second = DirectoryLock(elsewhere)
    second.check()
    second.release()
    memory.pipe(f"{tmp_path}/lease.json", killed)
    with pytest.raises(RuntimeError, match="in use by 'one elsewhere'"):
        second.check()
    memory.rm(str(tmp_path), recursive=True)


def test_a_damaged_checkpoint_falls_back_to_the_one_before(tmp_path, capsys):
    def run():
        keras.utils.set_random_seed(0)
        options = {"epochs": 3, "shuffle": False, "verbose": 0}
        return fit(tiny_model(), resumable(tmp_path, []), **options).history

    unbroken = run()
    older, latest = sorted(tmp_path.glob("*.zip"))
    latest.write_bytes(latest.read_bytes()[:-30])
    assert run() == unbroken
    said = capsys.readouterr().err
    assert f"{latest} is damaged" in said and f"so {older.name} is used" in said
    older.write_bytes(b"")
    latest.write_bytes(b"")
    with pytest.raises(ValueError, match=r"is damaged.*there is no earlier checkpoint"):
        run()


def test_damage_to_any_byte_is_found_or_harmless(tmp_path):
    store, array = Checkpoints(tmp_path), np.arange(6.0)
    record = {"epoch": 2, "array": {"$": "stored", "value": [0, "float64", [6]]}}
    store.write({"epoch": 1}, [])
    store.write(record, [array])
    whole = (path := tmp_path / "checkpoint-000002.zip").read_bytes()
    for at in range(len(whole)):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 0xFF]) + whole[at + 1 :])
        found = store.load(lambda _: None)
        assert found["epoch"] == 1 or (found["array"] == array).all()


def test_a_newer_format_says_to_upgrade_and_objects_are_never_loaded(tmp_path):
    def write(record):
        with zipfile.ZipFile(tmp_path / "checkpoint-000001.zip", "w") as archive:
            archive.writestr("record.json", json.dumps(record))
            archive.writestr("tensorflow_progress.array.0", bytes(8))

    write({"version": 2})
    with pytest.raises(ValueError, match=r"format 2.*pip install --upgrade"):
        saved_epoch(tmp_path)
    write({"version": 1, "epoch": 1, "variables": {"$": "stored", "value": [0, "object", [1]]}})
    with pytest.raises(ValueError, match="'object' is not a numeric type"):
        saved_epoch(tmp_path)
