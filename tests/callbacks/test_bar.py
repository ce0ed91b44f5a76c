"""The interface of TensorFlow Addons' bar, and where the bar can be drawn."""

import inspect
import threading

import pytest
from typeguard import TypeCheckError

from tensorflow_progress import TQDMProgressBar
from tests.support.models import fit, tiny_model
from tests.support.notebook import run_notebook, shown_text
from tests.support.terminal import Terminal


def drive(bar, clock, epochs=2):
    """Calls the hooks by hand, with no model."""
    bar.set_params({"epochs": epochs, "steps": 4, "verbose": 0})
    bar.on_train_begin()
    for epoch in range(epochs):
        bar.on_epoch_begin(epoch)
        for batch in range(4):
            clock.advance(1)
            bar.on_train_batch_end(batch, {"loss": 0.5, "size": 32})
        bar.on_epoch_end(epoch, {"loss": 0.5, "acc": 1.0})
    bar.on_train_end()


def test_the_arguments_of_addons_come_first_and_in_order():
    assert list(inspect.signature(TQDMProgressBar).parameters)[:9] == [
        *("metrics_separator", "overall_bar_format", "epoch_bar_format", "metrics_format"),
        *("update_per_second", "leave_epoch_progress", "leave_overall_progress"),
        *("show_epoch_progress", "show_overall_progress"),
    ]


def test_format_metrics():
    logs = {"batch": 3, "size": 32, "loss": 3.0, "hits": [2, 4], "stage": "a"}
    assert TQDMProgressBar(", ").format_metrics(logs, factor=2) == (
        "loss: 1.5000, hits: [1.0000, 2.0000], stage: a"
    )


def test_custom_formats_apply_off_a_terminal_too(keras_clock, capsys):
    bar = TQDMProgressBar(
        ";",
        "all {n_fmt}/{total_fmt} {remaining} {rate_fmt}",
        "{n}/{total}{bar}{desc}",
        "{name}={value:.1f}",
        leave_epoch_progress=False,
        leave_overall_progress=False,
    )
    drive(bar, keras_clock)
    assert capsys.readouterr().err.splitlines()[-4:] == [
        *(
            "Epoch 2/2",
            "4/4██████████loss=0.5;acc=1.0",
            "Best epoch 1  loss=0.5;acc=1.0",
            "all 2/2 00:00  4.00s/epochs",
        )
    ]


@pytest.mark.parametrize(
    ("option", "left"),
    [
        ("leave_epoch_progress", ["Last", "Best", "Training"]),
        ("show_epoch_progress", ["Last", "Best", "Training"]),
        ("leave_overall_progress", ["Epoch", "1/2", "2/2"]),
        ("show_overall_progress", ["Epoch", "1/2", "2/2"]),
    ],
)
def test_what_stays_on_the_screen(keras_clock, option, left):
    with Terminal() as terminal:
        drive(TQDMProgressBar(**{option: False}), keras_clock)
    assert [line.split()[0] for line in terminal.lines] == left


@pytest.mark.parametrize(
    "option",
    [
        {"metrics_separator": ", "},
        {"metrics_format": "{name}: {value:.2f}"},
        {"overall_bar_format": "{l_bar}{bar}"},
        {"epoch_bar_format": "{n}{bar}{desc}"},
    ],
)
def test_a_format_of_addons_keeps_its_lines(keras_clock, option):
    with Terminal() as terminal:
        drive(TQDMProgressBar(**option), keras_clock)
    assert terminal.text.count("acc: 1.0") == 3 and "Epoch 2/2" in terminal.text


def test_chosen_metrics_keep_their_order(keras_clock):
    with Terminal() as terminal:
        drive(TQDMProgressBar(metrics=["acc", "loss"]), keras_clock)
    assert terminal.lines[0].split() == ["Epoch", "Steps", "Time", "acc", "loss"]


