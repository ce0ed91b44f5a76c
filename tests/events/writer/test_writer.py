import math
import sys
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from typeguard import TypeCheckError

from tensorflow_progress import EventWriter, read_scalars
from tensorflow_progress.events.writer import event_writer, spool
from tests.support.event_files import T0, Event, Summary, events, wait_until

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def writer(tmp_path):
    with EventWriter(tmp_path, flush_seconds=3600) as writer:
        yield writer


@pytest.fixture
def switch_often():
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    yield
    sys.setswitchinterval(usual)


def written(writer):
    """(tag, step, value) of each event, as protobuf reads them."""
    writer.flush()
    return [
        (value.tag, event.step, value.simple_value)
        for event in events(writer.path)
        for value in event.summary.value
    ]


def test_the_file_exists_at_once_with_its_header(writer, tmp_path):
    assert list(tmp_path.glob("events.out.tfevents.*")) == [Path(writer.path)]
    assert [event.file_version for event in events(writer.path)] == ["brain.Event:2"]


STEPS = st.integers(-(2**63), 2**63 - 1) | st.integers(0, 63).map(lambda bits: 2**bits // 2)
TAGS = st.text(min_size=1) | st.integers(110, 130).map("t".__mul__)


@given(st.lists(st.tuples(TAGS, st.floats(), STEPS, st.floats(min_value=1))))
def test_events_are_what_protobuf_would_write(tmp_path_factory, points):
    with EventWriter(tmp_path_factory.mktemp("run")) as writer:
        for point in points:
            writer.add_scalar(*point)
    expected = []
    for tag, value, step, wall_time in points:
        with np.errstate(all="ignore"):
            values = [Summary.Value(tag=tag, simple_value=np.float32(value))]
        expected.append(Event(wall_time=wall_time, step=step, summary=Summary(value=values)))
    assert list(map(str, events(writer.path)[1:])) == list(map(str, expected))


def test_calls_of_all_kinds_keep_their_order(writer):
    writer.add_text("note", "first", 0)
    writer.add_scalar("a", 1, 1)
    writer.add_scalars({"b": 2, "a": 3}, 2)
    writer.add_text("note", "second", 3)
    writer.add_series("b", [4, 5], [4, 5])
    writer.add_series("b", [], [])
    writer.add_scalars({}, 6)
    assert [point[:2] for point in written(writer)] == [
        *[("note", 0), ("a", 1), ("b", 2), ("a", 2), ("note", 3), ("b", 4), ("b", 5)]
    ]


def test_wall_times_are_given_or_now(writer, tmp_path, monkeypatch):
    monkeypatch.setattr(event_writer, "time", lambda: T0)
    writer.add_scalar("x", 0, 0)
    writer.add_scalars({"x": 0}, 0)
    writer.add_series("x", [0], [0])
    writer.add_series("x", [0, 0], [0, 0], 5)
    writer.add_series("x", [0, 0], [0, 0], [6.5, 7])
    writer.flush()
    assert read_scalars(tmp_path)["."]["x"].wall_times.tolist() == [T0, T0, T0, 5, 5, 6.5, 7]


ONES = [1, 1.0, True, np.float16(1), np.uint64(1), np.array(1), np.ones((1, 1))]


@pytest.mark.parametrize("one", [*ONES, Decimal(1)], ids=repr)
def test_numbers_of_any_type(writer, one):
    for _ in range(2):  # A tag that is known takes a shorter way.
        writer.add_scalar("x", one, one)
        writer.add_scalars({"x": one}, one)
    assert written(writer) == [("x", 1, 1)] * 4


def test_a_value_is_taken_when_it_is_added(writer):
    value, values = np.array(1.0), np.ones(1)
    writer.add_scalar("x", value, 0)
    writer.add_series("x", values, [0])
    value += 1
    values += 1
    assert written(writer) == [("x", 0, 1)] * 2


def test_past_float32_is_infinity(writer):
    writer.add_series("x", [1e300, -1e300], [0, 1])
    assert written(writer) == [("x", 0, math.inf), ("x", 1, -math.inf)]


@pytest.mark.parametrize("known", [False, True])
@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        (("x", "0.5", 1), TypeError, "value of 'x' must be a real number, not '0.5'"),
        (("x", np.str_("0.5"), 1), TypeError, "must be a real number"),
        (("x", None, 1), TypeError, "must be a real number, not None"),
        (("x", [1, 2], 1), TypeError, r"must be a real number, not \[1, 2\]"),
        (("x", np.complex64(1j), 1), TypeError, "must be a real number"),
        (("x", np.ones(3), 1), ValueError, r"one number, but has shape \(3,\)"),
        (("x", 1, 0.5), ValueError, "step must be a whole number .* not 0.5"),
        (("x", 1, math.nan), ValueError, "step must be a whole number"),
        (("x", 1, 2**63), ValueError, "fits in 64 bits"),
        (("x", 1, None), TypeError, "step must be a real number"),
        (("x", 1, 1, "now"), TypeError, "wall_time must be a real number"),
        ((0.5, "x", 1), TypeError, "A tag must be a str, not 0.5"),
        ((["x"], 1, 1), TypeError, "A tag must be a str"),
        (("", 1, 1), ValueError, "A tag must have 1 to 65,536 bytes"),
        (("é" * 32769, 1, 1), ValueError, "A tag must have 1 to 65,536 bytes"),
    ],
    ids=lambda item: repr(item)[:30],
)
def test_a_wrong_point_is_refused_and_costs_no_other(writer, known, arguments, error, message):
    writer.add_scalar("x" if known else "y", 0, 0)
    with pytest.raises(error, match=message):
        writer.add_scalar(*arguments)
    assert len(written(writer)) == 1


