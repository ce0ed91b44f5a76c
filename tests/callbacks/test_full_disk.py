"""A disk that really fills up: a small tmpfs, which only a process of its own can see."""

import json
import shutil
import subprocess
import sys

import pytest

MOUNTED = ["unshare", "--map-root-user", "--mount", "sh", "-ec"]
MOUNTED += ['mount -t tmpfs -o size=512k tmpfs "$0"; exec "$@"']
JOB = """
import contextlib, json, os, sys, tempfile
from pathlib import Path
from tensorflow_progress import *
from tests.support.event_files import wait_until
from tests.support.models import fit, hooks, tiny_model

tempfile.tempdir = sys.argv[2]
disk, model, seen = Path(sys.argv[1]), tiny_model(), {}

def fill(self, epoch, logs=None):
    if epoch == 1:
        save_model(model, disk / "model.keras", [TQDMProgressBar()])
        wait_until(lambda: steps() == list(range(1, 201)))
        with contextlib.suppress(OSError):
            (disk / "ballast").write_bytes(bytes(1 << 20))

def steps():
    logged = ScalarReader(disk / "logs").poll().get("train", {})
    return logged["batch_loss"].steps.tolist() if "batch_loss" in logged else []

report = TrainingReport(10, logger=init_logger("job", disk / "job.log"))
callbacks = [TQDMProgressBar(), report, EventSummaryWriter(disk / "logs", every=1)]
seen["epochs"] = fit(model, [*callbacks, hooks(on_epoch_begin=fill)], steps=200, epochs=4).epoch
seen["steps"], earlier = steps(), (disk / "model.keras").read_bytes()
try:
    save_model(model, disk / "model.keras", callbacks)
except OSError as error:
    seen["error"] = str(error)
seen["kept"] = (disk / "model.keras").read_bytes() == earlier
seen["files"] = sorted(os.listdir(disk))
print(json.dumps(seen))
"""


def test_training_goes_on_and_what_was_written_stays(tmp_path, pytestconfig):
    if not shutil.which("unshare") or subprocess.call([*MOUNTED, tmp_path, "true"]):
        pytest.skip("this system lets us mount no disk")
    (disk := tmp_path / "disk").mkdir()
    command = [*MOUNTED, disk, sys.executable, "-c", JOB, disk, tmp_path]
    ended = subprocess.run(
        command, cwd=pytestconfig.rootpath, capture_output=True, text=True, timeout=300, check=True
    )
    seen = json.loads(ended.stdout.splitlines()[-1])
    assert seen["epochs"] == [0, 1, 2, 3] and "4/4 finished" in ended.stderr
    assert 200 <= len(seen["steps"]) < 800
    assert seen["steps"] == list(range(1, len(seen["steps"]) + 1))
    said = [line for line in ended.stderr.splitlines() if line.startswith("tensorflow_progress:")]
    assert {"logging", "the"} <= {line.split()[1] for line in said}
    assert all("No space left" in line for line in said)
    assert "No space left on device; nothing was saved" in seen["error"] and seen["kept"]
    assert seen["files"] == ["ballast", "job.log", "logs", "model.keras"]
