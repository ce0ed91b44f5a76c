import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tensorflow_progress.core.gaps import Gaps
from tensorflow_progress.core.pace import Pace


def pace_of(samples):
    pace = Pace()
    for seconds in samples:
        pace.add(seconds)
    return pace


def gaps_of(samples, pass_seconds=10):
    gaps = Gaps()
    for seconds in samples:
        gaps.add(seconds, pass_seconds)
    return gaps


@pytest.mark.parametrize(
    ("samples", "expected"),
    [
        ([2], 2),
        ([1] * 10 + [500] + [1] * 10, 1),
        ([1] * 40 + [3] * 10, 3),
        ([3] * 40 + [1] * 10, 1),
        (([1] * 4 + [6]) * 40, 2),
    ],
    ids=["one", "a pause", "slower", "faster", "a delay that recurs"],
)
def test_pace(samples, expected):
    assert pace_of(samples).seconds_per_unit == pytest.approx(expected, rel=0.03)


@given(st.lists(st.floats(0, 1e6), min_size=1, max_size=200))
def test_estimates_lie_among_the_samples(samples):
    for estimate in (pace_of(samples).seconds_per_unit, gaps_of(samples).expected):
        assert min(samples) - 1e-6 <= estimate <= max(samples) + 1e-6


def test_memory_is_constant():
    assert len(pickle.dumps(pace_of([1.0] * 200_000))) < 2000


@pytest.mark.parametrize(
    ("samples", "expected"),
    [
        ([30] * 3, 30),
        ([0, 0, 60, 0], 0),
        ([0, 4, 0, 4], 2),
        ([0, 4], 2),
        ([0] * 10 + [30] * 3, 30),
        ([30] * 10 + [1] * 3, 1),
    ],
    ids=["steady", "a pause", "now and then", "once, and short", "longer", "shorter"],
)
def test_gaps(samples, expected):
    assert gaps_of(samples).expected == pytest.approx(expected)


def test_a_gap_that_outlasts_the_short_ones_is_a_long_one():
    gaps = gaps_of([1, 4, 1, 4])
    assert [gaps.rest(waited) for waited in (0, 2, 5)] == [2.5, 2, 0]
