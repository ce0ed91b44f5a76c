"""How local files are created, named, synced and replaced."""

import contextlib
import errno
import os
import shutil
import threading
import time
from pathlib import Path

import pytest

from tensorflow_progress import EventWriter, summarize
from tensorflow_progress.events import run_record
from tensorflow_progress.events.writer import file_sink
from tests.support.disk import posix_only, steps_in
from tests.support.event_files import events, python

pytestmark = pytest.mark.filterwarnings("error")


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


def test_a_writer_that_cannot_write_its_header_leaves_no_file(tmp_path, disk):
    disk.room = 0
    with pytest.raises(OSError, match="No space left"):
        EventWriter(tmp_path)
    assert not list(tmp_path.iterdir())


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
