"""Lets the processes that train one model together agree on something."""

import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any

import numpy as np

from .models import backend_of, in_many_processes


def in_lockstep(model: Any) -> bool:
    """Whether other processes run this same `fit`. With parameter servers, only one does."""
    if not in_many_processes(model):
        return False
    strategy = getattr(model, "distribute_strategy", None)
    return not getattr(strategy, "_should_use_with_coordinator", False)


def gather(model: Any, numbers: Sequence[int]) -> np.ndarray:
    """The 32-bit `numbers` of every process or replica, a row each. All must call it together."""
    row = np.array([numbers], np.int32)
    if not in_lockstep(model):
        return row
    if backend_of(model) == "jax":
        utilities = import_module("jax.experimental.multihost_utils")
        return np.asarray(utilities.process_allgather(row, tiled=True))
    if backend_of(model) == "torch":
        group = sys.modules["torch.distributed"]
        rows = [row] * group.get_world_size()
        group.all_gather_object(rows, row)
        return np.concatenate(rows)
    tf, strategy = sys.modules["tensorflow"], model.distribute_strategy
    values = strategy.experimental_distribute_values_from_function(
        lambda _: tf.constant(row, tf.int64)  # GPUs have no collectives for int32.
    )
    return np.asarray(strategy.gather(values, axis=0))
