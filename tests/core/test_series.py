import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tensorflow_progress.core.series import Means
from tensorflow_progress.core.values import all_plain


def means(*metrics):
    return Means(metrics)


@given(st.lists(st.lists(st.floats(-1e6, 1e6), min_size=1, max_size=5), min_size=1, max_size=5))
def test_a_mean_does_not_depend_on_how_steps_were_batched(batches):
    total = Means()
    for batch in batches:
        total.merge(means(*({"loss": value} for value in batch)))
    assert total.result()["loss"] == pytest.approx(np.concatenate(batches).mean(), abs=1e-6)


def test_arrays_are_read_alike_whether_or_not_all_are_scalars():
    half, pair = np.array(0.5), np.array([1.0, 2.0])
    assert all_plain([half] * 3) == [0.5] * 3
    assert all_plain([half, pair, half]) == [0.5, [1, 2], 0.5]
    assert [type(one) for one in all_plain([np.array(1)] * 2)] == [int, int]


def test_each_metric_is_averaged_over_the_steps_that_have_it():
    result = means({"a": 1, "v": [0, 2], "s": "x"}, {"v": [2, 4], "s": "y"}, {"a": 2}).result()
    assert result == {"a": 1.5, "v": [1, 3], "s": "y"}
