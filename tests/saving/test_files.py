"""The file: what it holds, where it can be, and what a failed save leaves."""

import errno
import json
import os
import resource
import signal
import tracemalloc
import zipfile
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import fsspec
import numpy as np
import pytest

from tensorflow_progress import (
    EventSummaryWriter,
    TQDMProgressBar,
    TrainingReport,
    attach_callbacks,
    load_callbacks,
    load_model,
    save_model,
)
from tensorflow_progress.framework.keras_package import keras
from tests.support import every_argument
from tests.support.models import fit, tiny_model
from tests.support.saved_files import described, members


class WithAsset(keras.layers.Layer):
    text = "new"

    def call(self, inputs):
        return inputs

    def save_assets(self, folder):
        Path(folder, "words.txt").write_text(self.text)

    def load_assets(self, folder):
        self.text = Path(folder, "words.txt").read_text()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.keras"


@pytest.fixture(scope="module")
def model():
    return tiny_model()


@pytest.fixture(scope="module")
def wide_model():
    """16 MB of weights, in 16 layers."""
    return keras.Sequential([keras.Input((512,)), *(keras.layers.Dense(512) for _ in range(16))])


def test_a_round_trip_in_the_members_that_keras_writes(model, path, tmp_path):
    save_model(model, path, every_argument.callbacks())
    loaded, callbacks = load_model(path)
    np.testing.assert_equal(loaded.get_weights(), model.get_weights())
    assert described(callbacks) == list(every_argument.ARGUMENTS.items())
    model.save(tmp_path / "plain.keras")
    ours, plain = members(path), members(tmp_path / "plain.keras")
    assert list(ours) == list(plain)
    assert ours["config.json"] == plain["config.json"]
    assert ours["model.weights.h5"] == plain["model.weights.h5"]
    versions = {json.loads(file["metadata.json"])["keras_version"] for file in (ours, plain)}
    assert len(versions) == 1


def test_the_frozen_file_of_version_1():
    callbacks = load_callbacks(Path(__file__).with_name("version_1.keras"))
    assert [type(callback) for callback in callbacks] == list(every_argument.ARGUMENTS)
    assert callbacks[0].metrics_format == "{name}={value:.2f}"
    assert callbacks[0].metrics == ["loss", "précision [損失]*"]
    assert (callbacks[1].every, callbacks[1].time_limit) == (7, "4h")
    assert (callbacks[2].log_dir, callbacks[2].every) == ("logs/é [1]*", "5m")


def test_options_go_to_keras(model, path):
    save_model(model, path, TQDMProgressBar())
    loaded, (_,) = load_model(path, compile=False)
    assert getattr(loaded, "optimizer", None) is None


def test_attaching_to_a_checkpoint(path):
    fit(tiny_model(), [keras.callbacks.ModelCheckpoint(str(path))], verbose=0)
    assert load_model(path)[1] == []
    weights = members(path)["model.weights.h5"]
    attach_callbacks(path, [TrainingReport(logger="secret"), TQDMProgressBar()])
    attach_callbacks(path, [TrainingReport(5), EventSummaryWriter("logs")])
    expected = [TQDMProgressBar(), TrainingReport(5), EventSummaryWriter("logs")]
    assert described(load_model(path)[1]) == described(expected)
    assert members(path)["model.weights.h5"] == weights
    assert b"secret" not in path.read_bytes()


def test_a_file_that_was_zipped_again_keeps_its_callbacks(model, path):
    save_model(model, path, [TQDMProgressBar()])
    contents = members(path)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in sorted(contents):
            archive.writestr(name, contents[name])
    attach_callbacks(path, [TrainingReport()])
    assert described(load_model(path)[1]) == described([TQDMProgressBar(), TrainingReport()])


def test_callbacks_load_without_the_weights(model, path):
    save_model(model, path, [TQDMProgressBar()])
    path.write_bytes(path.read_bytes().replace(b"HDF", b"???"))
    assert len(load_callbacks(path)) == 1
    damaged = path.read_bytes()
    with pytest.raises(ValueError, match=r"not a whole \.keras file: Bad CRC"):
        attach_callbacks(path, [])
    assert path.read_bytes() == damaged


