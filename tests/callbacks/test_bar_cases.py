"""The cases in which other bars go wrong, each on a real `fit`, `evaluate` or `predict`."""

import copy
import pickle
import sys
import threading

import numpy as np
import pytest

from tensorflow_progress import TQDMProgressBar
from tensorflow_progress.framework.keras_package import KERAS_3, keras
from tests.support.models import BATCH, arrays, batches, fit, hooks, tiny_model
from tests.support.terminal import Terminal

pytestmark = pytest.mark.filterwarnings("ignore:Your input ran out", "ignore:.*shuffle")


class Watched:
    """A bar on a terminal, with each step lasting a second and the screen read after it."""

    def __init__(self, clock, terminal):
        self.terminal, self.bar = terminal, TQDMProgressBar()
        self.seen, self.screens = [], []

        def tick(*_, **__):
            clock.advance(1)

        def look(*_, **__):
            self.seen.append(self.bar.progress)
            self.screens.append(terminal.lines)

        ends = [f"on_{kind}_batch_end" for kind in ("train", "test", "predict")]
        before, after = (hooks(**dict.fromkeys(ends, each)) for each in (tick, look))
        self.callbacks = [before, self.bar, after]

    @property
    def counts(self):
        return [(progress.step, progress.steps) for progress in self.seen]


@pytest.fixture
def watch(keras_clock):
    def run(action, columns=100):
        with Terminal(columns) as terminal:
            action(watched := Watched(keras_clock, terminal))
        return watched

    return run


def rows(lines):
    """The epoch and the steps in each row of the table."""
    return [" ".join(line.split()[:2]) for line in lines if line.lstrip()[0].isdigit()]


def heads(lines):
    return [" ".join(line.split()[:3]) for line in lines]


def test_data_of_unknown_length(watch):
    tf = pytest.importorskip("tensorflow")
    data = tf.data.Dataset.from_tensor_slices(arrays()).batch(BATCH).filter(lambda *_: True)
    run = watch(lambda w: tiny_model().fit(data, epochs=2, callbacks=w.callbacks))
    assert run.counts == [(n, total) for total in (None, 10) for n in range(1, 11)]
    assert heads(run.screens[4])[0] == "Epoch 1/2 5/?" and run.seen[14].eta == 5


def test_steps_per_execution(watch):
    run = watch(lambda w: fit(tiny_model(steps_per_execution=4), w.callbacks, epochs=2))
    assert run.counts == [(4, 10), (8, 10), (10, 10)] * 2
    assert run.bar.progress.global_step == 20


def test_initial_epoch(watch):
    run = watch(lambda w: fit(tiny_model(), w.callbacks, epochs=5, initial_epoch=3))
    assert "| 3/5 ETA 15s" in run.screens[4][-1]
    assert rows(run.terminal.lines) == ["4/5 10/10", "5/5 10/10"]
    assert "(since 4)  loss: " in run.terminal.lines[-2]
    assert "5/5 finished in 20s" in run.terminal.lines[-1]


def test_backup_and_restore(watch, tmp_path):
    def die(self, epoch, logs=None):
        if epoch == 3:
            raise InterruptedError

    def backup():
        return keras.callbacks.BackupAndRestore(str(tmp_path / "backup"))

    with pytest.raises(InterruptedError):
        fit(tiny_model(), [backup(), hooks(on_epoch_begin=die)], epochs=5, verbose=0)
    run = watch(lambda w: fit(tiny_model(), [*w.callbacks, backup()], epochs=5))
    assert "| 3/5 ETA 15s" in run.screens[4][-1] and run.bar.progress.global_step == 50


def test_an_early_stop(watch):
    stop = keras.callbacks.EarlyStopping("loss", min_delta=1e9)
    run = watch(lambda w: fit(tiny_model(), [*w.callbacks, stop], epochs=50))
    assert "| 2/50 stopped early after 20s" in run.terminal.lines[-1]


def test_a_stop_in_mid_epoch(watch):
    def stop(self, batch, logs=None):
        self.model.stop_training = batch == 2

    run = watch(lambda w: fit(tiny_model(), [*w.callbacks, hooks(on_train_batch_end=stop)]))
    assert rows(run.terminal.lines) == ["1/1 3/10"] and "stopped" in run.terminal.text


def test_data_that_ends_early(watch):
    run = watch(lambda w: tiny_model().fit(batches(), steps_per_epoch=25, callbacks=w.callbacks))
    assert rows(run.terminal.lines) == ["1/1 10/25"]


def test_validation_has_its_own_bar_and_counts_in_the_time_left(watch):
    options = {"epochs": 4, "validation_data": arrays(6), "validation_freq": 2}
    run = watch(lambda w: fit(tiny_model(), w.callbacks, **options))
    assert run.seen[4].eta == pytest.approx(35 + 2 * 6 / 3)  # A guess, until one has run.
    assert heads(run.screens[22])[-3].startswith("Validation 3/6")
    assert [progress.eta for progress in run.seen[21:]] == list(range(30, -1, -1))


def test_losses_are_shown_as_keras_gives_them(watch):
    given = []
    note = hooks(on_train_batch_end=lambda _, batch, logs: given.append(logs["loss"]))
    model, results = tiny_model(), []

    def train_and_evaluate(w):
        fit(model, [*w.callbacks, note])
        results.append(model.evaluate(*arrays(), batch_size=BATCH, callbacks=w.callbacks))

    run = watch(train_and_evaluate)
    assert run.screens[4][0].endswith(f"loss: {given[4]:.4f}")
    assert run.terminal.lines[-1] == f"Evaluating 10/10 finished in 10s  loss: {results[0]:.4f}"


