"""The habits of the command as a whole."""

import contextlib
import os
import pty
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import fsspec
import pyte
import pytest

from tensorflow_progress import __version__
from tensorflow_progress.cli import main, program
from tests.support.command_line import error, output, run
from tests.support.processes import running
from tests.support.run_logs import T0, keras_fit, own_fit

COMMAND = [sys.executable, "-m", "tensorflow_progress"]


def test_help_has_examples_and_the_version_is_told():
    for args in [[], *([name, "--help"] for name in main.commands)]:
        assert "Examples:\n    tensorflow-progress " in output(*args)
    assert __version__ in output("--version")


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["status", "no such\nfolder"], r"no such\nfolder"),
        (["status", ".", "--epochs", "0"], "--epochs"),
        (["status"], "LOGDIR"),
        (["stats"], "stats"),
        (["summary", __file__], "no TensorBoard events"),
    ],
)
def test_an_error_is_one_line(args, cause):
    assert cause in error(*args)


@pytest.mark.parametrize("command", ["status", "summary", "watch", "export"])
def test_a_url_gives_what_its_folder_does_from_any_thread(tmp_path, command):
    own_fit(tmp_path / "logs", until=2, total=2, outcome="finished")
    fsspec.filesystem("memory").put(str(tmp_path / "logs"), f"{tmp_path}/logs", recursive=True)
    with ThreadPoolExecutor() as pool:
        remote = pool.submit(output, command, f"memory://{tmp_path}/logs").result()
    assert remote == output(command, tmp_path / "logs")


def test_damage_is_one_line_and_the_rest_is_shown(tmp_path):
    file = keras_fit(tmp_path, range(3)).path
    data = bytearray(file.read_bytes())
    data[70] ^= 1
    file.write_bytes(data)
    result = run("status", tmp_path)
    (line,) = result.stderr.splitlines()
    assert line.startswith("Warning: ") and "damaged" in line
    assert (result.exit_code, "3 epochs" in result.stdout) == (0, True)


def test_a_long_read_shows_progress_on_a_terminal(capsys, monkeypatch):
    monkeypatch.setattr(program, "_QUIET_SECONDS", -1)
    for terminal in (False, True):
        monkeypatch.setattr(sys.stderr, "isatty", lambda terminal=terminal: terminal)
        with program.reading() as progress:
            progress(50, 100)
        assert ("Reading:  50%" in capsys.readouterr().err) == terminal


@pytest.mark.parametrize("command", ["status", "export", "watch"])
def test_a_closed_pipe_ends_it_quietly(tmp_path, command):
    keras_fit(tmp_path, range(3))
    reading, writing = os.pipe()
    os.close(reading)
    result = subprocess.run([*COMMAND, command, tmp_path], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (result.returncode, result.stderr) == (0, b"")


def test_a_pipe_gets_plain_text_in_its_own_encoding_and_no_framework_is_loaded(tmp_path):
    keras_fit(tmp_path / "学", range(3))
    environment = os.environ | {"PYTHONIOENCODING": "latin-1", "PYTHONPROFILEIMPORTTIME": "1"}
    result = subprocess.run([*COMMAND, "status", tmp_path], capture_output=True, env=environment)
    assert b"\\u5b66" in result.stdout and b"#,_" in result.stdout and b"\x1b" not in result.stdout
    loaded = {line.split()[-1] for line in result.stderr.decode().splitlines()}
    assert "numpy" in loaded
    assert not loaded & {"tensorflow", "keras", "matplotlib", "pandas"}


def on_a_terminal(args, interrupt_at=None, interrupt=signal.SIGINT, **environment):
    """The exit code, and all that the command wrote to a terminal of 80 columns."""
    ours, theirs = pty.openpty()
    settings = {"TERM": "xterm", "COLUMNS": "80", "LINES": "24", "NO_COLOR": ""}
    environment = os.environ | settings | environment
    with running([*COMMAND, *args], stdout=theirs, stderr=theirs, env=environment) as child:
        os.close(theirs)
        written = b""
        with contextlib.suppress(OSError):
            while piece := os.read(ours, 65536):
                written += piece
                if interrupt_at and interrupt_at in written:
                    interrupt_at = child.send_signal(interrupt)
    os.close(ours)
    return child.returncode, written


@pytest.mark.parametrize("no_color", ["", "1"])
def test_colour_on_a_terminal_unless_refused(tmp_path, no_color):
    own_fit(tmp_path, until=6, outcome="finished")
    code, written = on_a_terminal(["status", tmp_path], NO_COLOR=no_color)
    assert (code, b"finished" in written, b"\x1b" in written) == (0, True, not no_color)


@pytest.mark.parametrize("interrupt", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_the_terminal_with_the_last_table(tmp_path, interrupt):
    own_fit(tmp_path / "[red]a", until=2, began=time.time() - T0 - 200)
    code, written = on_a_terminal(["watch", tmp_path], b"running", interrupt, PYTHONUTF8="1")
    screen = pyte.Screen(80, 24)
    live, _, after = written.rpartition(b"\x1b[?1049l")
    assert "█" in live.decode()
    pyte.ByteStream(screen).feed(after)
    assert (code, screen.display[1].split()[:3]) == (128 + interrupt, ["[red]a", "running", "2/6"])
    assert b"\x1b[?25h" in written and b"Traceback" not in written
