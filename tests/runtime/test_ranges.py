"""Many remote files are fetched together, in batches of a bounded size."""

import fsspec
import pytest
from fsspec.implementations.memory import MemoryFileSystem

from tensorflow_progress import ScalarReader, summarize
from tensorflow_progress.runtime import ranges
from tests.support.event_files import HEADER, NAME, losses


class Counting(MemoryFileSystem):
    """Notes the bytes of each batch, and each request that is in none."""

    protocol, cachable = "counting", False

    @classmethod
    def _strip_protocol(cls, path):
        return super()._strip_protocol(path.removeprefix("counting://"))

    def cat_ranges(self, paths, starts, ends, **_):
        fetch = super().cat_file
        blocks = [
            self.faults.get(path) or fetch(path, start, end)
            for path, start, end in zip(paths, starts, ends, strict=True)
        ]
        self.batches.append(sum(len(block) for block in blocks if isinstance(block, bytes)))
        return blocks

    def cat_file(self, path, start=None, end=None, **_):
        self.singles.append(path)
        if path in self.faults:
            raise self.faults[path]
        return super().cat_file(path, start, end)


@pytest.fixture
def fs(monkeypatch):
    fresh = {"store": {}, "pseudo_dirs": [""], "batches": [], "singles": [], "faults": {}}
    for name, value in fresh.items():
        monkeypatch.setattr(Counting, name, value, raising=False)
    fsspec.register_implementation("counting", Counting, clobber=True)
    return Counting()


def put(fs, runs, steps):
    data = b"".join([HEADER, *losses(range(steps))])
    fs.pipe({f"/logs/{run}/{NAME}": data for run in range(runs)})
    return len(data)


def test_memory_is_bounded_and_no_file_waits_for_another(fs, monkeypatch):
    size = put(fs, 30, 100)
    fs.pipe("/logs/csv/history.csv", b"epoch,loss\n0,7\n")
    monkeypatch.setattr(ranges, "_BATCH_BYTES", 10 * size)
    assert [run.latest["loss"] for run in summarize("counting://logs")] == [99] * 30 + [7]
    assert (fs.batches[1:], fs.singles) == ([10 * size] * 3, [])


def test_a_poll_of_long_files_fetches_only_their_news_in_one_batch(fs, monkeypatch):
    monkeypatch.setattr(ranges, "_NEAR_START", 1000)
    put(fs, 5, 100)
    reader = ScalarReader("counting://logs")
    reader.poll()
    put(fs, 5, 101)
    assert [run["loss"].steps.tolist() for run in reader.poll().values()] == [[100]] * 5
    assert (len(fs.batches), fs.batches[1] < 1000, fs.singles) == (2, True, [])


def test_a_failed_batch_loses_nothing_and_a_forbidden_file_spares_the_rest(fs):
    put(fs, 3, 2)
    reader = ScalarReader("counting://logs")
    fs.faults[f"/logs/1/{NAME}"] = ConnectionError("reset")
    with pytest.raises(ConnectionError):
        reader.poll()
    fs.faults[f"/logs/1/{NAME}"] = PermissionError("forbidden")
    with pytest.warns(UserWarning, match="forbidden"):
        assert list(reader.poll()) == ["0", "2"]
