"""Exits, signals and forks. Each case is a process of its own."""

import os
import subprocess
import sys

import pytest

from tensorflow_progress import read_scalars
from tests.support.event_files import python

pytestmark = [
    pytest.mark.filterwarnings("error"),
    pytest.mark.skipif(os.name != "posix", reason="needs fork and signals"),
]
#: Nothing is written by the timer, and a process that waited for it would time out.
OPEN = """
import atexit, multiprocessing, signal, threading, time, warnings
warnings.filterwarnings("ignore", ".*multi-threaded")
writer = EventWriter(sys.argv[1], flush_seconds=3600)
writer.add_scalar("x", 0, 0)
def add(step=1): writer.add_scalar("x", 0, step)
"""


def steps_by_file(folder):
    series = read_scalars(folder)["."]["x"]
    steps = iter(series.steps.tolist())
    return [[next(steps) for _ in range(count)] for count in series.file_counts.values()]


@pytest.mark.parametrize(
    ("ending", "status"),
    [
        ("add()", 0),
        ("add(); sys.exit(3)", 3),
        ("add(); 1 / 0", 1),
        ("add(); signal.raise_signal(signal.SIGINT)", -2),
        ("add(); del writer", 0),
        ("atexit.register(add)", 0),
        ("threading.Thread(target=lambda: (threading.main_thread().join(), add())).start()", 0),
        ("add(); signal.signal(15, lambda *_: writer.close()); signal.raise_signal(15)", 0),
    ],
)
def test_a_writer_left_open_loses_nothing_at_exit(tmp_path, ending, status):
    done = python(OPEN + ending, tmp_path)
    assert done.returncode == status
    assert not done.stderr or ending.endswith(("1 / 0", "SIGINT)"))
    assert steps_by_file(tmp_path) == [[0, 1]]


def test_a_busy_daemon_thread_does_not_hold_up_the_exit(tmp_path):
    ending = "threading.Thread(target=lambda: [add() for _ in iter(int, 1)], daemon=True).start()"
    assert python(OPEN + ending, tmp_path).returncode == 0
    assert steps_by_file(tmp_path)[0][0] == 0


def test_a_writer_that_is_used_while_python_tears_down_its_modules(tmp_path):
    ending = "class Last:\n def __del__(self): add(); writer.close()\nlast = Last()"
    assert python(OPEN + ending, tmp_path).stderr == ""
    assert steps_by_file(tmp_path) == [[0, 1]]


#: Local writes hang from here on.
HANG = """
import tempfile
from tensorflow_progress.events.writer import ending, file_sink
tempfile.tempdir = sys.argv[2]
file_sink.FileSink.write = lambda *_: threading.Event().wait()
"""


@pytest.mark.parametrize(
    ("end", "status"),
    [
        ("ending.PATIENCE_SECONDS = 0.1", 0),
        ("signal.raise_signal(15); time.sleep(60)", -15),
        ("threading.Timer(0.1, os.kill, [os.getpid(), 15]).start(); writer.close(60)", -15),
    ],
)
def test_writes_that_hang_hold_up_no_ending_and_their_events_are_saved(tmp_path, end, status):
    others = """
others = [EventWriter(sys.argv[1]) for _ in range(3)]
for step, other in enumerate(others, 1):
    other.add_scalar("x", 0, step)
"""
    done = python(OPEN + HANG + others + end, tmp_path / "logs", tmp_path)
    assert (done.returncode, done.stderr.count("They are saved in")) == (status, 4)
    saved = [run["x"].steps.tolist() for run in read_scalars(tmp_path).values() if "x" in run]
    assert sorted(saved) == [[0], [1], [2], [3]]


def test_a_thread_that_outlives_the_main_one_in_a_child_process(tmp_path):
    script = """
def late(): threading.main_thread().join(); add()
def work(): threading.Thread(target=late).start()
child = multiprocessing.get_context("fork").Process(target=work)
child.start(); child.join()
"""
    assert python(OPEN + script, tmp_path).stderr == ""
    assert steps_by_file(tmp_path) == [[0], [1]]


