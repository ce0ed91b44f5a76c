import contextlib
import errno
import gc
import os
import shutil
import threading
import time

import pytest

from tensorflow_progress import EventWriter, read_scalars
from tensorflow_progress.events.writer import spool
from tensorflow_progress.events.writer.encoding import ROW
from tensorflow_progress.events.writer.sinks import FileSink
from tests.support.event_files import python, wait_until

pytestmark = pytest.mark.filterwarnings("error")
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX")


def steps_in(folder):
    return read_scalars(folder)["."]["x"].steps.tolist()


class Disk:
    """Stands between writers and their files, to stall them or to fail."""

    def __init__(self, monkeypatch):
        self.moving, self.full, self.refusals = threading.Event(), False, 0
        self.moving.set()
        write = FileSink.write

        def guarded(sink, data):
            self.moving.wait()
            if self.full:
                self.refusals += 1
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            write(sink, data)

        monkeypatch.setattr(FileSink, "write", guarded)


@pytest.fixture
def disk(monkeypatch):
    disk = Disk(monkeypatch)
    yield disk
    disk.moving.set()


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
        caller.join()
    assert steps_in(tmp_path) == list(range(1000))


def test_a_failure_in_the_background_is_raised_by_the_next_call(tmp_path, disk):
    before = set(threading.enumerate())
    with EventWriter(tmp_path, flush_seconds=0.001) as writer:
        disk.full = True
        writer.add_scalar("x", 0, 1)
        wait_until(lambda: set(threading.enumerate()) <= before)
        disk.full = False
        with pytest.raises(OSError, match="No space left"):
            writer.add_scalar("x", 0, 2)
        writer.add_scalar("x", 0, 3)
    assert steps_in(tmp_path) == [1, 3]


def test_a_full_buffer_on_a_full_disk_raises_and_does_not_hang(tmp_path, disk, monkeypatch):
    monkeypatch.setattr(spool, "CAPACITY", 10 * ROW.size)
    accepted = []
    with EventWriter(tmp_path) as writer:
        disk.full = True
        for step in range(100):
            with contextlib.suppress(OSError):
                writer.add_scalar("x", 0, step)
                accepted.append(step)
        disk.full = False
    assert 10 <= len(accepted) <= 20
    assert steps_in(tmp_path) == accepted


def test_drop_when_full_raises_nothing(tmp_path, disk):
    with EventWriter(tmp_path, flush_seconds=0.001, drop_when_full=True) as writer:
        disk.full = True
        writer.add_scalar("x", 0, 1)
        wait_until(lambda: disk.refusals)
        writer.add_scalar("x", 0, 2)
        wait_until(lambda: writer._spool._error)
        disk.full = False
    assert steps_in(tmp_path) == [1, 2]


def test_close_raises_once_and_still_closes(tmp_path, disk):
    writer = EventWriter(tmp_path)
    disk.full = True
    writer.add_scalar("x", 0, 0)
    with pytest.raises(OSError, match="No space left"):
        writer.close()
    writer.close()
    assert disk.refusals == 1


def test_a_finalizer_may_close_the_writer_from_the_writers_own_thread(tmp_path, monkeypatch):
    writer, write = EventWriter(tmp_path), FileSink.write
    monkeypatch.setattr(FileSink, "write", lambda *call: (writer.close(), write(*call)))
    writer.add_scalar("x", 0, 1)
    writer.flush()
    writer.close()
    assert steps_in(tmp_path) == [1]


def test_text_counts_towards_the_buffer(tmp_path, monkeypatch):
    monkeypatch.setattr(spool, "CAPACITY", 10_000)
    with EventWriter(tmp_path, flush_seconds=3600) as writer:
        for step in range(3):
            writer.add_text("progress/notes", "a" * 6000, step)
        assert len(read_scalars(tmp_path).all_runs["."].texts) == 2


def test_a_writer_that_cannot_write_its_header_leaves_no_file(tmp_path, disk):
    disk.full = True
    with pytest.raises(OSError, match="No space left"):
        EventWriter(tmp_path)
    assert not list(tmp_path.iterdir())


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
def test_a_deleted_folder_is_an_error_and_not_a_silent_loss(tmp_path):
    writer = EventWriter(tmp_path / "run")
    shutil.rmtree(tmp_path / "run")
    writer.add_scalar("x", 0, 0)
    with pytest.raises(FileNotFoundError, match=r"The event file was deleted: .*/run/events"):
        writer.close()


@posix_only
def test_a_renamed_folder_goes_on_being_written(tmp_path):
    with EventWriter(tmp_path / "run") as writer:
        (tmp_path / "run").rename(tmp_path / "kept")
        writer.add_scalar("x", 0, 1)
    assert steps_in(tmp_path / "kept") == [1]


@posix_only
def test_permissions(tmp_path):
    script = """
        import tempfile, warnings
        os.seteuid(os.geteuid() or 65534)  # Root may do anything.
        with tempfile.TemporaryDirectory() as root, warnings.catch_warnings(record=True) as said:
            with EventWriter(f"{root}/run") as writer:
                os.chmod(f"{root}/run", 0o555)
                writer.add_scalar("x", 0, 0)
            try:
                EventWriter(f"{root}/run")
            except PermissionError as error:
                print(error.strerror)
            os.mkdir(f"{root}/private", 0)
            print(list(read_scalars(root)), *[str(w.message).replace(root, "") for w in said])
    """
    done = python(script)
    assert done.stdout == "Permission denied\n['run'] Skipped /private: Permission denied\n"


def test_a_file_in_place_of_the_folder_is_refused_and_kept(tmp_path):
    (tmp_path / "logs").write_text("mine")
    for folder in ("logs", "logs/run"):
        with pytest.raises(NotADirectoryError):
            EventWriter(tmp_path / folder)
    assert (tmp_path / "logs").read_text() == "mine"


def test_writers_made_in_one_instant_have_files_of_their_own(tmp_path, monkeypatch):
    monkeypatch.setattr(time, "time_ns", lambda: 17 * 10**17)
    with contextlib.ExitStack() as stack:
        writers = [stack.enter_context(EventWriter(tmp_path)) for _ in range(12)]
        for step, writer in reversed(list(enumerate(writers))):
            writer.add_scalar("x", 0, step)
    assert steps_in(tmp_path) == list(range(12))


def test_files_keep_their_order_when_the_clock_is_set_back(tmp_path, monkeypatch):
    for step, seconds in enumerate([1_700_000_000, 1_600_000_000, 5, 1_700_000_001]):
        monkeypatch.setattr(time, "time_ns", lambda seconds=seconds: seconds * 10**9)
        with EventWriter(tmp_path) as writer:
            writer.add_scalar("x", 0, step)
    assert steps_in(tmp_path) == [0, 1, 2, 3]


@pytest.mark.skipif(not os.path.isdir("/proc/self/fd"), reason="needs /proc")
def test_a_closed_or_forgotten_writer_leaves_no_thread_file_or_memory(tmp_path):
    def in_use():
        gc.collect()
        return threading.active_count(), len(os.listdir("/proc/self/fd")), len(spool._spools)

    before = in_use()
    for index in range(200):
        with EventWriter(tmp_path / str(index)) as writer:
            writer.add_scalar("x", 0, 0)
        writer = EventWriter(tmp_path / str(index))
    del writer
    assert all(now <= then for now, then in zip(in_use(), before, strict=True))
