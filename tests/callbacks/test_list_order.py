"""Our callbacks hear the same wherever they stand in the list."""

import pytest

from tensorflow_progress import EventSummaryWriter, TQDMProgressBar, read_scalars
from tensorflow_progress.framework.keras_package import keras
from tests.support.event_files import wait_until
from tests.support.models import BATCH, arrays, fit, hooks, tiny_model


def logged(path):
    return {
        (folder, tag): (series.steps.tolist(), series.values.tolist())
        for folder, run in read_scalars(path).items()
        for tag, series in run.items()
        if not tag.startswith("progress/")
    }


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
    assert first.progress.step == last.progress.step == 10


def test_each_hears_of_what_was_added_to_the_logs_before_or_after_it(tmp_path):
    class Adding(TQDMProgressBar):
        def on_epoch_end(self, epoch, logs=None):
            super().on_epoch_end(epoch, logs)
            logs["late"] = 2.0

    between = hooks(on_epoch_end=lambda _, epoch, logs: logs.update(early=1.0))
    writers = [EventSummaryWriter(tmp_path / name) for name in "abc"]
    fit(tiny_model(), [writers[0], between, writers[1], Adding(), writers[2]])
    added = {"epoch_early", "epoch_late"}
    found = [added.intersection(read_scalars(tmp_path / name)["train"]) for name in "abc"]
    assert found == [added] * 3


def test_the_bar_shows_what_later_callbacks_add(capfd):
    f1 = hooks(on_epoch_end=lambda _, epoch, logs: logs.update(val_f1=0.5))
    later = [f1, keras.callbacks.ReduceLROnPlateau("loss")]
    history = fit(tiny_model(), [bar := TQDMProgressBar(), *later], epochs=2).history
    assert capfd.readouterr().err.count("val_f1: 0.5000") >= 2
    assert bar.progress.metrics == {name: pytest.approx(v[-1]) for name, v in history.items()}


def test_what_a_later_callback_adds_to_each_step_is_logged(tmp_path):
    add = hooks(on_train_batch_end=lambda _, batch, logs: logs.update(extra=batch))
    fit(tiny_model(), [EventSummaryWriter(tmp_path, every=1), add], verbose=0)
    assert logged(tmp_path)["train", "batch_extra"][1] == list(range(10))


def test_an_epoch_is_logged_while_a_later_callback_is_still_saving(tmp_path):
    def save(self, epoch, logs):
        wait_until(lambda: ("train", "epoch_loss") in logged(tmp_path))
        logs["size_on_disk"] = 1.0

    fit(tiny_model(), [EventSummaryWriter(tmp_path), hooks(on_epoch_end=save)], verbose=0)
    found = logged(tmp_path)
    assert found["train", "epoch_loss"][0] == found["train", "epoch_size_on_disk"][0] == [0]


def test_logs_that_a_program_reuses_for_each_hook_are_copied(tmp_path):
    writer, logs = EventSummaryWriter(tmp_path, every=1), {}
    writer.on_train_begin()
    writer.on_epoch_begin(0)
    for batch in range(3):
        logs["loss"] = batch
        writer.on_train_batch_end(batch, logs)
    writer.on_train_end()
    assert logged(tmp_path)["train", "batch_loss"][1] == [0, 1, 2]


@pytest.mark.parametrize("given", [0, 1])
def test_an_evaluation_in_mid_fit_reaches_only_the_callbacks_given_to_it(tmp_path, given):
    writers = [EventSummaryWriter(tmp_path / name) for name in "ab"]

    def evaluate(self, epoch, logs=None):
        self.model.evaluate(*arrays(2), callbacks=[writers[given]], verbose=0)

    fit(tiny_model(), [*writers, hooks(on_epoch_end=evaluate)], epochs=2, verbose=0)
    key = "validation", "evaluation_loss_vs_iterations"
    assert logged(tmp_path / "ab"[given])[key][0] == [10, 20]
    assert key not in logged(tmp_path / "ba"[given])


def test_a_callback_follows_only_the_fits_that_it_is_given_to(tmp_path):
    model, writer = tiny_model(), EventSummaryWriter(tmp_path, every=1)
    fit(model, [bar := TQDMProgressBar(), writer])
    fit(model, [writer], steps=5, verbose=0)
    assert logged(tmp_path)["train", "batch_loss"][0] == list(range(1, 16))
    assert (bar.progress.global_step, writer.progress.global_step) == (10, 15)
