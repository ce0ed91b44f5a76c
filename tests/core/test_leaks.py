import math
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tensorflow_progress.core.leaks import LeakDetector
from tensorflow_progress.core.machine_use import MachineUse, format_machine_use
from tensorflow_progress.core.progress import Plan, Progress

MIB, GIB = 2**20, 2**30


def first_alarm(held, epochs=100, samples=20, limit=32 * GIB, first=0):
    """The epoch, from 1, and the leak. `held` gives the bytes after so many epochs of work."""
    detector, plan = LeakDetector(), Plan(epochs=epochs, steps=1000, initial_epoch=first)
    for index in range(((epochs or 200) - first) * samples):
        epoch, part = divmod(index, samples)
        at = Progress(plan, epoch=first + epoch, step=1000 * part // samples, steps=1000)
        memory = int(2 * GIB + held(index / samples))
        if leak := detector.add(at, MachineUse(100, memory, max(0, limit - memory))):
            return first + epoch + 1, leak
    return None


def test_a_leak_that_would_kill_at_epoch_60_is_found_at_epoch_5():
    epoch, leak = first_alarm(lambda done: done * 517 * MIB)
    assert epoch == 5
    assert str(leak) == (
        "Memory grows by 517 MiB an epoch. The 28.0 GiB left will run out at epoch 60 of 100."
    )


@pytest.mark.parametrize(
    ("held", "by_epoch"),
    [
        pytest.param(lambda done: int(done) * 512 * MIB, 6, id="at the end of each epoch"),
        pytest.param(lambda done: (done / 2 + done % 1 * 3) * GIB, 6, id="under a sawtooth"),
        pytest.param(lambda done: (min(done, 1) * 9 + done / 2) * GIB, 5, id="after a cache"),
        pytest.param(lambda done: max(0, done - 30) * GIB, 42, id="from epoch 31"),
    ],
)
def test_other_leaks_are_found_early(held, by_epoch):
    assert first_alarm(held)[0] <= by_epoch


@pytest.mark.parametrize(
    "held",
    [
        pytest.param(lambda done: min(done, 1) * 25 * GIB, id="a cache"),
        pytest.param(lambda done: (done > 3) * 12 * GIB, id="a late validation's cache"),
        pytest.param(lambda done: done % 1 * 20 * GIB, id="a buffer of each epoch"),
        pytest.param(lambda done: (1 - math.exp(-done)) * 20 * GIB, id="a cache of random samples"),
        pytest.param(lambda done: done * 200 * MIB, id="a leak that the run outlives"),
    ],
)
@pytest.mark.parametrize("samples", [1, 7, 100])
@pytest.mark.parametrize("first", [0, 40])
def test_no_alarm(held, samples, first):
    assert first_alarm(held, samples=samples, first=first) is None


@given(st.integers(), st.sampled_from([1, 3, 20]))
def test_noise_is_no_leak(seed, samples):
    noise = random.Random(seed)
    assert first_alarm(lambda done: noise.uniform(0, 300 * MIB), 30, samples) is None


def test_an_open_ended_run_outlives_no_leak():
    assert str(first_alarm(lambda done: done * 103 * MIB, epochs=None)[1]).endswith("epoch 299.")


def test_a_run_without_epochs_counts_steps_and_its_workers_memory():
    detector = LeakDetector()
    for step in range(0, 100_000, 100):
        at = Progress(Plan(steps=100_000), step=step, steps=100_000, global_step=step)
        if leak := detector.add(at, MachineUse(0, GIB, (50_000 - step) * MIB, step * MIB)):
            break
    assert (step, leak.unit, leak.ends_at) == (8100, "step", 50_001)


def test_the_figures_in_words():
    use = MachineUse(180.4, 512 * MIB, 12 * GIB, 0, 97.0, 3 * GIB, 80 * GIB)
    assert format_machine_use(use) == (
        "cpu 180% memory 512 MiB (12.0 GiB left) gpu 97% gpu memory 3.0 GiB of 80.0 GiB"
    )
