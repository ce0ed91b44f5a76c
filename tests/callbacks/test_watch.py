"""`tensorflow-progress watch` beside a real `fit` in another process."""

import re
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from tensorflow_progress import summarize

pytest.importorskip("keras")

# At the epoch given, it waits until its standard input closes.
FIT = """
import sys
import numpy as np
from tensorflow_progress import EventSummaryWriter
from tensorflow_progress.framework.keras_package import keras

model = keras.Sequential([keras.Input((2,)), keras.layers.Dense(1)])
model.compile("sgd", "mse")
x = np.ones((16, 2), "float32")
first, held = int(sys.argv[2]), int(sys.argv[3])
hold = keras.callbacks.LambdaCallback(on_epoch_begin=lambda e, _: e == held and sys.stdin.read())
model.fit(
    x, x[:, :1], batch_size=4, epochs=6, initial_epoch=first, validation_data=(x, x[:, :1]),
    verbose=0, callbacks=[EventSummaryWriter(sys.argv[1]), hold],
)
"""


@pytest.fixture
def start():
    """Starts Python processes, and kills those that are left or take too long."""
    children = []

    def start(*args, **streams):
        command = [sys.executable, *map(str, args)]
        children.append(subprocess.Popen(command, cwd=Path(__file__).parents[2], **streams))
        return children[-1]

    def kill_all():
        for child in children:
            child.kill()

    deadline = threading.Timer(180, kill_all)
    deadline.start()
    yield start
    deadline.cancel()
    kill_all()
    for child in children:
        child.__exit__(None, None, None)


def test_a_fit_that_is_killed_and_resumed(tmp_path, start):
    command = "-m", "tensorflow_progress", "watch", tmp_path, "--interval", "0.1"
    watch = start(*command, stdout=subprocess.PIPE, encoding="utf-8")
    logs = tmp_path / "run"

    def shown(pattern):
        return any(re.match(rf"run +{pattern}", line) for line in watch.stdout)

    first = start("-c", FIT, logs, 0, 4, stdin=subprocess.PIPE)
    assert shown(r"running +[0-4]/6 epochs")
    # The training and validation files are each written up to a second late. A whole epoch has
    # `loss`, `learning_rate` and `val_loss`.
    while sum(len(one.metrics) == 3 for one in summarize(logs)[0].epochs) < 4:
        assert first.poll() is None
        time.sleep(0.1)
    first.kill()
    assert first.wait() == -signal.SIGKILL
    (killed,) = summarize(logs, now=time.time() + 60)
    assert (killed.state, killed.completed_epochs, watch.poll()) == ("stalled", 4, None)
    assert killed.eta_seconds > 0

    assert start("-c", FIT, logs, 3, -1).wait() == 0
    assert shown(r"finished +6/6 epochs")
    assert watch.wait() == 0
    (run,) = summarize(logs)
    assert (run.start_time, run.step) == (killed.start_time, 24)
    assert run.epochs[:3] == killed.epochs[:3]
    assert run.epochs[3].wall_time > killed.last_time
    assert [list(epoch.metrics) for epoch in run.epochs] == [list(run.latest)] * 6
    assert run.elapsed_seconds == pytest.approx(sum(one.seconds for one in run.epochs), abs=1)
