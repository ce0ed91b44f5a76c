"""The time left in simulated runs, each with one cause that a plain average gets wrong."""

from dataclasses import astuple

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tensorflow_progress.core.progress import Plan
from tensorflow_progress.engine.engine import Engine
from tests.support.clock import Clock

STEPS = 50


def simulate(
    epochs=12,
    first=0,
    step=lambda epoch, step: 1.0,
    between=lambda epoch: 0.0,
    validate_every=None,
    stride=1,
    **plan,
):
    """For each epoch, the estimate and the truth after its 20th step."""
    clock, seen = Clock(), {}
    engine = Engine([], clock=clock)
    plan = {"steps": STEPS, "initial_epoch": first, "validation_unit": "epochs", **plan}
    engine.start(Plan(epochs=epochs, **plan), in_epochs=True)
    for epoch in range(first, epochs):
        if epoch > first:
            engine.begin_epoch(epoch)
        for done in range(stride, STEPS + 1, stride):
            clock.advance(step(epoch, done) * stride)
            engine.step(done, {})
            if done == 20:
                seen[epoch] = engine.progress.eta, clock()
        if validate_every and (epoch + 1) % validate_every == 0:
            engine.begin_validation(40)
            for done in range(1, 41):
                clock.advance(2)
                engine.validation_step(done, {})
            engine.end_validation()
        engine.end_epoch()
        clock.advance(between(epoch))
    return {epoch: (eta, clock() - then) for epoch, (eta, then) in seen.items()}


def assert_right(estimates, from_epoch, within=0.001):
    for epoch, (estimate, truth) in estimates.items():
        if epoch >= from_epoch:
            assert estimate == pytest.approx(truth, rel=within), f"in epoch {epoch}"


def test_compilation_is_left_out():
    assert_right(simulate(step=lambda *at: 300 if at == (0, 1) else 1), 0)


def test_device_loops():
    assert_right(simulate(stride=10, step=lambda *at: 30 if at == (0, 10) else 1), 0)


def test_time_between_epochs_counts():
    assert_right(simulate(between=lambda epoch: 100), 1)


def test_a_slow_start_of_each_epoch_counts():
    assert_right(simulate(step=lambda epoch, step: 80 if step == 1 else 1), 1)


@pytest.mark.parametrize("every", [1, 3, 5])
def test_validations_are_learned(every):
    assert_right(simulate(validate_every=every), every)


def test_a_planned_validation_counts_before_the_first_has_run():
    clock = Clock()
    engine = Engine([], clock=clock)
    plan = Plan(epochs=4, steps=10, validate_every=2, validation_unit="epochs", validation_size=30)
    engine.start(plan, in_epochs=True)
    for step in (1, 2, 3):
        clock.advance(1)
        engine.step(step, {})
    assert engine.progress.eta == pytest.approx(37 + 2 * 10)


def test_a_checkpoint_after_each_validation_counts_with_it():
    assert_right(simulate(validate_every=3, between=lambda epoch: 40 * (epoch % 3 == 2)), 6)


def test_a_cached_first_epoch_is_not_typical():
    assert_right(simulate(step=lambda epoch, step: 1 if epoch else 5), 1, within=0.02)


def test_a_resumed_run_counts_only_what_is_left():
    assert_right(simulate(epochs=50, first=40, validate_every=3), 45)


def test_a_pause_in_a_step_is_ignored():
    assert_right(simulate(step=lambda *at: 3600 if at == (2, 10) else 1), 2)


def test_a_pause_between_epochs_is_ignored():
    assert_right(simulate(between=lambda epoch: 3600 * (epoch == 2)), 3)


@pytest.mark.parametrize("pace", [0.5, 1.5, 3])
def test_a_lasting_change_of_pace_is_followed(pace):
    assert_right(simulate(step=lambda epoch, step: 1 if epoch < 4 else pace), 5, within=0.05)


def test_data_of_unknown_length_has_no_estimate_until_an_epoch_has_shown_it():
    estimates = simulate(steps=None)
    assert estimates[0][0] is None
    assert_right(estimates, 1)


EVENTS = st.sampled_from(["step"] * 4 + ["late step", "validate", "val step", "val end", "epoch"])


@given(
    st.lists(st.tuples(EVENTS, st.floats(0, 100)), max_size=60),
    st.none() | st.integers(1, 5),
    st.none() | st.integers(1, 3),
)
def test_in_any_run_the_estimate_is_not_negative_and_time_adds_up(events, steps, every):
    clock, epoch, step, validation_step = Clock(0.0), 0, 0, None
    engine = Engine([], clock=clock)
    plan = Plan(epochs=4, steps=steps, validate_every=every, validation_unit="epochs")
    engine.start(plan, in_epochs=True)
    for event, seconds in events:
        clock.advance(seconds)
        if event == "step" and validation_step is None:
            engine.step(step := step + 1, {})
        elif event == "late step":
            engine.step(step, {})
        elif event == "validate" and validation_step is None:
            engine.begin_validation(None)
            validation_step = 0
        elif event == "val step" and validation_step is not None:
            engine.validation_step(validation_step := validation_step + 1, {})
        elif event == "val end":
            validation_step = engine.end_validation()
        elif event == "epoch" and validation_step is None:
            engine.end_epoch()
            clock.advance(seconds)
            engine.begin_epoch(epoch := epoch + 1)
            step = 0
        progress = engine.progress
        assert progress.eta is None or progress.eta >= 0
        assert min(astuple(progress.time_shares)) >= -1e-6
        assert sum(astuple(progress.time_shares)) == pytest.approx(progress.elapsed, abs=1e-6)
