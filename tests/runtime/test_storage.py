"""Paths as users type them, and which files make a run."""

import os
import shutil
from pathlib import Path

import pytest

from tensorflow_progress import EventWriter, ScalarReader, read_scalars
from tests.support.event_files import losses, write

pytestmark = pytest.mark.filterwarnings("error")
ODD_NAMES = ["my logs", "journée", "日志", "run[1]", "lr=*?", "50%20#x", "a:b", "{x}"]


def log(folder):
    with EventWriter(folder) as writer:
        writer.add_scalar("loss", 1, 1)


def test_runs_are_folders_relative_to_the_path(tmp_path):
    for folder in (".", "b/train", "a", "b/validation"):
        write(tmp_path / folder, losses([1]))
    assert list(read_scalars(tmp_path)) == [".", "a", "b/train", "b/validation"]
    assert list(read_scalars(tmp_path / "b")) == ["train", "validation"]


def test_a_file_of_any_name_is_read_only_when_named(tmp_path):
    for step, name in enumerate(["copy.bin", "events.out.tfevents.1.profile-empty", "my.tfevents"]):
        assert read_scalars(write(tmp_path, losses([step]), name))["."]["loss"].steps == [step]
    assert read_scalars(tmp_path)["."]["loss"].steps.tolist() == [2]


def test_the_junk_that_macos_leaves_beside_a_copy_is_no_event_file(tmp_path):
    path = write(tmp_path, losses([1]))
    path.with_name(f"._{path.name}").write_bytes(b"\0\5\26\7\0\2\0\0Mac OS X" + bytes(200))
    assert len(read_scalars(tmp_path)["."].files) == 1


def test_a_missing_path_and_an_empty_folder_are_told_apart(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"No such file or folder: '.*absent'"):
        read_scalars(tmp_path / "absent")
    with pytest.raises(FileNotFoundError, match="No event files"):
        read_scalars(tmp_path)


@pytest.mark.parametrize("use", [read_scalars, ScalarReader, EventWriter])
def test_a_path_that_cannot_be_meant_is_refused(use):
    with pytest.raises(ValueError, match="The path is empty"):
        use("")
    with pytest.raises(ValueError, match="a URL that lost a slash"):
        use(Path("s3://bucket/logs"))
    with pytest.raises(ValueError, match="Protocol not known: nosuch"):
        use("nosuch://logs")


@pytest.mark.parametrize("form", ["{}/logs", "{}/logs/", "file://{}/logs", "logs", "~/logs"])
def test_forms_of_one_path(tmp_path, monkeypatch, form):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    log(form.format(tmp_path))
    assert os.listdir(tmp_path) == ["logs"]
    assert list(read_scalars(form.format(tmp_path))) == ["."]


@pytest.mark.parametrize("name", ODD_NAMES)
@pytest.mark.parametrize("scheme", ["", "memory://"])
def test_odd_names_are_taken_as_they_are(tmp_path, scheme, name):
    root = f"{scheme}{tmp_path.parent}/odd/{name}"
    log(f"{root}/{name}")
    assert list(read_scalars(root)) == [name]


def test_a_uri_from_pathlib_is_the_path_that_it_stands_for(tmp_path):
    log((tmp_path / "mes données").as_uri())
    assert list(read_scalars(tmp_path.as_uri())) == ["mes données"]


def test_a_change_of_working_directory_changes_nothing(tmp_path, monkeypatch):
    write(tmp_path / "logs", losses([1]))
    monkeypatch.chdir(tmp_path)
    reader = ScalarReader("logs")
    monkeypatch.chdir(tmp_path / "logs")
    assert list(reader.poll()) == ["."]


@pytest.mark.skipif(os.name != "posix", reason="needs links and pipes")
def test_links_are_followed_but_not_in_circles(tmp_path):
    write(tmp_path / "elsewhere", losses([1]))
    logs = write(tmp_path / "logs", losses([1])).parent
    (logs / "linked").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "elsewhere" / "back").symlink_to(logs)
    (logs / "up").symlink_to("..")
    (logs / "broken.tfevents").symlink_to("absent")
    (logs / "loop.tfevents").symlink_to("loop.tfevents")
    os.mkfifo(logs / "pipe.tfevents")
    assert list(read_scalars(logs)) == [".", "linked"]


def test_a_log_inside_an_archive(tmp_path):
    write(tmp_path / "logs" / "run", losses([1, 2]))
    archive = shutil.make_archive(tmp_path / "download", "zip", tmp_path, "logs")
    assert read_scalars(f"zip://logs::{archive}")["run"]["loss"].steps.tolist() == [1, 2]


@pytest.mark.parametrize(
    "copy",
    [".{}.Ab3xYz", "{}.part", "{}.1a2b.partial", "{}_.gstmp", "{}.6eF8a9Bc", ".rsync-partial/{}"],
)
def test_a_copy_in_progress_is_no_part_of_a_run(tmp_path, copy):
    path = write(tmp_path, losses([1]))
    target = tmp_path / copy.format(path.name)
    target.parent.mkdir(exist_ok=True)
    shutil.copy(path, target)
    runs = read_scalars(tmp_path)
    assert (list(runs), len(runs["."]["loss"])) == (["."], 1)


@pytest.mark.skipif(os.name != "posix", reason="needs links")
def test_each_real_folder_and_file_is_read_once_under_its_own_name(tmp_path):
    names = [f"run{index:03}" for index in range(100)]
    for before, name in zip([None, *names], names, strict=False):
        path = write(tmp_path / name, losses([1]))
        for link in ("parent", "best") if before else ():
            (tmp_path / name / link).symlink_to(tmp_path / before)
    (tmp_path / "latest").symlink_to(path.parent)
    (tmp_path / path.name).symlink_to(path)
    assert list(read_scalars(tmp_path)) == names


def test_sizes_do_not_come_from_directory_entries_which_are_stale_on_windows(tmp_path, monkeypatch):
    class Stale:
        def __init__(self, entry):
            self.entry = entry

        def __getattr__(self, name):
            return getattr(self.entry, name)

        def stat(self):
            return os.stat_result((self.entry.stat().st_mode, *[0] * 9))

    write(tmp_path, losses([1]))
    scandir = os.scandir
    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", lambda path: map(Stale, scandir(path)))
        assert len(read_scalars(tmp_path)["."]["loss"]) == 1
