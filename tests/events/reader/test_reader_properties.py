"""The reader against plain protobuf. Hypothesis picks a file's make-up; a seed fills it in."""

import random
import warnings
from itertools import accumulate

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tensorflow_progress import ScalarReader, read_scalars
from tensorflow_progress.events.reader import bulk, file_buffer
from tensorflow_progress.events.reader.results import DamagedFileWarning
from tests.support.event_files import (
    ENCODINGS,
    HEADER,
    NAME,
    append,
    assert_same,
    event,
    image,
    payloads,
    plain_read,
    record,
    rows_of,
    value,
    write,
)

pytestmark = pytest.mark.filterwarnings("error")

TAGS = st.text(max_size=12) | st.builds(
    lambda stem, size, end: (stem * size)[:size] + end,
    st.sampled_from(["a", "\0", "\t", "é"]),
    st.sampled_from([7, 8, 100, 120, 127, 254, 300]),
    st.sampled_from(["", "b"]),
)
CURVES = st.tuples(
    TAGS,
    st.sampled_from(["simple", "float32 content"]) | st.sampled_from(ENCODINGS),
    st.sampled_from([["scalars"], ["scalars", None], [None], ["images"], ["images", "scalars"]]),
    st.sampled_from([(), (), (1,), (2,)]),
)
WINDOWS = st.sampled_from([700, 9000, file_buffer.BUFFER_SIZE])


@st.composite
def files(draw, curves=CURVES):
    """The records of a file."""
    curves = draw(st.lists(curves, min_size=1, max_size=6))
    bits = draw(st.lists(st.integers(0, 64), min_size=1, max_size=3))
    sizes = draw(st.sampled_from([[1], [1], [0, 1, 2], [5], [1, 60]]))
    image_every = draw(st.sampled_from([None, 7, 90]))
    count = draw(st.sampled_from([400, 150, 6])) // (1 + max(sizes) // 12)
    chance = random.Random(draw(st.integers(0, 2**32)))
    records = []
    for index in range(count):
        values = []
        for tag, encoding, plugins, shape in chance.choices(curves, k=chance.choice(sizes)):
            number = chance.choice([0, chance.random() * 100])
            values.append(value(tag, number, encoding, chance.choice(plugins), shape))
        if image_every and index % image_every == 1:
            values.insert(chance.randint(0, len(values)), image(chance.choice([20, 3000])))
        step = (chance.getrandbits(chance.choice(bits)) + 2**63) % 2**64 - 2**63
        records.append(event(step, *values))
    return records, chance


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("properties")


def read(folder, window_size, tags=None):
    with pytest.MonkeyPatch.context() as patch, warnings.catch_warnings():
        patch.setattr(file_buffer, "BUFFER_SIZE", window_size)
        warnings.simplefilter("ignore", DamagedFileWarning)
        return read_scalars(folder, tags)


@settings(max_examples=150)
@given(files(), WINDOWS, st.booleans())
def test_a_sound_file(folder, file, window_size, filtered):
    records, _ = file
    expected = plain_read(write(folder, records).read_bytes())
    tags = list(expected)[::2] if filtered else None
    result = read(folder, window_size, tags)
    assert_same(rows_of(result), {tag: expected[tag] for tag in tags or expected})
    assert not result.damage


@settings(max_examples=150)
@given(files(), WINDOWS, st.integers(1, 6), st.booleans())
def test_damage_and_a_cut_cost_only_the_records_they_touch(folder, file, window_size, hits, cut):
    records, chance = file
    data = bytearray(b"".join(records))
    for _ in range(hits):
        start = chance.randrange(len(data))
        size = min(chance.choice([1, 1, 5, 300]), len(data) - start)
        data[start : start + size] = chance.choice([bytes, chance.randbytes])(size)
    if cut:
        del data[chance.randrange(len(data)) :]
    starts = accumulate(map(len, records), initial=0)
    whole = [one for one, at in zip(records, starts, strict=False) if data.startswith(one, at)]
    write(folder, [data])
    result = read(folder, window_size)
    assert_same(rows_of(result), plain_read(b"".join(whole)))
    if not cut:
        assert sum(damage.size for damage in result.damage) == len(data) - sum(map(len, whole))


@settings(max_examples=150)
@given(files(), st.sampled_from([1, 10, 100]))
def test_odd_payloads_under_sound_checksums(folder, file, count):
    records, chance = file
    for _ in range(count):
        index = chance.randrange(len(records))
        payload = bytearray(next(payloads(records[index])))
        at = chance.randrange(len(payload) + 1)
        payload[at : at + chance.choice([0, 1, 1, 1, 2])] = chance.randbytes(1)
        records[index] = record(bytes(payload))
    expected = plain_read(write(folder, records).read_bytes())
    assert_same(rows_of(read(folder, file_buffer.BUFFER_SIZE)), expected)


@settings(max_examples=50)
@given(files(), st.integers(1, 8))
def test_polls_add_up_to_one_read(folder, file, cuts):
    records, chance = file
    data = b"".join([HEADER, *records])
    bounds = sorted(chance.sample(range(len(data)), cuts))
    (folder / NAME).write_bytes(b"")
    reader, polls = ScalarReader(folder), []
    for start, end in zip([0, *bounds], [*bounds, len(data)], strict=True):
        append(folder / NAME, data[start:end])
        polls.append(reader.poll())
    assert_same(rows_of(*polls), plain_read(data))


@pytest.mark.parametrize("encoding", ["simple", "float32 content", "float32 list"])
@pytest.mark.parametrize(("tags", "per_event"), [(5, 1), (5, 5), (3000, 1), (3000, 3000)])
def test_ordinary_files_are_decoded_in_bulk(tmp_path, monkeypatch, encoding, tags, per_event):
    """Otherwise the tests above would compare protobuf with itself."""
    found, decode = [], bulk.decode
    monkeypatch.setattr(bulk, "decode", lambda piece: found.append(decode(piece)) or found[-1])
    values = [value(f"tag {index % tags}", index, encoding) for index in range(6000)]
    path = write(tmp_path, [event(i, *values[i:][:per_event]) for i in range(0, 6000, per_event)])
    assert_same(rows_of(read_scalars(path)), plain_read(path.read_bytes()))
    assert sum(len(points.steps) for points in found) > 5900
