"""A real job of two processes, on 127.0.0.1."""

import contextlib
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tensorflow_progress.framework.keras_package import BACKEND, keras
from tests.support.ports import free_addresses


@contextlib.contextmanager
def job(folder):
    addresses = free_addresses(2)
    with contextlib.ExitStack() as stack:
        processes = []
        for index in (0, 1):
            task = {"cluster": {"worker": addresses}, "task": {"type": "worker", "index": index}}
            cluster = {"TF_CONFIG": json.dumps(task)} if BACKEND == "tensorflow" else {}
            process = subprocess.Popen(
                [sys.executable, "-m", "tests.support.resuming_workers", folder, str(index)],
                cwd=Path(__file__).parents[2],
                env=os.environ | cluster | {"ADDRESS": addresses[0], "GLOO_SOCKET_IFNAME": "lo"},
                stdout=stack.enter_context(open(folder / f"{index}.txt", "a")),
                stderr=subprocess.STDOUT,
            )
            processes.append(stack.enter_context(process))
            stack.callback(process.kill)
        yield processes


@pytest.mark.timeout(600)
@pytest.mark.skipif(
    BACKEND == "tensorflow" and hasattr(keras, "ops"),
    reason="Keras 3's own fit fails under MultiWorkerMirroredStrategy",
)
def test_both_leave_at_one_epoch_and_both_resume_after_one_is_killed(tmp_path):
    def read(name):
        return (tmp_path / name).read_text()

    with job(tmp_path) as (_, second):
        assert second.wait(280) == -9, read("1.txt")
    with job(tmp_path) as processes:
        assert [process.wait(280) for process in processes] == [0, 0], read("0.txt")
    for index in (0, 1):
        assert "left with 75 after epoch 1" in read(f"{index}.txt")
        resumed, unbroken = (json.loads(read(f"{n}{index}.json")) for n in ("resumed", "unbroken"))
        assert resumed["exact"] == unbroken["exact"]
        # tf-keras keeps moving averages on each replica, and a checkpoint has their mean.
        np.testing.assert_allclose(resumed["averages"], unbroken["averages"], atol=1e-6)
    assert read("0.txt").count("resuming from") == 2
    assert "tensorflow_progress:" not in read("1.txt")
