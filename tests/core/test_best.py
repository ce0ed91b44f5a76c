import math

import pytest

from tensorflow_progress.core.best import BestEpoch, best_after


def best_of(epochs, directions=None, watched=None, best=None, since=0):
    for epoch, metrics in enumerate(epochs, since):
        best = best_after(best, epoch, metrics, directions or {}, watched, since)
    return best and (best.metric, best.value, best.epoch, best.since)


@pytest.mark.parametrize(
    ("epochs", "expected"),
    [
        ([{"loss": 2, "val_loss": 1}, {"loss": 1, "val_loss": 1}], ("val_loss", 1, 0, 0)),
        ([{"loss": 2}, {"loss": 1, "val_loss": 3}, {"loss": 0}], ("val_loss", 3, 1, 0)),
        ([{"accuracy": 0.5}, {"accuracy": 0.7}, {"accuracy": 0.6}], ("accuracy", 0.7, 1, 0)),
        ([{"loss": math.nan}, {"loss": 1}, {"loss": -math.inf}], ("loss", 1, 1, 0)),
        ([{"loss": math.nan}], None),
        ([{"d_loss": 1, "g_loss": 2, "loss": "text", 3: 4}], None),
    ],
)
def test_what_decides(epochs, expected):
    assert best_of(epochs) == expected


def test_the_watched_metric_decides_in_its_stated_direction():
    epochs = [{"val_loss": 1, "val_odd": 1}, {"val_loss": 2, "val_odd": 2}]
    assert best_of(epochs, {"val_odd": "max"}, "val_odd") == ("val_odd", 2, 1, 0)
    assert best_of(epochs, {}, "val_odd") == best_of(epochs, {}, "absent") == ("val_loss", 1, 0, 0)


def test_after_a_resume_it_covers_the_whole_run_only_if_it_was_given_the_earlier_best():
    assert best_of([{"loss": 2}], since=3) == ("loss", 2, 3, 3)
    assert best_of([{"loss": 2}], best=BestEpoch("loss", 1, 1), since=3) == ("loss", 1, 1, 0)
    assert best_of([{"loss": 0}], best=BestEpoch("loss", 1, 1), since=3) == ("loss", 0, 3, 0)
