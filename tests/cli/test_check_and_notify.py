import contextlib
import json
import math

import pytest

from tensorflow_progress import EventWriter, Monitor
from tensorflow_progress.alerts.targets import VARIABLE
from tests.support.alert_servers import SECRET, webhook
from tests.support.clock import Clock
from tests.support.command_line import error, output, run
from tests.support.run_logs import T0


@pytest.fixture
def hook():
    with webhook() as server:
        yield server


class Job:
    """A loop of 3 epochs of 10 one-second steps, on a made-up clock from `T0`."""

    def __init__(self, folder, stack):
        self.clock = Clock(T0)
        self.monitor = Monitor(3, 10, bar=False, log_dir=folder, log_every=4, clock=self.clock)
        self.stack = stack
        stack.enter_context(self.monitor)
        self.epochs = self.monitor.epochs()
        self.done = 0

    def steps(self, count, loss=0.5):
        for _ in range(count):
            if self.done % 10 == 0:
                next(self.epochs)
            self.clock.advance(1)
            self.monitor.step(loss=loss)
            self.done += 1
        if self.done == 30:
            next(self.epochs, None)
            self.stack.close()
        return self.settle(0)

    def settle(self, seconds):
        """Lets time pass, as the log's own thread would, and has the log written."""
        self.clock.advance(seconds)
        self.monitor._engine.poll()
        for display in self.monitor._engine.displays:
            display._reporter._first.flush()
        return self.clock() - T0

    def crash(self, failure):
        with contextlib.suppress(type(failure)), self.stack:
            raise failure


@pytest.fixture
def job(tmp_path):
    with contextlib.ExitStack() as stack:
        yield Job(tmp_path / "run1", stack)


def checked(command, folder, **options):
    assert run(command, folder, **options).exit_code == 0
    result = run(command, folder, "--check", **options)
    return result.exit_code, result.stderr


@pytest.mark.parametrize("command", ["status", "watch"])
def test_a_finished_run_passes(job, tmp_path, command):
    job.steps(30)
    assert checked(command, tmp_path) == (0, "")


@pytest.mark.parametrize("command", ["status", "watch"])
def test_a_killed_run_fails_the_check(job, tmp_path, command):
    job.steps(12)
    assert checked(command, tmp_path) == (3, "Check failed: run1 (stalled).\n")


def test_status_says_why_a_run_failed_and_where_it_went_nan(job, tmp_path):
    job.steps(12)
    job.steps(9, loss=math.nan)
    job.crash(ValueError("bad\nlabel \x1b[2J"))
    assert output("status", tmp_path).splitlines()[-2:] == [
        "run1: loss went NaN at step 13.",
        r"run1: failed with ValueError: bad label \x1b[2J",
    ]
    (found,) = json.loads(output("status", tmp_path, "--json"))
    assert found["error"] == "ValueError: bad label \x1b[2J"
    assert found["first_nan"] == {"metric": "loss", "is_nan": True, "step": 13, "epoch": 2}
    assert checked("status", tmp_path) == (3, "Check failed: run1 (failed, NaN).\n")


def test_a_hung_run_and_its_recovery(job, tmp_path):
    job.steps(15)
    at = job.settle(250)
    row = output("status", tmp_path, at=at).splitlines()[1]
    assert row.split()[1] == "hung"
    assert "no step for 4m" in row
    (found,) = json.loads(output("status", tmp_path, "--json", at=at + 5))
    assert (found["state"], found["hung_for"], found["finish_time"]) == ("stalled", 255, None)
    assert run("status", tmp_path, "--check", at=at).exit_code == 3
    assert run("status", tmp_path, "--check", at=job.steps(1)).exit_code == 0


def test_watch_gives_up_on_a_hang_after_its_patience(job, tmp_path):
    options = {"at": job.steps(15), "on_sleep": lambda time: job.settle(30)}
    result = run("watch", tmp_path, "--check", "--interval", 30, **options)
    assert (result.exit_code, result.stderr) == (3, "Check failed: run1 (hung).\n")


def test_watch_sends_what_the_run_would(job, tmp_path, hook):
    def go_on(time):
        if job.done == 15 and time < 120:
            job.settle(1)
        else:
            job.steps(1, loss=math.inf if job.done == 24 else 0.5)

    options = "--notify", hook.url, "--time-limit", "20s", "--notify-every", "2m"
    output("watch", tmp_path, *options, at=job.steps(5), on_sleep=go_on)
    assert hook.news == [
        "will miss its time limit",
        "hung, no step for 1m",
        "running again",
        "running",
        "loss went infinite at step 25",
        "finished",
    ]
    assert hook.texts[-1].startswith(
        "run1: finished\n3/3 epochs (100%), best loss 0.5000 at epoch 1"
    )


def test_watch_tells_of_anyones_killed_run_and_not_of_old_ones(tmp_path, hook, monkeypatch):
    for name, start in (("old", T0 - 10**5), ("new", T0)):
        with EventWriter(tmp_path / name) as writer:
            for step in range(10):
                writer.add_scalar("loss", 1 / (step + 1), step, wall_time=start + step)
    monkeypatch.setenv(VARIABLE, hook.url)
    output("watch", tmp_path, "--steps", 100, "--interval", 60, "--notify", at=10)
    (text,) = hook.texts
    assert text.startswith("new: stalled, silent for 3m 01s\n")

    output("watch", tmp_path, "--steps", 100, "--notify")
    assert [text[:12] for text in hook.texts] == ["new: stalled"] * 2


def test_bad_options(tmp_path):
    assert SECRET not in error("watch", tmp_path, "--notify", f"nosuch://127.0.0.1/{SECRET}")
    assert VARIABLE in error("watch", tmp_path, "--notify")
    assert "need --notify" in error("watch", tmp_path, "--notify-every", "1h")
