"""Summaries of other writers' logs."""

import math
import shutil

import pytest
from pytest import approx

from tensorflow_progress import summarize
from tests.support.run_logs import HOUR, T0, Log, keras_fit, lightning_fit, only


def durations(run):
    return [epoch.seconds for epoch in run.epochs]


def test_a_keras_run(tmp_path):
    keras_fit(tmp_path, range(3))
    run = only(tmp_path, at=1900, epochs=10)
    assert (run.run, run.state, run.completed_epochs, run.total_epochs) == (".", "running", 3, 10)
    assert (run.start_time, run.elapsed_seconds, run.seconds_per_epoch) == (T0, 1800, 600)
    assert run.eta_seconds == approx(7 * 600 - 100, abs=0.1)
    assert run.finish_time == approx(T0 + 6000)
    assert [(one.number, one.seconds, one.wall_time - T0) for one in run.epochs] == [
        (1, 600, 600),
        (2, 600, 1200),
        (3, 600, 1800),
    ]
    assert run.epochs[1].metrics == {"loss": 0.5, "val_loss": 1, "accuracy": 1 / 64}
    assert list(run.latest) == ["loss", "val_loss", "accuracy"]
    assert run.best["accuracy"] == (2 / 64, 3, 2, True)
    assert not run.loss_went_nan


@pytest.mark.parametrize(
    ("at", "epochs", "state", "eta"),
    [
        (1800, None, "running", None),
        (9000, None, "unknown", None),
        (1800, 3, "finished", 0),
        (9000, 2, "finished", 0),
        (9000, 5, "stalled", 1200),
        (3000, 5, "running", 600),  # Overdue, but the whole last epoch is still to come.
        (3000, 4, "running", 1),
        (-HOUR, 5, "running", 1200),  # The reader's clock is behind.
    ],
)
def test_states(tmp_path, at, epochs, state, eta):
    keras_fit(tmp_path, range(3))
    run = only(tmp_path, at, epochs=epochs)
    assert (run.state, run.eta_seconds) == (state, eta)


def test_keras_in_its_first_epoch(tmp_path):
    train = Log(tmp_path / "train")
    run = only(tmp_path, at=60, epochs=5)
    assert (run.state, run.completed_epochs, run.eta_seconds) == ("running", 0, None)
    train.add(10, 1, {"batch_loss": 3}).add(20, 2, {"batch_loss": 2})
    run = only(tmp_path, at=60, epochs=5)
    assert (run.state, run.completed_epochs, run.latest) == ("running", 0, {"loss": 2})


def test_keras_batches_show_the_epoch_in_progress(tmp_path):
    keras_fit(tmp_path, range(2))
    Log(tmp_path / "train", HOUR).add(HOUR + 150, 1, {"batch_loss": math.nan})
    run = only(tmp_path, at=HOUR + 150, epochs=4)
    assert [one.complete for one in run.epochs] == [True, True, False]
    assert (run.elapsed_seconds, run.eta_seconds, run.loss_went_nan) == (1350, 1050, True)


def test_downtime_before_a_resume_is_not_training(tmp_path):
    keras_fit(tmp_path, range(3))
    keras_fit(tmp_path, range(3, 5), began=10 * HOUR, pid=2)
    run = only(tmp_path, epochs=8)
    assert durations(run) == [600] * 5
    assert (run.start_time, run.elapsed_seconds, run.eta_seconds) == (T0, 3000, 1800)
    assert not run.started_over


@pytest.mark.parametrize("before", [1, 3])
@pytest.mark.parametrize("jump", [10 * HOUR, -10 * HOUR], ids=["pause", "clock set back"])
def test_a_jump_in_time_within_a_file_is_not_training(tmp_path, jump, before):
    log = Log(tmp_path / "train")
    for epoch in range(4):
        log.add(600 * (epoch + 1) + jump * (epoch >= before), epoch, {"epoch_loss": 1})
    run = only(tmp_path, epochs=6)
    assert (durations(run), run.eta_seconds) == ([600] * 4, 1200)


