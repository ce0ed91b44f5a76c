import math

from hypothesis import given, settings
from hypothesis import strategies as st

from tensorflow_progress.core.best import best_after
from tensorflow_progress.core.progress import Plan, Progress
from tensorflow_progress.reporters.bar import BarStyle
from tensorflow_progress.reporters.bar.line import columns
from tensorflow_progress.reporters.bar.results import epoch_row
from tensorflow_progress.reporters.bar.table import EpochTable


def printed(epochs, width=79, watched=None):
    table, best, lines = EpochTable(), None, []
    for epoch, metrics in enumerate(epochs):
        best = best_after(best, epoch, metrics, {}, watched)
        done = {"epoch": epoch, "step": 1875, "steps": 1875, "epoch_elapsed": 65.0}
        at = Progress(Plan(epochs=50), metrics=metrics, best=best, **done)
        lines += table.lines(epoch_row(at, BarStyle()), at, width, 100, False)
    return [line.render(None) for line in lines]


def usual(loss, rate=1e-3):
    return {
        "accuracy": 0.5,
        "learning_rate": rate,
        "loss": 1.0,
        "val_accuracy": 1.0,
        "val_loss": loss,
    }


def test_a_usual_model_fits_80_columns_and_the_rate_appears_when_it_changes():
    assert printed([usual(0.5), usual(0.6), usual(0.4, 2e-4), usual(math.nan, 2e-4)]) == [
        "Epoch      Steps    Time    loss  val_loss  accuracy  val_accuracy",
        " 1/50  1875/1875  1m 05s  1.0000    0.5000*   0.5000        1.0000",
        " 2/50  1875/1875  1m 05s  1.0000    0.6000    0.5000        1.0000",
        "Epoch      Steps    Time    loss  val_loss  accuracy  val_accuracy        lr",
        " 3/50  1875/1875  1m 05s  1.0000    0.4000*   0.5000        1.0000  2.00e-04",
        " 4/50  1875/1875  1m 05s  1.0000       nan    0.5000        1.0000  2.00e-04",
    ]


def test_counts_are_integers_and_twins_share_a_notation():
    epochs = [
        {"loss": 2e-4, "val_loss": 0.5, "true_positives": n, "seen": 64.0} for n in (0.0, 9.0)
    ]
    assert [line.split()[3:] for line in printed(epochs, 100)] == [
        ["loss", "val_loss", "true_positives", "seen"],
        ["05s", "2.000e-04", "5.000e-01*", "0", "64"],
        ["05s", "2.000e-04", "5.000e-01", "9", "64"],
    ]


def test_a_new_notation_gets_a_new_header_and_lasts():
    lines = printed([{"loss": loss} for loss in (0.5, 1e-5, 0.5)])
    assert [line.split()[-1] for line in lines] == [
        *("loss", "0.5000*", "loss", "1.000e-05*", "5.000e-01")
    ]


def test_long_names_are_shortened_before_a_metric_is_left_out():
    names = ["loss", "sparse_categorical_accuracy", "sparse_top_k_categorical_accuracy"]
    header, _ = printed([{v + name: 0.5 for name in names for v in ("", "val_")}])
    assert header.split() == ["Epoch", "loss", "val_loss", *["spars~accuracy", "val"] * 2]


def test_the_header_counts_what_is_left_out_and_the_watched_metric_stays():
    names = ["loss", "recall", *(f"f1_class_{index}" for index in range(10))]
    metrics = {v + name: 0.5 for name in names for v in ("", "val_")}
    header, row = printed([metrics], watched="val_f1_class_7")
    assert header == "Epoch    Time    loss  val_loss  f1_class_7     val  recall     val  +18 more"
    assert row == " 1/50  1m 05s  0.5000    0.5000      0.5000  0.5000* 0.5000  0.5000"


def test_no_mark_where_the_direction_is_unknown():
    assert "*" not in "".join(printed([{"d_loss": 0.5, "g_loss": loss} for loss in (0.7, 0.6)]))


NAMES = st.sampled_from(["loss", "val_loss", "acc", "lr", "tp", "損失", "x" * 40, "val_auc"])
VALUES = st.floats() | st.integers(-(10**30), 10**30) | st.none() | st.sampled_from(["a", [7, 0]])


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.dictionaries(NAMES, VALUES), min_size=1, max_size=5), st.integers(79, 200))
def test_each_epoch_is_one_line_that_fits(epochs, width):
    lines = printed(epochs, width)
    rows = [line.split()[0] for line in lines if not line.startswith("Epoch")]
    assert rows == [f"{number + 1}/50" for number in range(len(epochs))]
    assert max(map(columns, lines)) <= width or any(
        isinstance(value, int) and abs(value) > 1e20 for one in epochs for value in one.values()
    )
