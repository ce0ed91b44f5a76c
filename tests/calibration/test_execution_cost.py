import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tensorflow_progress.calibration.execution_cost import fitting_size, measure_cost


@settings(max_examples=50)
@given(overhead=st.floats(0, 5), per_step=st.floats(1e-6, 100), target=st.sampled_from([10, 3600]))
def test_a_few_short_probes_find_the_cost(overhead, per_step, target):
    probes = []

    def seconds_of(size):
        probes.append(overhead + size * per_step)
        return probes[-1]

    cost = measure_cost(seconds_of, target, lambda: 2**31 - 1)
    assert cost.steps_in(target) == pytest.approx(max(1, (target - overhead) / per_step), rel=0.01)
    assert max(probes[1:], default=0) <= 2 * target
    assert len(probes) <= (3 if overhead < 0.001 else 24)


def test_no_probe_is_larger_than_the_epoch():
    sizes = []
    measure_cost(lambda size: sizes.append(size) or 0.001, 30, lambda: 50)
    assert sizes == [1, 50]


def test_no_data():
    with pytest.raises(ValueError, match="no batch"):
        measure_cost(lambda size: None, 30, lambda: 50)


@pytest.mark.parametrize(
    ("wanted", "largest", "epoch", "must_divide", "size"),
    [
        (300, 10_000, None, 0, 300),
        (300, 40, 40, 0, 40),
        (300, 1000, 1000, 0, 300),
        (320, 1000, 1000, 0, 333),
        (320, 320, 1000, 0, 320),
        (300, 1000, 1000, 1000, 250),
        (300, 100, 1000, 1000, 100),
        (300, 997, 997, 997, 1),
    ],
)
def test_fitting_size(wanted, largest, epoch, must_divide, size):
    assert fitting_size(wanted, largest, epoch, must_divide) == size
