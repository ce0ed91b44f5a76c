import re
import shutil
from functools import partial

import pytest

from tensorflow_progress import EventWriter, Monitor, ScalarReader, read_scalars
from tensorflow_progress.reporters import event_log
from tests.support.event_files import wait_until


def train(clock, log_dir, steps=10, **options):
    with Monitor(2, bar=False, clock=clock, log_dir=log_dir, **options) as monitor:
        for _ in monitor.epochs():
            for batch in monitor.iterate(range(steps)):
                clock.advance(1)
                monitor.step(loss=float(batch))
    return monitor


@pytest.mark.parametrize(
    ("every", "steps"), [(1, list(range(1, 21))), (8, [8, 16, 20]), ("7s", [1, 8, 15, 20])]
)
def test_how_often_steps_are_written(clock, tmp_path, every, steps):
    start = clock()
    train(clock, tmp_path, log_every=every)
    series = read_scalars(tmp_path)["train"]["batch_loss"]
    assert series.steps.tolist() == steps
    assert (series.wall_times - start).tolist() == steps
    assert series.values.tolist() == [(step - 1) % 10 for step in steps]


def test_a_metric_that_only_some_steps_have(clock, tmp_path):
    with Monitor(bar=False, clock=clock, log_dir=tmp_path, log_every=1) as monitor:
        for step in range(1, 7):
            monitor.step({"norm": step} if step % 3 == 0 else {}, loss=1.0)
    series = read_scalars(tmp_path)["train"]["batch_norm"]
    assert series.steps.tolist() == series.values.tolist() == [3, 6]


def test_epochs_and_progress(clock, tmp_path):
    train(clock, tmp_path)
    logged = read_scalars(tmp_path)["train"]
    assert logged["epoch_loss"].values.tolist() == [4.5, 4.5]
    assert logged["progress/epoch_seconds"].values.tolist() == [10, 10]
    eta = logged["progress/eta_seconds"]
    assert (eta.steps + eta.values).tolist() == [20] * len(eta.steps)


def test_an_epoch_is_written_without_the_usual_delay(clock, tmp_path, monkeypatch):
    monkeypatch.setattr(
        event_log.reporter, "EventWriter", partial(EventWriter, flush_seconds=86400)
    )
    with Monitor(1, bar=False, clock=clock, log_dir=tmp_path) as monitor:
        for _ in monitor.epochs():
            for _ in monitor.iterate([0]):
                clock.advance(1)
                monitor.step(loss=1.0)
        assert wait_until(lambda: "epoch_loss" in ScalarReader(tmp_path).poll().get("train", ()))


def test_a_relative_folder_stays_put_when_the_program_changes_directory(
    clock, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    with Monitor(bar=False, clock=clock, log_dir="logs") as monitor:
        monitor.step(loss=1)
        monkeypatch.chdir("logs")
        for _ in monitor.validate([0]):
            monitor.step(loss=1)
    assert sorted(read_scalars(tmp_path / "logs")) == ["train", "validation"]


def test_an_unwritable_folder_fails_before_the_first_step(clock, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(OSError, match="file"), Monitor(log_dir=tmp_path / "file", clock=clock):
        pytest.fail("The loop began.")


def test_with_its_folder_gone_for_good_the_log_is_saved_elsewhere(
    clock, tmp_path, capsys, little_patience
):
    logs = tmp_path / "logs"
    with Monitor(3, clock=clock, log_dir=logs) as monitor:
        shutil.rmtree(logs)
        logs.touch()
        for _ in monitor.epochs():
            for _ in monitor.iterate(range(3)):
                monitor.step(loss=1.0)
            for _ in monitor.validate(range(3)):
                monitor.step(loss=1.0)
    errors = capsys.readouterr().err
    saved = [read_scalars(path)["."] for path in re.findall(r"saved in (\S+);", errors)]
    assert [run["epoch_loss"].steps.tolist() for run in saved] == [[0, 1, 2]] * 2
    assert "3/3 finished" in errors