def test_an_exit_hook_that_runs_after_ours(tmp_path):
    script = "import atexit, sys\natexit.register(lambda: add())\n"
    script += "from tensorflow_progress import EventWriter" + OPEN
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True, timeout=60)
    assert steps_by_file(tmp_path) == [[0, 1]]


@pytest.mark.parametrize(
    ("child", "expected"),
    [
        ("os.wait() if os.fork() else sys.exit()", [[0, 2]]),
        ("os.wait() if os.fork() else sys.exit(writer.close())", [[0, 2]]),
        ("os.wait() if os.fork() else sys.exit(add())", [[0, 2], [1]]),
        ("(p := multiprocessing.get_context('fork').Process(target=add)).start(); p.join()", None),
    ],
)
def test_a_forked_child_repeats_nothing_and_writes_its_own_file(tmp_path, child, expected):
    assert python(f"{OPEN}{child}\nadd(2)", tmp_path).stderr == ""
    assert steps_by_file(tmp_path) == (expected or [[0, 2], [1]])
    assert len(os.listdir(tmp_path)) == len(steps_by_file(tmp_path))


def test_forks_while_other_threads_write(tmp_path):
    script = """
stop = threading.Event()
def work():
    while not stop.is_set():
        writer.add_scalar("busy", 0, 0)
        writer.flush()
threading.Thread(target=work).start()
for step in range(1, 21):
    if not os.fork():
        add(step)
        writer.close()
        os._exit(0)
    os.wait()
stop.set()
"""
    assert python(OPEN + script, tmp_path).stderr == ""
    assert steps_by_file(tmp_path) == [[step] for step in range(21)]


def test_ctrl_c_at_random_moments_tears_and_repeats_nothing(tmp_path):
    script = """
import random
signal.signal(signal.SIGALRM, signal.default_int_handler)
random.seed(0)
step = 0
# Python 3.14 compiles the jump after a loop's last `if` outside the `try` around that loop, so an
# interrupt there would escape it. In a function, the `try` covers the whole call.
def write():
    global step
    while True:
        step += 1
        add(step)
        if step % 7 == 0:
            writer.flush()
for _ in range(300):
    try:
        signal.setitimer(signal.ITIMER_REAL, random.uniform(1e-5, 1e-3))
        write()
    except KeyboardInterrupt:
        pass
writer.close()
"""
    assert python(OPEN + script, tmp_path).stderr == ""
    (steps,) = steps_by_file(tmp_path)
    assert steps == sorted(set(steps))
    assert steps[-1] + 1 - len(steps) <= 300


def test_kill_9_at_100_random_moments_leaves_all_that_was_flushed(tmp_path):
    script = """
        import itertools, random, signal, time
        random.seed(0)
        for run in range(100):
            ready, tell = os.pipe()
            if not (child := os.fork()):
                writer = EventWriter(f"{sys.argv[1]}/{run}", flush_seconds=0.0005)
                for start in itertools.count(0, 500):
                    writer.add_series("x", range(start, start + 500), range(start, start + 500))
                    if not start:
                        writer.flush()
                        os.write(tell, b".")
            os.read(ready, 1)
            time.sleep(random.uniform(0, 0.02))
            os.kill(child, signal.SIGKILL)
            os.wait()
    """
    assert python(script, tmp_path).stderr == ""
    runs = read_scalars(tmp_path)
    assert len(runs) == 100
    for run in runs.values():
        assert len(run["x"]) >= 500
        assert run["x"].steps.tolist() == run["x"].values.tolist() == list(range(len(run["x"])))


def test_a_signal_handler_may_close_the_writer_at_any_moment(tmp_path):
    script = """
        import contextlib, itertools, random, signal
        random.seed(0)
        signal.signal(signal.SIGALRM, lambda *_: (writer.add_scalar("y", 0, 0), writer.close()))
        for run in range(100):
            writer = EventWriter(f"{sys.argv[1]}/{run}")
            signal.setitimer(signal.ITIMER_REAL, random.uniform(1e-5, 2e-3))
            with contextlib.suppress(ValueError):
                for step in itertools.count():
                    writer.add_scalar("x", 0, step)
                    writer.flush()
    """
    assert python(script, tmp_path).stderr == ""
    assert [len(run["y"]) for run in read_scalars(tmp_path).values()] == [1] * 100
