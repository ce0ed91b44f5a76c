"""The variables that a checkpoint holds: the model's, its seed generators' and its optimizers'."""

import sys
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np

from .model_state import create_at_once
from .models import backend_of, is_keras_3, keras_of, optimizers_of


def layers_of(model: Any) -> list[Any]:
    """The model and every layer inside it."""
    return list(model._flatten_layers())


def training_variables(model: Any) -> list[Any]:
    """All that training changes and the next epoch depends on, in a fixed order."""
    if is_keras_3(model):
        found = [*model.variables, *(v for one in optimizers_of(model) for v in one.variables)]
    else:
        found = _variables_2(model)
    if backend_of(model) == "torch":
        buffers = {id(one[1]): one for layer in layers_of(model) for one in layer.named_buffers()}
        found += [_TorchBuffer(*named) for named in buffers.values()]
    return list({id(variable): variable for variable in found}.values())


class _TorchBuffer:
    """A buffer of a wrapped torch module, such as a running mean, which Keras does not track."""

    def __init__(self, name: str, tensor: Any) -> None:
        self.name, self.value, self.shape = name, tensor, tensor.shape
        self.dtype = str(tensor.dtype).removeprefix("torch.")

    def assign(self, value: np.ndarray) -> None:
        self.value.copy_(sys.modules["keras"].ops.convert_to_tensor(value))


def _variables_2(model: Any) -> list[Any]:
    tf = sys.modules["tensorflow"]
    found = [weight for layer in layers_of(model) for weight in _own_weights_2(layer)]
    for optimizer in (model.optimizer, *optimizers_of(model)):  # The first may be a legacy one.
        # `variables` lacks the learning rate and the loss scale.
        found += [*optimizer.variables(), *tf.train.TrackableView(optimizer).descendants()]
    return [variable for variable in found if isinstance(variable, tf.Variable)]


def _own_weights_2(layer: Any) -> list[Any]:
    # `model.weights` raises an error if the model is not built.
    return [*layer._trainable_weights, *layer._non_trainable_weights]


def host_copy(model: Any, value: Any) -> np.ndarray:
    """A variable's or tensor's value in new host memory."""
    if is_keras_3(model):
        value = value.value if isinstance(value, _TorchBuffer) else value
        return np.asarray(keras_of(model).ops.convert_to_numpy(value))
    return np.asarray(value.numpy())


def copy_into(model: Any, variable: Any, target: np.ndarray) -> None:
    """Like `host_copy`, into an earlier copy. That is several times faster than new memory."""
    if target.dtype.isbuiltin != 1:  # The backends give no view of types such as bfloat16.
        target[...] = host_copy(model, variable)
    elif backend_of(model) == "torch":
        target[...] = _torch_view(model, variable)
    elif backend_of(model) == "tensorflow":
        target[...] = np.asarray(sys.modules["tensorflow"].convert_to_tensor(variable))
    else:
        target[...] = np.asarray(variable.value)


def _torch_view(model: Any, variable: Any) -> Any:
    tensor = variable.value.detach()
    is_sharded = hasattr(tensor, "full_tensor")
    return host_copy(model, variable) if is_sharded else tensor.cpu().numpy()


def optimized_variables(model: Any) -> list[list[int] | None]:
    """For each of Keras 3's optimizers, the positions in `model.variables` of what it updates."""
    if not is_keras_3(model):
        return []
    positions = {id(variable): index for index, variable in enumerate(model.variables)}
    return [
        [positions.get(id(variable), -1) for variable in optimizer._trainable_variables]
        if optimizer.built
        else None
        for optimizer in optimizers_of(model)
    ]


def build_optimizers(model: Any, optimized: Sequence[Sequence[int] | None]) -> None:
    """Builds the optimizers that `fit` leaves to the first step, from `optimized_variables`."""
    if not is_keras_3(model):
        return
    variables = model.variables
    for optimizer, positions in zip(optimizers_of(model), optimized, strict=False):
        if positions and not optimizer.built and all(0 <= n < len(variables) for n in positions):
            with _scope(model):
                optimizer.build([variables[position] for position in positions])


def build_by_tracing(model: Any, batch_spec: Any) -> None:
    """On TensorFlow, creates the variables that the first step would, without running it."""
    tf = sys.modules["tensorflow"]

    def step(data: Any) -> None:
        model.distribute_strategy.run(model.train_step, args=(data,))

    with _scope(model) as stack:
        if is_keras_3(model):
            stack.enter_context(tf.variable_creator_scope(create_at_once))
        tf.function(step).get_concrete_function(batch_spec)


def _scope(model: Any) -> ExitStack:
    stack = ExitStack()
    if backend_of(model) == "tensorflow":
        stack.enter_context(model.distribute_strategy.scope())
    return stack
