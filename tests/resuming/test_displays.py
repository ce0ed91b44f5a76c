"""The bar, the event log and `status` of a resumed run."""

import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from tensorflow_progress import (
    EventSummaryWriter,
    TQDMProgressBar,
    load_model,
    read_scalars,
    resumable,
    save_model,
    saved_epoch,
    summarize,
)
from tensorflow_progress.cli import main
from tensorflow_progress.core.progress import Plan
from tensorflow_progress.core.steps import Steps
from tensorflow_progress.core.tracker import Tracker
from tensorflow_progress.framework.keras_package import keras
from tests.support.models import BATCH, arrays, fit, hooks, tiny_model

SCORES = [5.0, 1.0, 3.0, 4.0, 2.0]


def add_score(self, epoch, logs):
    logs["val_error"] = SCORES[epoch]


def train(folder, epochs, watch=None, **options):

    keras.utils.set_random_seed(0)
    model, bar = tiny_model(), TQDMProgressBar()
    callbacks = [
        bar,
        EventSummaryWriter(folder / "logs", every=1),
        hooks(on_epoch_end=add_score, on_epoch_begin=lambda *_: watch and watch(bar.progress)),
        keras.callbacks.EarlyStopping("val_error", mode="min", patience=9),
    ]
    callbacks = resumable(folder / "checkpoints", callbacks, **options)
    fit(model, callbacks, 3, epochs=epochs, validation_data=arrays(1), shuffle=False)
    return bar.progress


def curves(folder):
    runs = read_scalars(folder / "logs")
    return {
        (run, tag): (series.steps.tolist(), series.values.tolist())
        for run in runs
        for tag, series in runs[run].items()
        if tag.startswith(("epoch_", "evaluation_loss"))
    }


def test_the_best_so_far_and_a_time_left_before_the_first_step(tmp_path, capsys):
    train(tmp_path, 2)
    seen = []
    end = train(tmp_path, 5, seen.append)
    first = seen[0]
    assert (first.completed_epochs, first.global_step, end.global_step) == (2, 6, 15)
    assert first.best.metric == "val_error" and first.best == end.best
    assert (first.best.epoch, first.best.value, first.best.since) == (1, 1.0, 0)
    assert first.eta == pytest.approx(3 * first.plan.epoch_seconds)


def test_the_saved_pace_gives_way_to_the_measured_one_during_the_first_epoch():
    plan = Plan(epochs=10, initial_epoch=8, global_step=800, epoch_seconds=100.0, epoch_steps=100)
    tracker = Tracker(plan, 0)
    tracker.begin_epoch(0, 8)
    assert (tracker.snapshot(0, 0).eta, tracker.steps) == (200, 100)
    for step in range(1, 101):  # Twice as slow as before.
        tracker.take(Steps([step], [2.0 * step], [{}]))
    tracker.end_epoch(200)
    assert tracker.snapshot(200, 0).eta == pytest.approx(200)


@pytest.mark.parametrize("lost", ["validation", "."])
def test_epochs_that_the_log_lost_are_written_again(tmp_path, lost):
    train(tmp_path / "unbroken", 5)
    train(tmp_path, 3)
    shutil.rmtree(tmp_path / "logs" / lost)
    train(tmp_path, 5)
    assert len(curves(tmp_path)) == 5
    assert curves(tmp_path) == curves(tmp_path / "unbroken")
    [run] = summarize(tmp_path / "logs")
    assert (run.state, run.step, run.best["val_error"].value) == ("finished", 15, 1.0)
    assert [epoch.number for epoch in run.epochs if epoch.seconds] == [1, 2, 3, 4, 5]


def test_a_finished_run_changes_its_log_only_if_that_lacks_something(tmp_path):
    train(tmp_path, 3)
    before, whole = summarize(tmp_path / "logs", now=0), curves(tmp_path)
    assert train(tmp_path, 3).best.epoch == 1
    assert (summarize(tmp_path / "logs", now=0), curves(tmp_path)) == (before, whole)
    shutil.rmtree(tmp_path / "logs")
    train(tmp_path, 3)
    [run] = summarize(tmp_path / "logs")
    assert (run.state, run.completed_epochs, curves(tmp_path)) == ("finished", 3, whole)


def test_two_fits_of_one_script_stay_one_log(tmp_path):
    def script(second_epochs):
        model, writer = tiny_model(), EventSummaryWriter(tmp_path / "logs")
        fit(model, resumable(tmp_path / "first", [writer]), epochs=2, verbose=0)
        fit(model, resumable(tmp_path / "second", [writer]), epochs=second_epochs, verbose=0)

    script(1)
    script(3)
    [run] = summarize(tmp_path / "logs")
    assert ([epoch.number for epoch in run.epochs], run.step) == ([1, 2, 3, 4, 5], 50)


def test_the_global_step_of_epochs_of_unknown_and_changing_length(tmp_path):
    tf = pytest.importorskip("tensorflow")
    if keras.backend.backend() != "tensorflow":
        pytest.skip("needs tf.data")

    def global_step(steps, epochs):
        data = (
            tf.data.Dataset.from_tensor_slices(arrays(steps)).batch(BATCH).filter(lambda *_: True)
        )
        model, bar = tiny_model(), TQDMProgressBar()
        forgets = hooks(on_epoch_begin=lambda *_: model.optimizer.iterations.assign(0))
        model.fit(data, epochs=epochs, callbacks=resumable(tmp_path, [bar, forgets]))
        return bar.progress.global_step

    assert (global_step(3, 2), global_step(5, 3)) == (6, 11)


def test_status_shows_a_run_that_waits_to_resume(tmp_path, capsys):
    with pytest.raises(SystemExit):
        train(tmp_path, 5, time_limit=0.001)
    assert "paused" in capsys.readouterr().err
    [run] = summarize(tmp_path / "logs")
    assert (run.outcome, run.completed_epochs) == ("paused", 1) and run.eta_seconds
    assert (
        "waiting to resume" in CliRunner().invoke(main, ["status", str(tmp_path / "logs")]).output
    )


def test_a_loaded_bar_knows_the_best_only_if_it_goes_on(tmp_path):
    model, bar = tiny_model(), TQDMProgressBar()
    fit(model, [hooks(on_epoch_end=add_score), bar], epochs=3)
    save_model(model, tmp_path / "model.keras", [bar])
    for start, best in ((3, 1.0), (2, 2.0)):
        model, [bar] = load_model(tmp_path / "model.keras")
        fit(model, [hooks(on_epoch_end=add_score), bar], initial_epoch=start, epochs=5)
        assert bar.progress.best.value == best


def test_the_frozen_checkpoint_of_version_1(tmp_path):
    """It was written by `train(folder, 3)` with Keras 3, whose variables Keras 2 does not have."""
    shutil.copytree(Path(__file__).with_name("version_1"), tmp_path / "checkpoints")
    assert saved_epoch(tmp_path / "checkpoints") == 3
    if hasattr(keras, "ops"):
        end = train(tmp_path, 5)
        assert (end.plan.initial_epoch, end.global_step, end.best.epoch) == (3, 15, 1)
        assert curves(tmp_path)["validation", "epoch_error"] == ([0, 1, 2, 3, 4], SCORES)
