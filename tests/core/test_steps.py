from hypothesis import given
from hypothesis import strategies as st

from tensorflow_progress.core.steps import Sequencer, Steps


@given(st.permutations(range(6)))
def test_steps_that_came_out_of_order_keep_their_times_and_metrics(order):
    journal = [item for step in order for item in (step, step / 2, {"loss": step})]
    steps = Steps.take_from(journal)
    assert list(steps) == [(step, step / 2, {"loss": step}) for step in range(6)]
    assert journal == []


@given(st.permutations(range(1, 8)), st.sampled_from([1, 4]), st.booleans())
def test_steps_are_passed_on_in_order_however_they_come(order, stride, length_is_known):
    sequencer, passed = Sequencer(), []
    sequencer.execution_steps = stride
    for execution in order:
        steps = Steps([execution * stride], [0.0], [{}])
        passed += sequencer.add(steps, length_is_known).numbers
    last = sequencer.end_epoch().numbers
    assert passed + last == sorted(execution * stride for execution in order)
    assert len(last) == (stride > 1 and not length_is_known)
