"""`watch` on a made-up clock. tests/callbacks/test_watch.py has it follow a real `fit`."""

import itertools
import re
import shutil

import click
import pytest
from click.testing import CliRunner

from tensorflow_progress import ScalarReader, summarize
from tensorflow_progress.cli import main
from tensorflow_progress.cli.program import Clock
from tensorflow_progress.cli.watch import fitted
from tensorflow_progress.events.run_record import ELAPSED_TAG, ETA_TAG, RunEnd, RunStart
from tensorflow_progress.runs import Summarizer
from tests.support.command_line import error, output, run
from tests.support.run_logs import HOUR, T0, Log, keras_fit, own_fit


def states(text, name):
    return re.findall(rf"^{name} +(\w+)", text, re.MULTILINE)


def test_it_follows_new_runs_and_a_resume_until_all_have_ended(tmp_path):
    def train(time):
        if time == 100:
            own_fit(tmp_path / "a", until=1)
        if time == 200:
            own_fit(tmp_path / "b", until=1, total=1, began=100, outcome="finished")
        if time == 600:
            own_fit(tmp_path / "a", until=6, first=1, began=100, outcome="finished", pid=2)
        assert time <= 600

    text = output("watch", tmp_path, "--interval", 10, at=0, on_sleep=train)
    assert "Waiting for a run" in text
    assert states(text, "a") == ["running", "stalled", "stalled", "finished"]
    assert states(text, "b") == ["finished", "finished"]


def test_a_pipe_gets_the_first_estimate_at_once(tmp_path):
    log = Log(tmp_path / "a" / "train")

    def train(time):
        if time == 1:
            log.record(1, 0, RunStart(6, 100)).add(1, 1, {ELAPSED_TAG: 1, ETA_TAG: 20})
        else:
            log.record(2, 2, RunEnd("failed", 0, 2))

    assert re.search(r"running +0/6 epochs .* 20s", output("watch", tmp_path, at=0, on_sleep=train))


@pytest.mark.parametrize("outcome", [None, "terminated"])
def test_it_gives_up_on_a_run_that_does_not_resume(tmp_path, outcome):
    own_fit(tmp_path, until=1, outcome=outcome)
    times = []
    output(
        "watch", tmp_path, "--patience", "2m", "--interval", "10s", at=100, on_sleep=times.append
    )
    assert times[-1] == 220


def test_it_waits_for_a_folder_if_asked(tmp_path):
    def train(time):
        own_fit(tmp_path / "logs", until=1, total=1, outcome="finished")

    text = output("watch", tmp_path / "logs", "--wait", on_sleep=train)
    assert ("Waiting for a run" in text, states(text, "logs")) == (True, ["finished"])


def test_a_run_that_writes_is_alive_though_its_clock_was_set_back(tmp_path):
    log = own_fit(tmp_path / "a", until=1)

    def train(time):
        log.add(time - HOUR, round(time), {ELAPSED_TAG: time})
        if time == 600:
            log.record(time - HOUR, 600, RunEnd("finished", 6, 600))

    shown = states(output("watch", tmp_path, "--interval", 10, at=100, on_sleep=train), "a")
    assert (set(shown[:-1]), shown[-1]) == ({"running"}, "finished")


@pytest.mark.parametrize(("width", "height"), [(80, 40), (80, 24), (80, 12), (160, 12), (80, 5)])
def test_the_screen_holds_the_running_runs_and_counts_the_rest(tmp_path, width, height):
    for index in range(10):
        own_fit(tmp_path / f"a{index}", until=1, total=1, outcome="finished")
    own_fit(tmp_path / "z", until=1)
    lines = fitted(summarize(tmp_path, now=T0 + 100), T0 + 100, width, height, [])
    text = click.unstyle("\n".join(lines))
    hidden = re.findall(r"and (\d+) more", text)
    assert (len(lines) <= height, bool(hidden), states(text, "z")) == (
        True,
        height < 12,
        ["running"],
    )
    assert len(states(text, r"a\d")) + sum(map(int, hidden)) == 10


def test_it_rests_longer_after_a_slow_look(tmp_path):
    own_fit(tmp_path, until=1)
    rests, times = [], itertools.count(T0, 2)  # Each reading of the clock takes two seconds.
    clock = Clock(lambda: next(times), rests.append)
    assert CliRunner().invoke(main, ["watch", str(tmp_path)], obj=clock).exit_code == 0
    assert min(rests) >= 8


def test_ctrl_c_ends_it_quietly(tmp_path):
    def press(time):
        raise KeyboardInterrupt

    result = run("watch", tmp_path / "not yet", "--forever", on_sleep=press)
    assert (result.exit_code, result.stderr.strip()) == (130, "")


def test_bad_input(tmp_path):
    assert "--wait" in error("watch", tmp_path / "typo")
    assert "'soon' is not a time" in error("watch", tmp_path, "--interval", "soon")


def test_only_a_run_with_news_is_summed_up_again(tmp_path):
    log = keras_fit(tmp_path / "a", range(2))
    keras_fit(tmp_path / "b", range(2))
    reader, summarizer = ScalarReader(tmp_path), Summarizer()
    summarizer.add(reader.poll())
    before = summarizer.summaries(T0)
    log.add(1800, 2, {"epoch_loss": 0})
    summarizer.add(reader.poll())
    after = summarizer.summaries(T0)
    assert [run.completed_epochs for run in after] == [3, 2]
    assert after[1].metrics is before[1].metrics


def test_a_renamed_run_changes_its_name_and_a_deleted_one_is_gone(tmp_path):
    own_fit(tmp_path / "a", until=1)

    def tidy(time):
        if time == 101:
            (tmp_path / "a").rename(tmp_path / "b")
        if time == 102:
            shutil.rmtree(tmp_path / "b")

    text = output("watch", tmp_path, "--patience", "5s", at=100, on_sleep=tidy)
    assert (states(text, "a"), states(text, "b")) == (["running"], ["running"])
    assert "Waiting for a run" in text


def test_a_folder_that_is_emptied_for_a_new_run_shows_nothing_of_the_old(tmp_path):
    own_fit(tmp_path / "a", until=3)
    reader, summarizer = ScalarReader(tmp_path), Summarizer()
    summarizer.add(reader.poll())
    shutil.rmtree(tmp_path / "a" / "validation")
    summarizer.add(reader.poll())
    assert list(summarizer.summaries(T0)[0].latest) == ["loss"]
    shutil.rmtree(tmp_path / "a")
    own_fit(tmp_path / "a", until=1, began=HOUR)
    summarizer.add(reader.poll())
    assert summarizer.summaries(T0) == summarize(tmp_path, now=T0)


@pytest.mark.parametrize(("text", "seconds"), [("0.1s", 0.1), ("0.5", 0.5), ("1m30s", 90)])
def test_forms_of_an_interval(tmp_path, text, seconds):
    own_fit(tmp_path, until=1)
    times = []
    output("watch", tmp_path, "--interval", text, "--patience", 0, at=144, on_sleep=times.append)
    assert times[0] == 144 + seconds
