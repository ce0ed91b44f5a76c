"""CSV logs, as their writers and as spreadsheets save them."""

import csv
import io
import json
import math
import os

import pytest
from pytest import approx

from tensorflow_progress import calculate_metrics, parse_tb_event_logs, summarize
from tests.support.command_line import error, output, run
from tests.support.run_logs import T0, Log, keras_fit, only

KERAS = "epoch,loss,val_loss\n0,0.912345,1.512345\n1,0.612345,0.712345\n2,0.312345,0.812345\n"


def save(path, text, at=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    os.utime(path, (T0 + at, T0 + at))
    return path


def column(path, name, **options):
    return [epoch.metrics.get(name) for epoch in only(path, **options).epochs]


@pytest.mark.parametrize(
    "text",
    [
        KERAS,
        KERAS.rstrip(),
        "\ufeff" + KERAS.replace("\n", "\r\n,,\r\n"),
        "sep=;\n" + KERAS.replace(",", ";").replace(".", ","),
        "My run\n\n" + KERAS.replace(",", "\t").replace("epoch", "Epoch"),
        KERAS.replace(",", " ,   "),
        KERAS.replace(",", ";").replace(".", ",", 3),
        KERAS + "3,0.2",
        KERAS + "3,0.212345,0.9",
        KERAS + "3,0.212345,",
        KERAS + "3,0.212345,1.2345e-",
        KERAS + "3,9,9\n4,9,9\nval_loss,epoch,loss\n0.712345,1,0.612345\n0.812345,2,0.312345\n",
    ],
)
def test_forms_of_one_keras_log(tmp_path, text):
    found = only(save(tmp_path / "training.log", text).parent, epochs=10)
    assert (found.run, found.completed_epochs, found.fraction) == (".", 3, 0.3)
    assert found.latest == {"loss": 0.312345, "val_loss": 0.812345}
    assert found.best["val_loss"][:2] == (0.712345, 2)
    assert (found.eta_seconds, found.elapsed_seconds, found.start_time) == (None, None, None)
    assert (found.epochs[0].seconds, found.epochs[0].wall_time) == (None, None)


def test_missing_values_vectors_text_and_nan(tmp_path):
    text = 'epoch,f1,loss,val_loss,note\n0,"""[0.5, 0.25]""",1,NA,a\n1,"""[0.75, 0]""",nan,2,b\n'
    path = save(tmp_path / "log.csv", text)
    assert (column(path, "val_loss"), column(path, "f1/0")) == ([None, 2], [0.5, 0.75])
    assert only(path).loss_went_nan
    assert math.isnan(only(path).latest["loss"])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("epoch;loss\n0;1,234\n1;1,123\n", "'1,234' on line 2 may be a decimal mark"),
        ("epoch;loss\n0;160.039.630\n", "'160.039.630' under 'loss' on line 2"),
        ("epoch;loss\n0;0,5\n1;0.25\n2;1.234\n", "'1.234' on line 4 may be"),
        ("epoch,loss\n0,0,5\n1,0,25\n", "line 2 has more cells"),
        ("epoch,loss,loss\n0,1,2\n", "'loss' twice"),
        ("epoch,loss\n-1,1\n", "the epoch on line 2"),
        ("a,b\n1,2\n", "no header with an 'epoch' or 'step' column"),
    ],
)
def test_an_ambiguous_log_gets_a_message_that_names_the_cause(tmp_path, text, cause):
    assert cause in error("status", save(tmp_path / "log.csv", text))


def test_in_a_tree_a_bad_log_is_told_of_and_other_tables_are_passed_over(tmp_path):
    save(tmp_path / "good" / "history.csv", KERAS)
    save(tmp_path / "bad" / "history.csv", "epoch;loss\n0;1,234\n")
    save(tmp_path / "good" / "data.csv", "step,x,y\n" + "1,2,3\n" * 20_000)
    save(tmp_path / "good" / "stdout.log", "Epoch 1/3\nloss: 0.3\n")
    with pytest.warns(UserWarning, match="bad.*line 2"):
        assert only(tmp_path).run == "good"


def test_a_restart_after_a_half_written_line(tmp_path):
    path = save(tmp_path / "log.csv", KERAS + "3,0.23,0.25,0.5\n4,0.125,0.25\n")
    with pytest.warns(UserWarning, match="line 5"):
        assert only(path).completed_epochs == 5


