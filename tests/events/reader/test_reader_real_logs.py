import json

import numpy as np
import pytest

from tensorflow_progress import read_scalars
from tests.support.event_files import assert_same, plain_read, rows_of
from tests.support.run_logs import REAL_RUNS, needs_real_runs

pytestmark = [needs_real_runs, pytest.mark.filterwarnings("error")]


def test_the_whole_tree_matches_the_expected_counts_and_sums():
    expected = {
        (name if run == "." else f"{name}/{run}", tag): pytest.approx(facts, rel=1e-12)
        for name, runs in json.loads((REAL_RUNS.parent / "expected.json").read_text()).items()
        for run, tags in runs.items()
        for tag, facts in tags.items()
    }
    found = {
        (name, tag): {
            "count": len(series),
            "sum_of_finite_values": series.values[np.isfinite(series.values)].sum(),
            "sum_of_steps": series.steps.sum(),
        }
        for name, run in read_scalars(REAL_RUNS).items()
        for tag, series in run.items()
    }
    assert found == expected


@pytest.mark.parametrize("path", sorted(REAL_RUNS.rglob("*tfevents*")), ids=lambda path: path.name)
def test_each_file_matches_plain_protobuf(path):
    assert_same(rows_of(read_scalars(path)), plain_read(path.read_bytes()))
