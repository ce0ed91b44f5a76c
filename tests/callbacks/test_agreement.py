"""Real tiny fits of every shape: each of our numbers agrees with Keras and with a plain count.

FIT_DRAWS in the environment sets how many are drawn.
"""

import contextlib
import io
import json
import logging
import os
import random
import sys

import numpy as np
import pytest

from tensorflow_progress import (
    EventSummaryWriter,
    TQDMProgressBar,
    TrainingReport,
    read_scalars,
    summarize,
)
from tensorflow_progress.framework.keras_package import BACKEND, KERAS_3, keras
from tests.support.models import BATCH, arrays, hooks, overflowing


class Batches(keras.metrics.Metric):
    """Counts batches inside the train step, where no callback is involved."""

    def __init__(self):
        super().__init__(name="batches")
        self.count = self.add_weight(name="count", shape=(), initializer="zeros")

    def update_state(self, y_true, y_pred, sample_weight=None):
        self.count.assign_add(1 + 0 * y_true[0, 0])  # Not before there is a batch.

    def result(self):
        return self.count + 0


def new_model(draw):
    accumulation = {"gradient_accumulation_steps": 3} if KERAS_3 and draw.random() < 0.3 else {}
    optimizer = (overflowing if draw.random() < 0.4 else keras.optimizers.SGD)(**accumulation)
    model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(1)])
    stride = draw.choice([1, 1, 3, 4, 16])
    model.compile(optimizer, "mse", metrics=[Batches()], steps_per_execution=stride)
    return model, stride


def training_data(steps, known):
    x, y = arrays(steps)
    if known:
        return {"x": x, "y": y, "batch_size": BATCH}
    if BACKEND == "tensorflow":
        import tensorflow as tf

        return {
            "x": tf.data.Dataset.from_tensor_slices((x, y)).batch(BATCH).filter(lambda *_: True)
        }
    import torch

    class Stream(torch.utils.data.IterableDataset):
        def __iter__(self):
            return zip(np.split(x, steps), np.split(y, steps), strict=True)

    return {"x": torch.utils.data.DataLoader(Stream(), batch_size=None)}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("seed", range(int(os.environ.get("FIT_DRAWS", 20))))
def test_progress_report_log_history_and_a_count_of_batches_agree(seed, tmp_path):
    draw = random.Random(seed)
    model, stride = new_model(draw)
    steps, epochs = draw.randint(1, 11), draw.randint(2, 4)
    known = draw.random() < 0.6 or (stride > 1 and not KERAS_3)  # Keras 2 needs a length then.
    ending = draw.choice(["finished", "stopped", *["failed"] * (sys.version_info >= (3, 12))])
    last = epochs if ending == "finished" else draw.randint(1, epochs - 1)
    options = training_data(steps, known) | {"epochs": epochs, "shuffle": False}
    if frequency := draw.choice([0, 1, 2]):
        options |= {"validation_data": arrays(2), "validation_freq": frequency}

    def end(self, epoch, logs):
        logs["extra"] = float(epoch)
        self.model.stop_training = ending == "stopped" and epoch + 1 == last

    def begin(self, batch, logs=None):
        if ending == "failed" and len(history["loss"]) + len(model.history.epoch) == last:
            raise MemoryError

    logger = logging.getLogger(f"{__name__}.{seed}")
    logger.handlers, logger.level = [logging.StreamHandler(lines := io.StringIO())], logging.INFO
    history = {"loss": []}
    for attempt in range(1 + (ending != "finished" and draw.random() < 0.6)):
        if attempt:
            options["initial_epoch"], ending, last = last, "finished", epochs
        ours = [
            TQDMProgressBar(),
            TrainingReport(logger=logger, json_lines=True),
            EventSummaryWriter(tmp_path, every=1),
        ]
        others = {"on_train_batch_begin": begin} if ending == "failed" else {}
        callbacks = [*ours, hooks(on_epoch_end=end, **others)]
        draw.shuffle(callbacks)
        with contextlib.suppress(MemoryError):
            model.fit(**options, callbacks=callbacks)
        for name, values in model.history.history.items():
            history[name] = history.get(name, []) + values

    counts = [int(count) for count in history["batches"]]
    assert counts == [steps] * last
    expected = ending, last, sum(counts)
    for callback in ours:
        at = callback.progress
        assert (at.outcome, at.completed_epochs, at.global_step) == expected
    [summary] = summarize(tmp_path)
    assert (summary.outcome, summary.completed_epochs, summary.step) == expected
    records = [json.loads(line) for line in lines.getvalue().splitlines()]
    assert (records[-1]["outcome"], records[-1]["global_step"]) == (ending, sum(counts))
    reported = [record for record in records if record["event"] == "epoch"]
    assert [record["step"] for record in reported] == counts
    for name, values in history.items():
        for rows in ([r["metrics"] for r in reported], [e.metrics for e in summary.epochs]):
            found = [row[name] for row in rows if name in row]
            assert found[: len(values)] == pytest.approx(values, rel=1e-6), name
    # The metric counts from each epoch's start, so it says which step each point truly is.
    logged = read_scalars(tmp_path)["train"]["batch_batches"]
    assert [(step - 1) % steps + 1 for step in logged.steps] == logged.values.tolist()
    assert logged.steps[-1] == sum(counts) and all(np.diff(logged.steps) > 0)
