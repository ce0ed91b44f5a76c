"""Copies of training data that can be read without changing what the original yields next."""

import copy
import sys
from collections.abc import Iterator
from typing import Any

from .random_state import generators_in

# The dataset operations that keep state between epochs: the input that holds it, and the
# operation that tells them to make their own.
_OWN_STATE = {
    "ShuffleDatasetV3": (4, "DummySeedGenerator"),
    "RandomDatasetV2": (2, "DummySeedGenerator"),
    "CacheDatasetV2": (2, "DummyMemoryCache"),
}


def spare_copy(data: Any) -> Any:
    """`data`, or a copy of it where reading would move a shuffle on.

    Raises:
        ValueError: If it can be read only once, or cannot be copied.
    """
    if isinstance(data, Iterator):
        raise ValueError(
            f"x is a one-shot {type(data).__name__}, and calibration would use up batches that "
            "training then never sees. Pass arrays, a tf.data.Dataset or a keras.utils.PyDataset."
        )
    if tf := sys.modules.get("tensorflow"):
        if isinstance(data, tf.data.Dataset):
            return _dataset_copy(tf, data)
        if isinstance(data, tf.distribute.DistributedDataset):
            raise ValueError(
                "x is a distributed dataset, whose shuffle calibration would move on. Pass the "
                "tf.data.Dataset that it was made from; Keras distributes that itself."
            )
    if hasattr(data, "on_epoch_end"):
        return _sequence_copy(data)
    if (loaders := sys.modules.get("torch.utils.data")) and isinstance(data, loaders.DataLoader):
        # The samples are shared. The samplers and their generator are copied; live workers not.
        shared = {id(data.dataset): data.dataset, id(data._iterator): None}
        return copy.deepcopy(data, shared)
    return data


def _dataset_copy(tf: Any, dataset: Any) -> Any:
    """The same pipeline, built again from its graph with shuffles and caches of its own."""
    serialized = tf.raw_ops.DatasetToGraphV2(
        input_dataset=tf.data.experimental.to_variant(dataset),
        external_state_policy=1,  # Allows random operations and Python functions.
    )
    graph = tf.compat.v1.GraphDef.FromString(serialized.numpy())
    if not graph.node:
        raise ValueError(
            "x holds over 2 GB of tensors, and TensorFlow cannot copy such a dataset for "
            "calibration. Pass the arrays themselves, or a dataset made from a part of them "
            "and repeated, with steps_per_epoch."
        )
    for node in list(graph.node):
        if node.op in _OWN_STATE:
            index, operation = _OWN_STATE[node.op]
            node.input[index] = graph.node.add(name=f"{node.name}/own", op=operation).name
    variant = tf.raw_ops.DatasetFromGraph(graph_def=graph.SerializeToString())
    spare = tf.data.experimental.from_variant(variant, dataset.element_spec)
    return spare.with_options(dataset.options())


def _sequence_copy(sequence: Any) -> Any:
    """A `PyDataset` or `Sequence` that shares the samples, and does not reshuffle them."""
    spare = copy.copy(sequence)
    vars(spare).update(copy.deepcopy(generators_in(sequence)))
    spare.on_epoch_begin = spare.on_epoch_end = _nothing
    return spare


def _nothing() -> None:
    """Not a lambda, as worker processes may get the copy by pickle."""
