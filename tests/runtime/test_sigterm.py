"""SIGTERM, each time in a process of its own."""

import os
import signal
import textwrap

import pytest

from tensorflow_progress import read_scalars, summarize
from tests.support.event_files import python

PREAMBLE = """
import ctypes, multiprocessing, signal, subprocess, threading
from tensorflow_progress.runtime import sigterm
from tensorflow_progress import Monitor

def monitored(**options):
    return Monitor(log_dir=sys.argv[1], log_every=1, **options)

def terminate():
    os.kill(os.getpid(), signal.SIGTERM)

def hang():
    "Waits in C code for good, as a dead collective does. No Python handler could run."
    mutex = ctypes.create_string_buffer(64)
    ctypes.CDLL(None).pthread_mutex_lock(mutex)
    subprocess.Popen(["sh", "-c", f"sleep 0.05; kill {os.getpid()}"])
    ctypes.CDLL(None).pthread_mutex_lock(mutex)
"""


@pytest.fixture
def run(tmp_path):
    return lambda script, **options: python(PREAMBLE + textwrap.dedent(script), tmp_path, **options)


def test_a_hung_loop_dies_with_its_log_whole(run, tmp_path):
    ended = run("""
        with monitored(steps=100) as monitor:
            for step in range(40):
                monitor.step(loss=1.0)
            hang()
    """)
    assert ended.returncode == -signal.SIGTERM
    assert ended.stderr.count("SIGTERM") == 1 and "40/100 terminated after" in ended.stderr
    assert read_scalars(tmp_path)["train"]["batch_loss"].steps.tolist() == list(range(1, 41))
    [summary] = summarize(tmp_path)
    assert (summary.state, summary.outcome, summary.step) == ("stalled", "terminated", 40)


def test_a_loop_that_races_on_meets_no_error(run, tmp_path):
    ended = run("""
        with monitored(bar=False) as monitor:
            for epoch in monitor.epochs():
                for _ in monitor.iterate(range(3)):
                    monitor.step(loss=1.0)
                if epoch == 5:
                    terminate()
                    terminate()
    """)
    assert (ended.returncode, ended.stderr.count("\n")) == (-signal.SIGTERM, 1)
    assert summarize(tmp_path)[0].outcome == "terminated"


def test_a_metric_that_never_comes_does_not_keep_the_process_alive(run):
    ended = run("""
        class Stuck:
            tolist = staticmethod(hang)

        sigterm.PATIENCE_SECONDS = 0.1
        with monitored() as monitor:
            monitor.step(loss=Stuck())
    """)
    assert ended.returncode == -signal.SIGTERM and "SIGTERM" in ended.stderr


@pytest.mark.parametrize(
    "install",
    [
        "signal.signal(signal.SIGTERM, lambda *_: None)",
        "ctypes.CDLL(None).signal(signal.SIGTERM, ctypes.CDLL(None).abs)",
    ],
    ids=["Python", "C"],
)
@pytest.mark.parametrize("when", ["before", "during"])
def test_the_programs_own_handler_is_left_alone(run, tmp_path, install, when):
    ended = run(f"""
        {install if when == "before" else ""}
        for _ in range(2):
            with monitored(steps=1, bar=False) as monitor:
                {install if when == "during" else ""}
                terminate()
                monitor.step(loss=1.0)
            terminate()
    """)
    assert (ended.returncode, ended.stderr) == (0, "")
    assert summarize(tmp_path)[0].state == "finished"


def test_it_works_again_once_the_program_has_dropped_its_handler(run):
    ended = run("""
        with monitored():
            before = signal.signal(signal.SIGTERM, print)
        signal.signal(signal.SIGTERM, before)
        with monitored():
            hang()
    """)
    assert ended.returncode == -signal.SIGTERM and "SIGTERM" in ended.stderr


def test_nothing_is_left_after_a_run(run):
    ended = run("""
        def held():
            return threading.active_count(), len(os.listdir("/dev/fd"))

        before = held()
        with monitored(bar=False) as monitor:
            monitor.step(loss=1.0)
        assert held() == before
        hang()
    """)
    assert (ended.returncode, ended.stderr) == (-signal.SIGTERM, "")


