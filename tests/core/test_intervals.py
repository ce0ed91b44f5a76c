import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tensorflow_progress.core.intervals import Interval, Trigger, parse_duration, parse_interval


@pytest.mark.parametrize(
    ("value", "interval"),
    [(5, (5, "count")), (np.int32(5), (5, "count")), (" 2m ", (120, "seconds"))],
)
def test_intervals(value, interval):
    assert parse_interval(value, "every") == interval


@pytest.mark.parametrize("value", [0, -1, True, 1.5, "", "1d", "0s", 2**31])
def test_a_bad_interval_is_named(value):
    with pytest.raises(ValueError, match="every must be"):
        parse_interval(value, "every")


@given(st.integers(1, 20), st.lists(st.integers(1, 50), max_size=30))
def test_a_count_fires_once_for_each_jump_over_a_multiple(every, jumps):
    trigger, step = Trigger(Interval(every, "count"), 0, 0), 0
    for jump in jumps:
        assert trigger.fires(step + jump, 0) == ((step + jump) // every > step // every)
        step += jump


def test_a_time_does_not_catch_up_after_a_long_wait():
    trigger = Trigger(Interval(10, "seconds"), 0, 0)
    assert [trigger.fires(0, now) for now in (9, 100, 101, 110)] == [False, True, False, True]


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        (90, 90),
        ("0.1s", 0.1),
        (" 1H 30M ", 5400),
        ("1.5h", 5400),
        ("2d", 172_800),
        ("04:00:00", 14_400),
        ("100:00:30", 360_030),
        ("1-12:00:00", 129_600),
        ("1-12", 129_600),
    ],
)
def test_durations_as_people_and_slurm_write_them(text, seconds):
    assert parse_duration(text, "limit") == seconds


@pytest.mark.parametrize("text", ["", "100", "4:30", "30m1h", "0s", -1, True, float("nan"), None])
def test_an_ambiguous_or_empty_duration_is_refused(text):
    with pytest.raises(ValueError, match="limit must be"):
        parse_duration(text, "limit")
