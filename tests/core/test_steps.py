from hypothesis import given
from hypothesis import strategies as st

from tensorflow_progress.core.steps import Steps


@given(st.permutations(range(6)))
def test_steps_that_came_out_of_order_keep_their_times_and_metrics(order):
    journal = [item for step in order for item in (step, step / 2, {"loss": step})]
    steps = Steps.take_from(journal)
    assert list(steps) == [(step, step / 2, {"loss": step}) for step in range(6)]
    assert journal == []
