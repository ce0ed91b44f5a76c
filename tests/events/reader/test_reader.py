"""What counts as a scalar, and in what order. The large form of a case is decoded in bulk."""

import math

import numpy as np
import pytest
from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary

from tensorflow_progress import EventWriter, read_scalars
from tests.support.event_files import (
    ENCODINGS,
    NAME,
    T0,
    event,
    image,
    losses,
    python,
    record,
    value,
    write,
)

pytestmark = pytest.mark.filterwarnings("error")
small_and_large = pytest.mark.parametrize("count", [3, 400])


def test_a_long_run_is_not_sampled(tmp_path):
    write(tmp_path, losses(range(30_000)))
    loss = read_scalars(tmp_path)["."]["loss"]
    assert loss.steps.tolist() == loss.values.tolist() == list(range(30_000))
    assert (loss.wall_times == T0 + loss.steps).all()
    assert (loss.steps.dtype, loss.wall_times.dtype, loss.values.dtype) == ("i8", "f8", "f8")


@small_and_large
@pytest.mark.parametrize("encoding", ENCODINGS)
def test_every_encoding(tmp_path, encoding, count):
    numbers = [step % (2 if "bool" in encoding else 100) for step in range(count)]
    if not encoding.startswith(("uint", "bool")):
        numbers = [number - 50 for number in numbers]
    write(tmp_path, [event(i, value("x", number, encoding)) for i, number in enumerate(numbers)])
    assert read_scalars(tmp_path)["."]["x"].values.tolist() == numbers


@small_and_large
def test_a_double_keeps_its_precision(tmp_path, count):
    write(tmp_path, [event(1, value("x", 0.1, "float64 content"))] * count)
    assert read_scalars(tmp_path)["."]["x"].values.tolist() == [0.1] * count


@small_and_large
def test_only_a_tags_first_value_need_name_the_plugin_even_across_files(tmp_path, count):
    bare = [event(i, value("x", i, "float32 content", plugin=None)) for i in range(1, 2 * count)]
    write(tmp_path, [event(0, value("x", 0, "float32 content")), *bare[:count]], "a.tfevents")
    write(tmp_path, bare[count:], "b.tfevents")
    write(tmp_path / "other_run", bare)
    result = read_scalars(tmp_path)
    assert list(result) == ["."]
    assert result["."]["x"].values.tolist() == list(range(2 * count))
    assert result["."]["x"].file_starts.tolist() == [0, count + 1]


@small_and_large
def test_what_is_no_scalar_is_left_out(tmp_path, count):
    histogram = Summary.Value(tag="weights")
    histogram.histo.num = 3
    repeated = value("one item for five", 1, "float32 list")
    repeated.tensor.tensor_shape.dim.add(size=5)
    step = [
        event(1, repeated),
        event(1, value("other plugin", 1, "float32 content", plugin="pr_curves")),
        event(1, value("no plugin", 1, "float32 content", plugin=None)),
        event(1, value("vector", 1, "float32 content", shape=(2,))),
        event(1, value("empty", 1, "float32 list", shape=(0,))),
        event(1, histogram, value("beside a histogram", 1)),
        event(1, image(100)),
        event(1, value("one by one", 1, "float32 content", shape=(1, 1))),
        record(Event(wall_time=T0, graph_def=b"graph")),
    ]
    write(tmp_path, step * count)
    counts = {tag: len(series) for tag, series in read_scalars(tmp_path)["."].items()}
    assert counts == {"beside a histogram": count, "one by one": count}


@small_and_large
@pytest.mark.parametrize("encoding", ["simple", "float16 content", "float64 list"])
def test_nan_and_infinity_are_kept(tmp_path, encoding, count):
    numbers = [math.nan, math.inf, -math.inf] * count
    write(tmp_path, [event(1, value("loss", number, encoding)) for number in numbers])
    np.testing.assert_array_equal(read_scalars(tmp_path)["."]["loss"].values, numbers)


@small_and_large
def test_steps_of_every_size(tmp_path, count):
    steps = [0, -1, -(2**63), 2**63 - 1] + [2 ** (7 * n) - d for n in range(1, 9) for d in (1, 0)]
    write(tmp_path, [event(step, value("x", 1)) for step in steps] * count)
    assert read_scalars(tmp_path)["."]["x"].steps.tolist() == steps * count


