import logging
import os
import re
import subprocess
import sys
import threading

import pytest
from tqdm import tqdm

from tensorflow_progress import Monitor, init_logger
from tensorflow_progress.reporters.bar.choice import bar_reporters
from tensorflow_progress.reporters.bar.line import BarLine
from tensorflow_progress.reporters.bar.style import BarStyle, formatted
from tensorflow_progress.reporters.bar.terminal import TerminalView
from tests.support.terminal import Terminal

TEN_METRICS = {f"metric_{index}": index / 10 for index in range(9)} | {"loss": 0.5}


def train(clock, at_step=lambda: None, metrics=None, epochs=3):
    """Epochs of 10 steps and 4 of validation. `at_step` runs after step 5 of the second."""
    with Monitor(epochs, clock=clock) as monitor:
        for epoch in monitor.epochs():
            for batch in monitor.iterate(range(10)):
                clock.advance(6)
                monitor.step(metrics or {"loss": 0.5})
                if (epoch, batch) == (1, 4):
                    at_step()
            for _ in monitor.validate(range(4)):
                clock.advance(3)
                monitor.step(loss=0.75)


SCREENS = {
    40: """\
Epoch  Steps    Time    loss  val_loss
  1/3  10/10  1m 12s  0.5000    0.7500*
Epoch 2/3  5/10 |██  | loss: 0.5000
50% |██  | 1/3 ETA 1m 54s, ends 12:03
Best val_loss 0.7500 at epoch 1

Epoch  Steps    Time    loss  val_loss
  1/3  10/10  1m 12s  0.5000    0.7500*
  2/3  10/10  1m 12s  0.5000    0.7500
  3/3  10/10  1m 12s  0.5000    0.7500
Best epoch 1  loss: 0.5000
  val_loss: 0.7500
100% |████| 3/3 finished in 3m 36s
""",
    80: """\
Epoch  Steps    Time    loss  val_loss
  1/3  10/10  1m 12s  0.5000    0.7500*
Epoch 2/3   5/10 |█████▌     | ETA 30s    loss: 0.5000
Training     50% |█████▌     | 1/3 ETA 1m 54s, ends 12:03, 1m 12s/epoch
Best val_loss 0.7500 at epoch 1

Epoch  Steps    Time    loss  val_loss
  1/3  10/10  1m 12s  0.5000    0.7500*
  2/3  10/10  1m 12s  0.5000    0.7500
  3/3  10/10  1m 12s  0.5000    0.7500
Best epoch 1  loss: 0.5000 - val_loss: 0.7500
Training    100% |███████████| 3/3 finished in 3m 36s, 1m 12s/epoch
""",
}


@pytest.mark.parametrize("columns", SCREENS)
def test_the_screen_in_mid_run_and_at_the_end(clock, columns):
    with Terminal(columns) as terminal:
        during = []
        train(clock, lambda: during.append(terminal.text))
    assert f"{during[0]}\n\n{terminal.text}\n" == SCREENS[columns]


@pytest.mark.parametrize("columns", [10, 25, 40, 59, 60, 80, 200])
def test_ten_metrics_take_one_live_line_and_the_closing_lines_have_them_all(clock, columns):
    def look():
        assert terminal.lines[-3].startswith("Epoch 2/3"[: columns - 1])

    with Terminal(columns) as terminal:
        train(clock, look, TEN_METRICS)
    text = "".join(terminal.text.split())
    assert all(f"{name}:" in text for name in [*TEN_METRICS, "val_loss"])


def test_printed_lines_stand_whole_above_the_bar(clock):
    def talk():
        print("one", end="")
        clock.advance(1)
        print(" line")
        logger.warning("logged")
        plain.warning("standard")
        print("on stderr", file=sys.stderr)
        assert terminal.lines[-3].startswith("Epoch 2/3")

    with Terminal() as terminal:
        logger, plain = init_logger("terminal test"), logging.Logger("plain")
        plain.addHandler(logging.StreamHandler())
        train(clock, talk)
    one, logged, standard, error, header = terminal.lines[2:7]
    assert (one, standard, error) == ("one line", "standard", "on stderr")
    assert logged.endswith(" WARNING logged") and header == terminal.lines[0]
    assert len(terminal.lines) == 11


