import copy
import json
import pickle
import zipfile

import numpy as np
import pytest

from tensorflow_progress import Alerts, TrainingReport, load_model, save_model
from tensorflow_progress.alerts.targets import VARIABLE
from tensorflow_progress.framework.keras_package import keras
from tests.support.alert_servers import SECRET, Inbox, webhook

X = np.ones((32, 2), "float32")


@pytest.fixture
def model():
    model = keras.Sequential([keras.Input((2,)), keras.layers.Dense(1)])
    model.compile("sgd", "mse")
    return model


def fit(model, *callbacks, y=X[:, :1], epochs=2):
    model.fit(X, y, batch_size=8, epochs=epochs, verbose=0, callbacks=list(callbacks))


def test_each_fit_ends_with_one_message_and_evaluate_with_none(model):
    alerts = Alerts(inbox := Inbox(), name="baseline")
    fit(model, alerts)
    model.evaluate(X, X[:, :1], verbose=0, callbacks=[alerts])
    fit(model, alerts, y=X[:, :1] * np.nan)
    first = inbox.wait(3)[0]
    assert inbox.news == ["finished", "loss went NaN at step 9", "finished"]
    assert first.startswith("baseline on ")
    assert "\n2/2 epochs (100%), best loss " in first


def test_a_crash(model):
    inbox = Inbox()
    crash = keras.callbacks.LambdaCallback(on_epoch_end=lambda epoch, logs: 1 / (epoch - 1))
    try:
        fit(model, Alerts(inbox), crash)
    except ZeroDivisionError:
        assert "failed\nZeroDivisionError: division by zero\n" in inbox.wait()[0]
    assert inbox.news == ["failed"]


def test_a_crash_before_the_first_epoch(model):
    inbox = Inbox()
    crash = keras.callbacks.LambdaCallback(on_train_begin=lambda logs: 1 / 0)
    try:
        fit(model, Alerts(inbox), crash)
    except ZeroDivisionError:
        assert "failed\nZeroDivisionError: division by zero\n" in inbox.wait()[0]
    assert inbox.news == ["failed"]


def test_the_reports_time_limit_holds_for_alerts(model):
    fit(model, Alerts(inbox := Inbox()), TrainingReport(time_limit=0.001), epochs=3)
    inbox.wait(2)
    assert inbox.news == ["will miss its time limit", "finished"]


def test_a_url_is_never_saved_and_a_loaded_callback_reads_the_variable(
    model, tmp_path, monkeypatch
):
    path = tmp_path / "model.keras"
    with webhook() as theirs, webhook() as mine:
        alerts = Alerts(theirs.url, name="baseline", every="1h")
        fit(model, copy.deepcopy(alerts))
        save_model(model, path, [alerts])
        with zipfile.ZipFile(path) as archive:
            saved = b"".join(map(archive.read, archive.namelist())) + pickle.dumps(alerts)
        shown = repr([alerts, vars(alerts), keras.utils.serialize_keras_object(alerts)])
        assert SECRET.encode() not in saved + shown.encode()

        monkeypatch.setenv(VARIABLE, mine.url)
        model, (loaded,) = load_model(path)
        assert loaded.get_config() == {"name": "baseline", "every": "1h", "time_limit": None}
        fit(model, loaded)
        assert len(mine.wait()) == len(theirs.wait()) == 1


@pytest.mark.parametrize("key", ["targets", "_targets", "args"])
def test_a_config_cannot_name_a_target(key):
    with webhook() as hook, pytest.raises(TypeError, match="unexpected keyword") as caught:
        Alerts.from_config({key: [hook.url]})
    assert SECRET not in str(caught.value)


def test_a_subclass_does_not_put_its_url_in_a_config():
    class Mine(Alerts):
        def __init__(self, url):
            super().__init__(url)

    with webhook() as hook:
        assert SECRET not in json.dumps(Mine(hook.url).get_config())
