"""Logs that version 1 of our format wrote. Every later release must read them: never redo them.

`keras` is a real `fit` that was killed in its sixth epoch and resumed by `BackupAndRestore`.
`steps` is a `Monitor` loop without epochs, at half a second a step.
"""

import shutil
from pathlib import Path

from pytest import approx

from tensorflow_progress import summarize

LOGS = Path(__file__).parent / "version_1"
BEGAN, KILLED = 1799056989.87, 1799057019.91


def test_a_fit_that_was_killed_and_resumed():
    (run,) = summarize(LOGS / "keras")
    assert (run.state, run.completed_epochs, run.total_epochs, run.step) == (
        "finished",
        20,
        20,
        900,
    )
    assert (run.start_time - BEGAN, run.elapsed_seconds) == approx((0, 122.5), abs=0.01)
    assert sum(epoch.seconds for epoch in run.epochs) == approx(121.95, abs=0.01)
    assert list(run.latest) == ["loss", "val_loss", "accuracy", "val_accuracy", "learning_rate"]
    assert run.epochs[5].metrics["val_loss"] == approx(0.59123, abs=1e-5)
    assert run.best["val_loss"][:2] == (approx(0.40515, abs=1e-5), 20)


def test_that_fit_before_it_was_resumed(tmp_path):
    for folder in ("train", "validation"):
        (tmp_path / folder).mkdir()
        shutil.copy(min((LOGS / "keras" / folder).iterdir()), tmp_path / folder)
    for silence, state, eta in [(10, "running", 74.78), (60, "stalled", 84.78)]:
        (run,) = summarize(tmp_path, now=KILLED + silence)
        assert (run.state, run.completed_epochs, run.step) == (state, 5, 246)
        assert run.eta_seconds == approx(eta, abs=0.01)


def test_a_loop_without_epochs():
    (run,) = summarize(LOGS / "steps")
    assert (run.state, run.completed_epochs, run.step, run.total_steps) == (
        "finished",
        None,
        200,
        200,
    )
    assert (run.elapsed_seconds, run.seconds_per_step) == (108, 0.5)
    assert run.best["val_loss"] == (approx(0.01), None, 200, False)
