import json
import math

import pytest
from pytest import approx

from tensorflow_progress import calculate_metrics, parse_tb_event_logs
from tests.support.run_logs import HOUR, Log, keras_fit, lightning_fit, own_fit


def rows_of(path, **options):
    return json.loads(parse_tb_event_logs(path, **options)[1], parse_constant=pytest.fail)


def test_rows(tmp_path):
    keras_fit(tmp_path, range(3))
    start, text = parse_tb_event_logs(tmp_path)
    assert start == "2023-11-14 22:13:20"
    assert json.loads(text)[2] == {
        "epoch": 2,
        "elapsedDurationInMinutes": 10.0,
        "multiclassAccuracy": 0.03125,
        "loss": 0.333333,
        "wallTime": "2023-11-14 22:43:20",
        "epochNumber": 3,
        "complete": True,
        "durationInSeconds": 600,
        "nonFinite": [],
    }
    assert calculate_metrics(text, 5) == {
        "completed_epochs": 3,
        "approx_time_to_complete": 20,
        "total_elapsed_time": 30,
        "time_per_epoch": 10,
    }
    assert calculate_metrics(text, 3)["approx_time_to_complete"] == 0


@pytest.mark.parametrize("first", [0, 1])
def test_an_epoch_in_progress_has_the_last_row(tmp_path, first):
    lightning_fit(tmp_path, range(500), first_epoch=first, validate=False)
    rows = rows_of(tmp_path)
    assert [row["epoch"] - first for row in rows] == [0, 1, 2]
    assert [row["loss"] for row in rows] == [0.005, 0.0025, 0.002]
    assert rows[0]["multiclassAccuracy"] == round(199 / 4096, 6)
    result = calculate_metrics(json.dumps(rows), 3)
    assert (result["completed_epochs"], result["approx_time_to_complete"]) == (2, approx(5))


def test_our_own_log(tmp_path):
    own_fit(tmp_path, until=2.5)
    result = calculate_metrics(parse_tb_event_logs(tmp_path)[1], 6)
    assert (result["completed_epochs"], result["approx_time_to_complete"]) == (2, approx(350 / 60))


def test_quick_epochs_keep_their_pace(tmp_path):
    keras_fit(tmp_path, range(4), each=0.125)
    result = calculate_metrics(parse_tb_event_logs(tmp_path)[1], 12)
    assert result["approx_time_to_complete"] == approx(1 / 60)


def test_nan_is_null_and_flagged(tmp_path):
    keras_fit(tmp_path, range(2), loss=[1, math.nan].__getitem__)
    assert [(row["loss"], row["nonFinite"]) for row in rows_of(tmp_path)] == [
        (1, []),
        (None, ["loss"]),
    ]


def test_other_tags_and_a_value_from_an_earlier_epoch(tmp_path):
    log = Log(tmp_path).add(30, 0, {"early": 7})
    for epoch in range(2):
        log.add(60 * (epoch + 1), 10 * epoch + 9, {"round": epoch, "cost": epoch})
    rows = rows_of(tmp_path, epoch_tag="round", accuracy_tag="early")
    assert [(row["loss"], row["multiclassAccuracy"]) for row in rows] == [(0, 7), (1, 7)]
    for option in ("loss_tag", "epoch_tag", "run"):
        with pytest.raises(ValueError, match="'typo'"):
            rows_of(tmp_path, **{option: "typo"})


def test_of_several_runs_the_latest(tmp_path):
    keras_fit(tmp_path / "a", range(2), began=HOUR)
    keras_fit(tmp_path / "b", range(3))
    assert (len(rows_of(tmp_path)), len(rows_of(tmp_path, run="b"))) == (2, 3)
    assert rows_of(tmp_path, loss_tag="val_loss")[0]["loss"] == 2
    assert rows_of(tmp_path, loss_tag="epoch_loss")[0]["loss"] == 1


def test_no_scalars(tmp_path):
    assert parse_tb_event_logs(tmp_path) == (None, "[]")
    Log(tmp_path / "train")
    assert parse_tb_event_logs(tmp_path) == (None, "[]")
    with pytest.raises(FileNotFoundError):
        parse_tb_event_logs(tmp_path / "missing")


@pytest.mark.parametrize("logs", [None, "", "[]", "not JSON", "{}", "3", "[1]"])
def test_nothing_to_calculate(logs):
    assert calculate_metrics(logs, 5) is None


def test_plain_rows_with_other_fields():
    rows = json.dumps([{"n": 0, "t": 10}, {"n": 1, "t": 10}, {"n": 2, "t": 50}])
    result = calculate_metrics(rows, 3, time_field="t", epoch_field="n")
    assert (result["completed_epochs"], result["time_per_epoch"]) == (2, 10)
    assert result["approx_time_to_complete"] > 0
    with pytest.raises(ValueError, match="'epoch'"):
        calculate_metrics(rows, 3)


def test_no_pace_before_an_epoch_ends():
    result = calculate_metrics('[{"epoch": 0, "elapsedDurationInMinutes": 2}]', 5)
    assert list(result.values()) == [0, None, 2, None]