def test_redone_steps_are_all_returned_in_the_order_written(tmp_path):
    restart = record(Event(wall_time=T0, step=2, session_log=SessionLog(status=SessionLog.START)))
    write(tmp_path, [restart, *losses([2, 3, 3, 4])], "events.out.tfevents.2")
    write(tmp_path, losses([0, 1, 2, 3]), "events.out.tfevents.1")
    run = read_scalars(tmp_path)["."]
    assert run["loss"].steps.tolist() == [0, 1, 2, 3, 2, 3, 3, 4]
    assert run.session_starts == ((2, T0, 1),)
    assert run.files == (("events.out.tfevents.1", T0), ("events.out.tfevents.2", T0))
    assert run.latest_wall_time == T0 + 4


@small_and_large
@pytest.mark.parametrize(
    ("tags", "kept"),
    [("a*", ["a*"]), (["ab", "absent", "a"], ["a", "ab"]), ([], []), (None, ["a", "a*", "ab"])],
)
def test_tags_are_chosen_by_their_exact_names(tmp_path, tags, kept, count):
    write(tmp_path, [event(1, value("a", 1), value("a*", 2), value("ab", 3))] * count)
    assert list(read_scalars(tmp_path, tags).all_runs["."]) == kept


def test_a_tag_that_is_no_string_is_refused(tmp_path):
    with pytest.raises(TypeError, match="tags must be strings, not b'loss'"):
        read_scalars(tmp_path, [b"loss"])


@pytest.mark.parametrize("size", [5_000, 300_000, 3 << 20, 9 << 20])
def test_scalars_between_and_beside_large_images(tmp_path, size):
    graph = record(Event(wall_time=T0, graph_def=bytes(size)))
    beside = event(201, image(size), value("loss", 201))
    write(tmp_path, [graph, *losses(range(200)), event(0, image(size)), *losses([200]), beside])
    assert read_scalars(tmp_path)["."]["loss"].values.tolist() == list(range(202))


def test_a_large_record_may_be_a_scalar_or_our_text(tmp_path):
    described = value("described", 1, "float32 content")
    described.metadata.summary_description = "a" * 300_000
    write(tmp_path, [event(0, described), event(0, value("t" * 300_000, 2))])
    with EventWriter(tmp_path) as writer:
        writer.add_text("progress/notes", "a" * 300_000, 0)
    run = read_scalars(tmp_path)["."]
    assert [series.values.tolist() for series in run.values()] == [[1], [2]]
    assert run.texts[0].text == "a" * 300_000


def test_only_our_own_text_is_kept(tmp_path):
    with EventWriter(tmp_path) as writer:
        writer.add_text("progress/run", "état", 7, T0)
        writer.add_text("notes", "no", 7, T0)
    result = read_scalars(tmp_path, tags="loss")
    assert not result
    assert result.all_runs["."].texts == (("progress/run", "état", 7, T0, 0),)


def test_a_wall_time_of_zero_is_a_wall_time(tmp_path):
    write(tmp_path, [record(b"\x09" + bytes(8))])
    assert read_scalars(tmp_path).all_runs["."].latest_wall_time == 0


def test_a_file_with_only_its_header_is_an_empty_result(tmp_path):
    assert read_scalars(write(tmp_path, [])) == {}


@pytest.mark.parametrize(
    "content",
    [b"", b"step,loss\n" * 50, bytes(5000), record(b"\x0a\x03abc") * 3],
    ids=["empty", "text", "zeros", "records of a dataset"],
)
def test_a_file_that_holds_no_events_is_an_error(tmp_path, content):
    (tmp_path / NAME).write_bytes(content)
    with pytest.raises(ValueError, match=f"{NAME}' holds no TensorBoard events"):
        read_scalars(tmp_path / NAME)


def test_progress_rises_to_the_total(tmp_path):
    files = [write(tmp_path / run, [event(0, image(700_000))] * 4) for run in "ab"]
    calls, total = [], sum(file.stat().st_size for file in files)
    read_scalars(tmp_path, progress=lambda *call: calls.append(call))
    assert len(set(calls)) > 4
    assert calls == sorted(calls)
    assert calls[-1] == (total, total)


def test_no_framework_is_loaded_to_write_and_read(tmp_path):
    script = """
        with EventWriter(sys.argv[1]) as writer:
            writer.add_scalar("loss", 1, 1)
        print(list(read_scalars(sys.argv[1])["."]))
        print([name for name in ("tensorflow", "keras", "pandas") if name in sys.modules])
    """
    assert python(script, tmp_path).stdout == "['loss']\n[]\n"
