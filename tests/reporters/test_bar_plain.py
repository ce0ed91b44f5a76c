import os
import sys
from unittest import mock

from tensorflow_progress import Monitor


def train(clock, steps, seconds, epochs=2):
    with Monitor(epochs, clock=clock) as monitor:
        for _ in monitor.epochs():
            for _ in monitor.iterate(range(steps)):
                clock.advance(seconds)
                monitor.step(loss=0.5)
    return monitor


def test_a_log_gets_plain_lines(clock, capsys):
    train(clock, 4, 10)
    assert capsys.readouterr().err.splitlines() == [
        "Epoch 1/2 3/4 ETA 10s    loss: 0.5000 | "
        "Training 38% 0/2 ETA 50s, ends 12:01, 40s/epoch, elapsed 30s",
        "Epoch 1/2 4/4    40s  loss: 0.5000",
        "Epoch 2/2 2/4 ETA 20s    loss: 0.5000 | "
        "Training 75% 1/2 ETA 20s, ends 12:01, 40s/epoch, elapsed 1m 00s | "
        "Best loss 0.5000 at epoch 1",
        "Epoch 2/2 4/4    40s  loss: 0.5000",
        "Best epoch 1  loss: 0.5000",
        "Training 100% 2/2 finished in 1m 20s, 40s/epoch",
    ]


def test_more_steps_in_the_same_time_make_no_more_lines(clock, capsys):
    train(clock, 20_000, 0.002)
    assert len(capsys.readouterr().err.splitlines()) == 6


def test_quick_epochs_get_a_line_a_second_and_the_last_has_one(clock, capsys):
    train(clock, 1, 0.0099, epochs=1000)
    epochs = [line for line in capsys.readouterr().err.splitlines() if line.startswith("Epoch")]
    assert len(epochs) == 50 + 10 + 1 and epochs[-1].startswith("Epoch 1000/1000")


def test_a_closed_pipe_does_not_end_the_run(clock):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb", buffering=0) as raw:
        pipe = mock.Mock(wraps=raw, encoding="utf-8", write=lambda text: raw.write(text.encode()))
        with mock.patch.object(sys, "stderr", pipe):
            assert train(clock, 4, 10).progress.outcome == "finished"


def test_no_stderr_at_all(clock):
    with mock.patch.object(sys, "stderr", None):
        assert train(clock, 4, 10).progress.outcome == "finished"