def test_scrolling_leaves_each_epoch_once_and_a_header_on_each_screenful(clock):
    with Terminal(rows=16) as terminal:
        train(clock, epochs=25)
    rows = [f"{epoch}/25" for epoch in range(1, 26)]
    assert [line.split()[0] for line in terminal.lines] == [
        *("Epoch", *rows[:10], "Epoch", *rows[10:20], "Epoch", *rows[20:], "Best", "Training")
    ]


@pytest.mark.parametrize("columns", [45, 150])
def test_a_resize_leaves_no_ghost(clock, columns):
    with Terminal(90) as terminal:
        train(clock, lambda: terminal.resize(columns))
    assert terminal.text.count("2/3") == 1 and "ETA" not in terminal.text


def test_an_ascii_terminal(clock):
    with Terminal(encoding="ascii") as terminal:
        train(clock, metrics={"précision": 1.0})
    assert r"pr\xe9cision: 1.0000" in terminal.text and "|###########|" in terminal.text


def test_names_cannot_act_on_the_terminal(clock):
    with Terminal(200) as terminal:
        train(clock, metrics={"\x1b]0;title\a": "\x1b[2J", "損失": 1.0})
    assert b"\x1b]" not in terminal.received and b"\x1b[2J" not in terminal.received
    assert r"\x1b]0;title\x07: \x1b[2J" in terminal.text and "損失: 1.0000" in terminal.text


def test_validation_has_a_bar_and_the_clock_moves_while_compiling(clock):
    with Terminal() as terminal, Monitor(2, 10, clock=clock) as monitor:
        next(monitor.epochs())
        next(monitor.iterate(range(10)))
        clock.advance(95)
        monitor._engine.poll()  # What the thread does, given the real clock.
        assert "starting, 1m 35s" in terminal.lines[0]
        monitor.step(loss=1.0)
        for batch in monitor.validate(range(4)):
            clock.advance(3)
            monitor.step(loss=0.75)
            if batch == 1:
                assert terminal.lines[1] == "Validation   2/4 |█████▌     | ETA 6.0s   loss: 0.7500"


def test_a_loop_that_only_reports_its_steps_shows_a_clock_until_the_first(clock):
    with Terminal() as terminal, Monitor(steps=1, clock=clock) as monitor:
        clock.advance(95)
        monitor._engine.poll()
        assert terminal.lines == ["Starting, 1m 35s"]
        monitor.step(loss=1.0)
    assert "Starting" not in terminal.text and "1/1 finished in 1m 35s" in terminal.text


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_worker_prints_without_drawing(clock):
    def fork():
        if not (pid := os.fork()):
            print("from the worker", flush=True)
            os._exit(0)
        os.waitpid(pid, 0)

    with Terminal() as terminal:
        train(clock, fork)
    assert terminal.lines[2] == "from the worker" and "ETA" not in terminal.text


@pytest.mark.parametrize("rows", [8, 100])
def test_a_program_that_is_run_prints_whole_lines(clock, rows):
    def run():
        subprocess.run(["printf", r"a\nb\nc\n"], stdout=sys.stdout, timeout=60)

    with Terminal(rows=rows) as terminal:
        train(clock, run)
    assert terminal.lines[2:6] == ["a", "b", "c", terminal.lines[0]] and len(terminal.lines) == 10


def test_a_child_in_the_background_prints_whole_lines_above_the_bar(clock):
    def let_it_print():
        child.communicate("".join(f"{line}\n" for line in range(30)), timeout=60)
        assert terminal.lines[-4] == "29" and terminal.lines[-3].startswith("Epoch 2/3   5/10")

    with Terminal(rows=12) as terminal:
        child = subprocess.Popen("cat", stdin=subprocess.PIPE, stdout=sys.stdout, text=True)
        train(clock, let_it_print)
        print("after\n" * 12, end="last")
    assert terminal.lines[2:32] == list(map(str, range(30))) and "ETA" not in terminal.text
    assert terminal.screen.display[-1].startswith("last")  # The whole screen scrolls again.


@pytest.mark.parametrize(("asked", "drawn"), [(2, 2), (5, 4), (10, 4), (50, 20)])
def test_a_high_rate_of_redraws_is_cut(asked, drawn):
    with Terminal():
        [bar] = bar_reporters(BarStyle(update_per_second=asked))
    assert bar.every == (pytest.approx(1 / drawn), "seconds")


