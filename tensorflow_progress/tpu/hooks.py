"""Session hooks that set up device loops, for Estimator and `MonitoredTrainingSession`."""

import time
from collections.abc import Callable, Iterator
from typing import Any

import tensorflow as tf

from ..core.formatting import format_duration
from ..core.intervals import check_positive_integer
from ..framework.session import allow_loops_of_any_size
from .sizing import LoopSizer

# Where TPUEstimator keeps its loop variable, so that the two share one.
_COLLECTION = "tpu_estimator_iterations_per_loop"


def global_step_for(hook: object) -> Any:
    """The default graph's global step, without which `hook` cannot work."""
    global_step = tf.compat.v1.train.get_global_step()
    if global_step is None:
        raise RuntimeError(
            f"{type(hook).__name__} needs a global step, and the graph has none. Call "
            "tf.compat.v1.train.get_or_create_global_step(), and add 1 to it in each step."
        )
    return global_step


def check_end(last_step: object, num_steps: object) -> None:
    """Checks that at most one of the two ways to say where a run ends is used, and rightly."""
    if last_step is not None and num_steps is not None:
        raise ValueError("Give last_step or num_steps, not both.")
    for name, value in (("last_step", last_step), ("num_steps", num_steps)):
        if value is not None:
            check_positive_integer(value, name)


class MultiHostDatasetInitializerHook(tf.compat.v1.train.SessionRunHook):
    """Initializes all hosts' iterators in one call, whenever a session is created or recovered.

    The time that took goes to TensorFlow's logger, at INFO.

    Args:
        dataset_initializers: Each iterator's `initializer`, in a list or any other nest.

    Raises:
        TypeError: If one is not an operation.

    Example:
        >>> with tf.Graph().as_default():
        ...     iterator = tf.compat.v1.data.make_initializable_iterator(tf.data.Dataset.range(3))
        ...     first = iterator.get_next()
        ...     hook = MultiHostDatasetInitializerHook([iterator.initializer])
        ...     with tf.compat.v1.train.MonitoredSession(hooks=[hook]) as session:
        ...         assert session.run(first) == 0
    """

    def __init__(self, dataset_initializers: Any) -> None:
        if isinstance(dataset_initializers, Iterator) and not hasattr(
            dataset_initializers, "get_next"
        ):
            dataset_initializers = list(dataset_initializers)
        self._initializers = tf.nest.flatten(dataset_initializers)
        for initializer in self._initializers:
            if not isinstance(initializer, tf.Operation | tf.Tensor | str):
                raise TypeError(
                    "dataset_initializers must hold operations, such as iterator.initializer; "
                    f"got a {type(initializer).__name__}."
                )

    def after_create_session(self, session: Any, coord: Any) -> None:
        start = time.perf_counter()
        session.run(self._initializers)
        tf.get_logger().info(
            "Initialized %d dataset iterators in %s.",
            len(self._initializers),
            format_duration(time.perf_counter() - start),
        )


class IterationsPerLoopHook(tf.compat.v1.train.SessionRunHook):
    """Loads the loop variable before each device call, and stops exactly at the last step.

    Build the device loop over `IterationsPerLoopHook.loop_variable()`.

    Args:
        iterations_per_loop: A count such as `100`, or a time such as `"30s"`.
        last_step: The global step at which to stop.
        num_steps: Instead of `last_step`, how many steps to run from where the session starts.
        checkpoint_steps: The checkpoint saver's period, so that loops end where it saves.
        clock: Seconds, for timing loops.

    Raises:
        ValueError: If a value is out of range, or both `last_step` and `num_steps` are given.
        TypeError: If a count of steps is not an integer.

    Example:
        >>> with tf.Graph().as_default():
        ...     size = tf.cast(IterationsPerLoopHook.loop_variable(), tf.int64)
        ...     loop = tf.compat.v1.train.get_global_step().assign_add(size)
        ...     hook = IterationsPerLoopHook("30s", last_step=1000)
        ...     with tf.compat.v1.train.MonitoredSession(hooks=[hook]) as session:
        ...         while not session.should_stop():
        ...             session.run(loop)
    """

    def __init__(
        self,
        iterations_per_loop: object,
        *,
        last_step: int | None = None,
        num_steps: int | None = None,
        checkpoint_steps: int | None = None,
        clock: Callable[[], float] = time.perf_counter,
    ) -> None:
        check_end(last_step, num_steps)
        self._sizer = LoopSizer(
            iterations_per_loop, last_step=last_step, checkpoint_steps=checkpoint_steps
        )
        self._num_steps = num_steps
        self._clock = clock

    @staticmethod
    def loop_variable() -> Any:
        """The default graph's int32 variable that holds the steps of the next loop.

        It is local, so not in checkpoints. Without a hook it stays at 1.
        """
        if found := tf.compat.v1.get_collection(_COLLECTION):
            return found[0]
        global_step = tf.compat.v1.train.get_or_create_global_step()
        with tf.init_scope(), global_step.graph.colocate_with(global_step):
            return tf.compat.v1.Variable(
                1,
                name="iterations_per_loop",
                dtype=tf.int32,
                trainable=False,
                collections=[_COLLECTION, tf.compat.v1.GraphKeys.LOCAL_VARIABLES],
                use_resource=True,
            )

    def begin(self) -> None:
        allow_loops_of_any_size()
        self._global_step = global_step_for(self)
        self._size = tf.compat.v1.placeholder(tf.int32, ())
        self._variable = self.loop_variable()
        self._load = self._variable.assign(self._size, read_value=False)
        if self._num_steps is not None:
            self._sizer.last_step = None

    def after_create_session(self, session: Any, coord: Any) -> None:
        # A callable costs a fraction of `session.run`.
        self._read_step = session.make_callable(self._global_step)
        self._read_size = session.make_callable(self._variable)
        self._step = int(self._read_step())
        if self._num_steps is not None and self._sizer.last_step is None:
            self._sizer.last_step = self._step + int(self._num_steps)
        # CheckpointSaverHook counts its period from here too.
        self._sizer.checkpoint_origin = self._step
        if not self._sizer.next_size(self._step):
            coord.request_stop()

    def before_run(self, run_context: Any) -> None:
        # Either may have changed unseen: `after_run` is skipped when data ends in mid-loop, and
        # on a TPU, TPUEstimator's own stop hook loads the variable too.
        self._step = int(self._read_step())
        if (size := self._sizer.next_size(self._step)) != self._read_size():
            run_context.session.run(self._load, {self._size: size})
        self._started = self._clock()

    def after_run(self, run_context: Any, run_values: Any) -> None:
        seconds = self._clock() - self._started
        # Fetched along with the loop, the step could be a whole loop stale.
        before, self._step = self._step, int(self._read_step())
        self._sizer.record(self._step - before, seconds)
        if not self._sizer.next_size(self._step):
            run_context.request_stop()
