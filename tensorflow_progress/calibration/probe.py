"""Times executions of a chosen size, in a short `fit`."""

import math
import statistics
import sys
from collections.abc import Callable
from typing import Any

from ..core.intervals import INT32_MAX
from ..framework.model_state import ModelState
from ..framework.models import after_each_call, backend_of, keras_of, set_steps_per_execution

# Timing goes on until there are this many executions, and they add up to this many seconds.
_EXECUTIONS = 3
_SECONDS = 0.3
# JAX stacks all the batches of an execution in memory.
_STACK_BYTES = 2**30


class _Timer:
    """The hooks of a callback that stops its fit once it has timed enough whole executions."""

    model: Any
    params: dict[str, Any]

    def configure(self, size: int, state: ModelState, clock: Callable[[], float]) -> None:
        self.times: list[float] = []
        self._size, self._state, self._clock = size, state, clock
        self._seconds = 0.0
        self._compiled = self._has_whole_execution = False

    def on_train_begin(self, logs: Any = None) -> None:
        self._state.note_new_variables()

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._pending: float | None = None
        self._mark = self._clock()

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        self._first_step = batch

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        # Keras has turned the logs into numbers, and so has waited for the device.
        now = self._clock()
        seconds, self._mark = now - self._mark, now
        if self.params["steps"] is None and self._size > 1:
            # With unknown length, an execution is known to be whole once another follows it.
            seconds, self._pending = self._pending, seconds  # type: ignore[assignment]
            if seconds is None:
                return
        elif self._first_step + self._size > (self.params["steps"] or math.inf):
            return
        if self._compiled:
            self.times.append(seconds)
            self._seconds += seconds
        self._compiled = self._has_whole_execution = True
        if len(self.times) >= _EXECUTIONS and self._seconds >= _SECONDS:
            self.model.stop_training = True

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        # Tiny epochs would take long to add up to `_SECONDS`, so their number is limited.
        if not self._has_whole_execution or epoch >= _EXECUTIONS:
            self.model.stop_training = True


class Probe:
    """Trains `model` for a moment at a time, and learns the limits of its data on the way.

    Attributes:
        steps: The steps of an epoch, if known.
        stackable_steps: Those of them that can share an execution.
        largest: The most steps that one execution can have, as far as is known.
    """

    def __init__(
        self, model: Any, options: dict[str, Any], state: ModelState, clock: Callable[[], float]
    ) -> None:
        self._model, self._options, self._state, self._clock = model, options, state, clock
        self.steps: int | None = None
        self.stackable_steps: int | None = None
        self.largest = INT32_MAX

    def seconds(self, size: int) -> float | None:
        """The time of an execution of `size` steps, or `None` if an epoch has no more."""
        model = self._model
        timer = type("Timer", (_Timer, keras_of(model).callbacks.Callback), {})()
        timer.configure(size, self._state, self._clock)
        set_steps_per_execution(model, size)
        # On JAX, a fit with `use_ema` leaves two variables on one buffer, and the next fit fails.
        self._state.restore()
        try:
            with after_each_call(model, "train_step", self._note_batch):
                model.fit(
                    **self._options,
                    epochs=_EXECUTIONS + 1,
                    validation_freq=INT32_MAX,
                    callbacks=[timer],
                    verbose=0,
                )
        except Exception as error:
            if size == 1:
                raise
            # As Keras 3 does under a MirroredStrategy with several replicas.
            raise RuntimeError(
                f"Keras trains this model with steps_per_execution=1, but fails with {size} "
                f"({type(error).__name__}, above). The model is as it was; train it uncalibrated."
            ) from error
        if steps := timer.params["steps"]:
            self.steps = steps
            self.stackable_steps = max(1, steps - self._ends_on_a_short_batch())
            self.largest = min(self.largest, self.stackable_steps)
        if not timer.times:
            self.largest = min(self.largest, size)
            return None
        # The earlier ones may have been fast only on input prefetched during compilation.
        later = timer.times[len(timer.times) // 2 - 1 :]
        return max(float(statistics.median(later)), 1e-9)

    def _note_batch(self, *arguments: Any) -> None:
        if backend_of(self._model) == "jax":
            leaves = sys.modules["jax"].tree_util.tree_leaves(arguments[-1])
            size = sum(leaf.size * leaf.dtype.itemsize for leaf in leaves)
            self.largest = min(self.largest, max(1, _STACK_BYTES // max(1, size)))

    def _ends_on_a_short_batch(self) -> bool:
        """Whether JAX may be unable to stack the last batch, and so run its execution slowly."""
        if backend_of(self._model) != "jax" or self._options["steps_per_epoch"]:
            return False
        first = sys.modules["jax"].tree_util.tree_leaves(self._options["x"])[0]
        if not hasattr(first, "shape") or self._options.get("validation_split"):
            return True
        return bool(first.shape[0] % (self._options.get("batch_size") or 32))
