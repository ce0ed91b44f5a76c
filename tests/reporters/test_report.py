import json
import logging
import math
import re

import pytest

from tensorflow_progress import Monitor, init_logger


def train(clock, losses=(4, 2, 1, 1), fetch=0, **options):
    """Two epochs of four steps of 10 s, and a validation, after 20 s of setting up."""

    def data():
        for loss in losses:
            clock.advance(fetch)
            yield loss

    with Monitor(2, 4, bar=False, clock=clock, **{"report": 2, **options}) as monitor:
        for epoch in monitor.epochs():
            clock.advance(20 * (epoch == 0))
            for loss in monitor.iterate(data()):
                with monitor.time("forward"):
                    clock.advance(10 - fetch)
                monitor.step(loss=float(loss))
            for _ in monitor.validate(range(2)):
                clock.advance(5)
                monitor.step(loss=3.0 + epoch)


def messages(capsys):
    return [line.split(" ", 3)[3] for line in capsys.readouterr().out.splitlines()]


def test_the_whole_report(clock, capsys):
    train(clock)
    lines = messages(capsys)
    assert lines[1] == "| plan  2 epochs of 4 steps |"
    assert lines[3] == (
        "    epoch 1/2 step 2/4 | ETA  1m 00s ends 12:01 |      10s/step | loss: 3.0000 | "
        "iteration 10s, fetch 0s, forward 10s"
    )
    assert [[line[:22], re.search(r"\w*loss: [^|]*\d", line)[0]] for line in lines[4:7]] == [
        ["    epoch 1/2 step 4/4", "loss: 1.0000"],
        ["val epoch 1/2 step 4/4", "val_loss: 3.0000"],
        ["end epoch 1/2 step 4/4", "loss: 2.0000 - val_loss: 3.0000"],
    ]
    assert lines[11:] == [
        "+--------------------------------------------------------+",
        "| done              2/2 epochs, at global step 8         |",
        "| total time        finished in 2m 00s                   |",
        "|   training         1m 20s  66%                         |",
        "|   validation          20s  17%                         |",
        "|   compilation          0s   0%                         |",
        "|   between epochs       0s   0%                         |",
        "|   other               20s  17%                         |",
        "| mean times        iteration 10s, fetch 0s, forward 10s |",
        "| input             wait 0%                              |",
        "| best epoch        1 (val_loss: 3.0000)                 |",
        "+--------------------------------------------------------+",
    ]


def test_by_time(clock, capsys):
    train(clock, report="40s")
    steps = [line[:22] for line in messages(capsys) if line.startswith("    epoch")]
    assert steps == ["    epoch 1/2 step 4/4", "    epoch 2/2 step 3/4"]


def test_starvation_is_said(clock, capsys):
    train(clock, fetch=6)
    lines = messages(capsys)
    assert lines.count("The job is starved: 60% waiting for input.") == 1


def test_an_unmeasured_wait_is_not_mentioned(clock, capsys):
    with Monitor(report=1, bar=False, clock=clock) as monitor:
        monitor.step(loss=1)
    assert "input" not in capsys.readouterr().out


@pytest.mark.parametrize(("bad", "word"), [(math.nan, "NaN"), (math.inf, "infinite")])
def test_a_broken_loss_is_said_once_with_its_step(clock, capsys, bad, word):
    train(clock, losses=(1, 1, bad, bad))
    assert [line for line in messages(capsys) if "went" in line] == [f"loss went {word} at step 3."]


@pytest.mark.parametrize(("limit", "count"), [("1m", 1), (3600, 0)])
def test_a_time_limit_that_will_be_missed_is_said_once(clock, capsys, limit, count):
    train(clock, time_limit=limit)
    assert sum("will miss its time limit of 1m 00s" in line for line in messages(capsys)) == count


def test_json_lines_are_strict_in_the_file_too(clock, capsys, tmp_path):
    logger = init_logger("json test", tmp_path / "log")
    train(clock, losses=(1, 1, 1, math.nan), json_lines=True, logger=logger)
    lines = (tmp_path / "log").read_text().splitlines()
    assert lines == capsys.readouterr().out.splitlines()
    records = [json.loads(line, parse_constant=pytest.fail) for line in lines]
    assert [record["event"] for record in records][:6] == [
        *("start", "progress", "warning", "progress", "validation", "epoch"),
    ]
    end = records[-1]
    assert sum(end["time_shares"].values()) == end["elapsed_seconds"] == 120
    assert end["metrics"] == {"loss": None, "val_loss": 4}


def test_the_programs_own_logging_is_used_if_it_takes_info(clock, capsys, caplog):
    with caplog.at_level(logging.INFO):
        train(clock)
    assert "best epoch" in caplog.text and not capsys.readouterr().out


def test_percent_signs_and_newlines_in_names_stay_text(clock, capsys):
    with Monitor(report=1, bar=False, clock=clock) as monitor:
        monitor.step({"%s\nERROR": 1})
    assert r"| %s\nERROR: 1" in messages(capsys)[3]