@pytest.mark.parametrize(
    "name",
    ["new/a b/é 模型 [1]*?{x}%s.keras", "back\\slash/m.keras", "~/m.keras", "x" * 249 + ".keras"],
    ids=["odd", "backslash", "home", "long"],
)
def test_odd_paths_with_assets(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    model = keras.Sequential([keras.Input((3,)), WithAsset()])
    model.layers[0].text = "learnt"
    save_model(model, name, [TQDMProgressBar()])
    attach_callbacks(name, [TrainingReport()])
    loaded, callbacks = load_model(name, {"WithAsset": WithAsset})
    assert (loaded.layers[0].text, len(callbacks)) == ("learnt", 2)
    files = [file for file in tmp_path.rglob("*") if file.is_file()]
    assert files == [tmp_path / name.removeprefix("~/")]


def test_a_url(model):
    url = "memory://saved models/model.keras"
    save_model(model, url, [TQDMProgressBar()])
    attach_callbacks(url, [TrainingReport()])
    loaded, callbacks = load_model(url)
    np.testing.assert_equal(loaded.get_weights(), model.get_weights())
    assert len(callbacks) == len(load_callbacks(url)) == 2
    fsspec.filesystem("memory").rm(url)


def test_a_link_stays_a_link_and_the_mode_stays(model, path, tmp_path):
    path.touch(0o600)
    (link := tmp_path / "latest.keras").symlink_to(path)
    save_model(model, link, [TQDMProgressBar()])
    assert link.is_symlink()
    assert (len(load_callbacks(path)), path.stat().st_mode & 0o777) == (1, 0o600)


@contextmanager
def room_for(size):
    """No file can grow past `size` bytes."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_a_full_disk_at_any_point_leaves_the_earlier_file(path):
    # Small weights, whose writes HDF5 puts off until it can only crash if they fail.
    model = keras.Sequential([keras.Input((30,)), *(keras.layers.Dense(30) for _ in range(8))])
    save_model(model, path, [TQDMProgressBar()])
    earlier = path.read_bytes()
    for size in [*range(0, len(earlier), 3000), len(earlier) - 100]:
        for write in (partial(save_model, model), attach_callbacks):
            with pytest.raises(OSError, match="nothing was saved") as raised, room_for(size):
                write(path, [TQDMProgressBar()])
            assert (raised.value.errno, raised.value.filename) == (errno.EFBIG, str(path))
            assert path.read_bytes() == earlier
            assert list(path.parent.iterdir()) == [path]


def test_ctrl_c_in_mid_save_leaves_the_earlier_file(path):
    model = tiny_model()
    save_model(model, path, [TQDMProgressBar()])
    earlier = path.read_bytes()
    model.layers[-1].save_own_variables = lambda _: signal.default_int_handler(signal.SIGINT, None)
    with pytest.raises(KeyboardInterrupt):
        save_model(model, path, [])
    assert (path.read_bytes(), list(path.parent.iterdir())) == (earlier, [path])


def test_what_a_killed_save_left_goes_once_it_is_a_day_old(model, path, tmp_path):
    old, recent = (tmp_path / f".tensorflow-progress-saving-{name}" for name in "ab")
    for folder in (old, recent):
        folder.mkdir()
        (folder / "new").touch()
    os.utime(old, (0, 0))
    save_model(model, path, [])
    assert set(tmp_path.iterdir()) == {recent, path}


def test_memory_does_not_grow_with_the_weights(wide_model, path):
    tracemalloc.start()
    save_model(wide_model, path, [TQDMProgressBar()])
    attach_callbacks(path, [TrainingReport()])
    load_callbacks(path)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < path.stat().st_size / 3


def test_a_model_with_no_weights_yet_gets_a_warning(path):
    with pytest.warns(UserWarning, match="not built"):
        save_model(keras.Sequential([keras.layers.Dense(1)]), path, [])


def test_errors_name_the_cause(model, path, tmp_path):
    with pytest.raises(ValueError, match=r"must end in \.keras; got 'model\.h5'"):
        save_model(model, "model.h5", [])
    with pytest.raises(TypeError, match="Model; got a str"):
        save_model("model.keras", model, [])
    for read in (load_model, load_callbacks, lambda missing: attach_callbacks(missing, [])):
        with pytest.raises(FileNotFoundError, match="missing"):
            read(tmp_path / "missing" / "model.keras")
    assert list(tmp_path.iterdir()) == []
    path.mkdir()
    with pytest.raises(IsADirectoryError, match=r"model\.keras"):
        save_model(model, path, [])
