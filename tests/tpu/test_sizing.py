import math
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tensorflow_progress import LoopSizer
from tests.support.loop_simulation import (
    SITUATIONS,
    TARGET,
    EstimatorSizer,
    durations,
    has_estimator,
    simulate,
)

# What Estimator 2.15 needs, in the order of SITUATIONS; a test below holds it to that.
ESTIMATOR_LOOPS = dict(zip(SITUATIONS, (22, 42, 12, 18), strict=True))


def ends(sizer, step=0):
    result = []
    while steps := sizer.next_size(step):
        result.append(step := step + steps)
    return result


@pytest.mark.parametrize("situation", SITUATIONS)
def test_settles_in_half_the_loops_of_estimator_with_no_long_loop(situation):
    result = simulate(LoopSizer, situation)
    assert result.loops <= ESTIMATOR_LOOPS[situation] / 2
    assert result.longest <= 3 * TARGET


@pytest.mark.skipif(not has_estimator(), reason="Estimator ended with TensorFlow 2.15")
@pytest.mark.parametrize("situation", SITUATIONS)
def test_the_figures_for_estimator_are_its_own(situation):
    assert simulate(EstimatorSizer, situation).loops == ESTIMATOR_LOOPS[situation]


@given(
    overhead=st.floats(0, 10),
    per_step=st.floats(1e-6, 2),
    first=st.floats(0, 600),
)
def test_settles_on_any_device_whatever_the_first_sample(overhead, per_step, first):
    def seconds_of(loop, steps):
        return overhead + steps * per_step if loop else first

    times = durations(LoopSizer("30s"), seconds_of, 30)
    assert max(times[1:]) <= 1.1 * TARGET
    assert times[-1] == pytest.approx(TARGET, rel=0.1)


@pytest.mark.parametrize("factor", [0, 0.001, 20])
def test_one_stray_measurement_makes_no_long_loop_and_is_soon_forgotten(factor):
    times = durations(
        LoopSizer("30s"), lambda loop, n: n * 0.01 * (factor if loop == 20 else 1), 30
    )
    assert max(times[21:]) <= 2.1 * TARGET
    assert times[24] == pytest.approx(TARGET, rel=0.05)


def test_noise_does_not_build_up():
    noise = random.Random(0)
    times = durations(LoopSizer("30s"), lambda _, n: (0.5 + n * 0.01) * noise.uniform(0.95, 1.05))
    assert times[10:] == pytest.approx([TARGET] * 190, rel=0.15)


def test_a_loop_that_is_mostly_overhead_still_grows():
    times = durations(LoopSizer("30s"), lambda _, n: 25 + n * 0.01, 60)
    assert times[-1] == pytest.approx(TARGET, rel=0.05)


def test_a_step_longer_than_the_target_runs_alone():
    assert set(durations(LoopSizer("1s"), lambda _, n: 5.0 * n, 10)) == {5.0}


def test_short_loops_before_checkpoints_do_not_shrink_the_rest():
    sizer = LoopSizer("30s", checkpoint_steps=60_000)
    times = durations(sizer, lambda _, n: 1 + n * 0.001, 40)[10:]
    assert sum(seconds > 0.9 * TARGET for seconds in times) == 20


def test_counts_end_on_checkpoints_and_on_the_last_step():
    assert ends(LoopSizer(5, last_step=23)) == [5, 10, 15, 20, 23]
    assert ends(LoopSizer(5, last_step=16, checkpoint_steps=7)) == [5, 7, 12, 14, 16]
    assert ends(LoopSizer(5, last_step=16), step=40) == []


def test_stays_within_int32():
    sizer = LoopSizer("1h", last_step=np.int64(2**62))
    durations(sizer, lambda *_: 0.0, 50)
    assert sizer.next_size(np.int64(2**40)) == 2**31 - 1


@pytest.mark.parametrize(
    "sample", [(0, 1.0), (-5, 1.0), (10, -1.0), (10, math.nan), (10, math.inf)]
)
def test_a_sample_with_no_meaning_is_ignored(sample):
    sizer = LoopSizer("30s")
    durations(sizer, lambda _, n: n * 0.01, 10)
    sizer.record(*sample)
    assert sizer.next_size(0) == 3000


def test_as_a_function_of_the_step_it_times_the_loops_itself():
    step, sizes = 0, []
    sizer = LoopSizer("30s", last_step=10_000, clock=lambda: step * 0.01)
    while sizer(step):  # Orbit also asks more than once a loop.
        sizes.append(sizer(np.int64(step)))
        step += sizes[-1]
    assert sizes == [1, 2, 20, 200, 2000, 3000, 3000, 1777]


def test_bad_arguments():
    with pytest.raises(ValueError, match="iterations_per_loop"):
        LoopSizer("30d")
    with pytest.raises(ValueError, match="checkpoint_steps"):
        LoopSizer(5, checkpoint_steps=0)
    with pytest.raises(TypeError, match="last_step"):
        LoopSizer(5, last_step=1e6)


def test_a_controller_that_trains_past_the_last_step_gets_an_error_not_an_endless_loop():
    sizer, step = LoopSizer(10, last_step=25), 0
    with pytest.raises(RuntimeError, match="last_step=25"):
        while step < 30:  # As in Orbit's `Controller.train(30)`.
            step += min(30 - step, sizer(step))
    assert step == 25