@pytest.mark.parametrize(
    ("method", "arguments", "error", "message"),
    [
        ("add_scalars", ({"a": 1, "b": "?"}, 0), TypeError, "value of 'b'"),
        ("add_scalars", ("loss", {"a": 1}, 0), TypeError, "takes a mapping from tag to value"),
        ("add_series", ("a", [1, 2], [0]), ValueError, "2 values, 1 steps"),
        ("add_series", ("a", [[1]], [0]), ValueError, "must have one dimension"),
        ("add_series", ("a", ["1"], [0]), TypeError, "must be a real number"),
        ("add_series", ("a", [1], [0.5]), ValueError, "step must be a whole number"),
        ("add_series", ("a", [1], [2**63]), ValueError, "fits in 64 bits"),
        ("add_text", ("a", b"bytes", 0), TypeError, "must be a str, not bytes"),
    ],
)
def test_a_wrong_call_adds_nothing(writer, method, arguments, error, message):
    with pytest.raises(error, match=message):
        getattr(writer, method)(*arguments)
    assert written(writer) == []


def test_wrong_settings_are_refused_before_a_file_is_made(tmp_path):
    for seconds in (0, -1, math.nan, math.inf):
        with pytest.raises(ValueError, match="flush_seconds"):
            EventWriter(tmp_path, flush_seconds=seconds)
    with pytest.raises(TypeCheckError, match="log_dir"):
        EventWriter(None)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("tag", ["a b", "précision", "损失/[0]*", "{x}%s\n", "t" * 65536], ids=len)
def test_odd_tags_come_back_as_they_were(writer, tmp_path, tag):
    writer.add_series(tag, range(200), range(200))
    writer.flush()
    assert read_scalars(tmp_path, tag)["."][tag].values.tolist() == list(range(200))


def test_a_tag_from_an_undecodable_file_name_is_escaped(writer):
    writer.add_scalar("caf\udce9", 1, 1)
    assert written(writer) == [("caf\\udce9", 1, 1)]


def test_points_reach_the_file_unasked(tmp_path):
    with EventWriter(tmp_path, flush_seconds=0.01) as writer:
        for count in (1, 2):
            writer.add_scalar("x", 1, 1)
            wait_until(lambda count=count: len(events(writer.path)) == 1 + count)
        assert writer.longest_delay == 0.01


def test_an_exception_closes_the_writer_and_loses_nothing(tmp_path):
    with pytest.raises(ZeroDivisionError), EventWriter(tmp_path) as writer:
        writer.add_scalar("x", 1, 1)
        writer.add_scalar("x", 1 / 0, 2)
    writer.close()
    assert written(writer) == [("x", 1, 1)]
    for add, item in [(writer.add_scalar, 1), (writer.add_text, "text")]:
        with pytest.raises(ValueError, match="is closed"):
            add("x", item, 2)


@pytest.mark.parametrize("capacity", [1000, spool.CAPACITY])
def test_threads_share_a_writer(tmp_path, monkeypatch, switch_often, capacity):
    monkeypatch.setattr(spool, "CAPACITY", capacity)

    def work(name):
        for step in range(2000):
            writer.add_scalars({name: step, f"shared {step % 50}": step}, step)
            if step % 500 == 0:
                writer.add_text(f"progress/{name}", "text", step)
                writer.flush()

    with EventWriter(tmp_path, flush_seconds=0.001) as writer, ThreadPoolExecutor() as pool:
        list(pool.map(work, "abcd"))
    run = read_scalars(tmp_path)["."]
    assert all(run[name].values.tolist() == list(range(2000)) for name in "abcd")
    assert sorted(run["shared 7"].values) == sorted([*range(7, 2000, 50)] * 4)
    assert len(run.texts) == 16
