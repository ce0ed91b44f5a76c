"""What a `fit` leaves behind, however often it is called and however it ends."""

import gc
import os
import signal
import subprocess
import sys
import threading
import weakref

import pytest

from tensorflow_progress import (
    EventSummaryWriter,
    TQDMProgressBar,
    TrainingReport,
    read_scalars,
    summarize,
)
from tests.support.models import arrays, fit, tiny_model

JOB = """
import os, sys, threading
from tensorflow_progress import EventSummaryWriter, TQDMProgressBar, TrainingReport
from tests.support.models import fit, hooks, tiny_model

def send(self, epoch, logs=None):
    if epoch == 2 and sys.argv[2:]:
        os.kill(os.getpid(), int(sys.argv[2]))
        threading.Event().wait()

callbacks = [TQDMProgressBar(), TrainingReport(), EventSummaryWriter(sys.argv[1], every=1)]
fit(tiny_model(), [*callbacks, hooks(on_epoch_begin=send)], epochs=4)
"""


def job(logs, root, *arguments, first="", **options):
    command = [sys.executable, "-c", first + JOB, logs, *arguments]
    return subprocess.run(command, cwd=root, text=True, timeout=300, check=False, **options)


def test_many_fits_leave_no_thread_file_or_data_behind(tmp_path):
    model = tiny_model()
    callbacks = [TQDMProgressBar(), TrainingReport(), EventSummaryWriter(tmp_path)]
    fit(model, callbacks, steps=2)
    threads, files = set(threading.enumerate()), len(os.listdir("/dev/fd"))
    for _ in range(20):
        x, y = arrays(2)
        model.fit(x, y, batch_size=4, callbacks=callbacks)
    data = weakref.ref(x)
    del x, y
    gc.collect()
    assert set(threading.enumerate()) <= threads and len(os.listdir("/dev/fd")) <= files
    assert data() is None


@pytest.mark.parametrize(
    ("number", "outcome"), [(signal.SIGINT, "interrupted"), (signal.SIGTERM, "terminated")]
)
def test_a_signal_loses_nothing(tmp_path, pytestconfig, number, outcome):
    ended = job(tmp_path, pytestconfig.rootpath, str(int(number)), capture_output=True)
    assert ended.returncode == -number
    assert read_scalars(tmp_path)["train"]["batch_loss"].steps.tolist() == list(range(1, 21))
    assert f"2/4 {outcome} after" in ended.stderr and f"{outcome} after" in ended.stdout
    [run] = summarize(tmp_path)
    assert (run.outcome, run.completed_epochs) == (outcome, 2)


def test_a_handler_that_exits_on_sigterm_loses_nothing(tmp_path, pytestconfig):
    handler = "import signal; signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))"
    number = str(int(signal.SIGTERM))
    ended = job(tmp_path, pytestconfig.rootpath, number, first=handler, capture_output=True)
    outcome = "interrupted" if sys.version_info >= (3, 12) else "failed"  # It is not known there.
    assert ended.returncode == 143 and f"2/4 {outcome} after" in ended.stderr
    assert read_scalars(tmp_path)["train"]["batch_loss"].steps.tolist() == list(range(1, 21))
    assert summarize(tmp_path)[0].completed_epochs == 2


def test_a_crash_is_logged_as_one(tmp_path, pytestconfig):
    ended = job(tmp_path, pytestconfig.rootpath, "not a signal", capture_output=True)
    assert "ValueError" in ended.stderr and "2/4 failed after" in ended.stderr


def test_a_closed_pipe_does_not_end_training(tmp_path, pytestconfig):
    reader, writer = os.pipe()
    os.close(reader)
    job(tmp_path, pytestconfig.rootpath, stdout=writer, stderr=writer)
    os.close(writer)
    assert summarize(tmp_path)[0].state == "finished"
