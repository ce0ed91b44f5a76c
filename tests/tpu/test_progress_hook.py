import json

import pytest

tf = pytest.importorskip("tensorflow")

from tensorflow_progress import (  # noqa: E402
    IterationsPerLoopHook,
    ProgressHook,
    Reporter,
    read_scalars,
    summarize,
)
from tests.support.device_loop import StepLog, device_loop, train, v1  # noqa: E402


@pytest.fixture(autouse=True)
def graph():
    with tf.Graph().as_default():
        yield


def counting(steps):
    """A step whose value is 0, 1, 2 and so on."""
    return v1.data.make_one_shot_iterator(tf.data.Dataset.range(steps)).get_next


def test_bar_report_and_event_files_have_the_true_step(tmp_path, capsys):
    loop = tf.identity(device_loop(counting(99)), name="loss")
    hook = ProgressHook(["loss"], last_step=23, report=10, log_dir=tmp_path, log_every=1)
    train(loop, [hook, IterationsPerLoopHook(10, last_step=23)])
    losses = read_scalars(tmp_path)["train"]["batch_loss"]
    assert (losses.steps.tolist(), losses.values.tolist()) == ([10, 20, 23], [9, 19, 22])
    assert (hook.progress.outcome, hook.progress.metrics) == ("finished", {"loss": 22})
    printed = capsys.readouterr()
    assert "23/23" in printed.err
    assert "20/23" in printed.out
    (summary,) = summarize(tmp_path)
    assert (summary.state, summary.step) == ("finished", 23)


def test_a_loop_that_runs_past_the_last_step_is_counted_whole(tmp_path, capsys):
    hook = ProgressHook({"loss": (loop := device_loop())}, last_step=23, log_dir=tmp_path)
    train(loop, [hook, IterationsPerLoopHook(10, last_step=30)])
    assert (hook.progress.global_step, hook.progress.outcome) == (30, "finished")
    assert summarize(tmp_path)[0].step == 30 and "30/30" in capsys.readouterr().err


def test_time_left():
    loop, log = device_loop(), StepLog()
    hook = ProgressHook(num_steps=1000, bar=False, clock=log.seconds)
    with v1.train.MonitoredSession(hooks=[log, IterationsPerLoopHook(100), hook]) as session:
        for _ in range(4):
            session.run(loop)
        assert (hook.progress.global_step, hook.progress.eta) == (400, pytest.approx(6))
    assert hook.progress.outcome == "stopped"


def test_data_that_ends_in_mid_loop_is_counted():
    loop = device_loop(counting(13))
    hook = ProgressHook({"n [é*]": loop}, last_step=30, bar=False)
    train(loop, [hook, IterationsPerLoopHook(10, last_step=30)])
    progress = hook.progress
    assert (progress.global_step, progress.outcome) == (13, "stopped")
    assert progress.metrics == {"n [é*]": 9}


def test_a_run_that_was_already_over(tmp_path):
    loop = device_loop()
    for last_step in (8, 5):
        hook = ProgressHook(last_step=last_step)
        train(
            loop,
            [hook, IterationsPerLoopHook(5, last_step=last_step)],
            checkpoint_dir=str(tmp_path),
        )
        assert (hook.progress.global_step, hook.progress.outcome) == (8, "finished")


def test_an_exception_ends_the_run_and_frees_the_hook(tmp_path):
    loop, hook = device_loop(), ProgressHook(last_step=9, log_dir=tmp_path, bar=False)
    with pytest.raises(KeyboardInterrupt), v1.train.MonitoredSession(hooks=[hook]) as session:
        session.run(loop)
        with pytest.raises(RuntimeError, match="in use"):
            hook.begin()
        raise KeyboardInterrupt
    assert hook.progress.outcome == summarize(tmp_path)[0].outcome == "interrupted"
    train(loop, [hook, IterationsPerLoopHook(5, last_step=9)])
    assert hook.progress.outcome == "finished"


def test_evaluation_gives_means_at_the_models_step(tmp_path, capsys):
    restore = v1.train.get_or_create_global_step().assign(500)
    value = tf.cast(counting(5)(), tf.float32)
    total = v1.metrics.mean(value * 2)
    hook = ProgressHook(
        {"loss": value, "double": total},
        evaluation=True,
        log_dir=tmp_path,
        report="30s",
        json_lines=True,
    )
    train(total[1], [hook], scaffold=v1.train.Scaffold(init_fn=lambda _, s: s.run(restore)))
    assert (hook.progress.step, hook.progress.metrics) == (5, {"loss": 2, "double": 4})
    logged = read_scalars(tmp_path)["validation"]["evaluation_loss_vs_iterations"]
    assert (logged.steps.tolist(), logged.values.tolist()) == ([500], [2])
    assert json.loads(capsys.readouterr().out.splitlines()[-1])["metrics"]["double"] == 4


def test_errors_name_the_cause():
    with pytest.raises(RuntimeError, match="needs a global step"):
        ProgressHook().begin()
    device_loop()
    with pytest.raises(ValueError, match="'accuracy' is no tensor of this graph"):
        ProgressHook({"accuracy": "missing"}).begin()
    with pytest.raises(ValueError, match="not both"):
        ProgressHook(last_step=1, num_steps=1)
    with pytest.raises(ValueError, match="report"):
        ProgressHook(report="soon")


@pytest.mark.parametrize(
    ("error", "outcome"), [(KeyError("x"), "failed"), (KeyboardInterrupt(), "interrupted")]
)
def test_an_exception_ends_the_run_as_it_leaves_the_session(error, outcome):
    ended = []
    reporter = type("Ended", (Reporter,), {"finish": lambda _, progress: ended.append(progress)})()
    with tf.Graph().as_default(), pytest.raises(type(error)):
        train = v1.train.get_or_create_global_step().assign_add(1)
        hook = ProgressHook(last_step=5, bar=False, reporters=[reporter])
        with v1.train.MonitoredSession(hooks=[hook]) as session:
            session.run(train)
            raise error
    assert [(progress.outcome, progress.step) for progress in ended] == [(outcome, 1)]
    assert hook.progress.error == ("KeyError: 'x'" if outcome == "failed" else None)
