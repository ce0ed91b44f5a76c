import contextlib
import io
import json
import logging
import math
import mmap
import os
import signal
import subprocess
import sys
import threading

import pytest

from tensorflow_progress import Monitor, read_scalars, summarize
from tensorflow_progress.alerts.targets import VARIABLE
from tensorflow_progress.core import hangs
from tensorflow_progress.reporters.event_log import EventReporter
from tests.support.alert_servers import SECRET, mail_server
from tests.support.event_files import wait_until
from tests.support.processes import running
from tests.support.terminal import Terminal


def followed(inbox, clock, **options):
    return Monitor(bar=False, alerts=inbox, clock=clock, **options)


def steps(monitor, clock, count, seconds=1, loss=0.5):
    for _ in range(count):
        clock.advance(seconds)
        monitor.step(loss=loss)


@pytest.fixture
def lines():
    stream, logger = io.StringIO(), logging.Logger("report")
    logger.addHandler(logging.StreamHandler(stream))
    stream.logger = logger
    return stream


def test_the_end(inbox, clock, monkeypatch):
    monkeypatch.setattr("socket.gethostname", lambda: "node7")
    with followed(inbox, clock, epochs=3, steps=10, desc="resnet") as monitor:
        for epoch in monitor.epochs():
            steps(monitor, clock, 10, seconds=3, loss=[0.9, 0.25, 0.5][epoch])
    assert inbox.wait() == [
        "resnet on node7: finished\n3/3 epochs (100%), best loss 0.2500 at epoch 2, elapsed 1m 30s"
    ]


def test_the_first_nan_and_a_crash(inbox, clock):
    with contextlib.suppress(KeyError), followed(inbox, clock, steps=100) as monitor:
        for loss in (0.5, 0.5, math.nan, 0.5, math.inf):
            steps(monitor, clock, 1, seconds=0.01, loss=loss)
        raise KeyError("label")
    assert inbox.news == ["loss went NaN at step 3", "failed"]
    assert inbox.texts[1].splitlines()[1] == "KeyError: 'label'"


def test_an_interval_and_a_time_limit(inbox, clock):
    with followed(inbox, clock, steps=150, alert_every="1m", time_limit="2m") as monitor:
        steps(monitor, clock, 150)
    inbox.wait(4)
    assert inbox.news == ["will miss its time limit", "running", "running", "finished"]
    assert "time limit of 2m 00s by 30s: it ends at 12:02" in inbox.texts[0]
    assert "1m 29s left, ends 12:02" in inbox.texts[1]


def test_another_worker_reports_only_its_own_crash(inbox, clock, monkeypatch):
    monkeypatch.setenv("RANK", "3")
    with followed(inbox, clock, steps=5, alert_every="1s") as monitor:
        steps(monitor, clock, 5, loss=math.nan)
    with contextlib.suppress(OSError), followed(inbox, clock, steps=5):
        raise OSError("bad disk")
    (text,) = inbox.texts
    assert "(rank 3): failed\nOSError: bad disk" in text


def test_no_target_is_said(clock, capsys):
    with followed(True, clock, steps=1) as monitor:
        monitor.step()
    assert f"no alerts are sent: there is no target, and {VARIABLE}" in capsys.readouterr().err


def test_bad_settings_fail_at_once(inbox):
    with pytest.raises(ValueError, match="not a URL"):
        Monitor(alerts="127.0.0.1")
    with pytest.raises(ValueError, match="alert_every needs alerts"):
        Monitor(alert_every="1h")
    with pytest.raises(ValueError, match="interval must be"):
        Monitor(alerts=inbox, alert_every="often")


def test_an_error_that_quotes_the_url_is_logged_and_sent_without_it(hook, clock, tmp_path):
    with contextlib.suppress(ValueError), followed(hook.url, clock, log_dir=tmp_path):
        raise ValueError(f"bad flag --alerts={hook.url}")
    assert "bad flag --alerts=[alert URL]" in hook.texts[0]
    assert summarize(tmp_path)[0].error == "ValueError: bad flag --alerts=[alert URL]"


