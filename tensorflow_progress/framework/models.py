"""Facts about a model and settings of it, whichever Keras it comes from."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from typing import Any


def keras_of(model: Any) -> Any:
    """The package, `keras` or `tf_keras`, whose `Model` the model's class descends from."""
    roots = (base.__module__.partition(".")[0] for base in type(model).__mro__)
    return sys.modules[next(root for root in roots if root in ("keras", "tf_keras"))]


def backend_of(model: Any) -> str:
    return str(keras_of(model).backend.backend())


def is_keras_3(model: Any) -> bool:
    return is_version_3(keras_of(model))


def is_version_3(package: Any) -> bool:
    return hasattr(package, "ops")


def is_compiled(model: Any) -> bool:
    return bool(getattr(model, "compiled", False) or getattr(model, "_is_compiled", False))


def in_many_processes(model: Any) -> bool:
    """Whether this process is one of several that train the model together."""
    if backend_of(model) == "jax":
        return bool(sys.modules["jax"].process_count() > 1)
    if backend_of(model) == "torch":
        group = sys.modules["torch"].distributed
        return bool(group.is_available() and group.is_initialized() and group.get_world_size() > 1)
    return bool(model.distribute_strategy.extended._in_multi_worker_mode())


def optimizers_of(model: Any) -> list[Any]:
    """The compiled optimizer, and those that a custom `train_step` keeps, as a GAN's does."""
    kind, found = keras_of(model).optimizers.Optimizer, {}
    for layer in model._flatten_layers():
        for value in vars(layer).values():
            items = list(value.values()) if isinstance(value, dict) else value
            for item in items if isinstance(items, list | tuple) else [items]:
                if isinstance(item, kind):
                    found[id(item)] = item
    return list(found.values())


def set_steps_per_execution(model: Any, steps: int) -> None:
    """Changes this one setting as `compile` would, without resetting optimizer or metrics."""
    model.steps_per_execution = steps
    # The value is fixed in these when they are traced.
    model.train_function = model.test_function = model.predict_function = None
    if saved := getattr(model, "_compile_config", None):
        saved.config["steps_per_execution"] = steps


@contextlib.contextmanager
def after_each_call(owner: Any, method: str, action: Callable[..., None]) -> Iterator[None]:
    """For the block, follows each call of one object's method with `action`, on its arguments."""
    original, own = getattr(owner, method), method in vars(owner)

    def wrapper(*args: Any, **kwargs: Any) -> Any:
        result = original(*args, **kwargs)
        action(*args)
        return result

    vars(owner)[method] = wrapper
    try:
        yield
    finally:
        vars(owner)[method] = original
        if not own:
            del vars(owner)[method]
