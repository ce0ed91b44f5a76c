from hypothesis import given
from hypothesis import strategies as st

from tensorflow_progress.core.executions import Executions
from tensorflow_progress.core.steps import Steps


@given(st.permutations(range(1, 8)), st.sampled_from([(1, 7), (4, 28), (4, 26)]), st.booleans())
def test_steps_are_passed_on_in_order_and_true_however_they_come(order, epoch, length_is_known):
    (stride, length), executions, passed, reached = epoch, Executions(), [], 0
    executions.stride = stride
    for execution in order:
        steps = Steps([execution * stride], [0.0], [{}])
        executions.correct(steps, reached, total := length if length_is_known else None)
        passed += executions.release(steps, total, now=60).numbers
        reached = max(reached, steps.numbers[-1])
    last = executions.end_epoch(length).numbers
    assert passed + last == sorted(min(execution * stride, length) for execution in order)
    assert len(last) == (stride > 1)
