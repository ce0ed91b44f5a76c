"""Plans that logs state, folders that belong to a run, several paths, and what is left out."""

import json

import pytest
from pytest import approx

from tensorflow_progress import summarize
from tests.support.command_line import error, output, run
from tests.support.run_logs import Log, keras_fit, only


def trainer(folder, until, **arguments):
    text = json.dumps({"max_steps": -1, "num_train_epochs": 3.0} | arguments)
    log = Log(folder).record(0, 0, text, "args/text_summary")
    for step in range(20, until + 1, 20):
        log.add(step, step, {"train/loss": 1, "train/epoch": step / 100})
    return log


@pytest.mark.parametrize(
    ("arguments", "left"), [({}, 200), ({"max_steps": 500}, 400), ({"num_train_epochs": 1.5}, 50)]
)
def test_hugging_face_states_its_plan(tmp_path, arguments, left):
    trainer(tmp_path, 100, **arguments)
    assert only(tmp_path, at=100).eta_seconds == approx(left)
    assert only(tmp_path, at=100, epochs=2).eta_seconds == approx(100)


@pytest.mark.parametrize(("until", "state"), [(200, "stopped early"), (300, "finished")])
def test_hugging_face_may_end_short_of_its_plan(tmp_path, until, state):
    trainer(tmp_path, until).add(until, until, {"train/train_runtime": 9, "train/train_loss": 1})
    assert only(tmp_path).state == state


@pytest.mark.parametrize("joint", ["_", "/"], ids=["torch", "tensorboardX"])
def test_the_folders_of_add_scalars_and_add_hparams_belong_to_their_run(tmp_path, joint):
    parent = Log(tmp_path / "a")
    curves = [Log(tmp_path / "a" / f"loss{joint}{name}", 1) for name in ("train", "validation")]
    for step in range(3):
        parent.add(step + 1, step, {"lr": 0.5})
        for factor, curve in enumerate(curves, 1):
            curve.add(step + 1, step, {"loss": factor * (4 - step)})
    Log(tmp_path / "a" / "1700000009.123456", 9).add(9, 0, {"hparam/accuracy": 0.75})
    found = only(tmp_path)
    assert (found.run, found.step, found.best["loss/validation"].value) == ("a", 2, 4)
    expected = {"loss/train": 2, "loss/validation": 4, "hparam/accuracy": 0.75, "lr": 0.5}
    assert found.latest == expected


def test_several_calls_of_add_hparams_on_an_empty_writer_are_trials(tmp_path):
    Log(tmp_path)
    for trial in range(3):
        Log(tmp_path / f"170000000{trial}.5", trial).add(trial, 0, {"hparam/accuracy": trial})
    assert [one.latest["hparam/accuracy"] for one in summarize(tmp_path)] == [0, 1, 2]


def test_every_command_takes_several_paths_and_the_same_filters(tmp_path, monkeypatch):
    for name in ("old/a", "old/b", "new"):
        keras_fit(tmp_path / name, range(2))
    monkeypatch.chdir(tmp_path)
    paths = "old/", "./new", "old/a"
    assert [one.run for one in summarize(paths)] == ["old/a", "old/b", "new"]
    for command in ("status", "summary", "watch", "export"):
        text = output(command, *paths, "-r", "new", "-r", "*/a", "-m", "val_loss")
        assert [word in text for word in ("new", "old/a", "old/b", "accuracy")] == [1, 1, 0, 0]
    rows = output("export", *paths, "-r", "old/a", "-m", "val_loss").splitlines()[1:]
    assert [row.split(",")[:2] for row in rows] == [["old/a/validation", "epoch_loss"]] * 2
    assert "typo" in error("status", "old", "typo")


def test_a_total_that_has_no_effect_is_told_of(tmp_path):
    Log(tmp_path / "rl").add(1, 4000, {"reward": 1}).add(2, 8000, {"reward": 2})
    keras_fit(tmp_path / "keras", range(2))
    for command in ("status", "summary", "watch"):
        assert "epochs has no effect on rl:" in run(command, tmp_path, "--epochs", 5).stderr
    with pytest.warns(UserWarning, match="steps has no effect on keras:"):
        summarize(tmp_path, steps=9000)
    assert run("status", tmp_path, "--epochs", 5, "--steps", 9000).stderr == ""


def test_what_is_left_out_is_named_and_a_summary_fits(tmp_path):
    Log(tmp_path / "empty")
    values = {f"timers/some_long_name_{index}": 1 for index in range(40)}
    Log(tmp_path / "a").add(1, 1, values | {"Loss/total_loss": 1, "Boxes/mAP": 1})
    status = run("status", tmp_path)
    assert "no scalars: empty" in status.stderr
    assert "Not shown: timers/some_long_name_0, " in status.stdout
    lines = run("summary", tmp_path, env={"COLUMNS": "100"}).stdout.splitlines()
    assert lines[1].split()[2:4] == ["Loss/total_loss", "Boxes/mAP"]
    assert max(map(len, lines)) <= 100
    assert "No room for" in "".join(lines)


def test_among_many_runs_each_still_shows_its_main_score(tmp_path):
    names = ["train/box_loss", "val/box_loss", "metrics/recall(B)", "metrics/mAP50(B)"]
    for index in range(5):
        Log(tmp_path / str(index)).add(1, 1, dict.fromkeys(names, 1))
    table = output("status", tmp_path).split("Not shown")[0]
    assert [table.count(name) for name in names] == [5, 5, 0, 5]
