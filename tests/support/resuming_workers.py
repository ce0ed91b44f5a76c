"""One of two processes that train with `resumable`, and write what they end with.

usage: python -m tests.support.resuming_workers FOLDER INDEX
"""

import contextlib
import json
import os
import signal
import sys
from pathlib import Path

from tensorflow_progress import resumable, saved_epoch
from tensorflow_progress.framework.keras_package import BACKEND, keras
from tests.support.event_files import wait_until
from tests.support.models import BATCH, arrays, hooks
from tests.support.resumable_job import as_bytes
from tests.support.workers import join

EPOCHS = 6


def train(strategy, folder, extra, **options):
    keras.utils.set_random_seed(0)
    with strategy.scope() if strategy else contextlib.nullcontext():
        layers = [keras.layers.Dense(4), keras.layers.BatchNormalization(), keras.layers.Dense(1)]
        model = keras.Sequential([keras.Input((3,)), *layers])
        model.compile("adam", "mse")
    plateau = keras.callbacks.ReduceLROnPlateau("loss", patience=2, min_delta=1e9)
    callbacks = resumable(folder, [plateau, extra], **options)
    settings = {"batch_size": BATCH, "epochs": EPOCHS, "shuffle": False, "verbose": 0}
    history = model.fit(*arrays(4), callbacks=callbacks, **settings).history
    return {
        "exact": [as_bytes(w.numpy() for w in model.trainable_weights), str(history)],
        "averages": [weight.numpy().tolist() for weight in model.non_trainable_weights],
    }


def first_job(strategy, folder, index):
    """Trains unbroken; then one worker runs out of time; then the second is killed."""
    result = train(strategy, f"{folder}/unbroken", hooks())
    Path(f"{folder}/unbroken{index}.json").write_text(json.dumps(result))
    try:
        train(strategy, f"{folder}/run", hooks(), time_limit=0.001 if index == 1 else None)
    except SystemExit as leaving:
        print(f"left with {leaving.code} after epoch {saved_epoch(f'{folder}/run')}", flush=True)

    def die(self, epoch, logs=None):
        if epoch == 4 and index == 1:
            wait_until(lambda: saved_epoch(f"{folder}/run") > 1)
            os.kill(os.getpid(), signal.SIGKILL)

    train(strategy, f"{folder}/run", hooks(on_epoch_begin=die))


def main(folder, index):
    with contextlib.ExitStack() as stack:
        strategy = None
        if BACKEND == "tensorflow":
            strategy = sys.modules["tensorflow"].distribute.MultiWorkerMirroredStrategy()
        else:
            stack.enter_context(join(BACKEND, index, os.environ["ADDRESS"]))
        if Path(f"{folder}/run").exists():
            result = train(strategy, f"{folder}/run", hooks())
            Path(f"{folder}/resumed{index}.json").write_text(json.dumps(result))
        else:
            first_job(strategy, folder, index)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
