"""A real device loop on CPU: a `tf.while_loop` over the loop variable."""

import tensorflow as tf

from tensorflow_progress import IterationsPerLoopHook

v1 = tf.compat.v1


def device_loop(step_fn=lambda: 0.0):
    """Runs `step_fn` and counts a global step, as often as the loop variable says.

    Its value is that of the last `step_fn`.
    """
    global_step = v1.train.get_or_create_global_step()

    def body(index, _):
        value = tf.cast(step_fn(), tf.float32)
        with tf.control_dependencies([value]), tf.control_dependencies([global_step.assign_add(1)]):
            return index + 1, tf.identity(value)

    iterations = IterationsPerLoopHook.loop_variable()
    return tf.while_loop(lambda i, _: i < iterations, body, [0, 0.0], parallel_iterations=1)[1]


class StepLog(v1.train.SessionRunHook):
    """The true global step after each call. `seconds` is a clock for steps of 10 ms."""

    def __init__(self):
        self.steps = []

    def after_run(self, run_context, run_values):
        self.steps.append(int(run_context.session.run(v1.train.get_global_step())))

    def seconds(self):
        return self.steps[-1] * 0.01 if self.steps else 0.0


def train(loop, hooks, **session_options):
    """Runs the loop until the session stops, and returns the steps at which calls ended."""
    log = StepLog()
    with v1.train.MonitoredTrainingSession(hooks=[log, *hooks], **session_options) as session:
        while not session.should_stop():
            session.run(loop)
    return log.steps
