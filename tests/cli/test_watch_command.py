"""`watch` on a made-up clock. tests/callbacks/test_watch.py has it follow a real `fit`."""

import re

from tensorflow_progress import ScalarReader
from tensorflow_progress.events.summary import Summarizer
from tests.support.command_line import error, output, run
from tests.support.run_logs import T0, keras_fit, own_fit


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


def test_it_gives_up_on_a_silent_run(tmp_path):
    own_fit(tmp_path, until=1)
    times = []
    output(
        "watch", tmp_path, "--patience", "2m", "--interval", "10s", at=100, on_sleep=times.append
    )
    assert times[-1] == 220


def test_ctrl_c_ends_it_quietly(tmp_path):
    def press(time):
        raise KeyboardInterrupt

    result = run("watch", tmp_path / "not yet", "--forever", on_sleep=press)
    assert (result.exit_code, result.stderr.strip()) == (130, "")


def test_bad_input(tmp_path):
    assert "--forever" in error("watch", tmp_path / "typo")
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
