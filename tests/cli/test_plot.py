import math
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tensorflow_progress import summarize
from tensorflow_progress.runs import Curve
from tests.support.command_line import error, output, run
from tests.support.run_logs import Log, keras_fit, lightning_fit, own_fit

pytest.importorskip("matplotlib")

from tensorflow_progress.cli.panel import thinned
from tensorflow_progress.cli.plot import draw


def drawn(axes, marker=None):
    lines = [line for line in axes.lines if (line.get_marker() == "*") == (marker == "*")]
    return [line.get_xydata().tolist() for line in lines]


def test_training_and_validation_share_a_panel_with_the_best_epoch_marked(tmp_path):
    keras_fit(tmp_path, range(3), loss=[3, 1, 2].__getitem__)
    loss, accuracy = draw(summarize(tmp_path), []).axes
    assert (loss.get_title(), accuracy.get_title()) == ("loss", "accuracy")
    assert drawn(loss) == [[[1, 3], [2, 1], [3, 2]], [[1, 6], [2, 2], [3, 4]]]
    assert drawn(loss, "*") == [[[2, 2]]]


def test_runs_are_compared_by_epoch(tmp_path):
    own_fit(tmp_path / "_ours", until=2.5)
    lightning_fit(tmp_path / "lightning", range(500))
    figure = draw(summarize(tmp_path), ["*loss"])
    (axes,) = figure.axes
    assert sorted(line[-1][0] for line in drawn(axes)) == pytest.approx(
        [2, 2, 2, 2.5, 2.5], abs=0.05
    )
    assert [text.get_text() for text in figure.legends[0].get_texts()][:2] == ["_ours", "lightning"]


@settings(max_examples=25)
@given(st.integers(5, 50_000), st.floats(0, 1), st.sampled_from([99, -99, math.nan]))
def test_a_spike_survives_thinning(size, place, spike):
    values, index = np.sin(np.arange(size)), int(place * (size - 1))
    values[index] = spike
    thin = thinned(Curve(np.arange(size), values))
    assert {0, index, size - 1} <= set(thin.x)
    assert len(thin.x) <= 4000


def test_the_command_writes_an_image_whatever_the_names(tmp_path):
    log = Log(tmp_path / "$a_$")
    for step, value in enumerate([1, math.nan, math.inf]):
        log.add(step, step, {r"$\nope$ loss": value})
    Log(tmp_path / "b").add(0, 0, {"x": 1})
    output("plot", tmp_path, "-o", tmp_path / "curves.png")
    assert (tmp_path / "curves.png").read_bytes().startswith(b"\x89PNG")


def test_bad_input(tmp_path, monkeypatch):
    Log(tmp_path)
    assert ".png" in error("plot", tmp_path, "-o", tmp_path / "curves.txt")
    for index in range(21):
        Log(tmp_path / str(index)).add(0, 0, {"x": 1})
    assert "--run" in error("plot", tmp_path, "-o", tmp_path / "a.png")
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert "'tensorflow-progress[plot]'" in error("plot", tmp_path, "-o", tmp_path / "a.png")


def test_metrics_that_find_no_room_are_named(tmp_path):
    Log(tmp_path).add(0, 0, dict.fromkeys("abcdefgh", 1))
    result = run("plot", tmp_path, "-o", tmp_path / "a.svg")
    assert (result.exit_code, result.stderr) == (0, "No room for g, h. Choose with --metric.\n")
