"""`Monitor` against the plain arithmetic of the values that it is given."""

import itertools
import math
import tempfile
from statistics import fmean

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tensorflow_progress import Monitor, read_scalars, summarize
from tests.support.clock import Clock


def quiet(**options):
    return Monitor(bar=False, clock=Clock(), **options)


def epoch_metrics(*steps, **options):
    with quiet(epochs=1, **options) as monitor:
        for _ in monitor.epochs():
            for metrics in steps:
                monitor.step(metrics() if callable(metrics) else metrics)
    return monitor.progress.metrics


def test_iterate_stops_though_the_step_has_jumped_past_the_plan():
    with quiet(steps=100, initial_step=150) as monitor:
        assert list(monitor.iterate(itertools.count())) == []
    with quiet(steps=5) as monitor:
        for _ in monitor.iterate(itertools.count()):
            monitor.step()
            monitor.step()
    assert monitor.progress.step == 6


@pytest.mark.parametrize("wrap", [lambda batches: batches, enumerate])
def test_steps_after_a_break_out_of_a_held_validation_are_training(wrap):
    with quiet(steps=4) as monitor:
        held = []
        for _ in monitor.iterate(range(4)):
            monitor.step(loss=1.0)
            held.append(wrap(monitor.validate(range(9))))
            for _ in held[-1]:
                monitor.step(loss=5.0)
                break
    at = monitor.progress
    assert (at.step, at.outcome, at.metrics) == (4, "finished", {"loss": 1, "val_loss": 5})


def test_a_break_ends_a_held_validation_at_once():
    with quiet() as monitor:
        batches = monitor.validate(range(9))
        assert next(batches) == 0
        for _ in batches:
            break
        monitor.step(loss=1.0)
        assert (monitor.progress.step, monitor.progress.validation) == (1, None)


def test_planned_epochs_without_a_loop_over_them_are_refused():
    with pytest.raises(RuntimeError, match=r"monitor\.epochs\(\)"), quiet(epochs=3) as monitor:
        for _ in monitor.iterate(range(2)):
            monitor.step(loss=1.0)


@pytest.mark.parametrize("sizes", ["known", "given"])
def test_means_are_weighted_by_the_size_of_each_batch(sizes):
    with quiet() as monitor:
        data = [({"x": np.zeros((n, 2))}, None) if sizes == "known" else n for n in (100, 1)]
        for batch, loss in zip(monitor.validate(data), (0.1, 1.0), strict=True):
            monitor.step(loss=loss, size=batch if sizes == "given" else None)
        assert monitor.progress.metrics == {"val_loss": pytest.approx(11 / 101)}


@pytest.mark.parametrize("size", [0, -1, math.nan])
def test_a_size_must_be_positive(size):
    with pytest.raises(ValueError, match="size must be"), quiet() as monitor:
        monitor.step(loss=1.0, size=size)


def test_an_epochs_own_value_is_recorded_without_a_step(tmp_path):
    with quiet(epochs=2, log_dir=tmp_path) as monitor:
        for epoch in monitor.epochs():
            monitor.step(loss=1.0)
            monitor.record(val_auc=np.float32(epoch / 2))
    assert (monitor.progress.global_step, monitor.progress.metrics["val_auc"]) == (2, 0.5)
    assert read_scalars(tmp_path)["validation"]["epoch_auc"].values.tolist() == [0, 0.5]


def test_with_no_epochs_a_recorded_value_belongs_to_the_latest_step(tmp_path):
    with quiet(log_dir=tmp_path) as monitor:
        for _ in range(3):
            monitor.step(loss=1.0)
        monitor.record(val_auc=0.5, sparsity=0.25)
    logged = read_scalars(tmp_path)
    assert logged["validation"]["evaluation_auc_vs_iterations"].steps.tolist() == [3]
    for tag in ("batch_sparsity", "batch_loss"):
        assert logged["train"][tag].steps[-1] == 3


