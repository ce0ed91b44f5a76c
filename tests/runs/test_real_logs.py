"""Summaries of the public logs in ../shared."""

import pytest
from pytest import approx

from tensorflow_progress import summarize
from tests.support.run_logs import REAL_RUNS, needs_real_runs

pytestmark = needs_real_runs


def test_every_folder():
    found = {
        run.run: (
            run.completed_epochs,
            run.step,
            round(run.elapsed_seconds),
            next(iter(run.latest)),
        )
        for run in summarize(REAL_RUNS)
    }
    assert found == {
        "flax-torchwriter": (None, 200, 477, "train/loss"),
        "hf-pegasus": (1, 51, 159, "train/loss"),
        "keras2-chick": (25, 475, 740, "loss"),
        "keras3-chicken": (6, 60, 290, "loss"),
        "keras21-profile": (10, None, 126, "loss"),
        "lightning-images": (60, 28079, 4805, "loss"),
        "lightning-resumed": (30, 25799, 94, "train_loss"),
        "lightning-simclr": (500, 194999, 88062, "train_loss"),
        "sb3-snake": (None, 200015872, 18660, "train/loss"),
        "tf0-2016": (None, 3000, 26, "loss"),
        "tf2-custom-loop": (None, 9, 154, "loss"),
        "torch-duplicate-steps": (None, 199, 0, "dup_steps/bar"),
    }


@pytest.mark.parametrize("share", [0.5, 0.75])
@pytest.mark.parametrize(
    ("name", "epochs"),
    [("lightning-images", 60), ("lightning-resumed", 30), ("lightning-simclr", 500)],
)
def test_time_left_of_a_cut_lightning_log(tmp_path, name, epochs, share):
    (whole,) = summarize(REAL_RUNS / name, epochs)
    file = min((REAL_RUNS / name).iterdir())
    data = file.read_bytes()
    (tmp_path / file.name).write_bytes(data[: int(len(data) * share)])
    (cut,) = summarize(tmp_path, epochs)
    assert whole.state == "finished"
    assert cut.eta_seconds == approx(whole.finish_time - cut.last_time, rel=0.1)
