"""Finds the `steps_per_execution` that makes one execution of a Keras model last a given time."""

import math
import time
import warnings
from collections.abc import Callable
from typing import Any

from ..core.formatting import format_duration
from ..core.intervals import check_positive_integer, parse_interval
from ..framework.model_state import untouched
from ..framework.models import backend_of, in_many_processes, is_compiled, set_steps_per_execution
from ..framework.spare_data import spare_copy
from .execution_cost import fitting_size, measure_cost
from .probe import Probe

_TOLERANCE = 0.25
# Arguments of `fit` that play no part in timing a training step.
_UNUSED = (
    "epochs",
    "initial_epoch",
    "verbose",
    "callbacks",
    "validation_data",
    "validation_freq",
    "validation_batch_size",
)


def calibrate_steps_per_execution(
    model: Any,
    x: Any,
    y: Any = None,
    *,
    target: str = "30s",
    steps_per_epoch: int | None = None,
    validation_steps: int | None = None,
    clock: Callable[[], float] = time.perf_counter,
    **fit_options: Any,
) -> int:
    """Sets a compiled model's `steps_per_execution` so that one execution lasts about `target`.

    It times a few short fits, and then puts back the weights, the optimizer and the random state.

    Args:
        model: A compiled model of Keras 3 or Keras 2.
        x: The training data, as for `fit`.
        y: The targets, as for `fit`.
        target: A time such as `"30s"`, `"5m"` or `"1h"`.
        steps_per_epoch: As for `fit`. The result divides it.
        validation_steps: As for `fit`. The result divides it.
        clock: Seconds, for timing executions.
        **fit_options: The other arguments that `fit` will get, such as `batch_size`. Callbacks
            are not called, and validation data is not read.

    Returns:
        The value that the model now has: at most one epoch.

    Raises:
        ValueError: If `target` is no time, the model is not compiled or is trained by several
            processes, or the data could not be read again afterwards, as a generator cannot.
        RuntimeError: If Keras can train the model only with one step per execution.

    Example:
        >>> calibrate_steps_per_execution(model, x, y, target="1s", batch_size=32)
        >>> model.fit(x, y, batch_size=32, epochs=2)
    """
    seconds, unit = parse_interval(target, "target")
    if unit != "seconds":
        raise ValueError(
            f'target must be a time such as "30s"; got {target!r}. '
            "For a count, pass steps_per_execution to model.compile."
        )
    counts = {"steps_per_epoch": steps_per_epoch, "validation_steps": validation_steps}
    given = {name: count for name, count in counts.items() if count is not None}
    for name, count in given.items():
        check_positive_integer(count, name)
    _check_model(model)
    if model.run_eagerly or backend_of(model) not in ("tensorflow", "jax"):
        how = "eagerly" if model.run_eagerly else f"on {backend_of(model)}"
        warnings.warn(
            f"A model that runs {how} has no device loop, so steps_per_execution is 1.",
            stacklevel=2,
        )
        set_steps_per_execution(model, 1)
        return 1
    if in_many_processes(model):
        raise ValueError(
            "This model is trained by several processes, which would each measure another value "
            "and then wait for one another for ever. Calibrate in one process, and pass the "
            "result to model.compile(steps_per_execution=...) in all of them."
        )

    options = {name: value for name, value in fit_options.items() if name not in _UNUSED}
    with untouched(model) as state:
        options.update(x=spare_copy(x), y=y, steps_per_epoch=steps_per_epoch)
        probe = Probe(model, options, state, clock)
        cost = measure_cost(probe.seconds, seconds, lambda: probe.largest)
    if getattr(x, "generator", None) is not None and hasattr(x, "batch_sampler") and probe.steps:
        # A torch DataLoader draws from its generator again if an execution reads past its end.
        given.setdefault("steps_per_epoch", probe.steps)
    wanted = cost.steps_in(seconds)
    size = fitting_size(wanted, probe.largest, probe.stackable_steps, math.gcd(*given.values()))
    if not math.isclose(size, min(wanted, probe.largest), rel_tol=_TOLERANCE, abs_tol=1):
        named = " and ".join(f"{name}={count}" for name, count in given.items())
        warnings.warn(
            f"steps_per_execution must divide {named}, so it is {size} and an execution lasts "
            f"{format_duration(cost.seconds(size))}. Multiples of "
            f"{round(min(wanted, probe.largest))} would come closer to {target}.",
            stacklevel=2,
        )
    set_steps_per_execution(model, size)
    return size


def _check_model(model: Any) -> None:
    if not hasattr(model, "train_step"):
        raise TypeError(f"model must be a Keras model; got a {type(model).__name__}.")
    if not is_compiled(model):
        raise ValueError("The model is not compiled. Call model.compile(...) first.")
