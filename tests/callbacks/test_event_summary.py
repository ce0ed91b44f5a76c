import shutil

import numpy as np
import pytest

from tensorflow_progress import EventSummaryWriter, read_scalars, summarize
from tensorflow_progress.framework.keras_package import KERAS_3, keras
from tests.support.event_files import wait_until
from tests.support.models import BATCH, arrays, batches, fit, hooks, tiny_model

pytestmark = pytest.mark.filterwarnings("ignore:Your input ran out", "ignore:.*shuffle")


def train(model, path, *more, **options):
    return fit(model, [*more, EventSummaryWriter(path, every=1)], verbose=0, **options)


def batch_steps(path):
    return read_scalars(path)["train"]["batch_loss"].steps.tolist()


def test_it_has_the_folders_tags_and_values_of_keras_own_callback(tmp_path):
    pytest.importorskip("tensorflow")
    own = keras.callbacks.TensorBoard(str(tmp_path / "keras"), update_freq=1, write_graph=False)
    train(tiny_model(metrics=["mae"]), tmp_path / "ours", own, epochs=2, validation_data=arrays(3))
    theirs, ours = read_scalars(tmp_path / "keras"), read_scalars(tmp_path / "ours")
    assert sorted(ours) == sorted(theirs) == ["train", "validation"]
    for run, tags in theirs.items():
        for tag, series in tags.items():
            assert tag in ours[run]
            if not tag.startswith("batch_"):
                assert ours[run][tag].steps.tolist() == series.steps.tolist()
                assert ours[run][tag].values == pytest.approx(series.values)
    assert ours["train"]["epoch_learning_rate"].values == pytest.approx([0.01] * 2)


def test_steps_are_true_under_steps_per_execution(tmp_path):
    train(tiny_model(steps_per_execution=4), tmp_path, epochs=2)
    assert batch_steps(tmp_path) == [4, 8, 10, 14, 18, 20]


def test_steps_are_true_when_data_of_unknown_length_ends_within_an_execution(tmp_path):
    if not KERAS_3:
        pytest.skip("Keras 2 refuses this")
    model, writer = tiny_model(steps_per_execution=4), EventSummaryWriter(tmp_path, every=1)
    model.fit(batches(), validation_data=arrays(2), callbacks=[writer], verbose=0)
    ran = int(model.optimizer.iterations.numpy())  # On torch, Keras drops the last two batches.
    assert writer.progress.global_step == ran and batch_steps(tmp_path) == sorted({4, 8, ran})


@pytest.mark.parametrize("new_model", [False, True])
def test_steps_go_on_from_initial_epoch(tmp_path, new_model):
    train(model := tiny_model(), tmp_path, epochs=2)
    train(tiny_model() if new_model else model, tmp_path, epochs=3, initial_epoch=2)
    assert batch_steps(tmp_path) == list(range(1, 31))
    [run] = summarize(tmp_path)
    assert (run.state, run.completed_epochs) == ("finished", 3)


def test_steps_go_on_in_a_second_fit_under_gradient_accumulation(tmp_path):
    accumulation = {"gradient_accumulation_steps": 4} if KERAS_3 else {}
    model = tiny_model(optimizer=keras.optimizers.SGD(**accumulation))
    for steps in (10, 5):
        train(model, tmp_path, steps=steps)
    assert batch_steps(tmp_path) == list(range(1, 16))


@pytest.mark.parametrize("save_freq", ["epoch", 4])
def test_steps_go_on_after_backup_and_restore(tmp_path, save_freq):
    def die(self, batch, logs=None):
        self.count = getattr(self, "count", 0) + 1
        if self.count == 26:
            raise InterruptedError

    def backup():
        return keras.callbacks.BackupAndRestore(str(tmp_path / "backup"), save_freq)

    logs = tmp_path / "logs"
    with pytest.raises(InterruptedError):
        train(tiny_model(), logs, backup(), hooks(on_train_batch_begin=die), epochs=4)
    train(tiny_model(), logs, backup(), epochs=4)
    steps = batch_steps(logs)
    assert steps[:25] == list(range(1, 26)) and set(steps) == set(range(1, 41))
    [run] = summarize(logs)
    assert (run.state, run.completed_epochs) == ("finished", 4)


def test_vectors_get_a_tag_per_element_and_strings_none(tmp_path):
    def add(self, index, logs):
        logs.update(hits=np.array([7, 0]), stage="warm-up")

    train(tiny_model(), tmp_path, hooks(on_train_batch_end=add, on_epoch_end=add))
    logged = read_scalars(tmp_path)["train"]
    assert [logged[f"epoch_hits/{index}"].values.tolist() for index in (0, 1)] == [[7], [0]]
    assert logged["batch_hits/0"].values.tolist() == [7] * 10
    assert not [tag for tag in logged if "stage" in tag]


def test_evaluate_is_logged_at_the_models_step(tmp_path):
    fit(model := tiny_model(), [], verbose=0)
    callbacks = [EventSummaryWriter(tmp_path)]
    loss = model.evaluate(*arrays(), batch_size=BATCH, callbacks=callbacks, verbose=0)
    series = read_scalars(tmp_path)["validation"]["evaluation_loss_vs_iterations"]
    assert (series.steps.tolist(), series.values.tolist()) == ([10], [pytest.approx(loss)])


def test_an_unwritable_folder_fails_before_the_first_step(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(OSError, match="file"):
        train(tiny_model(), tmp_path / "file", hooks(on_train_batch_begin=pytest.fail))


def test_a_crash_before_the_first_epoch_is_logged_but_replaces_no_run(tmp_path):
    model = tiny_model()

    def crash():
        writer = EventSummaryWriter(tmp_path)
        try:
            fit(model, [writer, hooks(on_train_begin=lambda self, logs: 1 / 0)], verbose=0)
        except ZeroDivisionError:  # On Python 3.11, the writer's thread has yet to notice.
            wait_until(lambda: all(display.closed for display in writer._relay.engine.displays))
        (run,) = summarize(tmp_path)
        return run.outcome, run.error, len(run.epochs)

    assert crash() == ("failed", "ZeroDivisionError: division by zero", 0)
    train(model, tmp_path, epochs=3)
    assert crash() == ("finished", None, 3)


def test_a_deleted_folder_does_not_end_training(tmp_path, capsys, little_patience):
    def delete(self, epoch, logs=None):
        if epoch == 1:
            shutil.rmtree(tmp_path / "logs")
            (tmp_path / "logs").touch()

    history = train(tiny_model(), tmp_path / "logs", hooks(on_epoch_begin=delete), epochs=3)
    assert len(history.epoch) == 3
    assert capsys.readouterr().err.count("the last events could not be written") == 1
