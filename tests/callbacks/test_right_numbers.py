"""Ordinary fits on which a count, a rate or an outcome is easy to get wrong."""

import contextlib
import json
import logging
import math
import sys

import numpy as np
import pytest

from tensorflow_progress import (
    EventSummaryWriter,
    Reporter,
    ReporterCallback,
    TQDMProgressBar,
    TrainingReport,
    load_model,
    read_scalars,
    save_model,
    summarize,
)
from tensorflow_progress.framework.keras_package import BACKEND, KERAS_3, keras
from tests.support.models import BATCH, arrays, batches, fit, hooks, overflowing, tiny_model
from tests.support.terminal import Terminal

keras_3 = pytest.mark.skipif(not KERAS_3, reason="only Keras 3 has this")
hears_exceptions = pytest.mark.skipif(sys.version_info < (3, 12), reason="needs sys.monitoring")


def points(path, tag, run="train"):
    series = read_scalars(path)[run][tag]
    return series.steps.tolist(), series.values.tolist()


def test_repeated_fits_of_a_model_are_one_run_and_a_new_model_is_another(tmp_path):
    model = tiny_model()
    for _ in range(5):
        fit(model, [EventSummaryWriter(tmp_path)], steps=2, verbose=0)
    [run] = summarize(tmp_path)
    assert points(tmp_path, "epoch_loss")[0] == [0, 1, 2, 3, 4]
    assert (run.state, run.completed_epochs, len(run.epochs), run.step) == ("finished", 5, 5, 10)
    fit(tiny_model(), [EventSummaryWriter(tmp_path)], steps=2, verbose=0)
    assert points(tmp_path, "epoch_loss")[0][-1] == 0


@hears_exceptions
def test_a_caught_exception_fails_the_run_before_its_handler_logs():
    log, bar = logging.getLogger(f"{__name__}.sweep"), TQDMProgressBar()
    crash = hooks(on_train_batch_begin=lambda _, batch, logs: 1 / (3 - batch))
    with Terminal() as terminal:
        log.handlers, log.level = [logging.StreamHandler(sys.stderr)], logging.INFO
        try:
            fit(tiny_model(), [bar, TrainingReport(logger=log), crash], epochs=2)
        except Exception as error:
            log.error("trial: %r", error)
    assert terminal.lines[-1].startswith("trial:") and terminal.text.count("failed after") == 2
    assert bar.progress.step == 3 and bar.progress.error.startswith("ZeroDivisionError")
    assert sys.monitoring.get_tool(4) is None


@hears_exceptions
@pytest.mark.parametrize("ours_first", [True, False])
def test_the_step_at_which_another_callback_raises_on_nan_is_logged(tmp_path, ours_first):
    def check(self, batch, logs):
        if math.isnan(logs["loss"]):
            raise FloatingPointError

    x, y = arrays()
    y[6 * BATCH] = math.nan
    callbacks = [EventSummaryWriter(tmp_path), hooks(on_train_batch_end=check)]
    with pytest.raises(FloatingPointError):
        order = callbacks if ours_first else callbacks[::-1]
        tiny_model().fit(x, y, batch_size=BATCH, shuffle=False, callbacks=order, verbose=0)
    steps, values = points(tmp_path, "batch_loss")
    assert steps[-1] == 7 and math.isnan(values[-1]) and summarize(tmp_path)[0].loss_went_nan


def test_a_schedules_rate_stands_beside_each_step(tmp_path):
    schedule = keras.optimizers.schedules.PolynomialDecay(0.0, 20, end_learning_rate=0.02)
    model = tiny_model(optimizer=keras.optimizers.SGD(schedule))
    fit(model, [EventSummaryWriter(tmp_path, every=1)], epochs=2, verbose=0)
    steps, rates = points(tmp_path, "batch_learning_rate")
    assert steps == list(range(1, 21)) and rates == pytest.approx([n / 1000 for n in steps])
    assert points(tmp_path, "epoch_learning_rate")[1] == pytest.approx([0.01, 0.02])


@pytest.mark.parametrize("order", [1, -1])
def test_a_rate_that_a_callback_sets_for_each_step_stands_beside_it(tmp_path, order):
    def warm_up(self, batch, logs=None):
        self.model.optimizer.learning_rate = (batch + 1) / 1000

    callbacks = [EventSummaryWriter(tmp_path, every=1), hooks(on_train_batch_begin=warm_up)]
    fit(tiny_model(), callbacks[::order], verbose=0)
    steps, rates = points(tmp_path, "batch_learning_rate")
    assert steps == list(range(1, 11)) and rates == pytest.approx([n / 1000 for n in steps])


@keras_3
def test_each_part_of_a_multi_optimizer_has_its_rate(tmp_path):
    slow, fast = keras.optimizers.SGD(0.125, name="slow"), keras.optimizers.SGD(0.25, name="fast")
    optimizer = keras.optimizers.MultiOptimizer(
        keras.optimizers.OptimizerMap(slow, {".*bias": fast})
    )
    fit(tiny_model(optimizer=optimizer), [EventSummaryWriter(tmp_path)], verbose=0)
    assert points(tmp_path, "epoch_learning_rate_slow") == ([0], [0.125])
    assert set(points(tmp_path, "batch_learning_rate_fast")[1]) == {0.25}