def test_ending_a_forked_worker_does_not_end_the_run(run, tmp_path):
    ended = run("""
        with monitored(steps=30, bar=False) as monitor:
            for _ in range(30):
                worker = multiprocessing.get_context("fork").Process(target=signal.pause)
                worker.start()
                worker.terminate()
                worker.join()
                assert worker.exitcode == -signal.SIGTERM
                monitor.step(loss=1.0)
    """)
    assert ended.returncode == 0 and "SIGTERM" not in ended.stderr
    assert summarize(tmp_path)[0].state == "finished"


def test_a_lone_writer_is_flushed_without_a_word(run, tmp_path):
    ended = run("""
        writer = EventWriter(sys.argv[1], flush_seconds=3600)
        writer.add_series("x", range(5), range(5))
        hang()
    """)
    assert (ended.returncode, ended.stderr) == (-signal.SIGTERM, "")
    assert read_scalars(tmp_path)["."]["x"].steps.tolist() == list(range(5))


def test_a_pool_that_terminates_its_workers_loses_none_of_their_points(run, tmp_path):
    ended = run("""
        writer = EventWriter(sys.argv[1], flush_seconds=3600)

        def work(step):
            writer.add_scalar("x", 0, step)

        with multiprocessing.get_context("fork").Pool(1) as pool:
            pool.map(work, range(60))
    """)
    assert (ended.returncode, ended.stderr) == (0, "")
    assert read_scalars(tmp_path)["."]["x"].steps.tolist() == list(range(60))


def test_every_writer_is_flushed_even_one_whose_file_was_deleted(run, tmp_path):
    ended = run("""
        writers = [EventWriter(sys.argv[1], flush_seconds=3600) for _ in range(3)]
        for step, writer in enumerate(writers):
            writer.add_scalar("x", 0, step)
        os.remove(writers[1].path)
        hang()
    """)
    assert (ended.returncode, ended.stderr.count("\n")) == (-signal.SIGTERM, 1)
    assert "was deleted. The log goes on" in ended.stderr
    assert read_scalars(tmp_path)["."]["x"].steps.tolist() == [0, 1, 2]


def test_the_programs_faulthandler_registration_is_left_alone(run):
    ended = run("""
        import faulthandler
        faulthandler.register(signal.SIGTERM)
        with monitored(bar=False):
            terminate()
        terminate()
    """)
    assert (ended.returncode, ended.stderr.count("in terminate")) == (0, 2)


def test_a_handler_that_calls_the_one_it_replaced_decides_for_itself(run):
    ended = run("""
        with monitored(bar=False):
            ours = signal.signal(signal.SIGTERM, lambda *arguments: ours(*arguments))
            terminate()
    """)
    assert (ended.returncode, ended.stderr) == (0, "")


def test_no_handler_is_set_from_a_thread_or_over_a_wakeup_descriptor(run):
    ended = run("""
        def check():
            with monitored(bar=False):
                print(sigterm.kills_at_once())

        (thread := threading.Thread(target=check)).start()
        thread.join()
        os.set_blocking(theirs := os.pipe()[1], False)
        signal.set_wakeup_fd(theirs)
        check()
        print(signal.set_wakeup_fd(-1) == theirs)
    """)
    assert (ended.stdout.split(), ended.stderr) == (["True"] * 3, "")


@pytest.mark.timeout(0)  # The script has its own deadline.
def test_no_crash_and_no_missed_signal_while_threads_and_runs_start_and_end(run):
    tries = int(os.environ.get("SIGTERM_TRIES", 60))
    script = f"""
        import collections, random, time

        def churn():
            while True:
                (thread := threading.Thread(target=int)).start()
                thread.join()

        def train(steps):
            for _ in range(3):
                threading.Thread(target=churn, daemon=True).start()
            os.write(tell, b".")
            end = time.monotonic() + 30
            while time.monotonic() < end:
                with monitored(bar=False) as monitor:
                    for _ in monitor.iterate(range(steps)):
                        monitor.step(loss=1.0)

        random.seed(0)
        (ready, tell), statuses = os.pipe(), collections.Counter()
        for number in range({tries}):
            if not (child := os.fork()):
                sys.argv[1] += f"/{{number}}"
                train(random.Random(number).choice([1, 10**9]))
                os._exit(0)
            os.read(ready, 1)
            time.sleep(random.uniform(0, 0.03))
            os.kill(child, signal.SIGTERM)
            statuses[os.waitstatus_to_exitcode(os.wait()[1])] += 1
        print(dict(statuses))
    """
    ended = run(script, timeout=60 + tries)
    assert ended.stdout == f"{{-15: {tries}}}\n" and "Traceback" not in ended.stderr
