import csv
import io
import json
import math

import pytest

from tensorflow_progress import compare_runs
from tests.support.command_line import error, output, run
from tests.support.run_logs import Log, keras_fit, own_fit


def trial(folder, losses, **hparams):
    """Keras's callback and `hp.hparams`. The validation loss is twice the loss."""
    Log(folder).hparams(0, hparams) if hparams else None
    keras_fit(folder, range(len(losses)), loss=losses.__getitem__)


def rows(*args):
    return json.loads(output("compare", *args, "--json"))


@pytest.fixture
def sweep(tmp_path):
    trial(tmp_path / "trial10", [3, 1, 2], lr=0.1, seed=0, units=64)
    trial(tmp_path / "trial4", [3, 2, 1], lr=0.1, seed=1, units=64)
    trial(tmp_path / "trial5", [0.5, 4], lr=3e-5, seed=0, units=64)
    trial(tmp_path / "trial6", [2.5, math.nan], lr=3e-5, seed=1, units=64)
    trial(tmp_path / "trial7", [math.nan], lr=9.0, seed=0, units=64)
    return tmp_path


def test_the_table_ranks_by_the_best_value_and_shows_the_settings_that_differ(sweep):
    assert output("compare", sweep, "--by", "val_loss").splitlines() == [
        "#  Run      min val_loss  At       Time     State  lr     seed",
        "1  trial5         1.0000  epoch 1  20m 00s         3e-05  0",
        "2  trial4         2.0000  epoch 3  30m 00s         0.1    1",
        "3  trial10        2.0000  epoch 2  30m 00s         0.1    0",
        "4  trial6         5.0000  epoch 1  20m 00s  NaN    3e-05  1",
        "   trial7              -           10m 00s  NaN    9      0",
        "For the mean of each setting, give --over seed.",
    ]
    assert "... and 3 more." in output("compare", sweep, "--top", 2)


def test_json_csv_and_pandas_hold_the_same_rows(sweep):
    found = rows(sweep, "-m", "accuracy")
    assert found[1] == {
        "run": "trial4",
        "metric": "val_loss",
        "value": 2,
        "epoch": 3,
        "step": 2,
        "state": "unknown",
        "elapsed_seconds": 1800,
        "metrics": {"accuracy": 2 / 64},
        "hparams": {"lr": 0.1, "seed": 1, "units": 64},
    }
    assert (found[2]["metrics"], found[-1]["value"]) == ({"accuracy": 1 / 64}, None)
    pd = pytest.importorskip("pandas")
    text = output("compare", sweep, "--csv", "-m", "accuracy")
    frame = compare_runs(sweep, metrics="accuracy")
    written = pd.read_csv(io.StringIO(text), dtype={"epoch": "Int64", "step": "Int64"})
    pd.testing.assert_frame_equal(frame, written)
    assert frame.run.tolist() == [row["run"] for row in found]
    assert compare_runs(sweep, over="seed", top=1).loc[0, ["value", "std", "lr"]].tolist() == [
        2,
        0,
        0.1,
    ]


def test_means_over_a_hyperparameter(sweep):
    assert [
        (r["hparams"]["lr"], r["value"], r["std"], r["count"])
        for r in rows(sweep, "--over", "seed")
    ] == [
        (0.1, 2, 0, 2),
        (3e-5, 3, pytest.approx(8**0.5), 2),
        (9, None, None, 0),
    ]


@pytest.mark.parametrize("name", ["{}/fold{}", "{}_Fold_{}", "fold={1}/{0}"])
@pytest.mark.parametrize("logged", [False, True])
def test_means_over_a_word_in_the_names(tmp_path, name, logged):
    for model, losses in {"cnn": [2, 4], "mlp": [1, 2, math.nan]}.items():
        for fold, loss in enumerate(losses):
            trial(tmp_path / name.format(model, fold), [loss], **{"fold": fold} if logged else {})
    assert [(row["run"], row["value"]) for row in rows(tmp_path, "--over", "fold")] == [
        (name.format("mlp", "*"), 3),
        (name.format("cnn", "*"), 6),
    ]
    assert name.format("mlp", 2) in output("compare", tmp_path, "--over", "fold").splitlines()[-1]


def test_folds_of_one_setting_get_their_mean_unasked(tmp_path):
    for fold, loss in enumerate([1, 2, 3]):
        keras_fit(tmp_path, [0], began=fold * 1000, loss=lambda _, loss=loss: loss)
    lines = output("compare", tmp_path).splitlines()
    assert lines[-1] == "Mean of 3 runs: 4.0000, with a standard deviation of 2.0000."
    assert [row["run"] for row in rows(tmp_path, "-r", ".")] == [
        f"{tmp_path.name}#{n}" for n in (1, 2, 3)
    ]


def test_a_direction_is_stated_and_never_guessed(tmp_path):
    for name, values in {"a": [1, 9], "b": [2, 3]}.items():
        log = Log(tmp_path / name)
        for step, value in enumerate(values):
            log.add(step, step * 10, {"mystery": value})
    assert "mode" in error("compare", tmp_path, "--by", "mystery")
    for mode, best in {"max": [9, 3], "min": [1, 2]}.items():
        assert [row["value"] for row in rows(tmp_path, "--by", "mystery", "--mode", mode)] == best


def test_several_paths_and_writers_that_spell_a_metric_differently(tmp_path):
    own_fit(tmp_path / "ours", until=2)
    Log(tmp_path / "theirs").add(0, 5, {"Loss/val": 0.5})
    found = rows(tmp_path / "ours", tmp_path / "theirs", "--by", "val_loss")
    assert [(row["run"], row["value"]) for row in found] == [
        (str(tmp_path / "theirs"), 0.5),
        (str(tmp_path / "ours"), 1),
    ]
    text = output("compare", tmp_path)
    assert "stalled" in text
    assert "Mean" not in text  # Nothing says that they repeat one setting.


def test_users_text_stays_text(tmp_path):
    trial(tmp_path / "=a", [1], **{"value": "=1+1", "@x": "\x1b[2J", "n": -1})
    trial(tmp_path / "b", [2], value="")
    first, _ = csv.DictReader(io.StringIO(output("compare", tmp_path, "--csv")))
    assert [first[name] for name in ("run", "value", "hparams/value", "n")] == [
        "'=a",
        "2.0",
        "'=1+1",
        "-1",
    ]
    assert "'@x" in first
    assert r"\x1b[2J" in output("compare", tmp_path)


@pytest.mark.parametrize("width", [40, 80])
def test_the_table_fits_the_screen_and_says_what_it_left_out(tmp_path, monkeypatch, width):
    monkeypatch.setattr("tensorflow_progress.cli.compare.screen_width", lambda: width)
    for index in range(2):
        trial(tmp_path / f"{'long' * 20}{index}", [1], **{f"setting{n}": index for n in range(30)})
    text = output("compare", tmp_path)
    assert max(map(len, text.splitlines())) <= width
    assert "No room for" in text


def test_bad_input(sweep):
    assert "metrics are: loss, val_loss" in error("compare", sweep, "--by", "f1")
    assert "hyperparameters are: lr, seed, units" in error("compare", sweep, "--over", "fold")
    assert run("compare", sweep, "--json", "--csv").exit_code == 2
    assert run("compare", sweep, "--top", 0).exit_code == 2
