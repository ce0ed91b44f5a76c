"""What checkpoints cost a `fit`, beside Keras's `BackupAndRestore`.

It needs Keras 3, Linux, about 3 GB of memory, and 1 GB in the temporary folder.
"""

import statistics
import tempfile
import time
from collections.abc import Iterator

import numpy as np
from common import Row, main
from saving import dense_model, extra_megabytes

from tensorflow_progress import resumable
from tensorflow_progress.framework.keras_package import keras
from tensorflow_progress.resuming import saver

# Layers and their width. With Adam, the state is three times the weights.
SIZES = {"3 MB": (4, 256), "300 MB": (11, 1500)}
EPOCHS = 6


def fit(model, callbacks, epochs=EPOCHS, pause=0.0) -> list[float]:
    """The time that `callbacks` take at each epoch's end. A pause stands in for a GPU's work."""
    marks = []
    mark = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: marks.append(time.perf_counter()))
    rest = keras.callbacks.LambdaCallback(on_epoch_begin=lambda *_: time.sleep(pause))
    after = keras.callbacks.LambdaCallback(on_epoch_end=mark.on_epoch_end)
    data = np.zeros((2, model.input_shape[1]), "float32")
    model.fit(data, data, epochs=epochs, verbose=0, callbacks=[rest, mark, *callbacks, after])
    return [end - start for start, end in zip(marks[::2], marks[1::2], strict=True)]


def rows(size: str, folder: str) -> Iterator[Row]:
    model = dense_model(*SIZES[size])
    model.compile("adam", "mse")
    fit(model, [], epochs=2)
    pause = 1.5 if size == "300 MB" else 0.1
    backup = fit(model, [keras.callbacks.BackupAndRestore(f"{folder}/backup")], pause=pause)
    share, saver.MAX_SHARE = saver.MAX_SHARE, float("inf")  # Every epoch is saved.
    ours = []
    memory = extra_megabytes(lambda: ours.extend(fit(model, resumable(folder, []), pause=pause)))
    saver.MAX_SHARE = share
    # The last save is waited for, since no training is left to go on with.
    held, peer = (1000 * statistics.median(times[:-1]) for times in (ours, backup))
    yield Row(f"Training held up by a save, {size}", held, "ms", "BackupAndRestore", peer, 2)
    if size == "300 MB":
        yield Row(f"Extra memory, {size}", memory, "MB", at_most=330)
        return

    def share_of_run(callbacks) -> float:
        start = time.perf_counter()
        return 100 * sum(fit(model, callbacks, 100, 0.05)) / (time.perf_counter() - start)

    backup_share = share_of_run([keras.callbacks.BackupAndRestore(f"{folder}/backup")])
    our_share = share_of_run(resumable(f"{folder}/short", []))
    case = f"Share of a run of 50 ms epochs, {size}"
    yield Row(case, our_share, "%", "BackupAndRestore", backup_share, at_most=2)


def run() -> Iterator[Row]:
    for size in SIZES:
        with tempfile.TemporaryDirectory() as folder:
            yield from rows(size, folder)


if __name__ == "__main__":
    main(run)
