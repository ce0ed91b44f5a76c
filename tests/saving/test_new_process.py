"""Three of six epochs here, and the rest in a new process."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from click.testing import CliRunner

from tensorflow_progress import (
    EventSummaryWriter,
    TQDMProgressBar,
    read_scalars,
    save_model,
    summarize,
)
from tensorflow_progress.cli import main
from tensorflow_progress.framework.keras_package import keras
from tests.support import every_argument
from tests.support.models import fit, tiny_model


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("resumed")
    model = tiny_model(optimizer="adam")
    callbacks = [TQDMProgressBar(), EventSummaryWriter(folder / "logs", every=1)]
    fit(model, callbacks, epochs=3, shuffle=False)
    save_model(model, folder / "model.keras", callbacks)
    saved, saved_weights = (folder / "model.keras").read_bytes(), model.get_weights()
    serialized = keras.saving.serialize_keras_object(every_argument.callbacks())
    (folder / "serialized.json").write_text(json.dumps(serialized))
    process = subprocess.run(
        [sys.executable, "-m", "tests.support.new_process", keras.__name__],
        cwd=folder,
        env={**os.environ, "PYTHONPATH": str(Path(__file__).parents[2])},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert process.returncode == -signal.SIGKILL, process.stderr
    fit(model, [], initial_epoch=3, epochs=6, shuffle=False, verbose=0)
    return SimpleNamespace(
        **json.loads((folder / "seen.json").read_text()),
        folder=folder,
        bar=process.stderr,
        saved=saved,
        saved_weights=saved_weights,
        unbroken_weights=model.get_weights(),
    )


def test_plain_keras_opens_the_file_without_this_package(run):
    assert not run.plain_load_needs_us
    assert run.plain_weights == [weight.tolist() for weight in run.saved_weights]


def test_every_argument_comes_through_json_after_one_import(run):
    assert run.configs == {kind.__name__: given for kind, given in every_argument.ARGUMENTS.items()}


def test_the_bar_starts_at_three_of_six(run):
    assert run.starts == [3, 4, 5]
    assert "0/6" not in run.bar
    assert run.bar.index("Epoch 4/6") < run.bar.index("6/6")
    assert "Best epoch" in run.bar and "since" not in run.bar


def test_training_goes_on_as_if_unbroken(run):
    for resumed, unbroken in zip(run.weights, run.unbroken_weights, strict=True):
        np.testing.assert_allclose(resumed, unbroken, rtol=1e-5)


def test_the_log_is_one_curve_and_one_finished_run(run):
    curves = read_scalars(run.folder / "logs")["train"]
    assert curves["batch_loss"].steps.tolist() == list(range(1, 61))
    assert curves["epoch_loss"].steps.tolist() == list(range(6))
    (summary,) = summarize(run.folder / "logs")
    assert (summary.state, summary.completed_epochs, summary.total_epochs) == ("finished", 6, 6)
    status = CliRunner().invoke(main, ["status", str(run.folder / "logs")]).output
    assert "finished" in status
    assert "6/6" in status


def test_a_kill_in_mid_save_leaves_the_earlier_file(run):
    assert (run.folder / "model.keras").read_bytes() == run.saved
    assert [path.name for path in run.folder.rglob("*.keras")] == ["model.keras"]
