import csv
import io
import json
import math
import os
import re
import sys

import pytest

from tensorflow_progress import read_scalars
from tensorflow_progress.cli import export
from tests.support.command_line import error, output
from tests.support.run_logs import T0, Log, keras_fit


@pytest.fixture
def logs(tmp_path):
    keras_fit(tmp_path / "logs" / 'é, "x"', range(3))
    return tmp_path / "logs"


def points(logs):
    return [
        (name, tag, *point)
        for name, run in read_scalars(logs).items()
        for tag, one in run.items()
        for point in zip(one.steps, one.wall_times, one.values, strict=True)
    ]


@pytest.mark.parametrize("kind", ["csv", "jsonl", "parquet"])
def test_every_point_comes_back_exactly(logs, tmp_path, kind, monkeypatch):
    monkeypatch.setattr(export, "_ROWS_AT_ONCE", 2)
    file = tmp_path / f"out.{kind.upper()}"
    if kind == "parquet":
        parquet = pytest.importorskip("pyarrow.parquet")
    output("export", logs, "-o", file)
    if kind == "csv":
        _, *rows = csv.reader(io.StringIO(file.read_text("utf-8")))
        rows = [(*row[:2], *map(float, row[2:])) for row in rows]
    else:
        objects = (
            parquet.read_table(file).to_pylist()
            if kind == "parquet"
            else map(json.loads, file.read_text().splitlines())
        )
        rows = [tuple(one.values()) for one in objects]
    assert rows == points(logs)


def test_the_tag_filter(logs):
    lines = output("export", logs, "-t", "*accuracy").splitlines()
    assert (lines[0], len(lines)) == ("run,tag,step,wall_time,value", 4)
    assert "epoch_loss" in error("export", logs, "-t", "typo")


@pytest.mark.parametrize("tag", ["=1+1", "+1", "-1", "@A1", "\t=1", "\r=1"])
def test_a_tag_is_no_formula(tmp_path, tag):
    Log(tmp_path).add(0, 0, {tag: -1})
    _, row = csv.reader(io.StringIO(output("export", tmp_path), newline=""))
    assert (row[1], row[4]) == (f"'{tag}", "-1.0")


def test_json_lines_are_strict(tmp_path):
    Log(tmp_path).add(0, 1, {"a": math.nan}).add(0, 2, {"a": -math.inf})
    lines = output("export", tmp_path, "--format", "jsonl").splitlines()
    rows = [json.loads(line, parse_constant=pytest.fail) for line in lines]
    assert rows[0] == {
        "run": ".",
        "tag": "a",
        "step": 1,
        "wall_time": T0,
        "value": None,
        "non_finite": "nan",
    }
    assert rows[1]["non_finite"] == "-inf"


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_folder_whose_name_is_not_unicode(tmp_path):
    Log(tmp_path / os.fsdecode(b"caf\xe9")).add(0, 0, {"a": 1})
    for args in (["export"], ["export", "-f", "jsonl"], ["status"]):
        assert "caf\\" in output(*args, tmp_path)


def test_a_failed_export_leaves_the_old_file(logs, tmp_path, monkeypatch):
    def fill_the_disk(series, stream):
        stream.write(b"half")
        raise OSError(28, "No space left on device")

    file = tmp_path / "out.csv"
    file.write_text("old")
    assert "nothing was saved" not in error("export", tmp_path / "missing", "-o", file)
    monkeypatch.setitem(export.WRITERS, "csv", fill_the_disk)
    assert re.search("No space left.*out.csv", error("export", logs, "-o", file))
    assert (file.read_text(), sorted(os.listdir(tmp_path))) == ("old", ["logs", "out.csv"])


def test_a_link_and_the_mode_of_the_old_file_are_kept(logs, tmp_path):
    file, link = tmp_path / "private.csv", tmp_path / "link.csv"
    file.touch(0o600)
    link.symlink_to(file)
    output("export", logs, "-o", "~/link.csv", env={"HOME": str(tmp_path)})
    assert (link.is_symlink(), file.stat().st_mode & 0o777) == (True, 0o600)
    assert file.read_text("utf-8").startswith("run,")


def test_bad_output(logs, tmp_path, monkeypatch):
    assert "--format" in error("export", logs, "-o", tmp_path / "out.xlsx")
    assert "Is a directory" in error("export", logs, "-o", logs, "-f", "csv")
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    assert "'tensorflow-progress[pandas]'" in error("export", logs, "-o", tmp_path / "a.parquet")
