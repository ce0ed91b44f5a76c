"""Trains a classifier of handwritten digits, kills it halfway, and starts the same script again."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import tensorflow_progress as progress


def train(folder):
    import keras
    from sklearn.datasets import load_digits

    keras.utils.set_random_seed(0)
    images, labels = load_digits(return_X_y=True)
    model = keras.Sequential(
        [
            keras.Input((8, 8, 1)),
            keras.layers.Conv2D(32, 3, activation="relu"),
            keras.layers.Conv2D(64, 3, activation="relu"),
            keras.layers.Flatten(),
            keras.layers.Dropout(0.2),
            keras.layers.Dense(10, activation="softmax"),
        ],
        name="digits",
    )
    model.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"])
    callbacks = [
        progress.TQDMProgressBar(),
        progress.EventSummaryWriter(folder / "logs"),
        keras.callbacks.ReduceLROnPlateau(patience=1),
        keras.callbacks.ModelCheckpoint(folder / "best.keras", save_best_only=True),
    ]
    model.fit(
        images.reshape(-1, 8, 8, 1) / 16,
        labels,
        batch_size=4,
        validation_split=0.2,
        epochs=6,
        callbacks=progress.resumable(folder / "checkpoints", callbacks),
    )


def kill_and_run_again():
    folder = Path(tempfile.mkdtemp(prefix="digits-"))
    command = [sys.executable, __file__, folder]
    with subprocess.Popen(command) as first:
        while first.poll() is None and not any(folder.glob("checkpoints/checkpoint-*[3-6].zip")):
            time.sleep(0.1)
        first.kill()
    print(f"\n\n$ kill -9 {first.pid}\n$ python examples/demo.py {folder}", flush=True)
    subprocess.run(command, check=True)
    print(f"\n$ tensorflow-progress status {folder}", flush=True)
    subprocess.run([sys.executable, "-m", "tensorflow_progress", "status", folder], check=True)


if __name__ == "__main__":
    if len(sys.argv) > 1:
        train(Path(sys.argv[1]))
    else:
        kill_and_run_again()
