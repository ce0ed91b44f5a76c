"""`watch --runs`: the time left in a whole sweep."""

import pytest

from tensorflow_progress import summarize
from tensorflow_progress.cli.watch import fitted
from tensorflow_progress.runs.sweep import assess_sweep
from tests.support.command_line import output, run
from tests.support.run_logs import T0, keras_fit, own_fit


def sweep_at(folder, now, total, workers=1, stop=6, pause=20):
    """Trials that plan 6 epochs of 100 s and do `stop` of them. Returns when the last ends."""
    for trial in range(total):
        began = trial // workers * (100 * stop + pause) + trial % workers * 7.5
        if began <= now:
            until = min((now - began) // 10 / 10, stop)
            outcome = None if until < stop else "finished" if stop == 6 else "stopped"
            own_fit(folder / f"trial{trial}", until, began=began, outcome=outcome, pid=trial)
    return began + 100 * stop


@pytest.mark.parametrize(
    ("now", "workers", "stop"),
    [(1500, 1, 6), (1230, 1, 6), (900, 3, 6), (900, 4, 6), (750, 1, 3), (750, 2, 3), (4400, 1, 6)],
)
def test_the_time_left_in_turn_side_by_side_and_with_early_stops(tmp_path, now, workers, stop):
    end = sweep_at(tmp_path, now, 8, workers, stop)
    sweep = assess_sweep(summarize(tmp_path, now=T0 + now), 8, T0 + now)
    assert sweep.workers == workers
    assert sweep.eta_seconds == pytest.approx(end - now, abs=10)


def test_the_first_trial_gives_an_estimate_of_any_number(tmp_path):
    sweep_at(tmp_path, 150, 1)
    runs = summarize(tmp_path, now=T0 + 150)
    for total in (1, 24, 10**12):
        assert assess_sweep(runs, total, T0 + 150).eta_seconds == pytest.approx(600 * total - 150)


def test_a_log_that_records_no_end_is_over_once_the_next_has_begun(tmp_path):
    for trial, epochs in enumerate([4, 4, 1]):
        keras_fit(tmp_path / str(trial), range(epochs), began=trial * 42, each=10)
    sweep = assess_sweep(summarize(tmp_path, now=T0 + 95), 5, T0 + 95)
    assert sweep == (2, 5, 1, pytest.approx(29 + 2 * 42, abs=1))


@pytest.mark.parametrize("one_folder", [False, True])
def test_it_waits_between_trials_and_ends_after_the_last(tmp_path, one_folder):
    def start(trial):
        folder = tmp_path / ("" if one_folder else str(trial))
        own_fit(folder, 1, total=1, began=200 * trial, outcome="finished")

    def on_sleep(time):
        times.append(time)
        if time % 200 == 100:
            start(int(time // 200))

    times = []
    start(0)
    text = output("watch", tmp_path, "--runs", 3, "--interval", 50, at=100, on_sleep=on_sleep)
    assert times[-1] == 500
    assert [line for line in text.splitlines() if line.startswith("Sweep")] == [
        "Sweep: 1/3 runs done, 3m 20s left, ends 22:18",
        "Sweep: 2/3 runs done, 3m 20s left, ends 22:21",
        "Sweep: 3/3 runs done",
    ]


def test_a_trial_that_was_killed_and_began_again_counts_once(tmp_path):
    own_fit(tmp_path, 0.5)
    own_fit(tmp_path, 6, began=100, outcome="finished", pid=2)
    result = run("watch", tmp_path, "--runs", 2, "--interval", 60, at=800)
    assert result.exit_code == 0
    assert "only 1 of 2 runs have begun, and nothing was written for 10m 00s" in result.stderr


@pytest.mark.parametrize("width", [60, 80, 160])
def test_with_more_runs_than_rows_each_keeps_its_validation_metric(tmp_path, width):
    sweep_at(tmp_path, 24 * 620 - 300, 24)
    now = T0 + 24 * 620 - 300
    lines = fitted(summarize(tmp_path, now=now), now, width, 20, [])
    assert len(lines) == 20
    assert all("val_loss" in line for line in lines[1:-1])
    assert "and 6 more" in lines[-1]
