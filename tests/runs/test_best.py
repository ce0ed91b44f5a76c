"""Which value is best, where it was, and when a run ended."""

import json
import math

import pytest
from pytest import approx

from tensorflow_progress import calculate_metrics, parse_tb_event_logs
from tensorflow_progress.events.run_record import (
    ELAPSED_TAG,
    EPOCH_SECONDS_TAG,
    EPOCHS_TAG,
    ETA_TAG,
    RunEnd,
    RunStart,
)
from tensorflow_progress.runs import RunRecordWarning
from tests.support.command_line import output
from tests.support.run_logs import HOUR, T0, Log, keras_fit, lightning_fit, only, own_fit

DIRECTIONS = "progress/directions"


def test_twins_share_a_direction_and_a_guess_is_no_best(tmp_path):
    log = Log(tmp_path)
    for step, value in enumerate([1, 0.5, 1, 1.5]):
        falling = dict.fromkeys(["huber", "odd", "entropy_coeff", "d_loss"], 4 - step)
        log.add(step, step, falling | {"val_huber": value, "val_odd": value})
    best = {name: point.value for name, point in only(tmp_path).best.items()}
    assert best == {"huber": 1, "val_huber": 0.5}


def test_recorded_directions_win_add_up_and_outlive_a_resume(tmp_path):
    log = own_fit(tmp_path, until=3)
    log.record(0, 0, '{"val_odd": "max"}', DIRECTIONS)
    log.record(1, 0, '{"dice": "min", "v": "max", "other": 3}', DIRECTIONS)
    for epoch, value in enumerate([2, 9, 1]):
        log.add(300, epoch, {f"epoch_{name}": value for name in ("odd", "dice", "v/0", "other")})
    own_fit(tmp_path, until=4, first=3, began=HOUR, pid=2)
    best = {name: point.value for name, point in only(tmp_path).best.items() if "loss" not in name}
    assert best == {"odd": 9, "dice": 1, "v/0": 9}


def test_directions_that_cannot_be_read_leave_the_rest(tmp_path):
    own_fit(tmp_path, until=2).record(0, 0, "[1]", DIRECTIONS)
    with pytest.warns(RunRecordWarning, match="directions"):
        assert only(tmp_path).best["loss"].epoch == 2


def test_the_best_step_is_among_the_rows_of_a_summary(tmp_path):
    log = Log(tmp_path)
    for step in range(200):
        log.add(step, 2 * step, {"loss": 1 + abs(step - 57) / 8, "acc": -abs(step - 101)})
    starred = [line.split() for line in output("summary", tmp_path).splitlines() if "*" in line]
    assert [(row[0], row[2][-1], row[3][-1]) for row in starred] == [
        ("114", "*", "0"),
        ("202", "0", "*"),
    ]


@pytest.mark.parametrize("epochs", [None, 10])
def test_the_last_validation_of_ultralytics_is_no_epoch(tmp_path, epochs):
    log = Log(tmp_path)
    for epoch in range(1, 11):
        values = {"train/box_loss": 1 / epoch, "lr/pg0": 0.1, "metrics/mAP50(B)": epoch / 16}
        log.add(60 * epoch, epoch, values)
    log.add(630, 11, {"metrics/mAP50(B)": 0.75})
    run = only(tmp_path, epochs=epochs)
    assert (run.completed_epochs, run.best["metrics/mAP50(B)"][:2]) == (10, (0.625, 10))
    assert run.latest["metrics/mAP50(B)"] == 0.75


def test_hugging_face_counting_tokens_is_not_finished_at_each_log(tmp_path):
    log = Log(tmp_path)
    for step in (10, 20):
        log.add(step, step, {"train/loss": 1, "train/epoch": step / 100, "train/train_runtime": 9})
    run = only(tmp_path, at=21, epochs=1)
    assert (run.state, run.fraction) == ("running", approx(0.2))


def test_points_are_plotted_at_the_epochs_at_which_they_were_logged(tmp_path):
    log = Log(tmp_path / "hf")
    for step in (20, 40):
        log.add(step, step, {"train/loss": 1, "train/epoch": step / 7})
    assert only(tmp_path / "hf").metrics.curve("train/loss").x == approx([20 / 7, 40 / 7])
    for first, steps in ((0.25, range(600)), (2.25, range(400, 1000))):
        lightning_fit(tmp_path / str(first), steps)
        x = only(tmp_path / str(first)).metrics.curve("train_loss").x
        assert x[:5] == approx([first + index / 4 for index in range(5)])