@pytest.mark.parametrize(("sittings", "each"), [(2, 1), (6, 3)])
def test_nights_are_not_training_however_many_or_early(tmp_path, sittings, each):
    log = Log(tmp_path)
    for epoch in range(sittings * each):
        log.add(600 * (epoch + 1) + epoch // each * 8 * HOUR, epoch, {"epoch": epoch, "loss": 1})
    assert durations(only(tmp_path)) == [600] * sittings * each


def test_a_lasting_slowdown_is_no_pause(tmp_path):
    log, time = Log(tmp_path / "train"), 0
    for epoch, seconds in enumerate([30] * 10 + [900] * 2):
        log.add(time := time + seconds, epoch, {"epoch_loss": 1})
    assert durations(only(tmp_path))[-2:] == [900, 900]


@pytest.mark.parametrize("pid", [1, 2])
def test_a_restart_replaces_what_it_redoes(tmp_path, pid):
    keras_fit(tmp_path, range(6), loss=lambda epoch: math.nan if epoch > 3 else 8)
    keras_fit(tmp_path, range(3, 4), began=2 * HOUR, loss=lambda epoch: 4, pid=pid)
    run = only(tmp_path)
    assert [one.metrics["val_loss"] for one in run.epochs] == [16, 16, 16, 8]
    assert (run.completed_epochs, run.elapsed_seconds, run.loss_went_nan) == (4, 2400, False)


@pytest.mark.parametrize("each", [600, 0.01])
def test_a_second_run_in_the_folder_replaces_the_first(tmp_path, each):
    keras_fit(tmp_path, range(5), each=each).add(5 * each, 4, {"epoch_old": 1})
    Log(tmp_path / "train", 6 * each).add(8 * each, 0, {"epoch_loss": 7})
    run = only(tmp_path)
    assert (run.completed_epochs, run.latest) == (1, {"loss": 7})
    assert run.started_over
    assert (run.start_time, durations(run)) == (T0 + 6 * each, [approx(2 * each, rel=1e-3)])


def test_two_runs_at_once_in_one_folder_are_not_mixed(tmp_path):
    keras_fit(tmp_path, range(9), loss=lambda epoch: 1, pid=1)
    keras_fit(tmp_path, range(2), began=5, loss=lambda epoch: 4, pid=2)
    run = only(tmp_path)
    assert (run.completed_epochs, run.best["val_loss"].value, durations(run)) == (2, 8, [600] * 2)


def test_a_log_that_begins_at_a_resume(tmp_path):
    keras_fit(tmp_path, range(7, 9), each=0.25)
    run = only(tmp_path, epochs=10)
    assert (run.completed_epochs, run.elapsed_seconds, run.eta_seconds) == (9, 0.5, 0.25)


@pytest.mark.parametrize("first_epoch", [0, 1])
@pytest.mark.parametrize("every", [1, 50, 200])
def test_a_lightning_run(tmp_path, first_epoch, every):
    lightning_fit(tmp_path, range(600), first_epoch=first_epoch, every=every)
    run = only(tmp_path, epochs=5)
    assert [(one.number, one.complete) for one in run.epochs] == [(1, True), (2, True), (3, True)]
    assert durations(run) == approx([660] * 3, rel=0.1)
    assert (run.eta_seconds, run.best["val_loss"].epoch) == (approx(1320, rel=0.02), 3)
    assert only(tmp_path, epochs=3).state == only(tmp_path, steps=600).state == "finished"


def test_lightning_in_its_last_epoch_has_time_left(tmp_path):
    log = lightning_fit(tmp_path, range(700))
    run = only(tmp_path, epochs=4)
    assert (run.completed_epochs, run.epochs[-1].complete, run.eta_seconds) == (3, False, 360)
    log.add(2580, 799, {"train_loss": 1, "epoch": 3})  # Its validation is still to come.
    assert only(tmp_path, at=2600, epochs=4).state == "running"
    log.add(2640, 799, {"val_loss": 1, "epoch": 3})
    assert only(tmp_path, at=2650, epochs=4).state == "finished"


def test_a_log_cannot_tell_whether_its_only_epoch_has_ended(tmp_path):
    lightning_fit(tmp_path, range(200))
    assert [only(tmp_path, epochs=total).state for total in (1, 2)] == ["unknown", "stalled"]


def test_lightning_resumed_in_mid_epoch(tmp_path):
    lightning_fit(tmp_path, range(560), validate=False)
    lightning_fit(tmp_path, range(450, 800), began=10 * HOUR, validate=False)
    run = only(tmp_path)
    assert (run.completed_epochs, durations(run)) == (4, approx([600] * 4))


def test_lightning_resumed_at_epoch_one_does_not_count_from_one(tmp_path):
    lightning_fit(tmp_path, range(200, 800))
    assert [one.number for one in only(tmp_path).epochs] == [2, 3, 4]


def test_lightning_epochs_shorter_than_its_logging(tmp_path):
    lightning_fit(tmp_path, range(300), per_epoch=10, validate=False)
    run = only(tmp_path, epochs=40)
    assert (run.completed_epochs, run.eta_seconds) == (30, approx(300))


@pytest.mark.parametrize("same_file", [False, True])
def test_a_lightning_test_is_no_restart_and_no_epoch(tmp_path, same_file):
    log = lightning_fit(tmp_path, range(800))
    for time, step, epoch in [(2700, 400, 1), (2710, 800, 4)]:
        (log if same_file else Log(tmp_path, time)).add(time, step, {"test_acc": 1, "epoch": epoch})
    run = only(tmp_path)
    assert (run.completed_epochs, len(run.epochs), run.latest["test_acc"]) == (4, 4, 1)
    assert run.elapsed_seconds == approx(4 * 660)


@pytest.mark.parametrize("at_start", [False, True])
@pytest.mark.parametrize("counter_step", [lambda epoch, step: step, lambda epoch, step: epoch])
def test_a_loop_that_logs_the_epoch_once(tmp_path, at_start, counter_step):
    log = Log(tmp_path)
    for step in range(40):
        counter = {"epoch": step // 10}
        if at_start and step % 10 == 0:
            log.add(step * 6 + 0.1, counter_step(step // 10, step), counter)
        log.add(step * 6 + 6, step, {"loss": step})
        if not at_start and step % 10 == 9:
            log.add(step * 6 + 6, counter_step(step // 10, step), counter)
    run = only(tmp_path, epochs=6)
    assert [one.metrics["loss"] for one in run.epochs] == [9, 19, 29, 39]
    assert (run.completed_epochs, run.eta_seconds) == (4, approx(120, rel=0.05))


def test_a_hugging_face_run(tmp_path):
    log = Log(tmp_path)
    for step in range(30, 250, 30):
        log.add(2 * step, step, {"train/loss": 1 / step, "train/epoch": step / 100})
    for total in ({"epochs": 3}, {"steps": 300}):
        run = only(tmp_path, **total)
        assert (run.state, run.completed_epochs, run.eta_seconds) == ("stalled", 2, approx(120))
    assert durations(run) == approx([200, 200, 80], rel=1e-5)
    log.add(600, 299, {"train/train_runtime": 600, "train/train_loss": 1, "train/epoch": 2.99})
    assert (only(tmp_path).state, only(tmp_path).completed_epochs) == ("finished", 3)
    assert only(tmp_path, epochs=9).state == "stopped early"


def test_an_estimator_run_goes_by_step(tmp_path):
    log = Log(tmp_path).session_start(0, 1)
    for step in range(1, 1000, 100):
        log.add(step, step, {"loss": 1})
    log.session_start(1000, 1001)  # Too short a break to pass for a pause.
    for step in range(1001, 2000, 100):
        log.add(step + 90, step, {"loss": 0.5})
    Log(tmp_path / "eval", 2100).add(2100, 2000, {"loss": 2})
    run = only(tmp_path, steps=3000)
    assert (run.completed_epochs, run.epochs, run.step) == (None, (), 2000)
    assert (run.latest, run.best["loss"]) == (
        {"loss": 0.5, "eval_loss": 2},
        (0.5, None, 1001, False),
    )
    assert run.eta_seconds == approx(1000, rel=0.1)
    assert only(tmp_path, steps=2000).state == "finished"


def test_steps_redone_within_a_file(tmp_path):
    log = Log(tmp_path)
    for time, step in enumerate([*range(10), *range(5, 8)]):
        log.add(time, step, {"loss": time, "other": time})
    curve = only(tmp_path).metrics.curve("other")
    assert (list(curve.x), list(curve.values)) == (list(range(8)), [0, 1, 2, 3, 4, 10, 11, 12])


@pytest.mark.parametrize("first", [0, 1])
def test_steps_are_epochs_if_the_user_says_so(tmp_path, first):
    log = Log(tmp_path)
    for epoch in range(4):
        log.add(60 * (epoch + 1), epoch + first, {"train/loss": 1})
    assert only(tmp_path).completed_epochs is None
    run = only(tmp_path, epochs=10)
    assert (run.completed_epochs, run.eta_seconds) == (4, 360)


@pytest.mark.parametrize("bad", [math.nan, math.inf])
def test_a_loss_that_is_not_finite_is_flagged_and_never_the_best(tmp_path, bad):
    keras_fit(tmp_path, range(3), loss=[2, 1, bad].__getitem__)
    run = only(tmp_path)
    assert (run.loss_went_nan, run.best["loss"][:2]) == (True, (1, 2))
    assert not math.isfinite(run.latest["loss"])


@pytest.mark.parametrize(
    ("name", "best"),
    [
        ("val_RMSE", 1),
        ("mean_io_u", 9),
        ("MulticlassF1Score", 9),
        ("mystery", None),
        ("lr-Adam", None),
        ("lr_loss", 1),
        ("loss_scale", None),
        ("grad_norm", None),
        ("pos_acc", 9),
        ("rank_1_accuracy", 9),
    ],
)
def test_which_way_is_better(tmp_path, name, best):
    log = Log(tmp_path)
    for step, value in enumerate([2, 1, 9, 5]):
        log.add(step, step, {name: value})
    assert only(tmp_path).best.get(name, [None])[0] == best


def test_runs_in_a_tree(tmp_path):
    names = ["a [1]*/é 学", "test", "v2", "v10"]
    for name in names:
        keras_fit(tmp_path / name, range(2))
    Log(tmp_path / "graph only")
    assert [run.run for run in summarize(tmp_path)] == names
    assert only(f"{tmp_path}/{names[0]}/").completed_epochs == 2
    assert only(next((tmp_path / "v2" / "train").iterdir())).completed_epochs == 2
    assert summarize(tmp_path / "graph only") == []


def test_an_evaluation_alone(tmp_path):
    Log(tmp_path / "validation").add(5, 40, {"evaluation_loss_vs_iterations": 2})
    run = only(tmp_path, at=5)
    assert (run.run, run.state, run.step, run.latest) == (".", "unknown", 40, {"val_loss": 2})
    keras_fit(tmp_path, range(2), began=HOUR)
    shutil.rmtree(tmp_path / "train")
    assert only(tmp_path).state == "unknown"


def test_bad_arguments(tmp_path):
    with pytest.raises(FileNotFoundError, match="missing"):
        summarize(tmp_path / "missing")
    with pytest.raises(ValueError, match="epochs"):
        summarize(tmp_path, epochs=0)
    with pytest.raises(TypeError, match="steps"):
        summarize(tmp_path, steps="5")
