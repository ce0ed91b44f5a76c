"""The callbacks' configs and copies."""

import copy
import inspect
import json
import logging
import pickle
from pathlib import Path

import numpy as np
import pytest

from tensorflow_progress import (
    EventSummaryWriter,
    Progress,
    TQDMProgressBar,
    TrainingReport,
    summarize,
)
from tensorflow_progress.framework.keras_package import KERAS_3, keras
from tests.support import every_argument
from tests.support.models import BATCH, arrays, fit, tiny_model
from tests.support.saved_files import described


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def through_json(callback):
    text = json.dumps(keras.saving.serialize_keras_object(callback))
    return keras.saving.deserialize_keras_object(json.loads(text))


@pytest.mark.parametrize(("kind", "arguments"), every_argument.ARGUMENTS.items())
def test_the_config_is_the_constructors_arguments(kind, arguments):
    parameters = inspect.signature(kind).parameters
    assert list(arguments) == list(parameters)
    assert all(arguments[name] != parameters[name].default for name in parameters)
    assert through_json(kind(**arguments)).get_config() == arguments
    assert keras.saving.get_registered_name(kind) == f"tensorflow_progress>{kind.__name__}"


def test_arguments_that_json_lacks_are_kept_in_a_form_that_it_has():
    report = TrainingReport(np.int64(5), logger=logging.getLogger("train"), metrics=("loss",))
    writer = EventSummaryWriter(Path("logs"), np.int32(2))
    assert described(map(through_json, [report, writer])) == described(
        [TrainingReport(5, logger="train", metrics=["loss"]), EventSummaryWriter("logs", 2)]
    )


class Prefixed(TQDMProgressBar):
    def __init__(self, prefix="x", **options):
        super().__init__(update_per_second=2, **options)
        self.prefix = prefix


class PassingOn(TrainingReport):
    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)


def test_a_subclass_keeps_the_arguments_of_its_own_constructor():
    bar = Prefixed.from_config(copy.deepcopy(Prefixed("y", metrics=("loss",))).get_config())
    assert (bar.prefix, bar.metrics, bar.update_per_second) == ("y", ["loss"], 2)
    assert PassingOn(5, logger=logging.getLogger("a")).get_config() == {"every": 5, "logger": "a"}


def test_copies_before_during_and_after_a_fit_have_the_settings_and_work():
    callbacks, copies = [TQDMProgressBar(), TrainingReport(measure_input=True)], []
    callbacks.append(EventSummaryWriter("logs"))

    def take_copies(*_):
        copies.extend([copy.deepcopy(callbacks), pickle.loads(pickle.dumps(callbacks))])

    model = tiny_model()
    take_copies()
    fit(model, [*callbacks, keras.callbacks.LambdaCallback(on_epoch_end=take_copies)])
    take_copies()
    assert [callback.progress.outcome for callback in callbacks] == ["finished"] * 3
    assert len(copies) == 6
    for copied in copies:
        assert described(copied) == described(callbacks)
        assert [(c.model, c.progress) for c in copied] == [(None, Progress())] * 3
    fit(model, copies[3], epochs=2)
    assert [callback.progress.completed_epochs for callback in copies[3]] == [2] * 3


@pytest.mark.skipif(not KERAS_3, reason="KerasTuner builds on Keras 3 where that is installed")
def test_a_keras_tuner_search(capsys):
    keras_tuner = pytest.importorskip("keras_tuner")

    def build(choices):
        return tiny_model(optimizer=keras.optimizers.SGD(choices.Choice("rate", [0.1, 0.01])))

    callbacks = [TQDMProgressBar(), TrainingReport(), EventSummaryWriter("logs")]
    fit(tiny_model(), callbacks)  # KerasTuner copies callbacks that have been used.
    capsys.readouterr()
    tuner = keras_tuner.GridSearch(build, objective="loss", max_retries_per_trial=0)
    tuner.search(*arrays(), batch_size=BATCH, epochs=3, verbose=0, callbacks=callbacks)
    assert [trial.status for trial in tuner.oracle.trials.values()] == ["COMPLETED"] * 2
    assert capsys.readouterr().err.count("Epoch 3/3") == 2
    trials = [run for run in summarize("logs") if run.run != "."]
    assert [(trial.state, trial.completed_epochs) for trial in trials] == [("finished", 3)] * 2