def test_predict_has_a_bar_and_no_outputs(watch):
    run = watch(lambda w: tiny_model().predict(arrays()[0], BATCH, callbacks=w.callbacks))
    assert run.screens[4] == ["Predicting  5/10 |███████       | ETA 5.0s"]
    assert run.terminal.lines == ["Predicting 10/10 finished in 10s"]


def test_vectors_strings_and_a_tiny_learning_rate(watch):
    def add(self, index, logs):
        logs.update(hits=np.array([7, 0]), stage="warm-up", lr=1e-5)

    extra = hooks(on_train_batch_end=add, on_epoch_end=add)
    run = watch(lambda w: fit(tiny_model(), [extra, *w.callbacks]), columns=200)
    assert run.screens[4][0].endswith("hits: [7, 0] - stage: warm-up - lr: 1.0000e-05")
    assert run.terminal.lines[1].endswith("* [7, 0]  warm-up")


def test_another_callback_prints(watch):
    talk = hooks(on_train_batch_end=lambda _, batch, logs: print(f"note {batch}"))
    run = watch(lambda w: fit(tiny_model(), [talk, *w.callbacks], steps=3))
    assert run.screens[1][:2] == ["note 0", "note 1"] and len(run.screens[1]) == 4
    assert run.terminal.lines[:3] == ["note 0", "note 1", "note 2"]


def test_a_second_fit_starts_afresh(watch):
    run = watch(lambda w: [fit(tiny_model(), w.callbacks, steps=steps) for steps in (2, 3)])
    assert run.counts == [(1, 2), (2, 2), (1, 3), (2, 3), (3, 3)]
    assert rows(run.terminal.lines) == ["1/1 2/2", "1/1 3/3"] and run.bar.progress.elapsed == 3


@pytest.mark.skipif(sys.version_info < (3, 12), reason="hears of an exception only later")
@pytest.mark.parametrize(
    ("error", "outcome"), [(KeyboardInterrupt, "interrupted"), (ValueError, "failed")]
)
def test_an_error_leaves_a_clean_screen_and_nothing_behind(error, outcome):
    def fail(self, batch, logs=None):
        if batch == 2:
            raise error

    bar, model = TQDMProgressBar(), tiny_model()
    with Terminal() as terminal:
        with pytest.raises(error):
            fit(model, [bar, hooks(on_train_batch_end=fail)], epochs=2)
        print("after")
        assert "write" not in vars(sys.stdout) | vars(sys.stderr)
        assert "tensorflow_progress" not in [thread.name for thread in threading.enumerate()]
        fit(model, [bar])
    _, first, overall, after, _, again, _ = terminal.lines
    assert rows([first, again]) == ["1/2 3/10", "1/1 10/10"]
    assert f"0/2 {outcome} after" in overall and after == "after"


def test_a_file_gets_plain_lines_and_one_bar(capfd):
    fit(tiny_model(), [TQDMProgressBar()], epochs=2)
    printed = capfd.readouterr()
    assert printed.out == "" and not set("\r\b\x1b") & set(printed.err)
    assert heads(printed.err.splitlines())[-4:] == [
        *("Epoch 1/2 10/10", "Epoch 2/2 10/10", "Best epoch 2", "Training 100% 2/2")
    ]


def test_ten_metrics_on_80_columns(watch):
    names = [f"error_{index}" for index in range(9)]
    model = tiny_model(metrics=[keras.metrics.MeanAbsoluteError(name) for name in names])
    run = watch(lambda w: fit(model, w.callbacks, validation_data=arrays(2)), columns=80)
    assert len(run.screens[4]) == 2 and "loss:" in run.screens[4][0]
    shown = [word for word in run.terminal.text.split() if word.endswith(":")]
    assert sorted(shown) == sorted(f"{v}{name}:" for v in ("", "val_") for name in [*names, "loss"])


def test_worker_1_is_silent(watch, monkeypatch):
    monkeypatch.setenv("TF_CONFIG", '{"task": {"type": "worker", "index": 1}}')
    run = watch(lambda w: fit(tiny_model(), w.callbacks))
    assert run.terminal.received == b"" and run.bar.progress.step == 10


def test_a_slow_first_step_is_left_out(watch, keras_clock):
    slow = hooks(on_train_batch_begin=lambda _, batch, logs: keras_clock.advance(60 * (not batch)))
    run = watch(lambda w: fit(tiny_model(), [slow, *w.callbacks]))
    assert [progress.eta for progress in run.seen[:3]] == [None, 8, 7]


def test_copies_leave_the_model_behind():
    bar = TQDMProgressBar(" | ")
    fit(tiny_model(), [bar])
    for other in (copy.deepcopy(bar), pickle.loads(pickle.dumps(bar))):
        assert other.model is None and other.get_config() == bar.get_config()
        fit(tiny_model(), [other], steps=3)
        assert (other.progress.step, bar.progress.step) == (3, 10)


@pytest.mark.parametrize("wrap", [list, lambda callbacks: callbacks[0]], ids=["a list", "bare"])
def test_hooks_from_other_threads_count_right(wrap):
    if not KERAS_3 and wrap is not list:
        pytest.skip("Keras 2 calls hooks in order")
    bar = TQDMProgressBar()
    history = fit(tiny_model(), wrap([bar]), steps=50, epochs=3, validation_data=arrays(20))
    assert (bar.progress.global_step, bar.progress.outcome) == (150, "finished")
    assert bar.progress.metrics == {name: values[-1] for name, values in history.history.items()}
