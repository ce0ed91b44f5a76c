"""Trains a linear model in device loops of about a second each, on CPU.

Usage: python examples/device_loop.py [STEPS]
"""

import sys
import tempfile

import numpy as np
import tensorflow as tf

from tensorflow_progress import IterationsPerLoopHook, MultiHostDatasetInitializerHook, ProgressHook

v1 = tf.compat.v1
TRUE_WEIGHTS = np.array([[2], [-3], [0.5]], "float32")


def batches():
    x = np.random.default_rng(0).normal(size=(1024, 3)).astype("float32")
    dataset = tf.data.Dataset.from_tensor_slices((x, x @ TRUE_WEIGHTS))
    return v1.data.make_initializable_iterator(dataset.batch(32).cache().repeat())


def device_loop(iterator, weights):
    """Runs as many steps as the loop variable says, and gives the last one's loss."""
    global_step = v1.train.get_or_create_global_step()
    optimizer = v1.train.GradientDescentOptimizer(1e-4)

    def step(index, _):
        x, y = iterator.get_next()
        loss = tf.reduce_mean((x @ weights - y) ** 2)
        with tf.control_dependencies([optimizer.minimize(loss, global_step, [weights])]):
            return index + 1, tf.identity(loss)

    steps = IterationsPerLoopHook.loop_variable()
    return tf.while_loop(lambda index, _: index < steps, step, [0, 0.0], parallel_iterations=1)[1]


def main(last_step=60_000):
    with tf.Graph().as_default(), tempfile.TemporaryDirectory() as checkpoints:
        iterator, weights = batches(), tf.Variable(tf.zeros((3, 1)))
        loss = device_loop(iterator, weights)
        hooks = [
            MultiHostDatasetInitializerHook([iterator.initializer]),
            IterationsPerLoopHook("1s", last_step=last_step, checkpoint_steps=20_000),
            ProgressHook({"loss": loss}, last_step=last_step),
        ]
        with v1.train.MonitoredTrainingSession(
            checkpoint_dir=checkpoints, save_checkpoint_steps=20_000, hooks=hooks
        ) as session:
            while not session.should_stop():
                session.run(loss)
        learnt = tf.train.load_variable(checkpoints, weights.op.name)
    print("Learnt weights:", learnt.ravel().round(2), "True weights:", TRUE_WEIGHTS.ravel())


if __name__ == "__main__":
    main(*map(int, sys.argv[1:2]))