def test_a_label_names_the_run(keras_clock, capsys):
    drive(bar := TQDMProgressBar(desc="fold\n3"), keras_clock)
    assert all(line.startswith(r"fold\n3: ") for line in capsys.readouterr().err.splitlines())
    with Terminal() as terminal:
        drive(bar, keras_clock)
    assert terminal.lines[0] == r"fold\n3" and terminal.lines[-1].startswith(r"fold\n3     100%")


def test_redraws_are_limited(keras_clock):
    with Terminal() as terminal:
        drive(TQDMProgressBar(update_per_second=0.25, leave_epoch_progress=False), keras_clock, 5)
    assert terminal.received.count(b"Epoch") == 1 + 20 // 4


def test_a_subclass_may_word_the_metrics(keras_clock, capsys):
    class Shouting(TQDMProgressBar):
        def format_metrics(self, logs=None, factor=1):
            return super().format_metrics(logs, factor).upper()

    drive(Shouting(metrics=["acc"]), keras_clock)
    assert "4.0s  ACC: 1.0000\n" in capsys.readouterr().err


def test_a_subclass_with_the_batch_hooks_of_addons_is_called_in_step_with_the_loop():
    calls = []

    class Noting(TQDMProgressBar):
        def on_batch_begin(self, batch, logs=None):
            calls.append(batch)

        def on_batch_end(self, batch, logs=None):
            super().on_batch_end(batch, {**logs, "note": 1})
            calls.append((threading.current_thread(), self.progress.metrics["note"]))

    fit(tiny_model(), [Noting()], steps=2)
    ended = threading.current_thread(), 1
    assert calls == [0, ended, 1, ended]


def test_a_display_that_fails_is_said_once_and_training_goes_on(capsys):
    class Broken(TQDMProgressBar):
        def format_metrics(self, logs=None, factor=1):
            raise OSError("no ink")

    assert len(fit(tiny_model(), [Broken()], epochs=3).epoch) == 3
    assert capsys.readouterr().err.count("the progress bar failed; the run goes on. OSError") == 1


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"update_per_second": "10"}, TypeCheckError, "update_per_second"),
        ({"update_per_second": 0}, ValueError, "positive"),
        ({"leave_epoch_progress": "no"}, TypeCheckError, "leave_epoch_progress"),
        ({"epoch_bar_format": "{speed}"}, ValueError, "not a field"),
        ({"overall_bar_format": "{desc.__class__}"}, ValueError, "attribute"),
        ({"overall_bar_format": "{bar:99999}"}, ValueError, "width"),
        ({"epoch_bar_format": "{desc:.2f}"}, ValueError, "format code"),
        ({"metrics_format": "{0}"}, ValueError, "not a field"),
    ],
)
def test_bad_arguments(options, error, message):
    with pytest.raises(error, match=message):
        TQDMProgressBar(**options)


def test_a_fit_in_a_notebook_after_one_that_was_interrupted(pytestconfig):
    notebook = run_notebook(
        f"import sys; sys.path.insert(0, {str(pytestconfig.rootpath)!r})\n"
        "from tensorflow_progress import TQDMProgressBar\n"
        "from tests.support.models import arrays, fit, hooks, tiny_model\n"
        "model, bar = tiny_model(), TQDMProgressBar()",
        "try:\n"
        "    fit(model, [bar, hooks(on_epoch_end=lambda *_: 1 / 0)], epochs=3)\n"
        "except ZeroDivisionError:\n"
        "    pass",
        "fit(model, [bar], epochs=3);",
        "model.evaluate(*arrays(), batch_size=4, callbacks=[bar]);",
    )
    lines = shown_text(notebook.cells[2]).splitlines()
    assert [line.split()[0] for line in lines] == ["Best", "Training", "Epoch", "1", "2", "3"]
    assert "3/3 finished" in lines[1] and len(notebook.cells[2].outputs) == 4
    assert "Evaluating 10/10 finished in" in shown_text(notebook.cells[3], "text/html")
    assert "1/3 failed" in shown_text(notebook.cells[1])