def test_the_log_records_which_way_is_better(tmp_path):
    model = tiny_model(metrics=[keras.metrics.MeanAbsoluteError("gap")])
    own = hooks(on_epoch_end=lambda _, epoch, logs: logs.update(fitness=1.0))
    stop = keras.callbacks.EarlyStopping("fitness", mode="max")
    fit(model, [EventSummaryWriter(tmp_path), own, stop], verbose=0)
    texts = read_scalars(tmp_path)["train"].texts
    [recorded] = [json.loads(text.text) for text in texts if text.tag == "progress/directions"]
    assert recorded == {"loss": "min", "gap": "min", "fitness": "max"}


@keras_3
@pytest.mark.parametrize("known", [True, False])
def test_steps_that_loss_scaling_skips_are_counted(known):
    model, bar = tiny_model(optimizer=overflowing(), steps_per_execution=20), TQDMProgressBar()
    if known:
        fit(model, [bar], steps=100, epochs=2)
    else:
        model.fit(batches(50), callbacks=[bar], shuffle=False)
    assert int(model.optimizer.iterations.numpy()) < bar.progress.global_step
    # On torch, Keras builds the model from the first execution and puts back only two batches.
    trained = 32 if BACKEND == "torch" else 50
    expected = (100, 100, 200) if known else (trained, trained, trained)
    assert (bar.progress.step, bar.progress.steps, bar.progress.global_step) == expected


@keras_3
def test_the_global_step_goes_on_after_a_reload_under_loss_scaling(tmp_path):
    model, writer = tiny_model(optimizer=overflowing()), EventSummaryWriter(tmp_path, every=1)
    fit(model, [writer], epochs=2, verbose=0)
    save_model(model, tmp_path / "model.keras", [writer])
    fit(*load_model(tmp_path / "model.keras"), initial_epoch=2, epochs=3, verbose=0)
    assert points(tmp_path, "batch_loss")[0] == list(range(1, 31))


@pytest.mark.skipif(BACKEND != "tensorflow", reason="the step is written for TensorFlow")
@pytest.mark.parametrize("steps", [7, 20])
def test_a_train_step_with_its_own_optimizer_and_a_short_epoch(steps):
    import tensorflow as tf

    class Own(keras.Model):
        def __init__(self):
            super().__init__()
            self.dense, self.own = keras.layers.Dense(1), keras.optimizers.SGD()

        def call(self, x):
            return self.dense(x)

        def train_step(self, data):
            with tf.GradientTape() as tape:
                loss = tf.reduce_mean((self(data[0]) - data[1]) ** 2)
            weights = self.trainable_weights
            self.own.apply_gradients(zip(tape.gradient(loss, weights), weights, strict=True))
            return {"loss": loss}

    (model := Own())(np.zeros((1, 3)))
    model.compile(steps_per_execution=32)
    fit(model, [bar := TQDMProgressBar()], steps=steps, epochs=2)
    assert (bar.progress.step, bar.progress.global_step) == (steps, 2 * steps)


@keras_3
def test_steps_that_backups_in_mid_epoch_have_had_done_again_do_not_count(tmp_path):
    def crash(self, batch, logs=None):
        if bar.progress.global_step == at:
            raise MemoryError

    starts = []
    for at in (17, 37, None):  # noqa: B007
        backup = keras.callbacks.BackupAndRestore(tmp_path, save_freq=4)
        with contextlib.suppress(MemoryError):
            callbacks = [backup, bar := TQDMProgressBar(), hooks(on_train_batch_end=crash)]
            fit(tiny_model(), callbacks, epochs=5)
        starts.append(bar.progress.plan.global_step)
    assert (starts, bar.progress.global_step) == ([0, 10, 30], 50)


def test_a_model_of_the_other_keras_names_the_variable(capsys):
    other = pytest.importorskip("tf_keras" if keras.__name__ == "keras" else "keras")
    if other.__name__ == "keras":
        pytest.skip("Keras 3 refuses a callback of Keras 2 itself")
    model = other.Sequential([other.Input((3,)), other.layers.Dense(1)])
    model.compile("sgd", "mse")
    fit(model, [TQDMProgressBar()])
    assert capsys.readouterr().err.count("TF_USE_LEGACY_KERAS=1") == 1


def test_a_users_reporter_follows_fit_and_evaluate():
    class Ends(Reporter):
        def finish(self, progress):
            seen.append((progress.plan.task, progress.global_step, progress.outcome))

    seen, model, callback = [], tiny_model(), ReporterCallback(Ends())
    fit(model, [callback], epochs=2, verbose=0)
    model.evaluate(*arrays(3), batch_size=BATCH, callbacks=[callback], verbose=0)
    assert seen == [("fit", 20, "finished"), ("evaluate", 3, "finished")]


def test_a_keras_that_reports_an_executions_first_step_is_refused(monkeypatch):
    monkeypatch.setattr(keras, "__version__", "3.10.0", raising=False)
    fit(tiny_model(), [TQDMProgressBar()])
    with pytest.raises(RuntimeError, match="upgrade keras"):
        fit(tiny_model(steps_per_execution=20), [TQDMProgressBar()])
