"""Our logs in other people's readers, a real TensorBoard above all; and their logs in ours."""

import contextlib
import json
import os
import re
import subprocess
import sys
from http.client import HTTPConnection
from importlib.metadata import version
from urllib.parse import urlencode

import numpy as np
import pytest

from tensorflow_progress import EventSummaryWriter, EventWriter, read_scalars
from tensorflow_progress.framework.keras_package import KERAS_3, keras
from tests.support.event_files import wait_until
from tests.support.models import arrays, fit, tiny_model

ODD_TAG = "précision 损失/[0]*"


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("logs")
    callbacks = [EventSummaryWriter(folder, every=1)]
    history = fit(tiny_model(), callbacks, epochs=2, validation_data=arrays(2), verbose=0).history
    with EventWriter(folder / "by hand") as writer:
        writer.add_series(ODD_TAG, [0.5, -2, 1e30], [0, 1, 2**40])
    return folder, history


@contextlib.contextmanager
def tensorboard(folder, fast, output):
    """A server on 127.0.0.1, and a function that asks it for JSON."""
    if version("tensorboard").startswith("2.15."):
        pytest.importorskip("pkg_resources", reason="this server needs an older setuptools")
    command = [sys.executable, "-m", "tensorboard.main", "--logdir", folder, "--load_fast", fast]
    command += ["--host", "127.0.0.1", "--port", "0", "--reload_interval", "1"]
    # The data server that it starts listens on 127.0.0.1 too.
    command += ["--extra_data_server_flags=--host=127.0.0.1"]
    environment = os.environ | {"no_proxy": "localhost,127.0.0.1"}
    with output.open("w") as file:
        server = subprocess.Popen(command, stdout=file, stderr=file, env=environment)

    def address():
        assert server.poll() is None, output.read_text()
        return re.search(r"http://(127\.0\.0\.1:\d+)/", output.read_text())

    def ask(route, **query):
        with contextlib.closing(HTTPConnection(host, timeout=60)) as connection:
            connection.request("GET", f"/data/{route}?{urlencode(query)}")
            response = connection.getresponse()
            return json.load(response) if response.status == 200 else None

    try:
        host = wait_until(address)[1]
        yield ask
    finally:
        server.terminate()
        server.wait()


@pytest.mark.parametrize("fast", ["true", "false"])
def test_tensorboard_serves_every_point_of_a_fit(logs, tmp_path, fast):
    folder, history = logs
    expected = {
        (name, tag): np.transpose([series.wall_times, series.steps, series.values]).tolist()
        for name, run in read_scalars(folder).items()
        for tag, series in run.items()
    }
    with tensorboard(folder, fast, tmp_path / "output") as ask:

        def scalars():
            runs = ask("plugin/scalars/tags")
            keys = [(run, tag) for run, tags in runs.items() for tag in tags]
            return {key: ask("plugin/scalars/scalars", run=key[0], tag=key[1]) for key in keys}

        def records():
            return ask("plugin/text/text", run="train", tag="progress/run", markdown="false") or []

        wait_until(lambda: len(records()) == 2 and scalars().keys() == expected.keys())
        wait_until(
            lambda: all(points[-1] == expected[key][-1] for key, points in scalars().items())
        )
        served, texts = scalars(), records()
        assert ("Grpc" in ask("environment")["debug"]["data_provider"]) == (fast == "true")

    for key, points in expected.items():
        # TensorBoard keeps only the last of the points that a tag has at one step.
        assert list({point[1]: point for point in served[key]}.values()) == list(
            {point[1]: point for point in points}.values()
        )
    assert [point[1] for point in served["train", "batch_loss"]] == list(range(1, 21))
    for run, name in [("train", "loss"), ("validation", "val_loss")]:
        assert [point[2] for point in served[run, "epoch_loss"]] == pytest.approx(history[name])
    assert ["start" in texts[0]["text"], "finished" in texts[1]["text"]] == [True, True]


