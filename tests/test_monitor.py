import gc
import threading
import time
import tracemalloc

import numpy as np
import pytest
from typeguard import TypeCheckError

from tensorflow_progress import Monitor, read_scalars, summarize
from tests.support.clock import Clock


def quiet(clock, **options):
    return Monitor(bar=False, clock=clock, **options)


def test_a_loop_over_epochs(clock):
    with quiet(clock, epochs=3) as monitor:
        for epoch in monitor.epochs():
            for batch in monitor.iterate(range(4)):
                clock.advance(1)
                monitor.step(loss=float(batch))
                if (epoch, batch) == (1, 1):
                    during = monitor.progress
    assert (during.epoch, during.step, during.steps, during.eta) == (1, 2, 4, 6)
    after = monitor.progress
    assert (after.outcome, after.global_step, after.metrics) == ("finished", 12, {"loss": 1.5})


def test_iterate_stops_at_the_planned_step_without_taking_another_batch(clock):
    data = iter(range(100))
    with quiet(clock, steps=10, initial_step=7) as monitor:
        assert list(monitor.iterate(data)) == [0, 1, 2]
    assert (monitor.progress.outcome, monitor.progress.step, next(data)) == ("finished", 10, 3)


@pytest.mark.parametrize(("at", "completed"), [(1, 0), (3, 1)])
def test_break_marks_the_run_as_stopped(clock, at, completed):
    with quiet(clock, epochs=5) as monitor:
        for _ in monitor.epochs():
            for batch in monitor.iterate(range(4)):
                monitor.step(loss=1.0)
                if batch == at:
                    break
            break
    assert (monitor.progress.outcome, monitor.progress.completed_epochs) == ("stopped", completed)


@pytest.mark.parametrize(
    ("error", "outcome"), [(KeyError, "failed"), (KeyboardInterrupt, "interrupted")]
)
def test_an_exception_cleans_up_and_is_logged(tmp_path, error, outcome):
    threads = set(threading.enumerate())
    with pytest.raises(error), Monitor(steps=9, log_dir=tmp_path, log_every=1) as monitor:
        monitor.step(loss=2.0)
        raise error
    assert monitor.progress.outcome == outcome
    assert set(threading.enumerate()) <= threads
    assert read_scalars(tmp_path)["train"]["batch_loss"].values.tolist() == [2]


def test_blocks_and_the_fetch_are_timed_between_syncs(clock):
    def data():
        while True:
            clock.advance(3)
            yield

    queued = [0]

    def sync():
        clock.advance(queued[0])
        queued[0] = 0

    with quiet(clock, steps=5, sync=sync) as monitor:
        for _ in monitor.iterate(data()):
            with monitor.time("forward"):
                queued[0] = 2
            monitor.step()
    assert monitor.progress.timings == {"iteration": 5, "fetch": 3, "forward": 2}
    assert monitor.progress.input_wait == 0.6


@pytest.mark.parametrize("validate_every", [20, None], ids=["planned", "learned"])
def test_validations_on_two_sets_count_in_the_time_left(clock, tmp_path, validate_every):
    with quiet(clock, steps=100, validate_every=validate_every, log_dir=tmp_path) as monitor:
        for batch in monitor.iterate(range(100)):
            clock.advance(1)
            monitor.step(loss=1.0)
            if batch == 49:
                eta, then = monitor.progress.eta, clock()
            if monitor.validation_due if validate_every else batch % 20 == 19:
                for name, size in (("", 10), ("hard", 4)):
                    for item in monitor.validate(range(size), name):
                        clock.advance(2)
                        monitor.step(loss=item)
    assert eta == pytest.approx(clock() - then)
    logged = read_scalars(tmp_path)["validation"]
    assert logged["evaluation_loss_vs_iterations"].steps.tolist() == [20, 40, 60, 80, 100]
    assert set(logged["evaluation_hard_loss_vs_iterations"].values) == {1.5}


def test_values_that_the_loop_changes_later_are_logged_as_they_were(clock, tmp_path):
    counts = np.zeros(2)
    with quiet(clock, log_dir=tmp_path, log_every=1) as monitor:
        for _ in range(3):
            counts += 1
            monitor.step({"odd name/é [*]": counts}, note="text")
    logged = read_scalars(tmp_path)["train"]
    assert logged["batch_odd name/é [*]/1"].values.tolist() == [1, 2, 3]


def test_a_resumed_loop_is_one_run(clock, tmp_path):
    for first, last in ((0, 2), (2, 4)):
        options = {"epochs": 4, "initial_epoch": first, "log_dir": tmp_path, "log_every": 1}
        with quiet(clock, **options) as monitor:
            for epoch in monitor.epochs():
                for _ in monitor.iterate(range(3)):
                    clock.advance(1)
                    monitor.step(loss=1.0)
                if epoch == last - 1:
                    break
    assert read_scalars(tmp_path)["train"]["batch_loss"].steps.tolist() == list(range(1, 13))
    [run] = summarize(tmp_path)
    assert (run.state, run.completed_epochs) == ("finished", 4)


def test_setting_the_system_clock_back_changes_no_duration(clock, monkeypatch):
    wall = Clock()
    monkeypatch.setattr(time, "monotonic", clock)
    monkeypatch.setattr(time, "time", wall)
    with Monitor(steps=10, bar=False) as monitor:
        for _ in monitor.iterate(range(4)):
            clock.advance(1)
            monitor.step()
            wall.advance(-3600)
        at = monitor.progress
    assert (at.elapsed, at.eta, at.finish_time) == (4, 6, wall() + 6)


def test_memory_does_not_grow_with_the_steps(clock, tmp_path):
    def held_after(steps):
        for _ in range(steps):
            clock.advance(0.001)
            monitor.step(loss=1.0)
        assert monitor.progress.step
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    with Monitor(report="30s", clock=clock) as monitor:
        tracemalloc.start()
        try:
            before, after = held_after(5_000), held_after(50_000)
        finally:
            tracemalloc.stop()
    assert after - before < 50_000


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"epochs": 0}, ValueError, "epochs must be a positive"),
        ({"steps": 1.5}, TypeCheckError, "steps"),
        ({"initial_step": -1}, ValueError, "initial_step"),
        ({"report": "soon"}, ValueError, "report must be"),
        ({"report": 5, "time_limit": "100"}, ValueError, "time_limit must be"),
        ({"json_lines": True}, ValueError, "need a report"),
        ({"metrics": "loss"}, TypeError, "list of names"),
        ({"metrics": ["loss", 1]}, TypeError, "list of names"),
    ],
)
def test_bad_arguments(options, error, message):
    with pytest.raises(error, match=message):
        Monitor(**options)


def test_use_outside_the_block_is_refused():
    with pytest.raises(RuntimeError, match="with Monitor"):
        Monitor().step(loss=1)
