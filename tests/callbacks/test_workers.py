"""Real jobs of two processes or two devices, on 127.0.0.1."""

import contextlib
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tensorflow_progress import read_scalars, summarize
from tensorflow_progress.framework.keras_package import BACKEND, KERAS_3
from tests.support.ports import free_addresses
from tests.support.workers import EPOCHS, STEPS

ROOT = Path(__file__).parents[2]


@contextlib.contextmanager
def job(folder, environments, kind, *arguments):
    """The processes, whose output is added to `0.txt`, `1.txt` and so on."""
    with contextlib.ExitStack() as stack:
        processes = []
        for index, environment in enumerate(environments):
            process = subprocess.Popen(
                [sys.executable, "-m", "tests.support.workers", kind, folder, *arguments],
                cwd=ROOT,
                env=os.environ | environment,
                stdout=stack.enter_context(open(folder / f"{index}.txt", "a")),
                stderr=subprocess.STDOUT,
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            processes.append(process)
        yield processes


def finish(folder, environments, kind):
    with job(folder, environments, kind) as processes:
        codes = [process.wait(300) for process in processes]
    printed = [(folder / f"{index}.txt").read_text() for index in range(len(codes))]
    assert not any(codes), printed
    return printed


def cluster():
    workers = {"worker": free_addresses(2)}
    tasks = [{"cluster": workers, "task": {"type": "worker", "index": index}} for index in (0, 1)]
    return [{"TF_CONFIG": json.dumps(task)} for task in tasks]


def assert_one_true_account(folder, printed, attempts=1):
    """The bar, the report and the event files give each epoch once, with the same numbers."""
    logged = read_scalars(folder / "fit")
    losses = zip(
        *(logged[run]["epoch_loss"].values for run in ("train", "validation")), strict=True
    )
    expected = [f"loss: {loss:.4f} - val_loss: {other:.4f}" for loss, other in losses]
    assert len(expected) == EPOCHS
    assert re.findall(r"(?m)^Epoch \d.*s  (loss.*)", printed[0]) == expected
    assert re.findall(r"INFO end .*\| (loss[^|]*) \|", (folder / "job.log").read_text()) == expected
    assert logged["train"]["batch_loss"].steps.tolist() == list(range(1, EPOCHS * STEPS + 1))
    assert len(list((folder / "fit" / "train").iterdir())) == attempts
    assert [run.state for run in summarize(folder / "fit")] == ["finished"]
    for text in printed[1:]:
        assert not re.search(r"Epoch|Training|loss|total", text)


@pytest.mark.skipif(KERAS_3, reason="Keras 3's own fit fails under this strategy")
def test_two_workers_of_which_one_is_killed_and_a_job_that_resumes(tmp_path):
    with job(tmp_path, cluster(), "multi-worker", "2") as (_, worker):
        assert worker.wait(300) < 0
    assert summarize(tmp_path / "fit")[0].completed_epochs == 2
    printed = finish(tmp_path, cluster(), "multi-worker")
    assert_one_true_account(tmp_path, printed, attempts=2)
    assert read_scalars(tmp_path / "loop")["train"]["batch_total"].values.tolist() == [1, 5, 9, 13]
    assert printed[0].count("| total: 7.0000 |") == 1


@pytest.mark.skipif(BACKEND != "tensorflow", reason="needs TensorFlow")
def test_two_devices(tmp_path):
    printed = finish(tmp_path, [{}], "mirrored")
    assert_one_true_account(tmp_path, printed)
    assert "2 x CPU; MirroredStrategy, 2 replicas" in printed[0]


@pytest.mark.skipif(BACKEND == "tensorflow", reason="needs JAX or torch")
def test_two_processes_of_the_backends_own_group(tmp_path):
    [address] = free_addresses(1)
    environments = [
        {"PROCESS": rank, "ADDRESS": address, "GLOO_SOCKET_IFNAME": "lo"} for rank in "01"
    ]
    assert_one_true_account(tmp_path, finish(tmp_path, environments, BACKEND))
