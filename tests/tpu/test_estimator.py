"""The hooks under a real `TPUEstimator`, on CPU."""

import pytest

pytest.importorskip("tensorflow_estimator", reason="Estimator ended with TensorFlow 2.15")

import tensorflow as tf

from tensorflow_progress import (
    IterationsPerLoopHook,
    MultiHostDatasetInitializerHook,
    ProgressHook,
    parse_iterations_per_loop,
    read_scalars,
    summarize,
)
from tests.support.device_loop import StepLog, device_loop, v1

tpu = v1.estimator.tpu


def input_fn(params):
    return tf.data.Dataset.range(100).batch(params["batch_size"])


def estimator_of(model_fn, folder, **settings):
    value, _ = parse_iterations_per_loop(" 1m ")
    config = tpu.RunConfig(model_dir=str(folder), tpu_config=tpu.TPUConfig(f"{value}s"), **settings)
    return tpu.TPUEstimator(
        model_fn, config=config, use_tpu=False, train_batch_size=2, eval_batch_size=20
    )


def plain_model(features, mode, params):
    loss = tf.identity(tf.reduce_mean(tf.cast(features, tf.float32)), name="batch_mean")
    return tpu.TPUEstimatorSpec(mode, loss=loss, train_op=v1.train.get_global_step().assign_add(1))


def looping_model(features, mode, params):
    iterator = v1.data.make_initializable_iterator(tf.data.Dataset.range(100))
    loss = device_loop(iterator.get_next)
    hooks = [MultiHostDatasetInitializerHook([iterator.initializer])]
    return tpu.TPUEstimatorSpec(mode, loss=loss, train_op=loss.op, training_hooks=hooks)


def test_a_device_loop_ends_on_checkpoints_and_on_the_last_step(tmp_path):
    estimator = estimator_of(looping_model, tmp_path, save_checkpoints_steps=7)
    log, progress = StepLog(), ProgressHook(last_step=16, log_dir=tmp_path / "logs", log_every=1)
    loops = IterationsPerLoopHook(5, last_step=16, checkpoint_steps=7)
    estimator.train(input_fn, max_steps=16, hooks=[loops, progress, log])
    assert log.steps == [5, 7, 12, 14, 16]
    assert {path.stem for path in tmp_path.glob("*.index")} == {
        f"model.ckpt-{step}" for step in (0, 7, 14, 16)
    }
    losses = read_scalars(tmp_path / "logs")["train"]["batch_loss"]
    assert (losses.steps.tolist(), losses.values.tolist()) == (log.steps, [4, 6, 11, 13, 15])


def test_training_in_two_parts_and_then_evaluation(tmp_path, capsys):
    estimator, logs = estimator_of(plain_model, tmp_path), tmp_path / "logs"
    hook = ProgressHook({"loss": "batch_mean"}, num_steps=4, log_dir=logs)
    for _ in range(2):
        estimator.train(input_fn, hooks=[IterationsPerLoopHook("30s", num_steps=4), hook])
    assert "8/8" in capsys.readouterr().err
    results = estimator.evaluate(input_fn, steps=4, hooks=[hook])
    assert "4/4" in capsys.readouterr().err
    assert hook.progress.metrics == {"loss": results["loss"]}
    logged = read_scalars(logs)["validation"]["evaluation_loss_vs_iterations"]
    assert (logged.steps.tolist(), logged.values.tolist()) == ([8], [results["loss"]])
    (summary,) = summarize(logs)
    assert (summary.state, summary.step) == ("finished", 8)


def test_evaluation_to_the_end_of_the_data(tmp_path):
    hook = ProgressHook(["batch_mean:0"], bar=False)
    estimator_of(plain_model, tmp_path).evaluate(input_fn, hooks=[hook])
    assert (hook.progress.step, hook.progress.metrics) == (5, {"batch_mean": 49.5})
