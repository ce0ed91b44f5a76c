import json

import numpy as np
import pytest

from tensorflow_progress import TrainingReport
from tensorflow_progress.framework.keras_package import BACKEND, keras
from tests.support.models import arrays, batches, fit, hooks, tiny_model

pytestmark = pytest.mark.filterwarnings("ignore:Your input ran out", "ignore:.*shuffle")


def records(capsys):
    return [json.loads(line) for line in capsys.readouterr().out.splitlines()]


def test_the_banner_the_lines_and_the_summary(capsys):
    model = tiny_model(metrics=["mae"])
    history = fit(model, [TrainingReport(5)], epochs=2, validation_data=arrays(2))
    text = capsys.readouterr().out
    assert all(line[19:25] == " INFO " for line in text.splitlines())
    for fact in ("parameters  4 ", f"backend     {BACKEND}", "1 x CPU", "2 epochs of 10 steps"):
        assert fact in text
    assert "validation every epoch" in text and "input wait" not in text
    assert f"val_mae: {history.history['val_mae'][0]:.4f}" in text
    assert f"best epoch        2 (val_loss: {history.history['val_loss'][1]:.4f})" in text


def test_time_shares(keras_clock, capsys):
    def spend(seconds):
        return lambda *_, **__: keras_clock.advance(seconds.pop() if seconds[1:] else seconds[0])

    costs = hooks(
        on_train_begin=spend([7]),
        on_train_batch_begin=spend([1, 31]),
        on_test_batch_begin=spend([2, 12]),
        on_epoch_end=spend([5]),
        on_train_batch_end=spend([0]),
        on_test_batch_end=spend([0]),
    )
    report = TrainingReport(json_lines=True)
    fit(tiny_model(), [report, costs], epochs=3, validation_data=arrays(4), verbose=0)
    end = records(capsys)[-1]
    assert end["time_shares"] == pytest.approx(
        {"training": 30, "validation": 24, "compilation": 40, "between_epochs": 15, "other": 7}
    )
    assert end["elapsed_seconds"] == 116


def test_nan_is_said_once(capsys):
    x, y = arrays()
    tiny_model().fit(x, y * np.nan, epochs=3, callbacks=[TrainingReport()], verbose=0)
    assert capsys.readouterr().out.count("WARNING loss went NaN at step 1.") == 1


@pytest.mark.parametrize("steps_per_execution", [1, 2])
def test_measuring_input_leaves_the_weights_as_they_would_be(steps_per_execution):
    weights, report = [], TrainingReport(measure_input=True)
    for callbacks in ([], [report]):
        keras.utils.set_random_seed(1)
        model = tiny_model(steps_per_execution=steps_per_execution)
        fit(model, callbacks, steps=7, epochs=2, shuffle=False, verbose=0)
        weights.append(model.get_weights()[0].tolist())
    assert weights[0] == weights[1] and report.progress.global_step == 14
    assert not hasattr(model.train_function, "untimed")
    measurable = BACKEND == "jax" or (BACKEND == "tensorflow" and steps_per_execution == 1)
    assert (report.progress.input_wait is not None) == measurable


@pytest.mark.skipif(BACKEND == "torch", reason="the wait is not measured on torch")
def test_the_wait_for_input(keras_clock, capsys):
    def slow():
        for batch in batches(40):
            keras_clock.advance(0.06)
            yield batch

    data = slow()
    if BACKEND == "tensorflow":  # With no prefetching, as this clock cannot overlap two waits.
        import tensorflow as tf

        spec = tf.TensorSpec((4, 3)), tf.TensorSpec((4, 1))
        options = tf.data.Options()
        options.autotune.enabled = options.experimental_optimization.inject_prefetch = False
        data = tf.data.Dataset.from_generator(slow, output_signature=spec).with_options(options)
    work = hooks(on_train_batch_end=lambda *_, **__: keras_clock.advance(0.04))
    report = TrainingReport(measure_input=True)
    tiny_model().fit(data, callbacks=[work, report], verbose=0)
    assert report.progress.timings["fetch"] == pytest.approx(0.06, rel=0.15)
    assert capsys.readouterr().out.count("The job is starved") == 1
