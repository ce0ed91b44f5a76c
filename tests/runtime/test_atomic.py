"""Atomic replacement of a file."""

import os

import fsspec
import pytest

from tensorflow_progress.runtime.atomic import replacing


def replace(path, text="new"):
    with replacing(path) as new:
        new.write_text(text)


def test_the_earlier_file_stays_until_the_block_succeeds(tmp_path):
    replace(path := tmp_path / "folder" / "file", "old")
    with pytest.raises(KeyboardInterrupt), replacing(path) as new:
        new.write_text("half")
        raise KeyboardInterrupt
    assert (path.read_text(), list(path.parent.iterdir())) == ("old", [path])
    replace(path)
    assert path.read_text() == "new"


def test_owner_group_and_mode_stay(tmp_path):
    (path := tmp_path / "file").touch()
    path.chmod(0o640)
    root = os.geteuid() == 0
    owner, group = (1234, 2345) if root else (os.geteuid(), [os.getegid(), *os.getgroups()][-1])
    os.chown(path, owner, group)
    replace(path)
    status = path.stat()
    assert (status.st_uid, status.st_gid, status.st_mode & 0o777) == (owner, group, 0o640)


def test_a_url():
    replace("memory://atomic/file")
    assert fsspec.filesystem("memory").cat("/atomic/file") == b"new"
    fsspec.filesystem("memory").rm("/atomic/file")
