"""The GPU figures of a real `fit`. They need an NVIDIA GPU, and a backend that uses it."""

import subprocess

import numpy as np
import pytest

from tensorflow_progress import EventSummaryWriter, TrainingReport, read_scalars
from tensorflow_progress.framework.keras_package import keras
from tensorflow_progress.runtime.gpus import gpu_use
from tests.support.models import hooks

pytestmark = pytest.mark.skipif(gpu_use()[2] is None, reason="needs an NVIDIA GPU")


def test_the_report_and_the_log_show_a_busy_gpu(tmp_path, capsys):
    report, samples = TrainingReport(), set()

    def stop_after_some_samples(self, epoch, logs):
        samples.add(report.progress.machine)
        self.model.stop_training = epoch > 3 and len(samples) > 8

    model = keras.Sequential([keras.layers.Dense(units) for units in (4096, 4096, 4096, 1)])
    model.compile("sgd", "mse")
    x = np.zeros((200 * 4096, 8), "float32")
    callbacks = [report, EventSummaryWriter(tmp_path), hooks(on_epoch_end=stop_after_some_samples)]
    model.fit(x, x[:, :1], batch_size=4096, epochs=10_000, callbacks=callbacks, verbose=0)

    query = ["nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits"]
    used = sum(map(int, subprocess.check_output(query, timeout=60).split())) * 2**20
    logged = read_scalars(tmp_path)["train"]
    assert logged["progress/gpu_percent"].values.max() > 50
    assert logged["progress/gpu_memory_bytes"].values[-1] == pytest.approx(used, rel=0.05)
    assert " gpu memory " in capsys.readouterr().out
