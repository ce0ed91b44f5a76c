import contextlib
import errno
import gc
import os
import re
import shutil
import tempfile
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from tensorflow_progress import EventWriter, ScalarReader, read_scalars, summarize
from tensorflow_progress.events import run_record
from tensorflow_progress.events.writer import delivery, ending, file_sink, spool
from tensorflow_progress.events.writer.encoding import ROW
from tensorflow_progress.events.writer.file_sink import FileSink
from tests.support.event_files import events, python, wait_until

pytestmark = pytest.mark.filterwarnings("error")
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX")


def steps_in(folder):
    return read_scalars(folder)["."]["x"].steps.tolist()


class Disk:
    """Stands between writers and their files, to stall them or to fail."""

    def __init__(self):
        self.moving, self.refusals = threading.Event(), 0
        #: The bytes that still fit, and the error after those.
        self.room, self.code = None, errno.ENOSPC
        self.moving.set()

    def __getattr__(self, name):
        return getattr(os, name)

    def write(self, descriptor, data):
        assert self.moving.wait(100)
        if self.room == 0:
            self.refusals += 1
            raise OSError(self.code, os.strerror(self.code))
        written = os.write(descriptor, data[: self.room])
        self.room = self.room and self.room - written
        return written


@pytest.fixture
def disk(monkeypatch):
    monkeypatch.setattr(file_sink, "os", disk := Disk())
    monkeypatch.setattr(delivery, "BACKOFF_SECONDS", (0.001, 0.01))
    yield disk
    disk.moving.set()


@pytest.fixture
def rescued(tmp_path_factory, monkeypatch):
    """The temporary folder, as writers see it."""
    monkeypatch.setattr(tempfile, "tempdir", str(folder := tmp_path_factory.mktemp("temp")))
    return folder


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


@pytest.mark.parametrize("room", [0, 1, 40, 41, 2000])
def test_close_saves_what_is_unsent_and_raises_once(
    tmp_path, disk, rescued, capsys, monkeypatch, room
):
    writer = EventWriter(tmp_path, flush_seconds=3600)
    disk.room = room
    writer.add_series("x", range(100), range(100))

    def now():  # The clock stands still until a write has failed, and then passes the deadline.
        return 100 if writer._spool.delivery.error else 0

    monkeypatch.setattr(ending, "time", SimpleNamespace(monotonic=now, sleep=time.sleep))
    with pytest.raises(OSError, match="No space left"):
        writer.close(timeout=1)
    writer.close()
    said = re.fullmatch(
        f"tensorflow_progress: the last events could not be written to {tmp_path}. OSError: No "
        "space left on device. They are saved in (.*); copy it there.\n",
        capsys.readouterr().err,
    )
    assert events(said[1])[0].file_version == "brain.Event:2"
    shutil.copy(said[1], tmp_path)
    assert steps_in(tmp_path) == list(range(100))
    assert len({file.wall_time for file in read_scalars(tmp_path)["."].files}) == 1


def test_close_retries(tmp_path, disk):
    writer = EventWriter(tmp_path, flush_seconds=3600)
    disk.room = 0
    writer.add_scalar("x", 0, 1)
    closing = threading.Thread(target=writer.close, args=[100])
    closing.start()
    wait_until(lambda: disk.refusals)
    disk.room = None
    closing.join(100)
    assert steps_in(tmp_path) == [1]


def test_close_ignores_a_failure_that_a_retry_has_made_good(tmp_path, disk, capsys, monkeypatch):
    writer = EventWriter(tmp_path, flush_seconds=3600)
    disk.room = 0
    writer.add_scalar("x", 0, 1)
    request_write = writer._spool.request_write

    def answer_late():
        reply = request_write()
        wait_until(lambda: disk.refusals)
        disk.room = None
        wait_until(lambda: writer._spool.has_ended)
        return reply

    monkeypatch.setattr(writer._spool, "request_write", answer_late)
    writer.close(timeout=100)
    assert (steps_in(tmp_path), capsys.readouterr().err) == ([1], "")