def test_odd_values_are_averaged_as_they_were_given(tmp_path):
    assert epoch_metrics({"a": 1.0}, {"a": 3.0}, {"a": None}) == {"a": 2}
    assert epoch_metrics({"a": np.ones(3)}, {"a": np.ones(3)}, {"a": np.array([8.0])}) == {"a": 2}
    counts = np.zeros(2)
    assert epoch_metrics(*[lambda: {"a": (np.add(counts, 1, counts),)}] * 3) == {"a": [[2, 2]]}
    nested = [{"losses": {"box": value}} for value in (1.0, 2.0)]
    assert epoch_metrics(*nested, log_dir=tmp_path) == {"losses/box": 1.5}
    assert read_scalars(tmp_path)["train"]["epoch_losses/box"].values.tolist() == [1.5]


def test_a_jax_value_is_kept_though_the_next_step_takes_its_buffer(tmp_path):
    jax = pytest.importorskip("jax")
    step, loss = jax.jit(lambda value: value + 1, donate_argnums=0), jax.numpy.zeros(())
    with quiet(epochs=1, log_dir=tmp_path, log_every=1) as monitor:
        for _ in monitor.epochs():
            for _ in range(200):
                monitor.step(loss=(loss := step(loss)))
    assert monitor.progress.metrics == {"loss": 100.5}
    assert read_scalars(tmp_path)["train"]["batch_loss"].values.tolist() == list(range(1, 201))


def test_the_last_step_and_each_first_nan_are_logged_whatever_the_interval(tmp_path):
    with pytest.raises(FloatingPointError), quiet(log_dir=tmp_path) as monitor:
        for step in range(1, 501):
            monitor.step(loss=math.nan if step in (200, 300) else 1 / step, recall=math.nan)
        raise FloatingPointError
    logged = read_scalars(tmp_path)["train"]["batch_loss"]
    assert logged.steps.tolist() == [1, 200, 500] and logged.values[-1] == pytest.approx(0.002)
    assert summarize(tmp_path)[0].loss_went_nan


def test_names_that_match_no_metric_are_said_once(capsys):
    with quiet(epochs=2, report=1000, metrics=["acc", "*loss"]) as monitor:
        for _ in monitor.epochs():
            monitor.step(accuracy=0.5, box_loss=1.0)
    printed = capsys.readouterr()
    assert printed.err.count("\n") == 1 and "['acc']" in printed.err and "accuracy" in printed.err
    assert "box_loss: 1.0000" in printed.out and "accuracy" not in printed.out


BATCHES = st.lists(
    st.tuples(st.none() | st.floats(-100, 100, width=16), st.integers(1, 9), st.floats(0, 0.4)),
    min_size=1,
    max_size=8,
)


@settings(max_examples=40)
@given(st.lists(st.tuples(BATCHES, BATCHES), min_size=1, max_size=3), st.booleans())
def test_every_mean_and_point_is_that_of_the_values_given(epochs, sized):
    def run(batches):
        for loss, size, seconds in batches:
            clock.advance(seconds)
            monitor.step(loss=loss, size=size if sized else None)

    def means(part):
        given = [[(v, n if sized else 1) for v, n, _ in e[part] if v is not None] for e in epochs]
        return [fmean(*zip(*pairs, strict=True)) for pairs in given if pairs]

    clock = Clock()
    with tempfile.TemporaryDirectory() as folder:
        with Monitor(len(epochs), bar=False, log_dir=folder, log_every=1, clock=clock) as monitor:
            for epoch in monitor.epochs():
                run(monitor.iterate(epochs[epoch][0]))
                run(monitor.validate(epochs[epoch][1]))
        runs, [summary] = read_scalars(folder), summarize(folder)

    def logged(run, tag):
        return runs[run][tag].values.tolist() if tag in runs.get(run, {}) else []

    losses = [loss for training, _ in epochs for loss, _, _ in training]
    assert logged("train", "batch_loss") == [loss for loss in losses if loss is not None]
    assert logged("train", "epoch_loss") == pytest.approx(means(0), abs=1e-4)
    assert logged("validation", "epoch_loss") == pytest.approx(means(1), abs=1e-4)
    assert monitor.progress.global_step == summary.step == len(losses)
    assert monitor.progress.completed_epochs == summary.completed_epochs == len(epochs)
