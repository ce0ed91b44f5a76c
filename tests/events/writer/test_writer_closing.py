"""What `close` stores, says and releases."""

import errno
import gc
import os
import re
import shutil
import tempfile
import threading
import time
from types import SimpleNamespace

import pytest

from tensorflow_progress import EventWriter, read_scalars
from tensorflow_progress.events.writer import ending
from tensorflow_progress.events.writer.file_sink import FileSink
from tests.support.disk import steps_in
from tests.support.event_files import events, wait_until

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def rescued(tmp_path_factory, monkeypatch):
    """The temporary folder, as writers see it."""
    monkeypatch.setattr(tempfile, "tempdir", str(folder := tmp_path_factory.mktemp("temp")))
    return folder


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


def test_a_finalizer_may_close_the_writer_from_the_writers_own_thread(tmp_path, monkeypatch):
    writer, write = EventWriter(tmp_path), FileSink.write
    monkeypatch.setattr(FileSink, "write", lambda *call: (writer.close(), write(*call)))
    writer.add_scalar("x", 0, 1)
    writer.flush()
    writer.close()
    assert steps_in(tmp_path) == [1]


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
