"""How often and how much a writer uploads, on a simulated clock."""

import itertools
from collections import defaultdict

import pytest
from fsspec.implementations.memory import MemoryFileSystem
from hypothesis import given, settings
from hypothesis import strategies as st

from tensorflow_progress import read_scalars
from tensorflow_progress.events.writer import delivery, object_sink
from tensorflow_progress.events.writer.backlog import Backlog
from tensorflow_progress.events.writer.encoding import ROW
from tests.support.clock import Clock

_folders = itertools.count()


class Simulation:
    """A writer's parts without their thread, and a store that notes each upload."""

    def __init__(self, patch):
        self.clock, self.url = Clock(), f"memory://uploads/{next(_folders)}"
        self.times, self.sent, self.refused, self.steps = defaultdict(list), 0, [], 0
        #: None, "refuse", or "lose the answer" to an upload that arrives.
        self.fault = None
        pipe_file = MemoryFileSystem.pipe_file

        def upload(fs, path, content):
            if self.fault != "refuse":
                pipe_file(fs, path, content)
            if self.fault:
                self.refused.append(self.clock())
                raise ConnectionError("503")
            self.times[path].append(self.clock())
            self.sent += len(content)

        patch.setattr(MemoryFileSystem, "pipe_file", upload)
        for module in (delivery, object_sink):
            patch.setattr(module, "monotonic", self.clock)
        self.backlog, sink = Backlog(), object_sink.ObjectSink(self.url, None)
        self.tag = self.backlog.add_tag("batch_accuracy")
        self.delivery = delivery.Delivery(self.backlog, sink, 1, delivery.Outage())
        sink.open()

    def second(self, points):
        for _ in range(points):
            self.backlog.rows += ROW.pack(self.tag, self.steps, 1, 0)
            self.steps += 1
        self.clock.advance(1)
        if not self.delivery.seconds_until_due():
            self.delivery.attempt()

    def end_and_check(self):
        self.fault = None
        assert self.delivery.attempt(close=True) is None
        run = read_scalars(self.url)["."]
        assert run["batch_accuracy"].steps.tolist() == list(range(self.steps))
        assert len({file.wall_time for file in run.files}) == 1
        for times in self.times.values():
            assert all(b - a >= 10 for a, b in itertools.pairwise(times[1:-1]))
        MemoryFileSystem().rm(self.url, recursive=True)


def test_a_day_with_a_log_of_19_megabytes(monkeypatch):
    run = Simulation(monkeypatch)
    for second in range(86_400):
        run.second(points=4)
        if second % 3 == 0:  # A short epoch has ended.
            run.delivery.hurry()
    size = MemoryFileSystem().du(run.url)
    run.end_and_check()
    times = sorted(itertools.chain(*run.times.values()))
    assert 18.5e6 < size < 20e6
    assert run.sent < 400e6
    assert len(run.times) < 250
    assert max(b - a for a, b in itertools.pairwise(times)) == 10


def test_retries_back_off(monkeypatch):
    run = Simulation(monkeypatch)
    run.fault = "refuse"
    for _ in range(50):
        run.second(points=1)
        run.delivery.hurry(urgently=True)
    assert [b - a for a, b in itertools.pairwise(run.refused)] == [1, 1, 2, 4, 8, 10, 10, 10]
    run.end_and_check()


ACTIONS = st.sampled_from(["hurry", "flush", "refuse", "lose the answer", None, None])


@settings(max_examples=50)
@given(st.lists(st.tuples(st.integers(0, 12), st.sampled_from([0, 1, 200]), ACTIONS)))
def test_any_mix_of_flushes_and_faults_keeps_the_limit_and_each_point_once(script):
    with pytest.MonkeyPatch.context() as patch:
        run = Simulation(patch)
        run.second(points=1)
        for seconds, points, action in script:
            for _ in range(seconds):
                run.second(points)
            if action == "hurry":
                run.delivery.hurry()
            elif action == "flush":
                run.delivery.attempt()
            else:
                run.fault = action
        run.end_and_check()
