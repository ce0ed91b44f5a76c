"""Summaries of logs with a run record."""

import math

import pytest
from pytest import approx

from tensorflow_progress.events.run_record import ELAPSED_TAG, ETA_TAG, RunEnd, RunStart
from tensorflow_progress.runs import RunRecordWarning
from tests.support.run_logs import HOUR, T0, Log, keras_fit, only, own_fit


def test_a_live_run_needs_no_arguments(tmp_path):
    own_fit(tmp_path, until=2.5)
    run = only(tmp_path, at=255)
    assert (run.state, run.completed_epochs, run.total_epochs, run.step) == ("running", 2, 6, 250)
    assert (run.elapsed_seconds, run.eta_seconds, run.finish_time) == (250, 345, T0 + 600)
    rows = [(one.number, one.complete, one.seconds) for one in run.epochs]
    assert rows == [(1, True, 100), (2, True, 100), (3, False, 50)]
    assert run.latest == {"loss": approx(1 / 3), "val_loss": 1}
    assert run.best["loss"][:2] == (0.5, 2)


def test_the_logged_estimate_counts_down_but_not_to_zero(tmp_path):
    own_fit(tmp_path, until=5.5).add(550, 550, {ETA_TAG: 20})
    assert [only(tmp_path, at).eta_seconds for at in (550, 560, 590)] == [20, 10, 1]


def test_the_first_epoch_has_an_estimate(tmp_path):
    own_fit(tmp_path, until=0.2)
    run = only(tmp_path, at=20)
    assert (run.completed_epochs, run.eta_seconds, run.latest) == (0, 580, {"loss": 1})


def test_a_run_that_has_only_begun(tmp_path):
    Log(tmp_path / "train").record(0, 0, RunStart(6, 100))
    run = only(tmp_path, at=5)
    assert (run.state, run.completed_epochs, run.eta_seconds, run.epochs) == (
        "running",
        0,
        None,
        (),
    )


def test_the_users_total_overrides_the_plan(tmp_path):
    own_fit(tmp_path, until=2.5)
    assert only(tmp_path, at=250, epochs=10).eta_seconds == 750
    assert only(tmp_path, at=250, steps=1000).eta_seconds == 750
    assert only(tmp_path, at=250, epochs=2).state == "finished"


def test_a_killed_run_stalls(tmp_path):
    own_fit(tmp_path, until=2.5)
    run = only(tmp_path, at=300)
    assert (run.state, run.eta_seconds, run.finish_time) == ("stalled", 350, None)


@pytest.mark.parametrize(
    ("until", "outcome", "state", "eta"),
    [
        (6, "finished", "finished", 0),
        (6, "stopped", "finished", 0),
        (4, "stopped", "stopped early", None),
        (2.5, "interrupted", "stopped early", None),
        (2.5, "failed", "stopped early", None),
    ],
)
def test_endings(tmp_path, until, outcome, state, eta):
    own_fit(tmp_path, until, outcome=outcome)
    run = only(tmp_path)
    assert (run.state, run.outcome, run.eta_seconds) == (state, outcome, eta)
    assert (run.completed_epochs, run.finish_time) == (int(until), T0 + until * 100)


@pytest.mark.parametrize(
    "first_fit",
    [
        {"until": 3, "total": 3, "outcome": "finished"},
        {"until": 3},
        {"until": 4.5, "loss": lambda epoch: math.nan if epoch >= 3 else 1},
    ],
)
def test_a_resumed_run_is_one_run(tmp_path, first_fit):
    own_fit(tmp_path, **first_fit)
    own_fit(tmp_path, until=6, first=3, began=10 * HOUR, outcome="finished", pid=2)
    run = only(tmp_path)
    assert (run.state, run.completed_epochs, run.total_epochs) == ("finished", 6, 6)
    assert (run.start_time, run.elapsed_seconds, run.loss_went_nan) == (T0, 600, False)
    assert [one.seconds for one in run.epochs] == [100] * 6