def test_with_no_room_anywhere_close_says_that_events_are_lost(tmp_path, disk, rescued, capsys):
    writer = EventWriter(tmp_path, drop_when_full=True)
    disk.room = 0
    rescued.rmdir()
    writer.add_scalar("x", 0, 1)
    writer.close(timeout=0.1)
    assert "They are lost: FileNotFoundError" in capsys.readouterr().err


def test_an_error_that_only_closing_the_file_reveals(tmp_path, disk, capsys):
    def close(descriptor):
        os.close(descriptor)
        raise OSError(errno.EDQUOT, "Over quota")

    writer, disk.close = EventWriter(tmp_path), close
    with pytest.raises(OSError, match="Over quota"):
        writer.close()
    assert capsys.readouterr().err.endswith("may be incomplete. OSError: Over quota.\n")


def test_a_file_that_has_gone_bad_is_continued_in_another(tmp_path, disk):
    with EventWriter(tmp_path, flush_seconds=3600) as writer:
        disk.room, disk.code = 1000, errno.ESTALE
        writer.add_series("x", range(100), range(100))
        with pytest.raises(OSError, match="Stale"):
            writer.flush()
        disk.room = None
    assert (steps_in(tmp_path), len(os.listdir(tmp_path))) == (list(range(100)), 2)


@posix_only
@pytest.mark.parametrize("moved", [False, True])
def test_a_file_is_synced_and_reopened_every_30_seconds(tmp_path, disk, clock, monkeypatch, moved):
    monkeypatch.setattr(file_sink, "monotonic", clock)
    start, calls = clock(), []

    def spy(name):
        def call(descriptor):
            calls.append((name, clock() - start, threading.current_thread().name))
            getattr(os, name)(descriptor)

        return call

    disk.fsync, disk.close = spy("fsync"), spy("close")
    with EventWriter(tmp_path / "run", flush_seconds=3600) as writer:
        if moved:
            (tmp_path / "run").rename(tmp_path / "kept")
        for step in range(100):
            if step < 50:
                writer.add_scalar("x", 0, step)
            writer.flush()
            clock.advance(1)
    names = ["fsync"] if moved else ["fsync", "close"]
    expected = [(name, at) for at in (5, 35, 65) for name in names] + [("close", 100)]
    assert calls == [(*call, "EventWriter") for call in expected]
    assert steps_in(tmp_path / ("kept" if moved else "run")) == list(range(50))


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
    disk.room = 0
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
@pytest.mark.parametrize("delete", [os.remove, lambda path: shutil.rmtree(Path(path).parents[1])])
def test_a_deleted_file_is_replaced_and_the_run_goes_on(tmp_path, capsys, delete):
    def record(one):
        writer.add_text(run_record.RUN_TAG, run_record.encode(one), 0)

    with EventWriter(tmp_path / "run/train") as writer:
        record(run_record.RunStart(epochs=2))
        writer.add_scalar("epoch_loss", 1, 0)
        writer.flush()
        first, header = writer.path, events(writer.path)[0]
        delete(first)
        writer.add_scalar("epoch_loss", 1, 1)
        record(run_record.RunEnd("finished", 2))
    assert writer.path > first
    assert (events(writer.path)[0], len(events(writer.path))) == (header, 4)
    assert [(run.state, run.total_epochs) for run in summarize(tmp_path)] == [("finished", 2)]
    assert capsys.readouterr().err == (
        f"tensorflow_progress: {first} was deleted. The log goes on in {Path(writer.path).name}.\n"
    )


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
        return threading.active_count(), len(os.listdir("/proc/self/fd")), len(ending._open)

    before, others = in_use(), set(ending._open)
    for index in range(200):
        with EventWriter(tmp_path / str(index)) as writer:
            writer.add_scalar("x", 0, 0)
        writer = EventWriter(tmp_path / str(index))
    del writer
    wait_until(lambda: all(one.has_ended for one in ending._open - others))
    EventWriter(tmp_path).close()
    wait_until(lambda: all(now <= then for now, then in zip(in_use(), before, strict=True)))
