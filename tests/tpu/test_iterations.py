import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tensorflow_progress import (
    IterationsPerLoopCounter,
    check_positive_integer,
    parse_iterations_per_loop,
)


@pytest.mark.parametrize("value", [100, "100", np.int64(100), np.uint8(100), " 100\n"])
def test_counts(value):
    counter = parse_iterations_per_loop(value)
    assert counter == IterationsPerLoopCounter(value=100, unit="count")
    assert type(counter.value) is int


@pytest.mark.parametrize("value", ["3600s", "60m", "1h", " 1h "])
def test_times(value):
    assert parse_iterations_per_loop(value) == (3600, "seconds")


@pytest.mark.parametrize(
    "value",
    [
        *(0, -10, "0s", "-1h", "01", True, 1.5, None, "", "10d"),
        *("10|", "1\N{ARABIC-INDIC DIGIT ZERO}", 2**31, "2147483648", "596524h"),
        *(np.True_, "1_0", "1 h", "1.5h", b"10", [10]),
    ],
)
def test_an_error_shows_the_value_and_the_valid_forms(value):
    with pytest.raises(ValueError, match=r"iterations_per_loop.*<N>s, <N>m or <N>h") as raised:
        parse_iterations_per_loop(value)
    assert repr(value) in str(raised.value)


@pytest.mark.parametrize("value", ["9" * 10**6, 10**5000, -(10**5000)], ids=["text", "+", "-"])
def test_an_enormous_value_gets_a_short_error(value):
    with pytest.raises(ValueError, match="iterations_per_loop") as raised:
        parse_iterations_per_loop(value)
    assert len(str(raised.value)) < 300


@given(st.text("0123456789smh -|", max_size=12) | st.integers())
def test_what_is_accepted_fits_int32_and_can_be_handed_to_tpu_config(value):
    try:
        counter = parse_iterations_per_loop(value)
    except ValueError as error:
        assert "iterations_per_loop must be" in str(error)
    else:
        assert 1 <= counter.value < 2**31
        plain = counter.value if counter.unit == "count" else f"{counter.value}s"
        assert parse_iterations_per_loop(plain) == counter


def test_check_positive_integer():
    check_positive_integer(np.int32(1), "steps")
    for value in (True, 1.0, "1", None):
        with pytest.raises(TypeError, match="steps"):
            check_positive_integer(value, "steps")
    with pytest.raises(ValueError, match="steps"):
        check_positive_integer(0, "steps")
