import contextlib
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tensorflow_progress.events.run_record import (
    NewerVersionError,
    RunEnd,
    RunStart,
    decode,
    encode,
)

START = (
    '{"version":1,"event":"start","epochs":6,"steps":120,"initial_epoch":3,'
    '"global_step":360,"heartbeat_seconds":10}'
)
END = '{"version":1,"event":"end","outcome":"finished","completed_epochs":6,"global_step":720}'


@pytest.mark.parametrize(
    ("text", "record"), [(START, RunStart(6, 120, 3, 360, 10)), (END, RunEnd("finished", 6, 720))]
)
def test_the_text_of_version_1(text, record):
    assert encode(record) == text
    assert decode(text) == record


def test_numpy_counts_are_written_as_numbers():
    assert decode(encode(RunStart(np.int64(6), np.int32(120)))) == RunStart(6, 120)


def test_unknown_keys_are_ignored():
    assert decode(END[:-1] + ',"host":"a"}') == RunEnd("finished", 6, 720)


def test_a_newer_version_says_to_upgrade():
    with pytest.raises(NewerVersionError, match="pip install --upgrade"):
        decode('{"version":2,"event":"pause"}')


@pytest.mark.parametrize(
    "text",
    [
        "",
        "[]",
        "{}",
        pytest.param("[" * 100_000, id="deep"),
        START.replace(":6", ':"6"'),
        START.replace(":6", ":-6"),
        START.replace(":6", ":true"),
        START.replace(":10", ":NaN"),
        START.replace("start", "begin"),
        END.replace('"finished"', "[]"),
    ],
)
def test_a_malformed_record_is_a_value_error(text):
    with pytest.raises(ValueError):
        decode(text)


@given(
    st.sampled_from([START, END]),
    st.sampled_from(sorted(json.loads(START) | json.loads(END))),
    st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.lists(st.none()),
)
def test_whatever_decodes_also_round_trips(text, key, value):
    record = None
    with contextlib.suppress(ValueError):
        record = decode(json.dumps(json.loads(text) | {key: value}))
    assert record is None or decode(encode(record)) == record
