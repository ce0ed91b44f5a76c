import math
import sys
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tensorflow_progress import plot_runs, summarize
from tensorflow_progress.runs import Curve
from tests.support.command_line import error, output, run
from tests.support.run_logs import Log, keras_fit, lightning_fit, own_fit

pytest.importorskip("matplotlib")

from tensorflow_progress.cli.panel import thinned
from tensorflow_progress.cli.plot import draw


def key(figure):
    return [text.get_text() for legend in figure.legends for text in legend.get_texts()]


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
    assert sorted(line[-1][0] for line in drawn(axes)) == pytest.approx([2, 2, 2, 2.5], abs=0.05)
    assert key(figure)[:2] == ["lightning: 0.5000", "_ours: 1.0000"]


def test_of_many_runs_the_best_are_in_colour_and_every_line_is_explained(tmp_path):
    for trial in range(30):
        losses = [3, 2, 1 + abs(trial - 17) / 64 + trial / 1024]
        losses = {5: [3, math.nan, math.nan], 6: [3, 1e6, 1e9]}.get(trial, losses)
        log = keras_fit(tmp_path / f"trial{trial}", range(3), loss=losses.__getitem__)
        log.hparams(0, {"units": trial, "same": 1})
    figure = plot_runs(tmp_path, "*loss")
    (axes,) = figure.axes
    assert figure.get_suptitle() == "Best of 30 runs: trial17, with val_loss 2.0332 at epoch 3"
    assert [text.split(":")[0] for text in key(figure)] == [
        *(f"trial{trial}" for trial in (17, 16, 18, 15, 19)),
        *("25 other runs", "validation", "train", "best val_loss", "became NaN or infinite"),
        "some grey curves leave the frame",
    ]
    assert key(figure)[0] == "trial17: 2.0332   (units=17)"
    assert len(axes.collections[0].get_paths()) == 25
    assert axes.get_ylim()[1] < 20
    assert plot_runs(tmp_path, by="loss", mode="max").get_suptitle().count("trial6,") == 1


def test_runs_that_cannot_be_ranked_are_in_natural_order(tmp_path):
    for trial in (10, 4):
        Log(tmp_path / f"trial{trial}").add(0, 0, {"x": 1})
    assert key(plot_runs(tmp_path))[:2] == ["trial4", "trial10"]


@pytest.mark.parametrize("runs", [1, 9])
def test_no_legend_covers_a_curve_or_another_legend(tmp_path, runs):
    for trial in range(runs):
        own_fit(tmp_path / f"{'long name ' * 9}{trial}", until=2.5).hparams(
            0, {f"{'setting' * 5}{index}": trial / 7 for index in range(9)}
        )
    figure = plot_runs(tmp_path)
    assert figure._repr_png_().startswith(b"\x89PNG")
    legends = [*figure.legends, *filter(None, (axes.get_legend() for axes in figure.axes))]
    boxes = [one.get_window_extent() for one in (*legends, *figure.axes)]
    assert legends
    assert not any(first.overlaps(second) for first, second in combinations(boxes, 2))
    assert all(figure.bbox.contains(*corner) for box in boxes for corner in box.corners())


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
    Log(tmp_path).add(0, 0, {"x": 1})
    assert "metrics are: x" in error("plot", tmp_path, "-o", tmp_path / "a.png", "--by", "y")
    with pytest.raises(ValueError, match="No metric matches 'y'"):
        plot_runs(tmp_path, "y")
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert "'tensorflow-progress[plot]'" in error("plot", tmp_path, "-o", tmp_path / "a.png")


def test_metrics_that_find_no_room_are_named(tmp_path):
    Log(tmp_path).add(0, 0, dict.fromkeys("abcdefgh", 1))
    result = run("plot", tmp_path, "-o", tmp_path / "a.svg")
    assert (result.exit_code, result.stderr) == (
        0,
        "Warning: No room for g, h. Choose the metrics to draw.\n",
    )
