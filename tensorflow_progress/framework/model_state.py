"""Puts back all that a short `fit` changes in a model, and in the process's random state."""

import contextlib
import copy
import random
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..core.values import plain
from .models import (
    after_each_call,
    backend_of,
    is_keras_3,
    keras_of,
    optimizers_of,
    set_steps_per_execution,
)


class ModelState:
    """The values of a model's variables before its first step, held in host memory."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._values: dict[int, tuple[Any, Any]] = {}

    def note_new_variables(self) -> None:
        """Keeps the value of each variable not seen before. No step may have changed it."""
        model = self._model
        read = keras_of(model).ops.convert_to_numpy if is_keras_3(model) else lambda v: v.numpy()
        for variable in _variables_3(model) if is_keras_3(model) else _variables_2(model):
            if id(variable) not in self._values:
                # A copy, since JAX reuses a buffer that it is given.
                self._values[id(variable)] = variable, np.array(read(variable))

    def restore(self) -> None:
        for variable, value in self._values.values():
            variable.assign(value.copy())


@contextlib.contextmanager
def untouched(model: Any) -> Iterator[ModelState]:
    """Undoes the block's training, however it ends. What the block built stays, as if new."""
    state = ModelState(model)
    with contextlib.ExitStack() as undo:
        _keep_random_state(model, undo)
        undo.callback(set_steps_per_execution, model, plain(model.steps_per_execution))
        for name in ("history", "stop_training"):
            undo.callback(setattr, model, name, getattr(model, name, None))
        if is_keras_3(model) and not getattr(model._compile_loss, "built", True):
            undo.callback(_compile_again, model)
        undo.callback(state.restore)
        if backend_of(model) == "tensorflow":  # JAX has built everything when `fit` begins.
            _watch_tracing(model, state, undo)
        yield state


def _compile_again(model: Any) -> None:
    """Makes the loss unbuilt again.

    A first `fit` reads a batch to build the loss, which advances a shuffle. The user's `fit` must
    still do that, to see the batches that it would have seen without calibration.
    """
    settings = {
        **model._compile_config.config,
        "optimizer": model.optimizer,
        "jit_compile": model.jit_compile,
        "auto_scale_loss": False,
    }
    keras_of(model).Model.compile(model, **settings)


def create_at_once(create: Any, **options: Any) -> Any:
    """A variable creator. `tf.function` would delay initial values until the first step runs."""
    if not callable(options.get("initial_value")):
        return create(**options)
    with sys.modules["tensorflow"].init_scope():
        return create(**options)


def _watch_tracing(model: Any, state: ModelState, undo: contextlib.ExitStack) -> None:
    """Catches the variables that tracing the first step makes, before that step runs."""
    tf = sys.modules["tensorflow"]

    def after_tracing(*_: Any) -> None:
        with tf.init_scope():
            state.note_new_variables()

    if is_keras_3(model):
        undo.enter_context(tf.variable_creator_scope(create_at_once))
    action = tf.autograph.experimental.do_not_convert(after_tracing)
    undo.enter_context(after_each_call(model, "train_step", action))


def _variables_3(model: Any) -> Iterator[Any]:
    yield from model.variables  # With the layers' seed generators.
    yield from model.metrics_variables
    for optimizer in optimizers_of(model):
        yield from optimizer.variables
    yield from _global_seed_states(model)


def _variables_2(model: Any) -> Iterator[Any]:
    tf = sys.modules["tensorflow"]
    for part in tf.train.TrackableView(model).descendants():
        if isinstance(part, tf.Variable):
            yield part
    for source in _random_sources_2(model):
        if generator := getattr(source, "_generator", None):
            yield generator.state
    yield from _global_seed_states(model)


def _random_sources_2(model: Any) -> list[Any]:
    """The random generators of Keras 2's layers, which its checkpoints leave out."""
    layers = model._flatten_layers()
    return [layer._random_generator for layer in layers if hasattr(layer, "_random_generator")]


def keras_seed_state(model: Any) -> Any:
    """The variable of Keras 3's global seed generator, or `None` until that has been used."""
    if not is_keras_3(model):
        return None
    global_state = sys.modules["keras.src.backend.common.global_state"]
    return getattr(global_state.get_global_attribute("global_seed_generator"), "state", None)


def tensorflow_seed_state(model: Any) -> Any:
    """The same for `tf.random.get_global_generator()`, a call of which would create it."""
    if backend_of(model) != "tensorflow":
        return None
    generator = sys.modules["tensorflow.python.ops.stateful_random_ops"].global_generator
    return getattr(generator, "state", None)


def _global_seed_states(model: Any) -> list[Any]:
    states = keras_seed_state(model), tensorflow_seed_state(model)
    return [state for state in states if state is not None]


def _keep_random_state(model: Any, undo: contextlib.ExitStack) -> None:
    undo.callback(random.setstate, random.getstate())
    undo.callback(np.random.set_state, np.random.get_state())
    if torch := sys.modules.get("torch"):  # For a DataLoader.
        undo.callback(torch.set_rng_state, torch.get_rng_state())
    if eager := sys.modules.get("tensorflow.python.eager.context"):
        # After `tf.random.set_seed`, this gives each new dataset and operation its own seed.
        context = eager.context()
        if hasattr(context, "_rng"):
            undo.callback(setattr, context, "_rng", copy.copy(context._rng))
    if not is_keras_3(model):
        for source in _random_sources_2(model):  # Each tracing adds 1 to a layer's seed.
            undo.callback(setattr, source, "_seed", source._seed)
