"""Real threads, a real terminal and a logger together. A deadlock fails at the deadline."""

import logging
import os
import sys
import threading

import pytest

from tensorflow_progress import Monitor, Reporter, read_scalars, summarize
from tensorflow_progress.core.progress import Plan
from tensorflow_progress.engine.engine import Engine
from tests.support.event_files import python, wait_until
from tests.support.terminal import Terminal

pytestmark = pytest.mark.timeout(60)


class Calls(Reporter):
    every = 2

    def __init__(self):
        self.calls, self.threads = [], set()

    def start(self, progress):
        self.note("start", progress)

    def update(self, progress):
        self.note("update", progress)

    def end_epoch(self, progress):
        self.note("epoch", progress)

    def finish(self, progress):
        self.note(progress.outcome, progress)

    def note(self, hook, progress):
        self.calls.append((hook, progress.global_step, progress.metrics.get("loss")))
        self.threads.add(threading.current_thread())


def train(monitor, steps=3):
    for _ in monitor.epochs():
        for step in monitor.iterate(range(steps)):
            monitor.step(loss=float(step))


def test_a_users_reporter_is_told_everything_in_order_on_one_other_thread():
    with Monitor(2, bar=False, reporters=[reporter := Calls()]) as monitor:
        train(monitor)
    assert reporter.calls == [
        *(("start", 0, None), ("update", 2, 0.5), ("epoch", 3, 1.0)),
        *(("update", 4, 1.0), ("update", 6, 1.5), ("epoch", 6, 1.0), ("finished", 6, 1.0)),
    ]
    assert len(reporter.threads - {threading.current_thread()}) == 1


def test_a_stuck_reporter_holds_up_neither_training_nor_the_log_and_then_catches_up(tmp_path):
    release = threading.Event()

    class Stuck(Calls):
        def start(self, progress):
            release.wait(60)

    with Monitor(3, bar=False, log_dir=tmp_path, reporters=[reporter := Stuck()]) as monitor:
        train(monitor)
    assert summarize(tmp_path)[0].state == "finished" and not reporter.calls
    release.set()
    wait_until(lambda: reporter.calls[-1:] == [("finished", 9, 1.0)])
    assert [step for hook, step, _ in reporter.calls if hook == "epoch"] == [3, 6, 9]


def test_a_reporter_that_fails_is_named_once_and_recovers(capsys):
    class Flaky(Calls):
        def update(self, progress):
            if progress.global_step < 6:
                raise OSError("no network")
            super().update(progress)

    with Monitor(2, bar=False, reporters=[reporter := Flaky()]) as monitor:
        train(monitor)
    assert ("update", 6, 1.5) in reporter.calls
    message = "tensorflow_progress: Flaky failed; the run goes on. OSError: no network\n"
    assert capsys.readouterr().err == message


def test_a_reporter_is_checked_at_once():
    with pytest.raises(TypeError, match="instance of a Reporter"):
        Monitor(reporters=[Calls(), Calls])
    with pytest.raises(ValueError, match="every must be"):
        Monitor(reporters=[type("Bad", (Reporter,), {"every": "soon"})()])


def test_a_formatter_may_read_the_progress_while_the_report_and_a_loader_log():
    class WithStep(logging.Formatter):
        def format(self, record):
            return f"[{monitor.progress.global_step}] {record.getMessage()[:20]}"

    def load():
        while not done.wait(0.001):
            logger.info("loaded")

    logger, done = logging.Logger("train"), threading.Event()
    with Terminal() as terminal:
        logger.addHandler(handler := logging.StreamHandler(sys.stderr))
        handler.setFormatter(WithStep())
        with Monitor(10, report=5, logger=logger) as monitor:
            (loader := threading.Thread(target=load)).start()
            train(monitor, steps=50)
            done.set()
            loader.join(30)
    assert not loader.is_alive() and "10/10 finished" in terminal.text


def test_a_metric_that_is_slow_to_read_blocks_no_step_and_no_reader_of_the_progress(tmp_path):
    reading, release = threading.Event(), threading.Event()

    class OnTheDevice:
        def tolist(self):
            if threading.current_thread() is not threading.main_thread():
                reading.set()
                release.wait(60)
            return 1.0

    with Monitor(bar=False, log_dir=tmp_path, log_every=1) as monitor:
        monitor.step(loss=1.0)
        monitor.step(loss=OnTheDevice())
        assert reading.wait(30)
        monitor.step(loss=1.0)
        assert monitor.progress.step == 3
        release.set()
    assert read_scalars(tmp_path)["train"]["batch_loss"].steps.tolist() == [1, 2, 3]


def test_a_blocked_stderr_freezes_neither_training_nor_the_log(tmp_path, monkeypatch):
    release = threading.Event()

    class Blocked:
        def write(self, text):
            release.wait(60)

        def flush(self):
            pass

    monkeypatch.setattr(sys, "stderr", Blocked())
    with Monitor(3, log_dir=tmp_path) as monitor:
        train(monitor)
        wait_until(lambda: summarize(tmp_path)[0].completed_epochs == 3)
    assert summarize(tmp_path)[0].state == "finished"
    release.set()


def test_a_loop_far_quicker_than_the_log_loses_no_step(tmp_path):
    with Monitor(bar=False, log_dir=tmp_path, log_every=1) as monitor:
        for _ in range(400_000):
            monitor.step(loss=1.0)
    assert len(read_scalars(tmp_path)["train"]["batch_loss"]) == 400_000


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_child_forked_while_the_report_prints_can_print_and_logs_nothing(tmp_path):
    script = """
        from tensorflow_progress import Monitor
        with Monitor(steps=2000, report=1, log_dir=sys.argv[1], log_every=1) as monitor:
            for step in monitor.iterate(range(2000)):
                monitor.step(loss=1.0)
                if step % 100 == 0 and not os.fork():
                    print("child at", monitor.progress.step, flush=True)
                    os._exit(0)
        for _ in range(20):
            assert os.wait()[1] == 0
    """
    ended = python(script, tmp_path)
    assert (ended.returncode, ended.stdout.count("child at")) == (0, 20)
    assert read_scalars(tmp_path)["train"]["batch_loss"].steps.tolist() == list(range(1, 2001))


def test_a_reporter_that_is_behind_hears_of_the_next_run_only_after_the_last():
    release = threading.Event()

    class Late(Calls):
        def finish(self, progress):
            release.wait(60)
            super().finish(progress)

    with Monitor(bar=False, reporters=[reporter := Late()]):
        pass
    with Monitor(bar=False, reporters=[reporter]) as monitor:
        monitor.step()
        release.set()
    wait_until(lambda: len(reporter.calls) == 4)
    assert [hook for hook, _, _ in reporter.calls] == ["start", "finished"] * 2


def test_updates_by_count_stay_exact_after_a_rewind_while_the_display_does_the_polling():
    engine = Engine([reporter := Calls()])
    engine.start(Plan("fit", steps=20))
    for step in range(1, 10):
        engine.step(step, {"loss": 1.0})
    engine.rewind(4)
    engine._tick()
    for step in range(5, 10):
        engine.step(step, {"loss": 2.0})
    engine.finish()
    assert [step for hook, step, _ in reporter.calls if hook == "update"] == [2, 4, 6, 8, 6, 8]
