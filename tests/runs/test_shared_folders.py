"""Several runs in one folder, and the hyperparameters that each logged."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tensorflow_progress.runs.follower import RunFollower
from tests.support.run_logs import HOUR, T0, Log, keras_fit, only, own_fit


def every_run(path):
    follower = RunFollower(path)
    follower.poll()
    return follower.summaries(T0 + 100 * HOUR, every_run=True)


@settings(max_examples=20)
@given(st.lists(st.integers(1, 4), min_size=2, max_size=5), st.booleans(), st.booleans())
def test_each_run_reads_as_it_would_in_a_folder_of_its_own(tmp_path_factory, epochs, ours, at_once):
    root = tmp_path_factory.mktemp("runs")
    for index, count in enumerate(epochs):
        began, pid = (10 * index, index + 1) if at_once else (5000 * index, 1)
        options = {"began": began, "pid": pid, "loss": lambda epoch, i=index: i + 1 / (epoch + 1)}
        for folder in (root / "shared", root / "apart" / str(index)):
            Log(folder, began, pid).hparams(began, {"index": index, f"only{index}": True})
            if ours:
                own_fit(folder, count, total=count, outcome="finished", **options)
            else:
                keras_fit(folder, range(count), **options)
    shared, apart = every_run(root / "shared"), every_run(root / "apart")
    assert [run.run for run in shared] == [f"#{n + 1}" for n in range(len(epochs))]
    for field in ("hparams", "best", "latest", "epochs", "elapsed_seconds", "state", "start_time"):
        assert [getattr(run, field) for run in shared] == [getattr(run, field) for run in apart]
    assert only(root / "shared").hparams == apart[-1].hparams


def test_a_resume_is_no_new_run(tmp_path):
    own_fit(tmp_path, 2.5)
    own_fit(tmp_path, 6, first=2, began=HOUR, outcome="finished", pid=2)
    own_fit(tmp_path, 1, began=2 * HOUR, pid=3)
    assert [run.completed_epochs for run in every_run(tmp_path)] == [6, 1]


def test_trials_on_one_writer_each_get_what_add_hparams_said_after_them(tmp_path):
    log = Log(tmp_path)
    for trial in range(3):
        for step in range(5):
            log.add(trial * 5 + step, step * 10, {"loss": trial + 1 / (step + 1)})
        time = trial * 5 + 4.9
        result = Log(tmp_path / str(T0 + time), time).hparams(time, {"trial": trial})
        result.hparams(time, {}, ended=True).add(time, 0, {"hparam/accuracy": trial / 4})
    runs = every_run(tmp_path)
    assert [run.hparams for run in runs] == [{"trial": trial} for trial in range(3)]
    assert [run.latest["hparam/accuracy"] for run in runs] == [0, 0.25, 0.5]
    assert np.allclose([run.best["loss"].value for run in runs], [0.2, 1.2, 2.2])


@pytest.mark.parametrize(("ended", "state"), [(1300, "finished"), (0.001, "unknown")])
def test_a_session_that_ends_after_the_run_finishes_it(tmp_path, ended, state):
    Log(tmp_path).hparams(0, {"lr": 1}).hparams(ended, {}, ended=True)
    keras_fit(tmp_path, range(2))
    assert only(tmp_path).state == state


def test_a_foreign_text_under_our_tag_is_no_hyperparameter(tmp_path):
    log = own_fit(tmp_path, 1)
    for text in ("[1]", "{", "[" * 100_000):
        log.record(1, 0, text, tag="progress/hparams")
    assert only(tmp_path).hparams == {}


def test_each_run_in_a_csv_log_with_the_settings_beside_it(tmp_path):
    (tmp_path / "metrics.csv").write_text("epoch,loss\n0,4\n1,3\n0,2\n1,1\n")
    (tmp_path / "hparams.yaml").write_text(
        "lr: 1.0e-05\nepochs: 9\nsizes: !!python/tuple [3, 4]\nsgd: {momentum: 0.9}\n"
        "act: !!python/name:torch.relu ''\nroot: !!python/object/apply:pathlib.Path [/a]\n"
    )
    first, second = every_run(tmp_path)
    assert (first.best["loss"].value, second.best["loss"].value) == (3, 1)
    assert (first.hparams, second.total_epochs) == ({}, None)  # The later run overwrote the file.
    assert second.hparams == {
        "lr": 1e-5,
        "epochs": 9,
        "sizes": [3, 4],
        "sgd/momentum": 0.9,
        "act": "torch.relu",
        "root": ["/a"],
    }


@pytest.mark.parametrize(
    ("text", "hparams"),
    [
        ("\ufeffname: train7\r\nlr0: 0.01\r\n", {"lr0": 0.01}),
        ("lr0: [0.0", {}),
        ("", {}),
        ("[" * 50_000, {}),
        ("a: &a [*a, *a]", {}),
    ],
    ids=["saved on Windows", "half written", "empty", "deep", "endless"],
)
def test_ultralytics_arguments(tmp_path, text, hparams):
    (tmp_path / "results.csv").write_text("epoch,train/box_loss\n1,4\n")
    (tmp_path / "args.yaml").write_text(text, "utf-8")
    assert only(tmp_path).hparams == hparams


def test_runs_whose_times_are_all_the_same_are_not_told_apart(tmp_path):
    log = Log(tmp_path)
    for step in (0, 1, 0, 1):
        log.add(0, step, {"loss": 1})
    assert [run.started_over for run in every_run(tmp_path)] == [True]
