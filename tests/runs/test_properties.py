"""What holds for any log, however odd."""

import json
import math
import tempfile
import warnings
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tensorflow_progress import ScalarReader, calculate_metrics, parse_tb_event_logs, summarize
from tensorflow_progress.cli.epoch_table import summary_lines
from tensorflow_progress.cli.status import status_lines, status_object
from tensorflow_progress.events import run_record
from tensorflow_progress.events.run_record import RunEnd, RunStart
from tensorflow_progress.runs import Summarizer
from tests.support.run_logs import HOUR, T0, Log, keras_fit, only

TAGS = [
    *("epoch", "train/epoch", "loss", "val_loss", "test_acc", "train/train_runtime", "x"),
    *("epoch_loss", "batch_loss", "evaluation_loss_vs_iterations"),
    *(run_record.EPOCHS_TAG, run_record.ELAPSED_TAG, run_record.ETA_TAG, run_record.RATE_TAG),
    run_record.EPOCH_SECONDS_TAG,
]
counts = st.integers(0, 6)
times = st.integers(-50, 900) | st.sampled_from([0.001, 1e6, 1e300, math.nan, -T0])
steps = counts | st.integers(-2, 300) | st.sampled_from([2**63 - 1, -(2**63)])
values = counts | st.sampled_from([0.5, -1, 1e30, math.nan, math.inf])
records = st.builds(RunStart, st.none() | counts, st.none() | counts, counts, counts) | st.builds(
    RunEnd, st.sampled_from(["finished", "stopped", "failed"]), st.none() | counts, counts
)


@st.composite
def files(draw):
    tags = st.sampled_from(draw(st.lists(st.sampled_from(TAGS), min_size=1, max_size=4)))
    event = st.tuples(times, steps, st.dictionaries(tags, values, min_size=1) | records | st.none())
    file = st.tuples(
        st.sampled_from([".", "train", "validation"]),
        st.integers(0, 900),
        st.lists(event, max_size=8),
    )
    return draw(st.lists(file, min_size=1, max_size=3))


@settings(max_examples=250)
@given(files(), st.none() | st.integers(1, 8), st.none() | st.integers(1, 400))
@pytest.mark.filterwarnings("ignore:The total of")
def test_any_log_has_a_sane_summary_and_polls_agree_with_it(files, epochs, steps):
    with tempfile.TemporaryDirectory() as root, warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        reader, follower = ScalarReader(root), Summarizer(epochs, steps)
        for folder, opened, events in files:
            log = Log(Path(root, folder), opened)
            for time, step, what in events:
                if what is None:
                    log.session_start(time, step)
                else:
                    (log.add if isinstance(what, dict) else log.record)(time, step, what)
                follower.add(reader.poll())
        follower.add(reader.poll())
        runs = summarize(root, epochs, steps=steps, now=T0 + 900)
        objects = [status_object(run) for run in runs]
        assert [status_object(run) for run in follower.summaries(T0 + 900)] == objects
        json.dumps(objects, allow_nan=False)
        status_lines(runs, T0 + 900, 80)
        calculate_metrics(parse_tb_event_logs(root)[1], epochs)
        for run in runs:
            summary_lines(run, 80, [])
            assert 0 <= run.elapsed_seconds < math.inf
            assert all(epoch.seconds is None or epoch.seconds >= 0 for epoch in run.epochs)
            assert run.eta_seconds is None or run.eta_seconds >= 0
            assert run.fraction is None or 0 <= run.fraction <= 1
            assert run.eta_seconds != 0 or run.state == "finished" or run.fraction == 1


@settings(max_examples=40)
@given(st.lists(st.tuples(st.integers(0, 8), st.integers(1, 4)), min_size=1, max_size=5))
def test_after_any_restarts_each_epoch_is_from_its_last_attempt(restarts):
    with tempfile.TemporaryDirectory() as root:
        expected = []
        for attempt, (first, count) in enumerate(restarts):
            first = min(first, len(expected))
            expected[first:] = [attempt] * count
            epochs = range(first, first + count)
            keras_fit(Path(root), epochs, attempt * 5 * HOUR, loss=lambda _, one=attempt: one)
        run = only(root)
        assert [epoch.metrics["val_loss"] / 2 for epoch in run.epochs] == expected
        assert run.elapsed_seconds == 600 * len(expected)
