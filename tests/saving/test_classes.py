"""Which callbacks can be saved, and what comes back of their configs."""

import json
import math
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tensorflow_progress import (
    EventSummaryWriter,
    TQDMProgressBar,
    attach_callbacks,
    load_callbacks,
    save_model,
)
from tensorflow_progress.framework.keras_package import keras
from tensorflow_progress.saving.values import decode, encode
from tests.support.models import hooks, tiny_model
from tests.support.saved_files import members, with_metadata

register = keras.saving.register_keras_serializable("saving tests")


@register
class Holder(keras.callbacks.Callback):
    def __init__(self, value):
        super().__init__()
        self.value = value

    def get_config(self):
        return {"value": self.value}


@register
class Scheduled(Holder):
    @classmethod
    def from_config(cls, config):
        return cls(keras.saving.deserialize_keras_object(config["value"]))


@register
class Patient(keras.callbacks.EarlyStopping):
    def get_config(self):
        return {"monitor": self.monitor, "patience": self.patience}


@register
class Forgetful(Holder):
    def get_config(self):
        return {}


class Unregistered(Holder):
    pass


class PlainBar(TQDMProgressBar):
    pass


class NamedWriter(EventSummaryWriter):
    def __init__(self, name, **options):
        super().__init__(f"logs/{name}", **options)


@pytest.fixture
def path(tmp_path):
    return with_metadata(tmp_path / "model.keras", "{}")


def round_trip(path, *callbacks):
    attach_callbacks(path, callbacks)
    return load_callbacks(path)


def test_subclasses_of_ours_need_no_registration(path):
    bar, writer = round_trip(path, PlainBar(update_per_second=3), NamedWriter("a", every=4))
    assert (type(bar), bar.update_per_second) == (PlainBar, 3)
    assert (type(writer), writer.log_dir, writer.every) == (NamedWriter, "logs/a", 4)


def test_a_subclass_that_is_defined_twice(path):
    first, again = (type("Twice", (TQDMProgressBar,), {"__module__": "cell"}) for _ in range(2))
    assert type(round_trip(path, first())[0]) is again
    other = type("Twice", (TQDMProgressBar,), {"__module__": "other"})
    with pytest.raises(ValueError, match=r"defined in cell and in other.*custom_objects"):
        load_callbacks(path)
    assert type(load_callbacks(path, custom_objects={"Twice": other})[0]) is other


def test_registered_callbacks_with_and_without_from_config(path):
    schedule = keras.optimizers.schedules.CosineDecay(0.5, 100)
    stopper, scheduled = round_trip(path, Patient("loss", patience=4), Scheduled(schedule))
    assert (type(stopper), stopper.monitor, stopper.patience) == (Patient, "loss", 4)
    assert scheduled.value.get_config() == schedule.get_config()


def test_values_that_json_lacks_come_back_as_they_were_from_strict_json(path):
    value = {
        "rates": {0: 0.1, 10: np.float32(0.5)},
        "best": -math.inf,
        "shape": (2, (3,)),
        "names": {"a", "b"},
        "folder": Path("é/x"),
        "raw": b"\xff",
        "lookalike": {"$": "tuple", "value": []},
    }
    array = np.array([[1, np.nan]], "float16")
    plain, numbers = round_trip(path, Holder(value), Holder(array))
    assert plain.value == value
    np.testing.assert_array_equal(numbers.value, array)
    assert numbers.value.dtype == array.dtype
    json.loads(members(path)["metadata.json"], parse_constant=pytest.fail)


KEYS = st.text(max_size=2) | st.integers(-(2**63), 2**63) | st.just("$") | st.none()
VALUES = st.recursive(
    KEYS | st.floats(allow_nan=False) | st.booleans() | st.binary(max_size=2) | st.sets(KEYS),
    lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(KEYS, inner),
    max_leaves=8,
)


@settings(max_examples=60)
@given(VALUES)
def test_any_plain_data_comes_back_equal(value):
    assert decode(json.loads(json.dumps(encode(value, pytest.fail), allow_nan=False))) == value


def circular():
    items = []
    items.append(items)
    return items


@pytest.mark.parametrize(
    ("callback", "message"),
    [
        (hooks(), "Hooks cannot be saved: it has no config. Use a"),
        (Unregistered(1), "Unregistered cannot be saved: it is not registered.*register_keras"),
        (Forgetful(1), "Forgetful .* does not fit its constructor .*'value'"),
        (Holder(keras.initializers.Ones()), "Holder .* holds a Ones.*from_config"),
        (Scheduled(lambda: 1), "Scheduled .* holds a lambda"),
        (Holder(circular()), "Holder .* nested too deeply"),
        (Holder({(1, 2): 3}), "Holder .* has a key"),
        (Holder("x" * (4 << 20)), "limit of 4,194,304 bytes; the largest .*Holder"),
        (TQDMProgressBar, "TQDMProgressBar cannot be saved: it is not an instance"),
    ],
)
def test_any_other_is_named_before_anything_is_written(tmp_path, callback, message):
    with pytest.raises(ValueError, match=message):
        save_model(tiny_model(), tmp_path / "new" / "model.keras", [TQDMProgressBar(), callback])
    assert list(tmp_path.iterdir()) == []


def test_one_error_names_them_all(path):
    with pytest.raises(ValueError, match=r"(?s)Hooks.*Unregistered.*leave it out"):
        attach_callbacks(path, [hooks(), Unregistered(1)])


def test_the_most_that_can_be_saved_can_be_loaded(path):
    deepest = 0
    for _ in range(31):
        deepest = {1: deepest}
    assert round_trip(path, Holder(deepest), Holder("x" * 4_000_000))[0].value == deepest
    assert len(round_trip(path, *[Holder(1)] * 100)) == 100
    with pytest.raises(ValueError, match="101 callbacks are more than the limit"):
        attach_callbacks(path, [TQDMProgressBar()])
