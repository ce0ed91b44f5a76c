"""The best epoch, the patience and the two ends of the time left, on real fits."""

import json

import pytest

from tensorflow_progress import TQDMProgressBar, TrainingReport
from tensorflow_progress.callbacks.earlier_attempt import EarlierAttempt
from tensorflow_progress.core.best import BestEpoch
from tensorflow_progress.framework.keras_package import keras
from tests.support.models import arrays, fit, hooks, tiny_model
from tests.support.terminal import Terminal

pytestmark = pytest.mark.filterwarnings("ignore:Early stopping conditioned")
EarlyStopping = keras.callbacks.EarlyStopping
LOSSES = [5.0, 3.0, 4.0, 2.0, *[2.5] * 50]


def scripted(clock, name="val_loss"):
    """Each step takes a second, and the metric follows `LOSSES`."""

    def on_epoch_end(self, epoch, logs):
        if "val_loss" in logs:
            logs[name] = LOSSES[epoch]

    return hooks(on_train_batch_end=lambda *_, **__: clock.advance(1), on_epoch_end=on_epoch_end)


def train(callbacks, **options):
    model = tiny_model(metrics=[keras.metrics.MeanAbsoluteError("accuracy")])
    return fit(model, callbacks, steps=4, epochs=50, validation_data=arrays(1), **options)


def test_the_bar_shows_the_best_the_patience_and_both_ends(keras_clock):
    screens = []
    with Terminal() as terminal:
        look = hooks(on_train_batch_end=lambda *_, **__: screens.append(terminal.lines))
        train([scripted(keras_clock), TQDMProgressBar(), EarlyStopping(patience=3), look])
    assert "5/50 ETA 4.0s to 2m 58s, ends by 12:03" in screens[21][-2]
    assert screens[21][-1] == "Best val_loss 2.0000 at epoch 4, patience 1/3"
    marked = [line.split()[0] for line in terminal.lines if "*" in line]
    assert marked == ["1/50", "2/50", "4/50"] and "7/50 stopped early" in terminal.lines[-1]
    assert any(line.startswith("Best epoch 4  loss") for line in terminal.lines)


@pytest.mark.parametrize("first", [True, False], ids=["ours first", "ours last"])
@pytest.mark.parametrize(
    ("stopping", "options"),
    [
        ({"patience": 0}, {}),
        ({"patience": 4, "min_delta": 1.5}, {}),
        ({"patience": 2, "start_from_epoch": 6}, {}),
        ({"patience": 3, "baseline": 1.0}, {}),
        ({"patience": 2}, {"validation_freq": 3}),
        ({"patience": 2}, {"validation_freq": [2, 5, 9, 30]}),
    ],
    ids=str,
)
def test_the_end_is_never_sooner_than_said_and_at_last_just_then(
    keras_clock, first, stopping, options
):
    bar, stop, seen = TQDMProgressBar(), EarlyStopping(**stopping), []
    look = hooks(on_train_batch_end=lambda *_, **__: seen.append((bar.progress, stop.wait)))
    train([scripted(keras_clock), *([bar, stop] if first else [stop, bar]), look], **options)
    end = bar.progress.elapsed
    assert bar.progress.outcome == "stopped" and bar.progress.soonest_eta is None
    assert all(at.patience.waited == waited for at, waited in seen)
    assert all(at.soonest_eta <= end - at.elapsed <= at.eta for at, _ in seen[4:])
    at, _ = seen[-3]
    assert at.soonest_eta == pytest.approx(2 / 3 * (end - at.elapsed))


@pytest.mark.parametrize("stopping", [{"monitor": "val_los", "mode": "min"}, {"patience": 99}])
def test_one_end_if_the_run_cannot_stop_early(keras_clock, stopping):
    bar, seen = TQDMProgressBar(), []
    look = hooks(on_epoch_begin=lambda *_, **__: seen.append(bar.progress.soonest_eta))
    train([scripted(keras_clock), bar, EarlyStopping(**stopping), look])
    assert seen == [None] * 50


def test_the_watched_metric_decides_though_a_later_callback_adds_it(keras_clock):
    bar, stop = TQDMProgressBar(), EarlyStopping("val_odd", mode="max", patience=2)
    train([bar, scripted(keras_clock, "val_odd"), stop])
    best = bar.progress.best
    assert (best.metric, best.value, best.epoch, best.metrics["val_odd"]) == ("val_odd", 5, 0, 5)


def test_a_later_callback_sees_the_epoch_that_has_just_ended(keras_clock):
    bar, seen = TQDMProgressBar(), []
    look = hooks(on_epoch_end=lambda *_, **__: seen.append(bar.progress.best.epoch))
    train([scripted(keras_clock), bar, look, EarlyStopping(patience=2)])
    assert seen == [0, 1, 1, 3, 3, 3]


def test_after_a_resume_the_report_has_the_runs_best_or_says_since_when(keras_clock, capsys):
    report = TrainingReport()
    report.load_state_dict(
        EarlierAttempt(48, 40, 10, None, BestEpoch("val_loss", 2.0, 3)).to_state()
    )
    for expected in ("4 (val_loss: 2.0000)  ", "49 (val_loss: 2.5000) (since 49)"):
        train([scripted(keras_clock), report], initial_epoch=48)
        assert f"best epoch        {expected}" in capsys.readouterr().out


def test_the_report_has_both_ends_within_160_columns(keras_clock, capsys):
    train([scripted(keras_clock), TrainingReport(3), EarlyStopping(patience=3)])
    lines = capsys.readouterr().out.splitlines()
    (line,) = [line for line in lines if "end epoch  5/50" in line]
    assert "ETA 5.3s to 3m 00s" in line and line.endswith("patience 1/3")
    assert max(map(len, lines)) <= 160


def test_json_lines_have_them_too(keras_clock, capsys):
    train([scripted(keras_clock), TrainingReport(json_lines=True), EarlyStopping(patience=3)])
    *_, fifth, _, _, end = map(json.loads, capsys.readouterr().out.splitlines())
    assert (fifth["soonest_eta_seconds"], fifth["eta_seconds"]) == pytest.approx((16 / 3, 180))
    assert fifth["patience"] == {"metric": "val_loss", "waited": 1, "limit": 3}
    assert end["best"] == {"metric": "val_loss", "value": 2, "epoch": 4}


def test_the_true_end_of_recorded_fits_is_in_the_range_at_95_percent_of_moments(
    pytestconfig, monkeypatch
):
    monkeypatch.syspath_prepend(pytestconfig.rootpath / "benchmarks")
    benchmark = pytest.importorskip("early_stopping", reason="benchmarks/ is not at hand")
    *fits, mean = benchmark.run()
    assert len(fits) == 16 and mean.ours <= 5
