import logging
import re

import pytest

tf = pytest.importorskip("tensorflow")

from tensorflow_progress import IterationsPerLoopHook, MultiHostDatasetInitializerHook  # noqa: E402
from tests.support.device_loop import StepLog, device_loop, train, v1  # noqa: E402


@pytest.fixture(autouse=True)
def graph():
    with tf.Graph().as_default():
        yield


def saving(folder, steps):
    saver = v1.train.Saver([v1.train.get_global_step()], max_to_keep=None)
    return {
        "checkpoint_dir": str(folder),
        "save_checkpoint_steps": steps,
        "scaffold": v1.train.Scaffold(saver=saver),
        "save_graph_def": False,
    }


def checkpoints(folder):
    return sorted(int(path.stem.rpartition("-")[2]) for path in folder.glob("*.index"))


def test_stops_exactly_at_the_last_step():
    assert train(device_loop(), [IterationsPerLoopHook(10, last_step=23)]) == [10, 20, 23]


def test_a_timed_loop_grows_to_its_target():
    log = StepLog()
    hook = IterationsPerLoopHook("1s", last_step=300, clock=log.seconds)
    assert train(device_loop(), [log, hook]) == [1, 3, 23, 123, 223, 300]


def test_checkpoints_fall_on_their_period_before_and_after_a_restore(tmp_path):
    loop = device_loop()
    for last_step, expected in [(16, [5, 7, 12, 14, 16]), (31, [21, 23, 28, 30, 31])]:
        hook = IterationsPerLoopHook(5, last_step=last_step, checkpoint_steps=7)
        assert train(loop, [hook], **saving(tmp_path, 7)) == expected
    assert checkpoints(tmp_path) == [0, 7, 14, 16, 23, 30, 31]


def test_num_steps_counts_from_each_sessions_start(tmp_path):
    loop, hook = device_loop(), IterationsPerLoopHook(5, num_steps=8)
    assert train(loop, [hook], **saving(tmp_path, 100)) == [5, 8]
    assert train(loop, [hook], **saving(tmp_path, 100)) == [13, 16]


@pytest.mark.parametrize("last_step", [8, 3])
def test_nothing_runs_when_already_at_or_past_the_last_step(tmp_path, last_step):
    loop = device_loop()
    train(loop, [IterationsPerLoopHook(5, last_step=8)], **saving(tmp_path, 100))
    assert (
        train(loop, [IterationsPerLoopHook(5, last_step=last_step)], **saving(tmp_path, 100)) == []
    )
    assert checkpoints(tmp_path) == [0, 8]


def test_a_global_step_past_int32():
    global_step = v1.train.get_or_create_global_step()
    jump = global_step.assign(2**40)
    scaffold = v1.train.Scaffold(init_fn=lambda _, session: session.run(jump))
    steps = train(device_loop(), [IterationsPerLoopHook(5, num_steps=7)], scaffold=scaffold)
    assert steps == [2**40 + 5, 2**40 + 7]


def test_training_can_go_on_exactly_after_data_ends_in_mid_loop():
    iterator = v1.data.make_initializable_iterator(tf.data.Dataset.range(13))
    loop, log = device_loop(iterator.get_next), StepLog()
    hooks = [
        MultiHostDatasetInitializerHook([iterator.initializer]),
        IterationsPerLoopHook(10, last_step=18),
        log,
    ]
    with v1.train.MonitoredTrainingSession(hooks=hooks) as session:
        while not session.should_stop():
            try:
                session.run(loop)
            except tf.errors.OutOfRangeError:
                session.run_step_fn(
                    lambda step_context: step_context.session.run(iterator.initializer)
                )
    assert log.steps == [10, 18]


def test_calls_that_do_not_train_leave_the_size_alone():
    loop, other, log = device_loop(), tf.constant(1), StepLog()
    hook = IterationsPerLoopHook("1s", last_step=300, clock=log.seconds)
    with v1.train.MonitoredTrainingSession(hooks=[log, hook]) as session:
        while not session.should_stop():
            session.run(other)
            session.run(loop)
    assert log.steps[1::2] == [1, 3, 23, 123, 223, 300]


def test_a_value_that_another_hook_loads_after_each_call_is_replaced():
    loop, reset = device_loop(), IterationsPerLoopHook.loop_variable().assign(99)

    class Reloading(v1.train.SessionRunHook):
        def after_run(self, run_context, run_values):
            run_context.session.run(reset)

    assert train(loop, [IterationsPerLoopHook(10, last_step=23), Reloading()]) == [10, 20, 23]


def test_the_loop_variable_is_local_and_makes_progress_with_no_hook():
    loop, variable = device_loop(), IterationsPerLoopHook.loop_variable()
    assert (variable.op.name, variable.dtype) == ("iterations_per_loop", tf.int32)
    assert [local.op.name for local in v1.local_variables()] == ["iterations_per_loop"]
    assert train(loop, [v1.train.StopAtStepHook(last_step=1)]) == [1]


def test_errors_name_the_cause():
    with pytest.raises(ValueError, match="not both"):
        IterationsPerLoopHook(5, last_step=1, num_steps=1)
    with pytest.raises(TypeError, match="num_steps"):
        IterationsPerLoopHook(5, num_steps=True)
    with pytest.raises(RuntimeError, match="needs a global step"):
        v1.train.MonitoredSession(hooks=[IterationsPerLoopHook(5)])
    iterator = v1.data.make_initializable_iterator(tf.data.Dataset.range(1))
    for wrong in (iterator, [iterator], None):
        with pytest.raises(TypeError, match=r"iterator\.initializer"):
            MultiHostDatasetInitializerHook(wrong)


def test_initializers_run_in_one_call_each_time_and_the_time_is_logged(caplog):
    iterators = [v1.data.make_initializable_iterator(tf.data.Dataset.range(n, 9)) for n in (1, 2)]
    hook = MultiHostDatasetInitializerHook(iterator.initializer for iterator in iterators)
    batches, calls = [iterator.get_next() for iterator in iterators], []

    class Counting(v1.Session):
        def run(self, fetches):
            calls.append(fetches)
            return super().run(fetches)

    with Counting() as session, caplog.at_level(logging.INFO, "tensorflow"):
        for _ in range(2):
            hook.after_create_session(session, None)
            assert session.run(batches) == [1, 2]
    assert len(calls) == 4
    assert len(re.findall(r"Initialized 2 dataset iterators in [\d.]+[mu]?s", caplog.text)) == 2


def test_a_saver_that_tpu_estimator_has_set_up_for_short_loops_saves_on_time(tmp_path):
    with tf.Graph().as_default():
        size = tf.cast(IterationsPerLoopHook.loop_variable(), tf.int64)
        loop = v1.train.get_global_step().assign_add(size)
        saver = v1.train.CheckpointSaverHook(str(tmp_path), save_steps=50, saver=v1.train.Saver())
        saver._set_steps_per_run(2)
        hooks = [IterationsPerLoopHook(30, last_step=160, checkpoint_steps=50), saver]
        with v1.train.MonitoredSession(hooks=hooks) as session:
            while not session.should_stop():
                session.run(loop)
    assert checkpoints(tmp_path) == [0, 50, 100, 150, 160]
