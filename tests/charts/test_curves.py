import math
import re
from xml.etree import ElementTree

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from tensorflow_progress.charts.curves import HEIGHT, WIDTH, Trace, svg


def drawn(values, best=None):
    """The picture's elements, and the points of its curve."""
    root = ElementTree.fromstring(svg([Trace("loss", range(len(values)), values)], best, "epoch"))
    shapes = list(root[-1])
    moves = [int(number) for number in re.findall(r"-?\d+", shapes[0].get("d", ""))]
    return root, shapes, np.reshape(moves, (-1, 2)).cumsum(axis=0)


def test_the_ring_is_on_the_best_point():
    _, (_, ring), points = drawn([3.0, 1.0, 2.0], (1, 1.0))
    assert [int(ring.get("cx")), int(ring.get("cy"))] == points[1].tolist()
    assert points[0, 1] < points[2, 1] < points[1, 1]


def test_a_long_curve_is_thinned_and_keeps_its_spike():
    values = np.ones(100_000)
    values[54_321] = 9
    _, _, points = drawn(values)
    assert len(points) <= 66 and len(set(points[:, 1])) == 2


def test_a_loss_that_falls_by_decades_gets_a_logarithmic_axis():
    root, _, points = drawn([1.0, 0.01, 0.0001])
    assert len(set(np.diff(points[:, 1]))) == 1 and "0.01" in [text.text for text in root[1]]


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.floats(), min_size=1, max_size=80))
def test_any_values_stay_inside_the_picture(values):
    if not any(abs(value) < 1e100 for value in values if not math.isnan(value)):
        assert svg([Trace("loss", range(len(values)), values)], None, "epoch") is None
        return
    root, _, points = drawn(values)
    assert ((points >= 0) & (points <= (WIDTH, HEIGHT))).all() and len(root[1]) < 15