def test_a_hang_shows_everywhere_and_all_recover(inbox, lines, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(hangs, "LEAST_SECONDS", 0.3)

    def load_batch():
        inbox.wait()
        (run,) = wait_until(lambda: [run for run in summarize(tmp_path) if run.hung_for])
        assert (run.state, run.finish_time) == ("stalled", None)
        wait_until(lambda: "load_batch" in lines.getvalue())

    options = {"report": 10**6, "logger": lines.logger, "log_dir": tmp_path, "alerts": inbox}
    with Monitor(steps=10**6, **options) as monitor:
        for _ in range(5):
            monitor.step(loss=1.0)
        load_batch()
        assert monitor.progress.finish_time is None
        monkeypatch.setattr(hangs, "LEAST_SECONDS", 60)
        monitor.step(loss=1.0)
        inbox.wait(2)
        wait_until(lambda: summarize(tmp_path)[0].state == "running")
    inbox.wait(3)
    assert inbox.news == ["hung, no step for 0m", "running again", "stopped early"]
    assert "in load_batch" in inbox.texts[0]
    assert lines.getvalue().count("The run seems hung") == 1
    assert "| no step for 0m" in lines.getvalue()
    assert "no step for 0m" in "".join(capsys.readouterr())


@pytest.mark.parametrize("columns", [40, 80])
def test_a_hang_on_a_terminal(clock, columns):
    with Terminal(columns) as terminal, Monitor(3, 10, clock=clock) as monitor:
        next(monitor.epochs())
        steps(monitor, clock, 5)
        clock.advance(250)
        monitor._engine.poll()
        hung = terminal.text
        steps(monitor, clock, 1)
        recovered = terminal.text
    assert hung.count("no step for 4m") == 2
    assert "ETA" not in hung
    assert "ends " in recovered
    assert "no step" not in recovered


def test_a_loop_whose_first_batch_never_comes(inbox, lines, clock):
    with followed(inbox, clock, report="30s", logger=lines.logger) as monitor:
        for seconds in (1700, 200):
            assert not lines.getvalue()
            clock.advance(seconds)
            monitor._engine.poll()  # As a display's thread would.
        inbox.wait()
        assert inbox.news == ["hung, no step for 31m"]
        assert "The run seems hung: no step for 31m" in lines.getvalue()


def test_a_checkpoint_in_mid_epoch_is_no_hang(clock):
    def save_checkpoint(seconds):
        clock.advance(seconds)
        return monitor.progress.hung_for

    with Monitor(steps=100, bar=False, clock=clock) as monitor:
        steps(monitor, clock, 10)
        assert save_checkpoint(900) is None
        assert monitor.progress.hung_for == 900
        assert save_checkpoint(1000) == 1900


def test_a_stuck_target_does_not_hold_training_up():
    entered, release, late = threading.Event(), threading.Event(), []

    def stuck(text):
        entered.set()
        late.append(release.wait(60))

    with Monitor(bar=False, alerts=stuck) as monitor:
        while not entered.is_set():
            monitor.step(loss=math.nan)
        for _ in range(50_000):
            monitor.step(loss=1.0)
    assert not late
    release.set()
    wait_until(lambda: late == [True, True])


SCRIPT = """
import sys, time
from tensorflow_progress import Monitor

with Monitor(steps=100, bar=False, alerts=True) as monitor:
    monitor.step(loss=1.0)
    print(flush=True)
    {}
"""


@pytest.mark.parametrize(
    ("ending", "news", "status"),
    [("1 / 0", "failed", 1), ("time.sleep(60)", "terminated", -signal.SIGTERM)],
)
def test_the_last_message_leaves_before_the_process(hook, tmp_path, ending, news, status):
    (script := tmp_path / "train.py").write_text(SCRIPT.format(ending))
    with mail_server() as mail:
        variables = {VARIABLE: f"{hook.url} {mail.url}", "PYTHONPATH": os.pathsep.join(sys.path)}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with running([sys.executable, script], env=os.environ | variables, **pipes) as job:
            job.stdout.readline()
            if news == "terminated":
                job.terminate()
            assert SECRET not in job.communicate(timeout=60)[1]
    assert job.returncode == status
    assert hook.news == mail.news == [news]
    assert hook.texts[0].startswith("train.py on ")


def new_memory(size):
    """Pages that the process did not hold. `bytes` might reuse some that an earlier test freed."""
    pages = mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE)
    pages[:: mmap.PAGESIZE] = b"x" * (size // mmap.PAGESIZE)
    return pages


def grow(lines, inbox, grows, last_epoch, **options):
    """Holds 8 MiB more in each step for which `grows(epoch)`, until a warning or `last_epoch`."""
    held = []
    options = {"report": "1h", "logger": lines.logger, "alerts": inbox} | options
    with Monitor(epochs=100_000, steps=8, bar=False, **options) as monitor:
        for epoch in monitor.epochs():
            if epoch == last_epoch or monitor.progress.leak:
                monitor._engine.poll()
                return
            for _ in monitor.iterate(range(8)):
                held += [new_memory(2**23) for _ in range(grows(epoch))]
                before = monitor.progress.machine
                wait_until(lambda before=before: monitor.progress.machine is not before)
                monitor.step(loss=1.0)


@pytest.fixture
def quick_samples(monkeypatch):
    monkeypatch.setattr("tensorflow_progress.runtime.machine._USUAL_SECONDS", 0.01)
    monkeypatch.setattr("tensorflow_progress.runtime.cgroup.memory_left", lambda: 2**32)


def test_a_real_leak_is_told_once_with_its_epoch(lines, inbox, quick_samples, tmp_path, capsys):
    grow(lines, inbox, lambda epoch: 1, last_epoch=8, log_dir=tmp_path)
    assert not capsys.readouterr().err
    (warning,) = [line for line in lines.getvalue().splitlines() if "Memory grows" in line]
    assert 60 < int(warning.split("at epoch ")[1].split()[0]) < 80
    assert inbox.wait(2)[0].splitlines()[1] == warning


def test_a_leak_is_told_once_if_the_log_lags_behind_the_report(
    lines, inbox, quick_samples, tmp_path, capsys, monkeypatch
):
    update = EventReporter.update

    def late_update(self, progress):
        wait_until(lambda: not progress.leak or "stopped" in lines.getvalue().lower())
        update(self, progress)

    monkeypatch.setattr(EventReporter, "update", late_update)
    grow(lines, inbox, lambda epoch: 1, last_epoch=8, log_dir=tmp_path)
    assert lines.getvalue().count("Memory grows by") == 1
    assert not capsys.readouterr().err


def test_with_no_report_a_leak_is_told_on_stderr(lines, inbox, quick_samples, tmp_path, capsys):
    grow(lines, inbox, lambda epoch: 1, 8, log_dir=tmp_path, report=None, logger=None)
    assert capsys.readouterr().err.count("Memory grows by") == 1


def test_a_cache_raises_no_alarm_and_the_figures_are_reported(
    lines, inbox, quick_samples, tmp_path
):
    grow(lines, inbox, lambda epoch: 4 * (epoch == 0), 8, log_dir=tmp_path, json_lines=True)
    inbox.wait()
    assert inbox.news == ["stopped early"]
    events = [json.loads(line) for line in lines.getvalue().splitlines()]
    assert "warning" not in [event["event"] for event in events]
    assert events[-1]["machine"]["memory"] > 2**28
    logged = read_scalars(tmp_path)["train"]
    assert logged["progress/memory_bytes"].values[-1] > 2**28
    assert logged["progress/cpu_percent"].values.min() >= 0