@pytest.mark.parametrize("no_color", ["", "1"])
def test_colour_marks_an_improvement_unless_it_is_unwanted(clock, monkeypatch, no_color):
    monkeypatch.setenv("NO_COLOR", no_color)
    with Terminal() as terminal:
        train(clock)
    assert bool(re.search(rb"\x1b\[[0-9;]*m", terminal.received)) != bool(no_color)
    assert (b"\x1b[32m0.7500*" in terminal.received) != bool(no_color)


def test_a_shell_escape_in_a_notebook_gets_one_live_line_and_no_escape_codes(clock, monkeypatch):
    def talk():
        assert terminal.lines[2] == "Epoch 2/3   5/10 |█████▌     | ETA 1m 54s  loss: 0.5000"
        print("note")

    monkeypatch.setenv("GIT_PAGER", "cat")
    with Terminal(term="xterm-color") as terminal:
        train(clock, talk)
    assert b"\x1b" not in terminal.received and terminal.received.count(b"\n") == 8
    assert terminal.lines[2] == "note" and "ETA" not in terminal.text


def test_lines_from_c_code_stay_whole_during_the_first_step(clock):
    logged = ["I0000 service.cc:148] XLA service initialized", "Devices:", "GPU 0", "compiled"]
    with Terminal() as terminal, Monitor(1, 1, clock=clock) as monitor:
        for _ in monitor.epochs():
            for _ in monitor.iterate(range(1)):
                assert "starting" in terminal.text
                print()
                os.write(sys.stderr.fileno(), "".join(f"{line}\n" for line in logged).encode())
                monitor.step(loss=1.0)
    assert terminal.lines[:4] == logged


def test_the_streams_are_left_as_they_were(clock):
    with Terminal():
        before = dict(vars(sys.stdout)), dict(vars(sys.stderr))
        train(clock)
        assert (vars(sys.stdout), vars(sys.stderr)) == before


def test_threads_print_and_log_whole_lines_while_the_bar_is_drawn():
    def talk(name, emit):
        for index in range(300):
            emit(f"{name} {index} a\n{name} {index} b\n")

    with Terminal(rows=10) as terminal:
        logger = logging.Logger("threads")
        logger.addHandler(logging.StreamHandler())
        emitters = {"out": lambda text: print(text, end=""), "log": logger.warning}
        threads = [threading.Thread(target=talk, args=item) for item in emitters.items()]
        view = TerminalView(sys.stderr)
        for thread in threads:
            thread.start()
        kept = 0
        while any(thread.is_alive() for thread in threads) and kept < 2000:
            view.show([BarLine(f"live {kept} " + "x" * 50), BarLine("y" * 60)])
            view.keep([BarLine(f"kept {kept}")])
            kept += 1
        for thread in threads:
            thread.join(60)
        view.close()
    expected = [f"{name} {i} {part}" for name in emitters for i in range(300) for part in "ab"]
    assert sorted(terminal.lines) == sorted(expected + [f"kept {i}" for i in range(kept)])


def test_a_print_does_not_wait_for_a_frame_that_is_stuck():
    stuck, release = threading.Event(), threading.Event()
    with Terminal() as terminal:
        sys.stderr.write = lambda text: (stuck.set(), release.wait(60))
        view = TerminalView(sys.stderr)
        drawing = threading.Thread(target=view.show, args=([BarLine("live")],))
        drawing.start()
        assert stuck.wait(60)
        print("done\r")
        assert drawing.is_alive() and terminal.lines[0] == "done"
        release.set()
        drawing.join(60)
        view.close()


def test_every_field_of_tqdm_is_accepted(monkeypatch):
    monkeypatch.setenv("COLUMNS", "90")
    monkeypatch.setenv("LINES", "30")
    documented = tqdm.__doc__.split("Possible vars:")[1].split(".")[0]
    names = [*documented.replace(",", " ").split(), "colour"]
    BarStyle(epoch_bar_format=" ".join(f"{{{name}}}" for name in names))
    assert formatted("{ncols:d}x{nrows:d}", "", 1, 2, 1.0, 1.0, 1.0, "steps").left == "90x30"
