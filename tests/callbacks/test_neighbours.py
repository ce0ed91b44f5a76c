"""Callbacks that stand side by side share an engine, and each still hears what it would alone."""

import threading

import pytest

from tensorflow_progress import EventSummaryWriter, TQDMProgressBar, TrainingReport, read_scalars
from tests.support.models import BATCH, arrays, fit, hooks, tiny_model


def logged(path):
    return {
        (folder, tag): (series.steps.tolist(), series.values.tolist())
        for folder, run in read_scalars(path).items()
        for tag, series in run.items()
        if not tag.startswith("progress/")
    }


def test_one_thread_serves_all_three(tmp_path):
    counts = []

    def count(*_):
        counts.append(
            [thread.name for thread in threading.enumerate()].count("tensorflow_progress")
        )

    ours = [TQDMProgressBar(), TrainingReport(), EventSummaryWriter(tmp_path)]
    fit(tiny_model(), [*ours, hooks(on_epoch_end=count)])
    assert counts == [1]
    assert ours[0].progress == ours[1].progress == ours[2].progress


@pytest.mark.parametrize("steps_per_execution", [1, 4])
def test_a_writer_logs_the_same_first_last_and_alone(tmp_path, steps_per_execution):
    first, last, alone = (EventSummaryWriter(tmp_path / name, every=1) for name in "abc")
    callbacks = [first, TQDMProgressBar(), last, hooks(), alone]
    model = tiny_model(steps_per_execution=steps_per_execution)
    fit(model, callbacks, epochs=2, validation_data=arrays(3))
    model.evaluate(*arrays(), batch_size=BATCH, callbacks=callbacks)
    model.predict(arrays()[0], batch_size=BATCH, callbacks=callbacks)
    assert logged(tmp_path / "a") == logged(tmp_path / "b") == logged(tmp_path / "c")
    assert logged(tmp_path / "a")["validation", "evaluation_loss_vs_iterations"][0] == [10, 20, 20]
    assert first.progress == last.progress and last.progress.step == 10


def test_each_hears_of_what_was_added_to_the_logs_before_it(tmp_path):
    class Adding(TQDMProgressBar):
        def on_epoch_end(self, epoch, logs=None):
            super().on_epoch_end(epoch, logs)
            logs["late"] = 2.0

    between = hooks(on_epoch_end=lambda _, epoch, logs: logs.update(early=1.0))
    writers = [EventSummaryWriter(tmp_path / name) for name in "abc"]
    fit(tiny_model(), [writers[0], between, writers[1], Adding(), writers[2]])
    added = {"epoch_early", "epoch_late"}
    found = [added.intersection(read_scalars(tmp_path / name)["train"]) for name in "abc"]
    assert found == [set(), {"epoch_early"}, added]


def test_each_step_is_logged_as_it_was_whatever_follows(tmp_path):
    spoil = hooks(on_train_batch_end=lambda _, batch, logs: logs.update(loss=-1.0))
    fit(tiny_model(), [EventSummaryWriter(tmp_path, every=1), spoil], verbose=0)
    losses = logged(tmp_path)["train", "batch_loss"][1]
    assert len(set(losses)) == 10 and min(losses) > 0


@pytest.mark.parametrize("given", [0, 1])
def test_an_evaluation_in_mid_fit_reaches_only_the_callbacks_given_to_it(tmp_path, given):
    writers = [EventSummaryWriter(tmp_path / name) for name in "ab"]

    def evaluate(self, epoch, logs=None):
        self.model.evaluate(*arrays(2), callbacks=[writers[given]], verbose=0)

    fit(tiny_model(), [*writers, hooks(on_epoch_end=evaluate)], epochs=2, verbose=0)
    key = "validation", "evaluation_loss_vs_iterations"
    assert logged(tmp_path / "ab"[given])[key][0] == [10, 20]
    assert key not in logged(tmp_path / "ba"[given])


def test_a_callback_that_shared_one_fit_follows_the_next_alone(tmp_path):
    model, writer = tiny_model(), EventSummaryWriter(tmp_path, every=1)
    fit(model, [bar := TQDMProgressBar(), writer])
    fit(model, [writer], steps=5, verbose=0)
    assert logged(tmp_path)["train", "batch_loss"][0] == list(range(1, 16))
    assert (bar.progress.global_step, writer.progress.global_step) == (10, 15)
