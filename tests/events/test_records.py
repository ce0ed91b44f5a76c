import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tensorflow_progress.events.records import frame, length_checksum, mask, unmask
from tests.support.event_files import record


def test_the_checksum_that_starts_tensorflows_own_files():
    assert length_checksum(24) == 0x224B7FA3


@given(st.binary())
def test_a_frame_is_length_checksum_payload_checksum(payload):
    assert frame(payload) == record(payload)


@given(st.lists(st.integers(0, 2**32 - 1)))
def test_arrays_are_masked_as_ints_are_and_can_be_unmasked(crcs):
    masked = mask(np.array(crcs, np.uint32))
    assert masked.tolist() == [mask(crc) for crc in crcs]
    assert unmask(masked).tolist() == crcs
