"""Trains a classifier of handwritten digits, saves it halfway, and carries on from the file."""

import tempfile
from pathlib import Path

import keras
from sklearn.datasets import load_digits

from tensorflow_progress import (
    EventSummaryWriter,
    TQDMProgressBar,
    TrainingReport,
    cli,
    init_logger,
    load_model,
    save_model,
)

folder = Path(tempfile.mkdtemp(prefix="digits-"))
images, labels = load_digits(return_X_y=True)
data = {
    "x": images.reshape(-1, 8, 8, 1) / 16,
    "y": labels,
    "batch_size": 4,
    "validation_split": 0.2,
}

model = keras.Sequential(
    [
        keras.Input((8, 8, 1)),
        keras.layers.Conv2D(32, 3, activation="relu"),
        keras.layers.Conv2D(64, 3, activation="relu"),
        keras.layers.Flatten(),
        keras.layers.Dense(10, activation="softmax"),
    ],
    name="digits",
)
model.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"])

# Three epochs under the bar, logged for TensorBoard.
callbacks = [TQDMProgressBar(), EventSummaryWriter(folder / "logs")]
model.fit(**data, epochs=3, callbacks=callbacks)
save_model(model, folder / "digits.keras", callbacks)

# Three more, with the callbacks that came with the model, and a report that also goes to a file.
model, callbacks = load_model(folder / "digits.keras")
report = TrainingReport(logger=init_logger("digits", folder / "train.log"), measure_input=True)
model.fit(**data, initial_epoch=3, epochs=6, callbacks=[*callbacks, report])

print(f"\n$ tensorflow-progress status {folder}")
cli.main(["status", str(folder)])
