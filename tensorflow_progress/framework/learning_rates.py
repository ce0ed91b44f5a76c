"""The learning rate at each step of a `fit`, with no wait for the device in between."""

import sys
from bisect import bisect_right
from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any

from ..core.values import plain
from ..runtime.streams import say_failure
from .models import backend_of, is_version_3, keras_of

# A rate, or a function from the global step to one.
_Rate = float | Callable[[int], float | None]


class LearningRates:
    """Notes rates on the training thread when they can change, for another thread to look up.

    Names are those of Keras's `TensorBoard`: `learning_rate`, or `learning_rate_<name>` for each
    part of a `MultiOptimizer`.
    """

    def __init__(self, model: Any) -> None:
        self._model = model
        self._changes: list[tuple[int, dict[str, _Rate]]] = []  # By the first step they hold for.
        self._failed: set[str] = set()
        self._variables: dict[str, Callable[[], Any]] = {}

    def begin_epoch(self, global_step: int) -> None:
        """Call it before an epoch's first step, once every callback has set its rate."""
        rates: dict[str, _Rate] = {}
        self._variables = {}
        schedule_type = keras_of(self._model).optimizers.schedules.LearningRateSchedule
        for name, optimizer in self._optimizers().items():
            given = getattr(optimizer, "_learning_rate", None)
            if given is None:  # Keras 2's older optimizers.
                given = optimizer.learning_rate
            if isinstance(given, schedule_type):
                counter = getattr(optimizer, "_iterations", None)
                rates[name] = self._scheduled(name, given, (plain(counter) or 0) - global_step)
            elif isinstance(rate := plain(optimizer.learning_rate), float):
                rates[name] = rate
                self._variables[name] = self._reader(given)
        self._changes.append((global_step + 1, rates))

    def end_execution(self, first_step: int) -> None:
        """Call it after each execution, if a callback may have set a rate for it."""
        rates = self._changes[-1][1] if self._changes else {}
        read = {name: plain(reader()) for name, reader in self._variables.items()}
        changed = {n: r for n, r in read.items() if isinstance(r, float) and r != rates[n]}
        if changed:
            self._changes.append((first_step, rates | changed))

    def at(self, steps: Sequence[int]) -> list[dict[str, Any]]:
        """The rates after these global steps. Each call goes on from where the last one ended."""
        found, index = [], 0
        for step in steps:
            index = bisect_right(self._changes, step, key=itemgetter(0)) - 1
            found.append(_values(self._changes[index][1] if index >= 0 else {}, step))
        del self._changes[: max(index, 0)]
        return found

    def latest(self, step: int) -> dict[str, Any]:
        """The rates after the step that has just ended. Unlike `at`, any thread may call this."""
        return _values(self._changes[-1][1] if self._changes else {}, step)

    def _optimizers(self) -> dict[str, Any]:
        optimizer: Any = getattr(self._model, "optimizer", None)
        optimizer = getattr(optimizer, "inner_optimizer", optimizer)
        if hasattr(optimizer, "optimizers"):
            return {f"learning_rate_{one.name}": one for one in optimizer.optimizers}
        return {"learning_rate": optimizer} if hasattr(optimizer, "learning_rate") else {}

    def _reader(self, variable: Any) -> Callable[[], Any]:
        model = self._model
        if backend_of(model) == "jax":  # During an epoch, the values are not in the variables.
            for index, one in enumerate(model.optimizer.variables):
                if one is variable:
                    return lambda: model._jax_state["optimizer_variables"][index]
        if backend_of(model) == "tensorflow" and hasattr(variable, "value"):
            # This is one op, where `numpy()` is two and takes over twice as long.
            native = variable.value if is_version_3(keras_of(model)) else variable
            return lambda: float(native.value())
        return variable if callable(variable) else lambda: variable

    def _scheduled(self, name: str, schedule: Any, offset: int) -> _Rate:
        keras = keras_of(self._model)

        def rate(step: int) -> float | None:
            if name in self._failed:
                return None
            try:
                tensor = (
                    keras.ops.array if is_version_3(keras) else sys.modules["tensorflow"].constant
                )
                return float(plain(schedule(tensor(step + offset))))
            except Exception as error:
                self._failed.add(name)
                say_failure("reading the learning rate", error)
                return None

        return rate


def _values(rates: dict[str, Any], step: int) -> dict[str, Any]:
    return {name: rate if isinstance(rate, float) else rate(step) for name, rate in rates.items()}
