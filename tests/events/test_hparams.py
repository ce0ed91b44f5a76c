import dataclasses
import enum
import json
import math
from pathlib import PurePosixPath

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tensorboard.plugins.hparams.summary_v2 import HParam

from tensorflow_progress import EventWriter, summarize
from tensorflow_progress.events.hparams import check_hparams, session_text

NUMBERS = st.integers(-(2**53), 2**53) | st.floats(allow_nan=False, allow_infinity=False)


@dataclasses.dataclass
class Adam:
    betas: tuple = (0.9, 0.999)


def test_what_users_really_pass_becomes_plain():
    given = {
        HParam("units"): np.int64(64),
        "lr": np.float32(0.1),
        "optimizer": {"adam": Adam(), "clip": None},
        "data": PurePosixPath("/data"),
        "activation": enum.Enum("Activation", "relu").relu,
        "limit": math.inf,
        "objects": [object(), math.sin, lambda: 0, Adam],
        "sizes": np.array([1, 2]),
        "on": np.True_,
    }
    assert json.dumps(check_hparams(given)) == json.dumps(
        {
            "units": 64,
            "lr": 0.1,
            "optimizer/adam/betas": [0.9, 0.999],
            "optimizer/clip": None,
            "data": "/data",
            "activation": "relu",
            "limit": "inf",
            "objects": ["object", "sin", "<lambda>", "Adam"],
            "sizes": [1, 2],
            "on": True,
        }
    )


def test_bad_hparams():
    endless, loop = {}, []
    endless["again"] = endless
    loop.append(loop)
    for hparams, cause in [
        (endless, "nested"),
        ({"a": loop}, "nested"),
        ({"a/b": 1, "a": {"b": 2}}, "'a/b' twice"),
        ({"a": "x" * 2**20}, "1 MiB"),
    ]:
        with pytest.raises(ValueError, match=cause):
            check_hparams(hparams)


@settings(max_examples=25)
@given(st.dictionaries(st.text(), NUMBERS | st.booleans() | st.text(), max_size=5))
def test_the_plugins_record_reads_back(tmp_path_factory, hparams):
    with EventWriter(folder := tmp_path_factory.mktemp("run")) as writer:
        writer.add_hparams(hparams)
        writer.add_series("loss", np.ones(3000), np.arange(3000))
    assert summarize(folder)[0].hparams == hparams


@given(st.binary(max_size=40))
def test_any_metadata_gives_a_json_object(content):
    assert isinstance(json.loads(session_text(content)), dict)
