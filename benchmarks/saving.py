"""Saving and loading a model with its callbacks, beside Keras's own, from 100 kB to 1 GB.

It needs Keras 3, Linux, about 5 GB of memory, and 3 GB in the temporary folder.
"""

import os
import re
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from common import Row, best_in_turns, best_time, main

from tensorflow_progress import (
    EventSummaryWriter,
    TQDMProgressBar,
    TrainingReport,
    attach_callbacks,
    load_callbacks,
    load_model,
    save_model,
)
from tensorflow_progress.framework.keras_package import keras

# Layers, and their width.
SIZES = {"100 kB": (6, 64), "100 MB": (25, 1000), "1 GB": (60, 2048)}


def dense_model(layers: int, width: int):
    dense = [keras.layers.Dense(width) for _ in range(layers)]
    return keras.Sequential([keras.Input((width,)), *dense])


def extra_megabytes(action: Callable[[], object]) -> float:
    """How far the process's resident memory rises during `action`."""

    def status(field: str) -> int:
        return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1])

    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before = status("VmRSS")
    action()
    return max(status("VmHWM") - before, 1) / 1000


def settled_time(action: Callable[[], object]) -> float:
    """The best time, with no earlier write still on its way to the disk."""
    times = []
    for _ in range(5):
        os.sync()
        times.append(best_time(action, 1))
    return min(times)


def rows(size: str, folder: Path) -> Iterator[Row]:
    model, ours, plain = dense_model(*SIZES[size]), folder / "ours.keras", folder / "plain.keras"
    callbacks = [TQDMProgressBar(), TrainingReport(), EventSummaryWriter("logs")]
    save, keras_save = partial(save_model, model, ours, callbacks), partial(model.save, plain)
    target = 0.77 if size == "1 GB" else None  # Within 1.3 times the time.

    save_time, keras_time = settled_time(save), settled_time(keras_save)
    yield Row(f"save_model, {size}", save_time, "s", "model.save", keras_time, target)
    if size != "100 kB":
        memory = extra_megabytes(save), "MB", "model.save", extra_megabytes(keras_save)
        yield Row(f"save_model, {size}: extra memory", *memory, at_most=100)
    attach_time = settled_time(partial(attach_callbacks, ours, callbacks))
    yield Row(f"attach_callbacks, {size}", attach_time, "s", "model.save", keras_time)

    keras_load = keras.models.load_model
    os.sync()
    loads = partial(keras_load, plain), partial(keras_load, ours), partial(load_model, ours)
    plain_time, keras_time, load_time = best_in_turns(loads, 5)
    peer = "s", "Keras's load_model, plain file", plain_time
    yield Row(f"Keras's load_model, our file, {size}", keras_time, *peer)
    yield Row(f"load_model, {size}", load_time, *peer)
    yield Row(f"load_callbacks, {size}", best_time(partial(load_callbacks, ours)) * 1000, "ms")


def run() -> Iterator[Row]:
    for size in SIZES:
        with tempfile.TemporaryDirectory() as folder:
            yield from rows(size, Path(folder))


if __name__ == "__main__":
    main(run)