def test_lightning(tmp_path):
    rows = ["epoch,lr-Adam,step,train_loss,val_loss"]
    for step in range(9, 30_000, 10):
        rows += [f",0.1,{step},,", f"{step // 10_000},,{step},{1 / step},"]
        rows += [f"{step // 10_000},,{step},,{abs(step - 19_999)}"] * (step % 10_000 == 9_999)
    found = only(save(tmp_path / "version_0" / "metrics.csv", "\n".join(rows)).parents[1], epochs=3)
    assert (found.run, found.state, found.step) == ("version_0", "finished", 29_999)
    assert (found.completed_epochs, found.best["val_loss"][:2]) == (3, (0, 2))


def test_ultralytics_has_times_and_a_plan_and_may_have_resumed(tmp_path):
    rows = ["   epoch,   time,   train/box_loss,   metrics/mAP50(B),   lr/pg0"]
    rows += [f"{n:8},{60 * ((n - 1) % 5 + 1):7},{1 / n:17},{n / 16:19},0.1" for n in range(1, 9)]
    save(tmp_path / "train" / "results.csv", "\n".join(rows) + "\n", at=1000)
    save(tmp_path / "train" / "args.yaml", "task: detect\nepochs: 20\ntime: null\n")
    found = only(tmp_path, at=1000)
    assert (found.run, found.state, found.total_epochs) == ("train", "running", 20)
    assert (found.completed_epochs, found.elapsed_seconds, found.eta_seconds) == (8, 480, 720)
    assert list(found.latest)[:2] == ["train/box_loss", "metrics/mAP50(B)"]


@pytest.mark.parametrize("where", ["a/history.csv", "a/train/log.csv", "a.csv", "csv/x/log.csv"])
def test_a_run_with_both_kinds_of_log_counts_once(tmp_path, where):
    keras_fit(tmp_path / "a", range(3))
    save(tmp_path / where, "epoch,loss\n0,1.0\n1,0.5\n2,0.33333334\n")
    save(tmp_path / "csv" / "b" / "log.csv", "epoch,loss\n0,1.0\n1,0.6\n")
    assert [(one.run, one.elapsed_seconds) for one in summarize(tmp_path)] == [
        ("a", 1800),
        ("csv/b", None),
    ]


def test_ultralytics_with_both_kinds_in_its_folder_called_train(tmp_path):
    log = Log(tmp_path / "train")
    for epoch in (1, 2):
        log.add(60 * epoch, epoch, {"train/box_loss": 1 / epoch, "lr/pg0": 1})
    save(tmp_path / "train" / "results.csv", "epoch,train/box_loss\n1,1\n2,0.5\n")
    save(tmp_path / "train" / "args.yaml", "epochs: 20\n")
    assert (only(tmp_path).completed_epochs, only(tmp_path).total_epochs) == (2, 20)


def test_several_logs_in_a_folder_go_by_their_names(tmp_path):
    for trial in (10, 4):
        save(tmp_path / f"trial{trial}.csv", KERAS)
    assert [one.run for one in summarize(tmp_path)] == ["trial4.csv", "trial10.csv"]


def test_every_command_reads_one(tmp_path):
    path = save(tmp_path / "log.csv", KERAS)
    assert "3 epochs" in output("status", path)
    assert "finished" in output("watch", path, "--epochs", 3)
    assert output("summary", path).splitlines()[3].split() == ["2", "0.6123", "0.7123*"]
    rows = list(csv.DictReader(io.StringIO(output("export", path, "-m", "val_loss"))))
    assert [(row["step"], row["value"]) for row in rows][1] == ("1", "0.712345")
    start, text = parse_tb_event_logs(path)
    assert (start, json.loads(text)[2]["loss"]) == (None, approx(0.312345))
    assert calculate_metrics(text, 5)["approx_time_to_complete"] is None
    pytest.importorskip("matplotlib")
    assert run("plot", path, "-o", tmp_path / "curves.svg").exit_code == 0


def test_watch_follows_one_that_grows(tmp_path):
    path = save(tmp_path / "log.csv", KERAS)

    def train(time):
        rows = "".join(f"{3 + index},0.1,0.1\n" for index in range(int(time) // 60))
        save(path, KERAS + rows, at=time)

    text = output("watch", path, "--epochs", 5, "--interval", 60, at=0, on_sleep=train)
    assert all(word in text for word in ("running", "4/5 epochs", "finished"))
