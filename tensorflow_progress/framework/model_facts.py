"""What a model can tell about its training, in either Keras generation."""

import sys
from typing import Any
from weakref import WeakKeyDictionary

from ..core.progress import Progress
from ..core.values import plain
from ..reporters.protocol import Reporter
from .keras_package import BACKEND

# Where the latest `fit` of each model ended.
_last_fits: "WeakKeyDictionary[Any, Progress]" = WeakKeyDictionary()


def optimizer_steps(model: Any) -> int | None:
    """How many steps the optimizer has taken."""
    optimizer = _optimizer(model)
    # Under gradient accumulation, Keras 3's public `iterations` counts updates, not steps.
    steps = plain(getattr(optimizer, "_iterations", None))
    return steps if isinstance(steps, int) else None


class FitMemory(Reporter):
    """Notes where a `fit` ends, however it ends, so that the model's next one counts on."""

    name = "counting steps"

    def __init__(self, model: Any) -> None:
        self._model = model

    def finish(self, progress: Progress) -> None:
        if progress.epoch is not None:
            _last_fits[self._model] = progress


def first_global_step(model: Any, initial_epoch: int, steps: int | None) -> int:
    """The global step at which a `fit` from `initial_epoch` begins."""
    if model is not None and (last := _last_fits.get(model)):
        if initial_epoch and initial_epoch == last.epoch:  # Its last epoch is done again.
            return last.global_step - last.step
        if initial_epoch in (0, last.completed_epochs):
            return last.global_step
    taken = optimizer_steps(model) or 0
    # A backup from mid-epoch is within the epoch; a new optimizer knows of no earlier steps.
    if steps and initial_epoch and (taken // steps == initial_epoch or not taken):
        return initial_epoch * steps
    return taken


def learning_rate(model: Any) -> float | None:
    rate = plain(getattr(_optimizer(model), "learning_rate", None))
    if callable(rate):  # A schedule, in Keras 2's older optimizers.
        rate = plain(rate(_optimizer(model).iterations))
    return rate if isinstance(rate, float) else None


def _optimizer(model: Any) -> Any:
    optimizer = getattr(model, "optimizer", None)
    return getattr(optimizer, "inner_optimizer", optimizer)  # Inside a LossScaleOptimizer.


def steps_per_execution(model: Any) -> int:
    steps = plain(getattr(model, "steps_per_execution", None))
    return steps if isinstance(steps, int) else 1


def validation_steps(model: Any) -> int | None:
    """The length of the validation that `fit` is about to run. Keras has no public word for it."""
    steps = getattr(getattr(model, "_eval_epoch_iterator", None), "num_batches", None)
    steps = steps or getattr(getattr(model, "_eval_data_handler", None), "inferred_steps", None)
    return int(steps) if steps and steps > 0 else None


def banner_facts(model: Any) -> dict[str, Any]:
    """The model, its size, the backend and the devices."""
    facts: dict[str, Any] = {}
    if model is not None:
        facts["model"] = model.name
        facts["parameters"] = int(model.count_params()) if model.built else "not built yet"
    framework = sys.modules.get(BACKEND)
    facts["backend"] = f"{BACKEND} {getattr(framework, '__version__', '')}".strip()
    facts["devices"] = _devices(model, framework)
    return facts


def _devices(model: Any, framework: Any) -> str:
    if BACKEND == "tensorflow":
        kinds = [device.device_type for device in framework.config.list_logical_devices()]
    elif BACKEND == "jax":
        kinds = [device.device_kind for device in framework.devices()]
    else:
        kinds = [weight.value.device.type for weight in getattr(model, "weights", [])[:1]]
    kinds = [kind.upper() if len(kind) <= 4 else kind for kind in kinds or ["CPU"]]
    kinds = [kind for kind in kinds if kind != "CPU"] or kinds
    text = ", ".join(f"{kinds.count(kind)} x {kind}" for kind in dict.fromkeys(kinds))
    strategy = getattr(model, "distribute_strategy", None)
    if strategy is not None and strategy.num_replicas_in_sync > 1:
        text += f"; {type(strategy).__name__}, {strategy.num_replicas_in_sync} replicas"
    return text
