import gzip
import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tensorflow_progress import LoopSizer
from tensorflow_progress.core.hangs import format_hang
from tensorflow_progress.core.progress import Plan
from tensorflow_progress.core.steps import Steps
from tensorflow_progress.core.tracker import Tracker

SHARED = Path(__file__).parents[3] / "shared" / "eta"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="../shared/eta is absent")


class Run:
    """A tracker that is asked for a hang at the last moment of each wait."""

    def __init__(self, **plan):
        self.tracker, self.now, self.alarms = Tracker(Plan(**plan), 0.0), 0.0, 0

    def wait(self, seconds):
        self.now += seconds
        self.alarms += self.at().hung_for is not None

    def at(self, later=0):
        return self.tracker.snapshot(self.now + later, 0.0)

    def step(self, seconds, count=1):
        self.wait(seconds)
        self.tracker.take(Steps([self.tracker.step + count], [self.now], [{}]))

    def validate(self, *batches):
        self.tracker.begin_validation(self.now, "", None)
        for number, seconds in enumerate(batches, 1):
            self.wait(seconds)
            self.tracker.take_validation(Steps([number], [self.now], [{}]))
        self.tracker.end_validation(self.now)

    def epoch(self, epoch, steps, validation=(), before_end=0, after_end=0):
        self.tracker.begin_epoch(self.now, epoch)
        for seconds in steps:
            self.step(seconds)
        if validation:
            self.validate(*validation)
        self.wait(before_end)
        self.tracker.end_epoch(self.now)
        self.wait(after_end)

    def patience(self):
        """The whole seconds until it counts as hung."""
        return next(seconds for seconds in range(10**5) if self.at(seconds + 0.5).hung_for)


def test_a_hang_takes_the_place_of_the_time_left_until_a_step_comes():
    run = Run(steps=1000)
    for _ in range(10):
        run.step(0.1)
    assert run.at(59).finish_time
    hung = run.at(250)
    assert format_hang(hung.hung_for) == "no step for 4m"
    assert (hung.eta, hung.epoch_eta, hung.finish_time) == (None, None, None)
    run.step(250)
    assert (run.at().hung_for, run.patience()) == (None, 60)
    assert run.at().eta


def test_patience_follows_what_the_run_is_waiting_for():
    run = Run(epochs=9, steps=4)
    run.tracker.begin_epoch(0.0, 0)
    found = []
    for _ in range(4):
        found.append(run.patience())
        run.step(1)
    run.tracker.begin_validation(run.now, "", None)
    found.append(run.patience())
    run.validate(1, 1)
    found.append(run.patience())
    assert found == [1800, 1800, 60, 60, 1800, 1800]

    run.tracker.end_epoch(run.now)
    run.epoch(1, [1] * 4, validation=[1, 1])
    found = [run.patience()]
    run.tracker.begin_epoch(run.now, 2)
    found.append(run.patience())
    run.tracker.begin_validation(run.now, "", None)
    assert [*found, run.patience()] == [600, 66, 60]


def test_slow_steps_raise_the_limit():
    run = Run(steps=100)
    for _ in range(5):
        run.step(300)
    assert (run.alarms, run.patience()) == (0, 1500)


def test_a_long_wait_that_recurs_becomes_usual():
    run = Run(steps=1000)
    for seconds in ([1] * 20 + [200]) * 10:
        run.step(seconds)
    assert run.alarms == 2


@given(
    st.floats(0.001, 300),
    st.floats(0, 1700),
    st.floats(0, 1700),
    st.floats(0, 1700),
    st.booleans(),
    st.integers(1, 3),
)
def test_compiling_validating_and_checkpoints_are_no_hang(
    step, compiling, validation, checkpoint, saves_first, frequency
):
    run = Run(epochs=7, steps=5)
    for epoch in range(7):
        steps = [step + (0 if epoch else min(compiling, 1799 - step)), *[step] * 4]
        saving = {"before_end" if saves_first else "after_end": checkpoint}
        run.epoch(epoch, steps, [validation] * ((epoch + 1) % frequency == 0), **saving)
    assert run.alarms == 0


@pytest.mark.parametrize("loop", ["30s", "10m", "3h", 1000])
@pytest.mark.parametrize("pace", [0.001, 0.3, 1.5])
def test_device_loops_are_no_hang(loop, pace):
    run, sizer = Run(steps=10**9), LoopSizer(loop, clock=lambda: run.now)
    for index in range(30):
        count = sizer(run.tracker.step)
        run.step(count * pace + (0 if index else 200), count)
    assert run.alarms == 0


@needs_shared
def test_no_false_alarm_on_the_public_runs():
    for logged in json.loads((SHARED / "long-runs.json").read_text()):
        run = Run(steps=len(logged["ends"]))
        for end in logged["ends"]:
            run.step(end - run.now)
        assert run.alarms == 0, logged["source"]


@needs_shared
@pytest.mark.parametrize("slower", [1, 30])
def test_no_false_alarm_on_the_recorded_fits(slower):
    for path in sorted((SHARED / "runs").glob("*.json.gz")):
        fit = json.loads(gzip.decompress(path.read_bytes()))
        run = Run(epochs=fit["params"]["epochs"], steps=fit["params"]["steps"])
        tracker = run.tracker
        for time, hook, index in fit["events"]:
            run.wait(time * slower - run.now)
            steps = Steps([(index or 0) + 1], [run.now], [{}])
            match hook:
                case "epoch_begin":
                    tracker.begin_epoch(run.now, index)
                case "train_batch_end":
                    tracker.take(steps)
                case "test_begin":
                    tracker.begin_validation(run.now, "", None)
                case "test_batch_end":
                    tracker.take_validation(steps)
                case "test_end":
                    tracker.end_validation(run.now)
                case "epoch_end":
                    tracker.end_epoch(run.now)
        assert tracker.global_step
        assert run.alarms == 0, path.name