@pytest.mark.parametrize("began", [5, 600, HOUR], ids=["side by side", "at once", "later"])
def test_a_second_run_replaces_the_first(tmp_path, began):
    own_fit(tmp_path, until=6, outcome="finished", loss=lambda epoch: 0)
    own_fit(tmp_path, until=1.5, total=4, began=began, pid=2 if began < 600 else 1)
    run = only(tmp_path, at=began + 150)
    assert (run.state, run.completed_epochs, run.total_epochs) == ("running", 1, 4)
    assert (run.start_time, run.elapsed_seconds, run.best["val_loss"].value) == (T0 + began, 150, 2)


def test_the_clock_set_back(tmp_path):
    own_fit(tmp_path, until=2.5).add(260 - HOUR, 260, {ELAPSED_TAG: 260, ETA_TAG: 340})
    run = only(tmp_path, at=260 - HOUR)
    assert (run.state, run.elapsed_seconds, run.eta_seconds) == ("running", 260, 340)
    assert only(tmp_path, at=360 - HOUR).state == "stalled"


def test_a_run_that_ends_after_the_clock_was_set_back_keeps_its_validation(tmp_path):
    own_fit(tmp_path, until=2, total=2).record(201 - HOUR, 200, RunEnd("finished", 2, 200))
    run = only(tmp_path)
    assert (run.state, run.elapsed_seconds, run.latest["val_loss"]) == ("finished", 200, 1)


def test_a_run_that_goes_on_in_a_new_file_on_an_object_store(tmp_path):
    own_fit(tmp_path, until=2.5, began=0.25)
    Log(tmp_path / "train", 0.25).record(260, 260, RunEnd("failed", 2, 260))
    run = only(tmp_path)
    assert (run.outcome, run.completed_epochs, run.step) == ("failed", 2, 260)


def test_beside_and_before_and_after_the_keras_callback(tmp_path):
    keras_fit(tmp_path, range(3), each=100)
    own_fit(tmp_path, until=5, first=3, began=HOUR, pid=2)
    keras_fit(tmp_path, range(3, 5), began=HOUR + 1, each=99.5, pid=2)
    run = only(tmp_path, at=HOUR + 200)
    assert (run.total_epochs, len(run.epochs), run.eta_seconds) == (6, 5, 100)
    keras_fit(tmp_path, range(2), began=2 * HOUR, pid=3)
    run = only(tmp_path)
    assert (run.total_epochs, run.completed_epochs) == (None, 2)


def test_a_run_without_epochs(tmp_path):
    log = Log(tmp_path / "train").record(0, 0, RunStart(None, 1000))
    for step in (0, 100, 200):
        log.add(step / 2, step, {ELAPSED_TAG: step / 2, "batch_loss": 1})
    Log(tmp_path / "validation").add(100, 200, {"evaluation_loss_vs_iterations": 2})
    run = only(tmp_path, at=100)
    assert (run.completed_epochs, run.step, run.total_steps) == (None, 200, 1000)
    assert (run.eta_seconds, run.latest) == (400, {"loss": 1, "val_loss": 2})
    log.record(101, 200, RunEnd("stopped", None, 200))
    Log(tmp_path / "validation", 200).add(200, 200, {"evaluation_loss_vs_iterations": 9})
    assert (only(tmp_path).state, only(tmp_path).latest["val_loss"]) == ("stopped early", 2)


def test_epochs_with_no_known_total(tmp_path):
    own_fit(tmp_path, until=2, total=None)
    run = only(tmp_path, at=200)
    assert (run.state, run.completed_epochs, run.total_steps) == ("running", 2, None)
    assert (run.eta_seconds, only(tmp_path, at=200, epochs=5).eta_seconds) == (None, 300)


@pytest.mark.parametrize(
    ("text", "message"), [('{"version":2}', "pip install --upgrade"), ("{oops", "left out")]
)
def test_a_record_that_cannot_be_read_leaves_the_metrics(tmp_path, text, message):
    keras_fit(tmp_path, range(3)).record(0, 0, text)
    with pytest.warns(RunRecordWarning, match=message):
        assert only(tmp_path).completed_epochs == 3
