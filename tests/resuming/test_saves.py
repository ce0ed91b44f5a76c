"""When checkpoints are written, what they cost, and stores that fail or hang."""

import errno
import threading
import time
import tracemalloc

import fsspec
import numpy as np
import pytest

from tensorflow_progress import resumable, saved_epoch
from tensorflow_progress.framework.keras_package import keras
from tensorflow_progress.framework.training_variables import training_variables
from tensorflow_progress.resuming.checkpoints import Checkpoints
from tensorflow_progress.resuming.saver import Saver
from tests.support.event_files import wait_until
from tests.support.models import fit, hooks, tiny_model
from tests.support.s3 import ignore_aws_settings

is_affordable = Saver.is_affordable


@pytest.fixture(params=["memory", "s3"])
def url(request, tmp_path, monkeypatch):
    if request.param == "memory":
        yield f"memory://{tmp_path}"
        return
    server = pytest.importorskip("moto.server").ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    ignore_aws_settings(monkeypatch)
    server.start()
    endpoint = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    options = {"key": "dummy", "secret": "dummy", "endpoint_url": endpoint}
    monkeypatch.setitem(fsspec.config.conf, "s3", options)
    fsspec.filesystem("s3").mkdir("bucket")
    yield "s3://bucket/my run [1]/"
    server.stop()


def test_a_url(url):
    assert saved_epoch(url) == 0
    first = fit(tiny_model(), resumable(url, []), epochs=3, verbose=0).history["loss"]
    assert fit(tiny_model(), resumable(url, []), epochs=4, verbose=0).history["loss"][:3] == first
    store = fsspec.url_to_fs(url)[0]
    assert [path[-21:] for path in store.find(url)] == [f"checkpoint-00000{n}.zip" for n in (3, 4)]


@pytest.mark.parametrize(("epoch_seconds", "saves"), [(0.1, range(4, 7)), (200, [1000])])
def test_saving_takes_at_most_two_percent(clock, monkeypatch, epoch_seconds, saves):
    monkeypatch.setattr(time, "thread_time", clock)
    saver, began, count = Saver("here", clock), clock(), 0

    def copy():
        clock.advance(0.1)
        return lambda: clock.advance(0.2)

    for epoch in range(1000):
        clock.advance(epoch_seconds)
        if (is_affordable(saver) or epoch == 999) and saver.reserve(10):
            saver.save(copy)
            count += saver.flush(10)
    saver.close()
    assert count in saves and 0.3 * count <= 0.02 * (clock() - began)


def test_a_failed_save_is_reported_once_and_tried_again(tmp_path, monkeypatch, capsys):
    write, disk = Checkpoints.write, {"full": True}

    def write_unless_full(*arguments):
        if disk["full"]:
            raise OSError(errno.ENOSPC, "No space left on device")
        write(*arguments)

    def make_room(self, epoch, logs=None):
        if epoch == 3:
            disk["full"] = False
            wait_until(lambda: saved_epoch(tmp_path) == 3)

    monkeypatch.setattr(Checkpoints, "write", write_unless_full)
    fit(tiny_model(), resumable(tmp_path, [hooks(on_epoch_begin=make_room)]), epochs=5, verbose=0)
    said = capsys.readouterr().err
    assert said.count("No space left") == said.count("are being saved") == 1
    assert saved_epoch(tmp_path) == 5
    disk["full"] = True  # With nothing saved, a job does not leave at its time limit.
    callbacks = resumable(tmp_path / "new", [], time_limit=0.001)
    assert fit(tiny_model(), callbacks, epochs=2, verbose=0).epoch == [0, 1]
    assert "the last checkpoint was not saved" in capsys.readouterr().err


def test_training_goes_on_while_a_store_hangs_with_one_copy_in_memory(tmp_path, monkeypatch):
    write, answers, peaks = Checkpoints.write, threading.Event(), []
    monkeypatch.setattr(Checkpoints, "write", lambda *given: answers.wait(60) and write(*given))
    monkeypatch.setattr(Saver, "is_affordable", lambda _: True)
    model = keras.Sequential([keras.Input((1000,)), *(keras.layers.Dense(1000) for _ in range(4))])
    model.compile("sgd", "mse")

    def watch(self, epoch, logs=None):
        if epoch == 0:
            tracemalloc.start()
        if epoch == 5:
            peaks.append(saved_epoch(tmp_path))
            answers.set()

    data = np.ones((2, 1000), "float32")
    callbacks = resumable(tmp_path, [hooks(on_epoch_end=watch)])
    try:
        model.fit(data, data, epochs=6, verbose=0, callbacks=callbacks)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (peaks, saved_epoch(tmp_path)) == ([0], 6)
    assert peak < 1.4 * sum(4 * np.prod(one.shape) for one in training_variables(model))
