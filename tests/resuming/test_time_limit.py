"""Leaving before the job's time is up, and the Slurm example."""

import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tensorflow_progress import resumable, saved_epoch
from tensorflow_progress.framework.keras_package import BACKEND
from tensorflow_progress.resuming.deadline import Deadline
from tests.support.models import fit, tiny_model

ROOT = Path(__file__).parents[2]


def test_an_epoch_must_fit_with_its_save(clock, monkeypatch):
    monkeypatch.setenv("SLURM_JOB_END_TIME", str(int(clock()) + 10_000))
    deadline = Deadline("10h", clock)
    clock.advance(9000)
    assert deadline.has_room([500], save_seconds=10)
    assert not deadline.has_room([500], save_seconds=200)
    assert deadline.has_room([5000, 500], 10), "the first epoch compiles"
    assert not deadline.has_room([500, 900, 100, 100], 10), "some epochs validate"


def test_the_limit_counts_from_the_start_of_the_process(monkeypatch):
    assert Deadline(None).has_room([1e9], 0) and Deadline("2d").has_room([3600], 0)
    assert not Deadline(1.2).has_room([0], 0)
    monkeypatch.setenv("SLURM_JOB_END_TIME", "tomorrow")
    with pytest.raises(ValueError, match="SLURM_JOB_END_TIME must be a Unix time"):
        Deadline(None)


def test_each_start_trains_at_least_one_epoch_and_the_last_returns(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("SLURM_JOB_END_TIME", str(int(time.time())))
    for done in (1, 2):
        with pytest.raises(SystemExit) as raised:
            fit(tiny_model(), resumable(tmp_path, []), epochs=3, verbose=0)
        assert (raised.value.code, saved_epoch(tmp_path)) == (75, done)
        assert f"time limit. Epoch {done} of 3 is saved" in capsys.readouterr().err
    assert fit(tiny_model(), resumable(tmp_path, []), epochs=3, verbose=0).epoch == [0, 1, 2]


SCRIPT = """
from tensorflow_progress import resumable
from tests.support.models import fit, tiny_model
history = fit(tiny_model(), resumable("checkpoints", []), epochs=2, verbose=0)
print("trained", history.epoch)
"""
# Slurm's part: it runs the batch script again for as long as that requeues its job.
SCHEDULER = """
touch queued
while rm queued 2>/dev/null; do
    SLURM_JOB_ID=7 SLURM_JOB_END_TIME=$(date +%s) sh "$0" "$@"
    echo "status $?"
done
"""


@pytest.mark.skipif(BACKEND != "tensorflow", reason="it is the same on every backend")
def test_the_slurm_example_requeues_until_the_run_is_done_but_not_after_an_error(tmp_path):
    commands = {"srun": 'exec "$@"', "scontrol": '[ "$*" = "requeue 7" ] && touch queued'}
    for name, text in commands.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{text}\n")
        (tmp_path / name).chmod(0o755)
    environment = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}", "PYTHONPATH": str(ROOT)}

    def submit(script):
        batch = [ROOT / "examples/requeue.sbatch", sys.executable, "-c", script]
        options = {"cwd": tmp_path, "env": environment, "text": True, "timeout": 240}
        return subprocess.check_output(["sh", "-c", SCHEDULER, *batch], **options).splitlines()

    assert submit(SCRIPT) == ["status 75", "trained [0, 1]", "status 0"]
    assert submit("raise SystemExit(1)") == ["status 1"]
