import io

import pytest

from tensorflow_progress import ScalarReader
from tensorflow_progress.events.reader.results import DamagedFileWarning
from tensorflow_progress.runtime.storage import LocalStore
from tests.support.event_files import HEADER, Event, append, losses, record, write

pytestmark = pytest.mark.filterwarnings("error")


def new_steps(reader):
    return {name: run["loss"].steps.tolist() for name, run in reader.poll().items()}


def test_each_poll_returns_what_is_new(tmp_path):
    reader = ScalarReader(tmp_path / "logs")
    assert new_steps(reader) == {}
    path = write(tmp_path / "logs" / "a", losses([0, 1]))
    assert new_steps(reader) == {"a": [0, 1]}
    assert reader.poll().all_runs == {}
    append(path, *losses([2]))
    write(tmp_path / "logs" / "b", losses([7]))
    assert new_steps(reader) == {"a": [2], "b": [7]}


def test_a_later_poll_leaves_an_earlier_result_alone(tmp_path):
    path, reader = write(tmp_path, losses([0, 1])), ScalarReader(tmp_path)
    first = reader.poll()["."]["loss"]
    append(path, *losses([2]))
    reader.poll()
    assert first.steps.tolist() == [0, 1]


def test_a_file_that_grows_byte_by_byte(tmp_path):
    path, reader, seen = tmp_path / "tfevents", ScalarReader(tmp_path), []
    for byte in b"".join([HEADER, *losses(range(4))]):
        append(path, bytes([byte]))
        seen += new_steps(reader).get(".", [])
    assert seen == [0, 1, 2, 3]


def test_an_older_file_is_followed_after_a_newer_appears(tmp_path):
    older, reader = write(tmp_path, losses([0]), "tfevents.1"), ScalarReader(tmp_path)
    reader.poll()
    write(tmp_path, losses([100]), "tfevents.2")
    assert new_steps(reader) == {".": [100]}
    append(older, *losses([1]))
    loss = reader.poll()["."]["loss"]
    assert (loss.steps.tolist(), loss.file_counts) == ([1], {0: 1})


def test_old_bytes_are_not_read_again(tmp_path, monkeypatch):
    sizes = []

    class Counted(io.FileIO):
        def readinto(self, buffer):
            sizes.append(super().readinto(buffer))
            return sizes[-1]

    monkeypatch.setattr(LocalStore, "open", lambda _, file: Counted(file.path))
    path, reader = write(tmp_path, losses(range(1000))), ScalarReader(tmp_path)
    write(tmp_path / "idle", losses(range(1000)))
    reader.poll()
    sizes.clear()
    append(path, *losses([1000]))
    assert new_steps(reader) == {".": [1000]}
    assert 0 < sum(sizes) < 100


def test_damage_is_reported_once(tmp_path):
    path, reader = write(tmp_path, [*losses([0]), b"?" * 30]), ScalarReader(tmp_path)
    with pytest.warns(DamagedFileWarning):
        assert new_steps(reader) == {".": [0]}
    append(path, *losses([1]))
    assert new_steps(reader) == {".": [1]}


@pytest.mark.parametrize("grows", [True, False])
def test_zeros_that_a_network_disk_fills_in_later_lose_nothing(tmp_path, grows):
    first, second, third = losses(range(3))
    write(tmp_path, [first, bytes(len(second))])
    reader = ScalarReader(tmp_path)
    with pytest.warns(DamagedFileWarning):
        reader.poll()
    write(tmp_path, [first, second, third * grows])
    assert new_steps(reader) == {".": [1, 2][: 1 + grows]}


def test_a_file_that_is_copied_again_gives_no_point_twice(tmp_path):
    write(tmp_path, losses(range(3)))
    reader = ScalarReader(tmp_path)
    reader.poll()
    write(tmp_path, losses(range(1)))
    assert new_steps(reader) == {}
    write(tmp_path, losses(range(5)))
    assert new_steps(reader) == {".": [3, 4]}


def test_another_file_under_the_same_name_is_read_from_its_start(tmp_path):
    path, reader = write(tmp_path, losses(range(3))), ScalarReader(tmp_path)
    reader.poll()
    path.write_bytes(record(Event(wall_time=5.0, file_version="brain.Event:2")) + losses([9])[0])
    assert new_steps(reader) == {".": [9]}


def test_a_deleted_file_is_no_error(tmp_path):
    path, reader = write(tmp_path / "a", losses([0])), ScalarReader(tmp_path)
    doomed = write(tmp_path / "b", losses([0]))
    assert list(reader.poll(lambda *_: doomed.unlink(missing_ok=True))) == ["a"]
    path.unlink()
    assert new_steps(reader) == {}


def test_a_poll_that_raises_loses_nothing_and_repeats_nothing(tmp_path):
    for run in "ab":
        write(tmp_path / run, losses([0, 1]))
    reader = ScalarReader(tmp_path)

    def interrupt(done, total):
        if done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        reader.poll(interrupt)
    assert new_steps(reader) == {"a": [0, 1], "b": [0, 1]}