@pytest.mark.parametrize("writer", ["keras", "estimator", "lightning"])
def test_an_evaluation_hours_later_neither_revives_a_run_nor_moves_its_end(tmp_path, writer):
    later = 5 * HOUR
    if writer == "keras":
        keras_fit(tmp_path, range(3))
        Log(tmp_path / "train", later)
        Log(tmp_path / "validation", later).add(later + 9, 30, {"evaluation_loss_vs_iterations": 1})
        total, end = {"epochs": 3}, 1800
    elif writer == "estimator":
        Log(tmp_path).add(100, 100, {"loss": 2}).add(200, 200, {"loss": 1})
        Log(tmp_path / "eval", later).add(later, 200, {"loss": 1})
        total, end = {"steps": 200}, 200
    else:
        lightning_fit(tmp_path, range(400)).add(later, 400, {"test_acc": 1, "epoch": 2})
        total, end = {"epochs": 2}, 1320
    assert only(tmp_path, at=later + 10).state == "unknown"
    assert only(tmp_path, **total).finish_time == approx(T0 + end, abs=1)


@pytest.mark.parametrize(("epochs", "steps"), [(6, 100), (6, None), (None, None)])
@pytest.mark.parametrize("done", [0, 1])
def test_a_run_that_dies_of_nan_in_mid_epoch_shows_it(tmp_path, epochs, steps, done):
    log = Log(tmp_path / "train").record(0, 0, RunStart(epochs, steps))
    log.add(0, 0, {EPOCHS_TAG: 0}).add(1, 1, {"batch_loss": 1, "batch_learning_rate": 0.5})
    if done:
        log.add(100, 0, {"epoch_loss": 1, "epoch_learning_rate": 0.5}).add(
            100, 100, {EPOCHS_TAG: 1}
        )
    step = 100 * done + 7
    log.add(step, step, {"batch_loss": math.nan, "batch_learning_rate": 0.25, EPOCHS_TAG: done})
    log.record(step, step, RunEnd("failed", done, step))
    run = only(tmp_path)
    assert (run.loss_went_nan, run.step, run.latest["learning_rate"]) == (True, step, 0.25)
    assert math.isnan(run.latest["loss"])
    assert "learning_rate" not in run.best


def test_repeated_fits_of_one_model_are_one_run_and_a_new_model_is_another(tmp_path):
    def fit(epoch, time):
        log, end = Log(tmp_path / "train", time), 4 * epoch + 4
        log.record(time, end - 4, RunStart(epoch + 1, 4, epoch, end - 4))
        log.add(time, end - 4, {EPOCHS_TAG: epoch, ELAPSED_TAG: 0})
        log.add(time + 2, end, {"batch_loss": 30 - epoch, EPOCHS_TAG: epoch + 1, ELAPSED_TAG: 2})
        log.add(time + 2, epoch, {"epoch_loss": 30 - epoch, EPOCH_SECONDS_TAG: 2})
        log.record(time + 2, end, RunEnd("finished", epoch + 1, end))
        Log(tmp_path / "validation", time + 1).add(time + 2, epoch, {"epoch_loss": 1})

    for epoch in range(30):
        fit(epoch, 3 * epoch)
    run = only(tmp_path)
    assert (run.state, run.completed_epochs, run.total_epochs) == ("finished", 30, 30)
    assert (run.elapsed_seconds, run.step, run.started_over) == (60, 120, False)
    assert run.best["loss"][:2] == (1, 30)
    assert list(run.metrics.curve("val_loss").x) == list(range(1, 31))
    assert list(run.metrics.batch_curve("loss").x) == list(range(1, 31))
    fit(0, 100)
    assert (only(tmp_path).completed_epochs, only(tmp_path).started_over) == (1, True)


def test_the_json_view_has_the_time_left_of_the_summary(tmp_path):
    own_fit(tmp_path / "own", until=2.5).add(250, 250, {ETA_TAG: 420})
    lightning_fit(tmp_path / "lightning", range(550))
    keras_fit(tmp_path / "keras", range(3))
    for folder in tmp_path.iterdir():
        rows = parse_tb_event_logs(folder)[1]
        assert json.loads(rows)
        left = calculate_metrics(rows, 6)["approx_time_to_complete"]
        assert 60 * left == approx(only(folder, epochs=6).eta_seconds)
