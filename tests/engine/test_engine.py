import sys
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tensorflow_progress.core.executions import Executions
from tensorflow_progress.core.intervals import Interval
from tensorflow_progress.core.progress import Plan
from tensorflow_progress.engine.engine import Engine
from tensorflow_progress.engine.journal import Journal
from tensorflow_progress.reporters.protocol import BuiltinReporter
from tests.support.clock import Clock


class Watcher(BuiltinReporter):
    every = Interval(1, "seconds")

    def __init__(self):
        self.seen = []

    def update(self, progress):
        self.seen.append(progress)

    end_epoch = finish = update


class Recording(Watcher):
    def __init__(self):
        super().__init__()
        self.steps = []

    def record(self, steps, step_offset, time_offset):
        self.steps += [step_offset + number for number in steps.numbers]


@given(order=st.permutations(range(6)))
def test_steps_that_came_out_of_order_keep_their_times_and_metrics(order):
    journal = Journal()
    for step in order:
        journal.note((step, step / 2, {"loss": step}))
    assert list(journal.take()) == [(step, step / 2, {"loss": step}) for step in range(6)]
    assert not journal.take()


def run(reporter, length, stride, opening, reads=False):
    """Three epochs of quick steps. The last execution of each may be short."""
    clock, executions = Clock(), Executions()
    executions.stride = stride
    engine = Engine([reporter], clock=clock, executions=executions)
    engine.start(Plan(epochs=3, steps=length), in_epochs=True)
    for epoch in range(3):
        if epoch:
            engine.begin_epoch(epoch)
        clock.advance(opening)
        engine.poll()  # As the engine's thread would, during the wait.
        for step in range(stride, length + stride, stride):
            clock.advance(1 / 512)
            engine.step(step, {"loss": 1 / step})
            if reads and step % 7 < 2:
                assert engine.progress.step == min(step, length)
        engine.end_epoch()
    engine.finish()
    return reporter


@given(st.integers(1, 400), st.sampled_from([1, 4]), st.sampled_from([0, 5]))
def test_reading_the_progress_changes_nothing(length, stride, opening):
    read, unread = (run(Recording(), length, stride, opening, reads) for reads in (True, False))
    assert (read.seen, read.steps) == (unread.seen, unread.steps)
    ends = [*range(stride, length, stride), length]
    assert read.steps == [epoch * length + end for epoch in range(3) for end in ends]


def test_a_slow_opening_is_not_spread_over_the_steps_that_follow_it():
    progress = run(Watcher(), length=1000, stride=1, opening=5).seen[-1]
    assert progress.steps_per_second == 512
    assert progress.timings == {"iteration": pytest.approx((2 * 5 + 2999 / 512) / 2999)}
    assert 1 / progress.epochs_per_second == pytest.approx(5 + 1000 / 512)


def test_old_metrics_are_let_go_with_no_display_at_all(clock):
    engine, outputs = Engine([], clock=clock), []
    engine.start(Plan())
    for step in range(1, 1000):
        clock.advance(0.1)
        engine.step(step, {"outputs": (array := np.zeros(1))})
        outputs.append(weakref.ref(array))
    assert sum(output() is not None for output in outputs) <= 7


def test_threads_that_report_steps_after_the_end_meet_no_error():
    engine, interval = Engine([], clock=Clock()), sys.getswitchinterval()
    engine.start(Plan())
    engine.finish()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(lambda _: [engine.step(step, {}) for step in range(5000)], range(8)))
    finally:
        sys.setswitchinterval(interval)
    assert engine.progress.step == 0
