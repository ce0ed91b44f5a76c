import json
import math
import re

import click
import numpy as np
import pytest
from rich.cells import cell_len

from tensorflow_progress import summarize
from tensorflow_progress.cli.epoch_table import summary_lines
from tensorflow_progress.cli.sparkline import sparkline
from tensorflow_progress.cli.status import status_lines
from tensorflow_progress.core.formatting import format_clock
from tests.support.command_line import error, output, run
from tests.support.run_logs import HOUR, T0, Log, keras_fit, lightning_fit, own_fit


def cells(text):
    return [re.split(r" {2,}", line.strip()) for line in text.splitlines()]


def test_the_table(tmp_path):
    own_fit(tmp_path / "logs", until=3)
    ends = format_clock(T0 + 600, T0 + 300)
    assert cells(output("status", tmp_path / "logs", at=300)) == [
        [
            "Run",
            "State",
            "Progress",
            "Elapsed",
            "Left",
            "Ends",
            "Metric",
            "Latest",
            "Best",
            "Trend",
        ],
        f"logs|running|3/6 epochs|50%|5m 00s|5m 00s|{ends}|loss|0.3333|0.3333|at epoch 3|█▃▁".split(
            "|"
        ),
        ["val_loss", "0.6667", "0.6667", "at epoch 3", "█▃▁"],
    ]


def test_each_state_is_named(tmp_path):
    own_fit(tmp_path / "a", until=2, outcome="failed", loss=lambda epoch: math.nan)
    own_fit(tmp_path / "b", until=2, outcome="stopped")
    own_fit(tmp_path / "c", until=2)
    keras_fit(tmp_path / "d", range(2))
    own_fit(tmp_path / "e", until=2, outcome="terminated")
    text = output("status", tmp_path, "-m", "loss")
    assert [row[1] for row in cells(text)[1:6]] == [
        "failed, NaN",
        "stopped early",
        "stalled",
        "unknown",
        "terminated",
    ]
    assert "--epochs" in text.splitlines()[-1]


def test_between_two_writes_the_elapsed_time_goes_on_and_a_running_mean_is_marked(tmp_path):
    own_fit(tmp_path, until=2.5)
    row = cells(output("status", tmp_path, at=260))[1]
    assert (row[4], row[5], row[8]) == ("4m 20s", "5m 40s", "~0.3333")


def test_a_long_silence_is_given_as_a_date(tmp_path):
    own_fit(tmp_path, until=2)
    assert "silent 2h 00m" in output("status", tmp_path, at=200 + 2 * HOUR)
    assert "silent since 2023-11-1" in output("status", tmp_path, at=1000 * HOUR)


def test_two_runs_in_one_folder_are_told_of(tmp_path):
    own_fit(tmp_path / "a", until=2)
    own_fit(tmp_path / "a", until=1, began=HOUR)
    assert "More than one run in a: the latest is shown." in output("status", tmp_path)
    assert "after an earlier run" in output("summary", tmp_path)


def test_json_is_strict(tmp_path):
    keras_fit(tmp_path, range(2), loss=[1, math.inf].__getitem__)
    text = output("status", tmp_path, "--json", "--epochs", 5)
    (found,) = json.loads(text, parse_constant=pytest.fail)
    expected = {"run": ".", "state": "stalled", "completed_epochs": 2, "total_epochs": 5}
    assert found.items() >= (expected | {"eta_seconds": 1800, "loss_went_nan": True}).items()
    assert (found["latest"]["loss"], found["best"]["loss"]["epoch"]) == (None, 1)


def test_a_log_without_scalars(tmp_path):
    Log(tmp_path)
    result = run("status", tmp_path, "--json")
    assert (result.exit_code, result.stdout, "no scalars" in result.stderr) == (0, "[]\n", True)


@pytest.mark.parametrize("command", ["status", "summary", "watch"])
def test_names_stay_text(tmp_path, command):
    Log(tmp_path / "[red]é\x1b[2J{0}").add(1, 1, {"[/b]\nloss\x07": 1})
    text = output(command, tmp_path)
    assert r"[red]é\x1b[2J{0}" in text
    assert r"[/b]\nloss\x07" in text


def test_a_name_that_looks_like_a_pattern_means_itself(tmp_path):
    for name in ("a*", "ab", "[c]"):
        keras_fit(tmp_path / name, range(1))

    def found(pattern):
        return [
            one["run"] for one in json.loads(output("status", tmp_path, "--json", "-r", pattern))
        ]

    assert (found("a*"), found("[c]"), found("a?")) == (["a*"], ["[c]"], ["a*", "ab"])
    assert "No run matches 'z'" in error("status", tmp_path, "-r", "z")
    assert "val_loss" in error("status", tmp_path, "-m", "z")


@pytest.mark.parametrize("width", [50, 60, 80, 120, 200])
def test_tables_fit_the_screen(tmp_path, width):
    own_fit(tmp_path / ("学習" * 30), until=2.5)
    lightning_fit(tmp_path / "lightning", range(500))
    runs = summarize(tmp_path, now=T0 + 250)
    status = [click.unstyle(line) for line in status_lines(runs, T0 + 250, width)]
    tables = [click.unstyle(line) for one in runs for line in summary_lines(one, width, [])]
    assert max(map(cell_len, status + tables)) <= width
    assert any("2/6 epochs" in line and "5m 50s" in line for line in status)


def test_sparklines():
    assert sparkline(np.arange(8.0)) == "▁▂▃▄▅▆▇█"
    assert sparkline(np.array([1000, 100, 1, math.nan])) == "█▆▁!"
    assert sparkline(np.ones(10_000)) == "▁" * 12


def test_the_epoch_table(tmp_path):
    own_fit(tmp_path, until=2.5, loss=[1, 2, 0.5].__getitem__)
    heading, *rows = cells(output("summary", tmp_path, at=250))
    assert ": running, 2/6 epochs in 4m 10s, 1m 40s/epoch, 5m 50s left, began 2023-11" in heading[0]
    assert [row[:2] + row[3:] for row in rows] == [
        ["Epoch", "Time", "loss", "val_loss"],
        ["1", "1m 40s", "1.0000*", "2.0000*"],
        ["2", "1m 40s", "2.0000", "4.0000"],
        ["3", "50s", "0.5000"],
    ]


def test_a_run_without_epochs_is_shown_at_some_steps(tmp_path):
    log = Log(tmp_path)
    for step in range(0, 5001, 50):
        log.add(step, step, {"loss": 5000 - step})
    _, _, *rows = cells(output("summary", tmp_path))
    assert (len(rows), rows[0][::2], rows[-1][::2]) == (
        20,
        ["0", "5000.0000"],
        ["5,000", "0.0000*"],
    )
