"""Hyperparameters from `fit` and from KerasTuner, as `compare` reads them."""

import json

import numpy as np
import pytest
from typeguard import TypeCheckError

from tensorflow_progress import EventSummaryWriter, Monitor, summarize
from tensorflow_progress.framework.keras_package import KERAS_3, keras
from tests.support.command_line import output
from tests.support.models import arrays, fit, tiny_model


def compared(*args):
    return json.loads(output("compare", *args, "--by", "val_loss", "--json"))


def test_fits_in_one_folder_each_keep_their_own_hparams(tmp_path):
    given = [{"seed": 2**60 + 1, "sizes": [8, 4], "clip": None}, None, {"lr": 1.0}]
    expected = {}
    for number, hparams in enumerate(given, 1):
        log = EventSummaryWriter(tmp_path / "logs", hparams=hparams)
        history = fit(tiny_model(), [log], epochs=2, validation_data=arrays(2), verbose=0).history
        expected[f"logs#{number}"] = pytest.approx(min(history["val_loss"])), hparams or {}
    found = compared(tmp_path / "logs")
    assert {row["run"]: (row["value"], row["hparams"]) for row in found} == expected


def test_a_config_holds_plain_hparams_and_one_without_any_still_opens():
    config = EventSummaryWriter("logs", hparams={"sgd": {"lr": np.float64(0.5)}}).get_config()
    assert EventSummaryWriter.from_config(json.loads(json.dumps(config))).hparams == {"sgd/lr": 0.5}
    assert EventSummaryWriter.from_config({"log_dir": "logs", "every": 1}).hparams is None


def test_a_monitor_takes_them_too(tmp_path):
    with Monitor(steps=1, bar=False, log_dir=tmp_path, hparams={"lr": 0.5}) as monitor:
        monitor.step({"loss": 1.0})
    assert [run.hparams for run in summarize(tmp_path)] == [{"lr": 0.5}]
    with pytest.raises(ValueError, match="log_dir"):
        Monitor(hparams={"lr": 0.5})
    with pytest.raises(TypeCheckError, match="hparams"):
        EventSummaryWriter(tmp_path, hparams=[0.5])


@pytest.fixture
def keras_tuner():
    if not KERAS_3:
        pytest.skip("KerasTuner builds on the Keras 3 that is installed beside tf-keras")
    return pytest.importorskip("keras_tuner")


def build(hp):
    model = keras.Sequential([keras.Input(arrays(1)[0].shape[1:]), keras.layers.Dense(1)])
    model.compile(keras.optimizers.SGD(hp.Choice("lr", [0.001, 0.01])), "mse")
    return model


def test_each_trial_of_keras_tuner_is_a_run_laid_out_as_keras_does(tmp_path, keras_tuner):
    tuner = keras_tuner.GridSearch(build, "val_loss", executions_per_trial=2, directory=tmp_path)
    ours = EventSummaryWriter(tmp_path / "ours", hparams={"data": "tiny"})
    callbacks = [ours, keras.callbacks.TensorBoard(tmp_path / "theirs")]
    with_theirs = keras.backend.backend() == "tensorflow"
    options = {"epochs": 2, "validation_data": arrays(2), "verbose": 0}
    tuner.search(*arrays(2), callbacks=callbacks[: 1 + with_theirs], **options)

    means = compared(tmp_path / "ours", "--over", "execution")
    assert [(row["runs"][0].split("/")[0], row["value"], row["hparams"]) for row in means] == [
        (
            trial.trial_id,
            pytest.approx(trial.score),
            {"data": "tiny", **trial.hyperparameters.values},
        )
        for trial in tuner.oracle.get_best_trials(2)
    ]
    assert ours.log_dir == str(tmp_path / "ours")
    if with_theirs:
        found = [
            [
                (row["run"], row["value"], row["state"], row["hparams"]["lr"])
                for row in compared(path)
            ]
            for path in (tmp_path / "ours", tmp_path / "theirs")
        ]
        assert found[0] == found[1]
        assert len(found[0]) == 4


@pytest.mark.parametrize(("folder", "run"), [("", "{}/execution0"), ("trial_{}", "trial_{}")])
def test_a_run_trial_of_the_users_own(tmp_path, keras_tuner, folder, run):
    class Tuner(keras_tuner.GridSearch):
        def run_trial(self, trial):
            log = EventSummaryWriter(tmp_path / "logs" / folder.format(trial.trial_id))
            return build(trial.hyperparameters).fit(*arrays(2), verbose=0, callbacks=[log])

    tuner = Tuner(build, "loss", directory=tmp_path)
    tuner.search()
    assert {one.run: one.hparams for one in summarize(tmp_path / "logs")} == {
        run.format(name): trial.hyperparameters.values
        for name, trial in tuner.oracle.trials.items()
    }