@pytest.mark.parametrize("fast", ["true", "false"])
def test_the_hparams_page_has_a_row_a_run_with_both_of_its_losses(tmp_path, fast):
    expected = {}
    for name, rate in {"slow": 0.001, "quick": 0.01}.items():
        hparams = {"lr": rate, "name": ODD_TAG, "on": True, "sizes": [8, 4]}
        log = EventSummaryWriter(tmp_path / "logs" / name, hparams=hparams)
        last = fit(tiny_model(), [log], validation_data=arrays(2), verbose=0).history
        losses = {"train": last["loss"][0], "validation": last["val_loss"][0]}
        expected[name] = hparams | {"sizes": "[8, 4]"}, pytest.approx(losses)
    request = json.dumps({"allowedStatuses": ["STATUS_UNKNOWN"], "sliceSize": 10})

    def rows():
        page = ask("plugin/hparams/session_groups", request=request) or {}
        return {
            group["name"]: (
                group["hparams"],
                {
                    metric["name"]["group"]: metric["value"]
                    for metric in group["metricValues"]
                    if metric["name"]["tag"] == "epoch_loss"
                },
            )
            for group in page.get("sessionGroups", ())
        }

    with tensorboard(tmp_path / "logs", fast, tmp_path / "output") as ask:
        wait_until(lambda: [len(losses) for _, losses in rows().values()] == [2, 2])
        assert rows() == expected
        assert ask("plugins_listing")["hparams"]["enabled"]


def test_summary_iterator_reads_our_log(logs):
    tf = pytest.importorskip("tensorflow")
    folder, history = logs
    (path,) = (folder / "train").iterdir()
    events = tf.compat.v1.train.summary_iterator(str(path))
    values = [value for event in events for value in event.summary.value]
    losses = [value.simple_value for value in values if value.tag == "epoch_loss"]
    assert losses == pytest.approx(history["loss"])


def test_tbparse_reads_our_log(logs):
    tbparse = pytest.importorskip("tbparse")
    folder, history = logs
    frame = tbparse.SummaryReader(str(folder / "train")).scalars
    assert frame[frame.tag == "epoch_loss"].value.tolist() == pytest.approx(history["loss"])


def test_we_read_what_tensorflow_writes(tmp_path):
    tf = pytest.importorskip("tensorflow")
    writer = tf.summary.create_file_writer(str(tmp_path))
    with writer.as_default():
        for step in range(150):
            tf.summary.scalar("loss", step / 4, step)
        tf.summary.histogram("weights", [1.0], 0)
        tf.summary.text("note", "1", 0)
    writer.close()
    run = read_scalars(tmp_path)["."]
    assert list(run) == ["loss"]
    assert (run["loss"].values * 4).tolist() == run["loss"].steps.tolist() == list(range(150))


@pytest.mark.filterwarnings("error::UserWarning")
def test_the_writer_takes_the_frameworks_tensors_and_variables(tmp_path):
    if KERAS_3:
        tensor, variable = keras.ops.convert_to_tensor, keras.Variable
    else:
        tensor, variable = keras.backend.constant, keras.backend.variable
    values = [tensor(1.5, dtype=dtype) for dtype in ("float32", "float16", "bfloat16")]
    weight = variable(np.float32(1.5))
    values += [tensor([1.5]), weight, weight * 1]  # Under torch, the last needs a gradient.
    steps = [tensor(7, dtype="int32"), keras.optimizers.SGD().iterations]
    steps[1].assign(7)
    with EventWriter(tmp_path) as writer:
        for value in values:
            for step in steps:
                writer.add_scalar("x", value, step)
        writer.add_series("x", tensor([1.5] * 2, dtype="bfloat16"), tensor([7] * 2, dtype="int32"))
        with pytest.raises(ValueError, match=r"has shape \(2,\)"):
            writer.add_scalar("x", tensor([1.0, 2.0]), 0)
    series = read_scalars(tmp_path)["."]["x"]
    assert (series.steps.tolist(), series.values.tolist()) == ([7] * 14, [1.5] * 14)
