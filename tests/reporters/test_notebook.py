import json
import re
import sys

import pytest

from tests.support.notebook import run_in_console, run_notebook, shown_text

SETUP = """
import sys; sys.modules["ipywidgets"] = None
from IPython.display import clear_output
from tensorflow_progress import Monitor

def train(epochs, after_epoch=lambda: None, name="accuracy", real_clock=False):
    now = [1.8e9]
    with Monitor(epochs, **({} if real_clock else {"clock": lambda: now[0]})) as monitor:
        for epoch in monitor.epochs():
            for batch in monitor.iterate(range(2)):
                now[0] += 0.01
                monitor.step({"loss": 1 / (epoch + 1), name: 0.5})
            for batch in monitor.validate(range(1)):
                monitor.step({"loss": 1.0 + abs(epoch - 1), name: 0.25})
            after_epoch()
"""
BY_STEPS = """
with Monitor(steps=4) as monitor:
    for step in monitor.iterate(range(4)):
        monitor.step(loss=1 / (step + 1))
        for batch in monitor.validate(range(1)) if step % 2 else ():
            monitor.step(loss=0.75)
"""
CELLS = {
    "long": "train(1000)",
    "names": "train(2, name='<img src=x onerror=alert(1)>\"$a$')",
    "cleared": "train(3, lambda: (clear_output(wait=True), print('plot')), real_clock=True)",
    "threads": "train(2, real_clock=True)",
    "steps": BY_STEPS,
    "shell": f"open('train.py', 'w').write({SETUP + 'train(3)'!r})\n!{sys.executable} train.py",
    "after": "assert 'clear_output' not in vars(get_ipython().display_pub)",
}


@pytest.fixture(scope="module")
def cells(tmp_path_factory):
    setup = f"{SETUP}\nimport os; os.chdir({str(tmp_path_factory.mktemp('cells'))!r})"
    return dict(zip(CELLS, run_notebook(setup, *CELLS.values()).cells[1:], strict=True))


def test_1000_epochs_are_all_there_in_under_300_kb(cells):
    cell = cells["long"]
    page, lines = shown_text(cell, "text/html"), shown_text(cell).splitlines()
    assert re.findall(r"<tr><td>(\d+)", page) == [str(epoch) for epoch in range(1, 1001)]
    assert page.count("<svg") == 2 and page.count("r='5'") == 1 and "988 earlier" in page
    assert lines[0].startswith("Best epoch 2  loss: 0.5000 - val_loss: 1.0000")
    assert "1000/1000 finished in 20s" in lines[1] and len(lines) == 1003
    assert len(json.dumps(cell)) < 300_000 and len(cell.outputs) == 4


def test_names_stay_text(cells):
    page = shown_text(cells["names"], "text/html")
    assert "&lt;img src=x onerror=alert(1)&gt;&quot;<span>$</span>" in page
    assert "<img src=x" not in page and "$a$" not in page


def test_the_display_comes_back_after_clear_output(cells):
    page = shown_text(cells["cleared"], "text/html")
    assert page.count("<tr><td>") == 3 and page.count("3/3 finished") == 1 and "<svg" in page


def test_output_from_another_thread_is_in_its_own_cell(cells):
    assert "2/2 finished" in shown_text(cells["threads"]) and not cells["after"].outputs


def test_a_run_with_no_epochs_has_its_validations_and_curves_by_step(cells):
    page = shown_text(cells["steps"], "text/html")
    assert "Validation at step 4  val_loss: 0.7500" in page and ">step</text>" in page


def test_a_script_that_is_run_with_an_exclamation_mark(cells):
    text = "".join(output.text for output in cells["shell"].outputs)
    assert "\x1b" not in text and text.count("\n") == 7 and "3/3 finished" in text


def test_a_front_end_that_ignores_updates_gets_each_epoch():
    messages = run_in_console(f"{SETUP}\ntrain(3)")
    text = "".join(one["content"]["text"] for one in messages if one["msg_type"] == "stream")
    lines = [line.rpartition("\r")[2].split()[0] for line in text.split("\n")[:-1]]
    assert lines == ["Epoch", "1/3", "2/3", "3/3", "Best", "val_accuracy:", "Training"]
    displayed = [one["content"]["data"] for one in messages if one["msg_type"] == "display_data"]
    assert not any(data["text/plain"] for data in displayed)
