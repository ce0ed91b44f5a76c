import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tensorflow_progress import MetricFormatter, format_duration
from tensorflow_progress.core.formatting import (
    format_clock,
    format_rate,
    format_share,
    format_shares,
    format_value,
)
from tests.support.clock import NOON


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (0.25, "0.2500"),
        (0.0, "0.0000"),
        (-12.5, "-12.5000"),
        (1e-5, "1.0000e-05"),
        (3e12, "3.0000e+12"),
        (7, "7"),
        (math.nan, "nan"),
        (-math.inf, "-inf"),
        (np.float16(0.5), "0.5000"),
        (np.int64(3), "3"),
        (np.array(0.5), "0.5000"),
        (np.array([7, 0]), "[7, 0]"),
        (list(range(9)), "[0, 1, 2, 3, 4, 5, ...]"),
        (np.zeros((200, 200)), "<array 200x200>"),
        ("warm-up", "warm-up"),
        (b"warm-up", "warm-up"),
        ("x" * 99, "x" * 37 + "..."),
        ("\x1b[2J\n", r"\x1b[2J\n"),
    ],
)
def test_values(value, text):
    assert format_value(value) == text


@given(st.floats(1e-3, 9.999))
def test_usual_floats_have_one_width(value):
    assert len(format_value(value)) == 6


@given(st.floats(allow_nan=False, allow_infinity=False).filter(lambda value: abs(value) < 1e308))
def test_a_float_keeps_its_first_two_digits(value):
    assert float(format_value(value)) == pytest.approx(value, rel=0.05, abs=0)


@given(st.dictionaries(st.text(), st.text() | st.binary() | st.lists(st.text()), max_size=3))
def test_no_control_character_gets_through(metrics):
    text = MetricFormatter("{name}={value!r} {value:>5}").format(metrics)
    assert not any(ord(c) < 32 or 127 <= ord(c) < 160 for c in text)


@pytest.mark.parametrize(
    ("seconds", "text"),
    [
        (None, "?"),
        (-1, "?"),
        (math.nan, "?"),
        (0, "0s"),
        (0.00085, "850us"),
        (0.012, "12ms"),
        (0.9999, "1.0s"),
        (42, "42s"),
        (59.6, "1m 00s"),
        (3599.6, "1h 00m"),
        (51 * 3600, "2d 03h"),
    ],
)
def test_durations(seconds, text):
    assert format_duration(seconds) == text


def test_rates():
    rates = [format_rate(rate) for rate in (None, 1250, 3.2, 0.25)]
    assert rates == ["? steps/s", "1,250 steps/s", "3.20 steps/s", "4.0s/step"]


def test_a_time_of_day_says_which_day():
    times = [format_clock(NOON + hours * 3600, NOON) for hours in (1, 13, 24 * 30, 1e12)]
    assert times == ["13:00", "Sat 01:00", "2027-02-14 12:00", "?"]


def test_only_the_whole_is_100_percent():
    assert [format_share(share) for share in (0.9999, 1)] == ["99%", "100%"]


@given(st.lists(st.floats(1e-9, 1e9), min_size=1, max_size=6))
def test_shares_add_up(parts):
    assert sum(int(share[:-1]) for share in format_shares(parts)) == 100


def test_metrics_are_chosen_and_ordered():
    formatter = MetricFormatter(metrics=["b", "absent", "a"])
    assert formatter.format({"a": 1, "b": 2, "c": 3}) == "b: 2 - a: 1"


def test_a_format_applies_to_what_it_suits():
    formatter = MetricFormatter("{name}={value:.1f}", "; ")
    assert formatter.format({"a": 2, "v": [1, 2], "s": "hi", "size": 3}) == (
        "a=2.0; v=[1.0, 2.0]; s=hi"
    )


def test_braces_in_a_name_stay_text():
    assert MetricFormatter().format({"{value}": "{0}"}) == "{value}: {0}"


@pytest.mark.parametrize(
    ("template", "cause"),
    [
        ("{nme}", "not a field"),
        ("{}", "not a field"),
        ("{value.__class__}", "attribute or index"),
        ("{name[0]}", "attribute or index"),
        ("{value:999999999}", "width or precision"),
        ("{value:.{name}f}", "nested"),
        ("{value:q}", "format code"),
        ("{name:.2f}", "format code"),
        ("{value", "expected"),
        ("x" * 2000, "longer than"),
    ],
)
def test_bad_formats_are_refused(template, cause):
    with pytest.raises(ValueError, match=cause):
        MetricFormatter(template)
