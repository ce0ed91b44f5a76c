"""What a model can tell about its training, in either Keras generation."""

import re
import sys
from collections.abc import Iterable
from typing import Any

from ..core.direction import higher_is_better
from ..core.values import plain
from .keras_package import BACKEND, keras


def directions(model: Any, callbacks: Iterable[Any]) -> dict[str, str]:
    """Whether each metric should fall or rise, where Keras or a callback's `mode` says so."""
    found = {"loss": "min"}
    # Keras 3 keeps the compiled metrics inside one of its own.
    for metric in (
        one for outer in model.metrics for one in getattr(outer, "metrics", ()) or [outer]
    ):
        rises = {"up": True, "down": False}.get(getattr(metric, "_direction", ""))
        if rises is None and type(metric).__module__.startswith(("keras.", "tf_keras.")):
            rises = higher_is_better(type(metric).__name__)
        if rises is not None:
            found[metric.name] = "max" if rises else "min"
    for callback in callbacks:
        name, mode = getattr(callback, "monitor", None), getattr(callback, "mode", None)
        if mode is None:  # Keras 2 keeps only the comparison, which it may have guessed.
            comparison = getattr(getattr(callback, "monitor_op", None), "__name__", None)
            mode = "max" if comparison == "greater" else None
        if isinstance(name, str) and mode in ("min", "max"):
            found[name] = found[name.removeprefix("val_")] = mode
    return found


def backs_up_in_mid_epoch(callbacks: Iterable[Any]) -> bool:
    kind = keras.callbacks.BackupAndRestore
    return any(isinstance(one, kind) and one.save_freq not in ("epoch", False) for one in callbacks)


def runs_on_parameter_server(model: Any) -> bool:
    return bool(getattr(model, "_cluster_coordinator", None))


def steps_per_execution(model: Any) -> int:
    steps = plain(getattr(model, "steps_per_execution", None))
    return steps if isinstance(steps, int) else 1


def check_counts_executions(model: Any) -> None:
    """Keras 3.0 to 3.10 report the first step of an execution where we expect the last."""
    version = tuple(map(int, re.findall(r"\d+", getattr(keras, "__version__", ""))[:2]))
    if (3, 0) <= version < (3, 11) and steps_per_execution(model) > 1:
        raise RuntimeError(
            f"Steps cannot be counted under steps_per_execution with Keras {keras.__version__}. "
            "Upgrade: pip install --upgrade keras"
        )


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
