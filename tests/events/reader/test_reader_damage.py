import tracemalloc
import warnings

import pytest

from tensorflow_progress import read_scalars
from tensorflow_progress.events.reader.results import DamagedFileWarning
from tests.support.event_files import HEADER, event, image, length_field, losses, record, write

pytestmark = pytest.mark.filterwarnings("error")
small_and_large = pytest.mark.parametrize("count", [5, 500])


def read_damaged(path):
    """The steps that survive, and the damage as (offset, size)."""
    with pytest.warns(DamagedFileWarning) as caught:
        result = read_scalars(path)
    assert len(caught) == 1
    loss = result["."]["loss"]
    assert (loss.values == loss.steps).all()
    return loss.steps.tolist(), [damage[1:] for damage in result.damage]


def offset_of(records, index):
    return len(HEADER) + sum(map(len, records[:index]))


@small_and_large
def test_a_torn_last_record_is_no_damage(tmp_path, count):
    *whole, last = losses(range(count))
    for size in range(len(last)):
        result = read_scalars(write(tmp_path, [*whole, last[:size]]))
        assert result["."]["loss"].steps.tolist() == list(range(count - 1))
        assert not result.damage


@small_and_large
@pytest.mark.parametrize("from_end", [1, 3])
def test_a_flipped_bit_anywhere_costs_just_its_record(tmp_path, count, from_end):
    records, index = losses(range(count)), count - from_end
    sound = records[index]
    for place in range(len(sound)):
        flipped = bytearray(sound)
        flipped[place] ^= 1 << place % 8
        records[index] = bytes(flipped)
        steps, damage = read_damaged(write(tmp_path, records))
        assert steps == [step for step in range(count) if step != index]
        assert damage == [(offset_of(records, index), len(sound))]


def test_the_warning_names_the_file_and_the_offset_and_points_at_the_caller(tmp_path):
    path = write(tmp_path, [b"?" * 20, *losses([1]), b"?", *losses([2])])
    with pytest.warns(DamagedFileWarning) as caught:
        read_scalars(tmp_path)
    expected = f"{path}: skipped 20 damaged bytes at offset 40 (the first of 2 stretches)"
    assert (str(caught[0].message), caught[0].filename) == (expected, __file__)


@small_and_large
@pytest.mark.parametrize("size", [1, 11, 12, 4096, 3 << 20])
def test_reading_goes_on_after_zeros(tmp_path, count, size):
    records = losses(range(count))
    records.insert(count - 2, bytes(size))
    steps, damage = read_damaged(write(tmp_path, records))
    assert steps == list(range(count))
    assert damage == [(offset_of(records, count - 2), size)]


@small_and_large
def test_part_of_a_record_from_a_failed_write_hides_no_later_one(tmp_path, count):
    part = event(0, image(100 if count > 100 else 10_000))[:30]
    steps, damage = read_damaged(write(tmp_path, [part, *losses(range(count))]))
    assert (steps, damage) == (list(range(count)), [(len(HEADER), 30)])


def test_a_damaged_header_costs_no_scalar(tmp_path):
    path = write(tmp_path, losses([1, 2]))
    path.write_bytes(path.read_bytes()[5:])
    assert read_damaged(path) == ([1, 2], [(0, len(HEADER) - 5)])


@small_and_large
def test_a_sound_record_that_is_no_event_is_damage(tmp_path, count):
    records = [*losses(range(count)), record(b"\xff" * 9)]
    steps, damage = read_damaged(write(tmp_path, records))
    assert (steps, damage) == (list(range(count)), [(offset_of(records, count), 25)])


@small_and_large
def test_records_inside_a_payload_are_not_read(tmp_path, count):
    holder = image(0)
    holder.image.encoded_image_string = b"".join(losses([999] * 3))
    write(tmp_path, [*losses(range(count)), event(0, holder), *losses(range(count))])
    assert read_scalars(tmp_path)["."]["loss"].steps.tolist() == list(range(count)) * 2


@pytest.mark.parametrize("length", [30 << 20, 2**31 - 1, 2**40, 2**64 - 1])
def test_a_length_that_lies_takes_no_memory(tmp_path, length):
    path = write(tmp_path, [length_field(length), *losses([1]), bytes(32 << 20), *losses([2])])
    tracemalloc.start()
    try:
        steps, _ = read_damaged(path)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert steps == [1, 2]
    assert peak < 8 << 20


def test_a_file_of_lying_lengths_is_not_checked_again_for_each(tmp_path):
    """It would take hours if it were."""
    write(tmp_path, [*losses([1]), length_field(2_000_003) * 400_000])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DamagedFileWarning)
        assert read_scalars(tmp_path)["."]["loss"].steps.tolist() == [1]
