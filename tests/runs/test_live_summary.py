"""A long run's summary, kept current poll by poll, against one made from all its points."""

import math
import time

import numpy as np
import pytest
from pytest import approx

from tensorflow_progress import EventWriter, summarize
from tensorflow_progress.events import run_record
from tensorflow_progress.runs import live_summary
from tensorflow_progress.runs.follower import RunFollower
from tensorflow_progress.runs.metrics import Metrics

EPOCH, EPOCHS = 3000, 12


def write(writer, kind, steps, loss, began):
    """The points of some steps, at 0.1 s each."""
    times = began + steps / 10
    names = ["batch_loss", "batch_acc"] if kind in ("own", "keras") else ["loss", "acc"]
    writer.add_series(names[0], loss, steps, times)
    writer.add_series(names[1], 1 - 1 / (steps + 1), steps, times)
    if kind == "lightning":
        writer.add_series("epoch", (steps - 1) // EPOCH, steps, times)
    if kind == "hugging face":
        writer.add_series("train/epoch", steps / EPOCH, steps, times)
    for step, at in zip(steps.tolist(), times.tolist(), strict=True):
        if kind in ("own", "keras") and step % EPOCH == 0:
            values = {"epoch_loss": 1 / step, run_record.EPOCH_SECONDS_TAG: EPOCH / 10}
            writer.add_scalars(values, step // EPOCH - 1, at)
        if kind == "own" and step % 50 == 0:
            pulse = {run_record.ELAPSED_TAG: step / 10, run_record.EPOCHS_TAG: step / EPOCH}
            writer.add_scalars(pulse | {run_record.ETA_TAG: 4000 - step / 10}, step, at)
    writer.flush()


@pytest.mark.parametrize("kind", ["own", "keras", "lightning", "hugging face", "steps"])
def test_polls_agree_with_a_full_summary_and_seldom_touch_old_points(tmp_path, monkeypatch, kind):
    sizes, random = [], np.random.default_rng(0)

    def counted(history):
        curves = history.series | history.batch_series
        sizes.append(sum(len(points.steps) for points in curves.values()))
        return Metrics(history)

    totals = {"steps": EPOCH * EPOCHS} if kind == "steps" else {"epochs": EPOCHS}
    follower, full_summaries = RunFollower(tmp_path, **totals), 0
    # Across the end of an epoch, with a new best, then NaN, then a step back.
    ends = [32_800 + 50 * index for index in range(14)]
    pieces = [(1, ends[0]), *((end + 1, end + 50) for end in ends), (33_101, 33_150)]
    with EventWriter(tmp_path / "train") as writer:
        began = time.time()
        if kind == "own":
            start = run_record.encode(run_record.RunStart(EPOCHS, EPOCH))
            writer.add_text(run_record.RUN_TAG, start, 0, began)
        for index, (first, last) in enumerate(pieces[: -1 if kind in ("own", "keras") else None]):
            loss = 1 + random.random(last + 1 - first)
            loss[7] = {2: 0.5, 9: math.nan}.get(index, 1.5)
            write(writer, kind, np.arange(first, last + 1), loss, began)
            sizes.clear()
            with monkeypatch.context() as patch:
                patch.setattr(live_summary, "Metrics", counted)
                follower.poll()
            full_summaries += max(sizes) > 5000
            now = began + last / 10
            (live,), (full,) = follower.summaries(now), summarize(tmp_path, now=now, **totals)
            for field in ("state", "completed_epochs", "step", "best", "loss_went_nan", "latest"):
                assert getattr(live, field) == getattr(full, field)
            for field in ("fraction", "elapsed_seconds", "eta_seconds", "last_time"):
                assert getattr(live, field) == approx(getattr(full, field), rel=0.002)
    assert full_summaries <= 5
