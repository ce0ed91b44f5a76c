"""What a writer does while its disk stalls or refuses, and when its buffer fills."""

import contextlib
import re
import threading

import pytest

from tensorflow_progress import EventWriter, ScalarReader, read_scalars
from tensorflow_progress.events.writer import spool
from tensorflow_progress.events.writer.encoding import ROW
from tests.support.disk import posix_only, steps_in
from tests.support.event_files import python, wait_until

pytestmark = pytest.mark.filterwarnings("error")


def test_a_stalled_disk_holds_up_the_caller_only_once_the_buffer_is_full(
    tmp_path, disk, monkeypatch
):
    monkeypatch.setattr(spool, "CAPACITY", 100 * ROW.size)
    added = []

    def add():
        for step in range(1000):
            writer.add_scalar("x", 0, step)
            added.append(step)

    with EventWriter(tmp_path) as writer:
        disk.moving.clear()
        caller = threading.Thread(target=add)
        caller.start()
        wait_until(lambda: len(added) >= 100)
        caller.join(0.05)
        assert len(added) <= 200  # The buffer, and the batch that is being written.
        disk.moving.set()
        caller.join(100)
    assert steps_in(tmp_path) == list(range(1000))


@pytest.mark.parametrize("drops", [False, True])
def test_an_outage_is_said_once_and_so_is_its_end(tmp_path, disk, capsys, drops):
    with EventWriter(tmp_path / "train", flush_seconds=0.001, drop_when_full=drops) as train:
        disk.room = 0
        train.add_scalar("x", 0, 1)
        wait_until(lambda: disk.refusals > 3)
        validation = EventWriter(tmp_path / "validation", flush_seconds=0.001, alongside=train)
        for writer in (train, validation):
            writer.add_scalar("x", 0, 2)
        wait_until(lambda: disk.refusals > 20)
        disk.room = None
        wait_until(lambda: len(ScalarReader(tmp_path, "x").poll().get("validation", ())))
    assert (steps_in(tmp_path / "train"), steps_in(tmp_path / "validation")) == ([1, 2], [2])
    assert capsys.readouterr().err.replace(str(tmp_path), "logs").splitlines() == [
        "tensorflow_progress: cannot write to logs/train; events are kept and retried. "
        "OSError: No space left on device.",
        "tensorflow_progress: writing to logs/train works again.",
    ]
    with pytest.raises(ValueError, match="is closed"):
        validation.add_scalar("x", 0, 3)


def test_when_the_disk_hangs_step_points_give_way_first(tmp_path, disk, monkeypatch, capsys):
    monkeypatch.setattr(spool, "CAPACITY", 100 * ROW.size)
    with EventWriter(tmp_path, drop_when_full=True) as writer:
        disk.moving.clear()
        for step in range(1000):
            writer.add_series("x", [0] * 30, range(30 * step, 30 * step + 30))
            writer.flush(wait=False)
        for epoch in range(1000):
            writer.add_scalar("epoch", 0, epoch)
        writer.add_text("progress/note", "the end", 0)
        assert writer._spool._requests.qsize() <= 2
        disk.moving.set()
    run = read_scalars(tmp_path)["."]
    assert 100 <= len(run["x"]) <= 230  # The buffer, and the batch that is being written.
    assert 35 <= len(run["epoch"]) <= 150
    assert [text.text for text in run.texts] == ["the end"]
    begun, ended = capsys.readouterr().err.splitlines()
    assert begun.endswith("The buffer is full, so new step points are dropped.")
    assert f"again. {31_000 - len(run['x']) - len(run['epoch']):,} points were dropped" in ended


def test_a_full_buffer_on_a_full_disk_raises_and_does_not_hang(tmp_path, disk, monkeypatch):
    monkeypatch.setattr(spool, "CAPACITY", 10 * ROW.size)
    accepted = []
    with EventWriter(tmp_path) as writer:
        disk.room = 0
        for step in range(100):
            with contextlib.suppress(OSError):
                writer.add_scalar("x", 0, step)
                accepted.append(step)
        disk.room = None
    assert 10 <= len(accepted) <= 20
    assert steps_in(tmp_path) == accepted


def test_text_counts_towards_the_buffer(tmp_path, monkeypatch):
    monkeypatch.setattr(spool, "CAPACITY", 10_000)
    with EventWriter(tmp_path, flush_seconds=3600) as writer:
        for step in range(3):
            writer.add_text("progress/notes", "a" * 6000, step)
        assert len(read_scalars(tmp_path).all_runs["."].texts) == 2


@posix_only
def test_a_write_cut_short_by_the_system_goes_on_where_it_stopped(tmp_path):
    script = """
        from resource import RLIM_INFINITY, RLIMIT_FSIZE, setrlimit
        with EventWriter(sys.argv[1]) as writer:
            setrlimit(RLIMIT_FSIZE, (1001, RLIM_INFINITY))
            writer.add_series("x", range(100), range(100))
            try:
                writer.flush()
            except OSError as error:
                print(error.strerror, error.filename == writer.path)
            print(len(read_scalars(sys.argv[1])["."]["x"]))
            setrlimit(RLIMIT_FSIZE, (RLIM_INFINITY, RLIM_INFINITY))
    """
    done = python(script, tmp_path)
    assert (done.stdout, done.stderr) == ("File too large True\n24\n", "")
    assert steps_in(tmp_path) == list(range(100))


@posix_only
def test_a_folder_that_is_read_only_for_a_while(tmp_path):
    script = """
        import tempfile, time
        from tensorflow_progress.events.writer import delivery
        delivery.BACKOFF_SECONDS = 0.01, 0.01
        os.seteuid(os.geteuid() or 65534)  # Root may do anything.
        with tempfile.TemporaryDirectory() as root, EventWriter(f"{root}/train") as train:
            os.chmod(root, 0o555)
            late = EventWriter(f"{root}/validation", flush_seconds=0.01, alongside=train)
            late.add_scalar("x", 0, 1)
            while not late._spool.delivery.error:
                time.sleep(0.01)
            os.chmod(root, 0o755)
            train.close()
            print(read_scalars(root)["validation"]["x"].steps)
    """
    done = python(script)
    assert done.stdout == "[1]\n"
    assert re.fullmatch(r".*PermissionError.*\n.*works again.\n", done.stderr)
