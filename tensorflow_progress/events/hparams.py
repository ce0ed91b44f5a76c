"""A run's hyperparameters: as users give them, and as TensorBoard's HParams plugin stores them."""

import dataclasses
import itertools
import json
import math
from collections.abc import Iterator, Mapping
from enum import Enum
from typing import Any

from google.protobuf.json_format import MessageToDict
from google.protobuf.message import DecodeError
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.types_pb2 import DT_FLOAT
from tensorboard.plugins.hparams.plugin_data_pb2 import HParamsPluginData

from ..core.formatting import encodable
from ..core.values import MAX_ELEMENTS, plain
from .records import frame

#: The plugin's tags. The reader returns each as a text: a JSON object of the hyperparameters.
SESSION_START_TAG = "_hparams_/session_start_info"
SESSION_END_TAG = "_hparams_/session_end_info"
#: Our own text in `train/`. It keeps what the plugin cannot: lists, `None` and large integers.
HPARAMS_TAG = "progress/hparams"

MAX_DEPTH = 16
MAX_JSON_LENGTH = 1 << 20

Hparams = dict[str, Any]


def check_hparams(hparams: Mapping[Any, Any]) -> Hparams:
    """A flat copy that strict JSON can hold. `{"adam": {"lr": 1}}` becomes `{"adam/lr": 1}`.

    Raises:
        ValueError: If it is too large or nested too deeply, or two names come out the same.
    """
    flat: Hparams = {}
    size = 0
    for name, value in _flattened(hparams, "", 0):
        if name in flat:
            raise ValueError(f"hparams has {name!r} twice.")
        flat[name] = value
        if (size := size + len(json.dumps([name, value]))) > MAX_JSON_LENGTH:
            raise ValueError(f"hparams takes over 1 MiB as JSON, from {name!r:.80} on.")
    return flat


def _flattened(mapping: Mapping[Any, Any], prefix: str, depth: int) -> Iterator[tuple[str, Any]]:
    for key, value in mapping.items():
        name = prefix + encodable(str(getattr(key, "name", key)))  # A key may be an `hp.HParam`.
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            value = {one.name: getattr(value, one.name) for one in dataclasses.fields(value)}
        if isinstance(value, Mapping) and value and depth < MAX_DEPTH:
            yield from _flattened(value, f"{name}/", depth + 1)
        else:
            yield name, _setting(value, depth, itertools.count())


def _setting(value: Any, depth: int, items: Iterator[int]) -> Any:
    if next(items) > MAX_ELEMENTS:
        raise ValueError(f"A list in hparams has over {MAX_ELEMENTS:,} items.")
    if depth >= MAX_DEPTH:
        raise ValueError(f"hparams is nested more than {MAX_DEPTH} levels deep.")
    if isinstance(value, list | tuple):
        return [_setting(item, depth + 1, items) for item in value]
    if isinstance(value, Mapping):  # In a list.
        return {str(key): _setting(item, depth + 1, items) for key, item in value.items()}
    if isinstance(value, Enum):
        return value.name
    if getattr(value, "dtype", None) == "float32" and getattr(value, "shape", None) == ():
        value = float(f"{plain(value):.7g}")  # 0.1, and not 0.10000000149011612.
    if isinstance(value := plain(value), list):
        return _setting(value, depth, items)
    if value is None or isinstance(value, int):
        return value
    if isinstance(value, float) and math.isfinite(value):
        return value
    # An address, as in `<Adam object at 0x7f...>`, would make equal settings differ.
    text = str(value)
    if not isinstance(value, str) and text.startswith("<"):
        text = getattr(value, "__name__", type(value).__name__)
    return encodable(text)


def session_record(hparams: Hparams, wall_time: float) -> bytes:
    """The record that puts a folder, with those below it, on TensorBoard's HParams page."""
    data = HParamsPluginData()
    data.session_start_info.start_time_secs = wall_time
    for name, setting in hparams.items():
        stored = data.session_start_info.hparams[name]
        if isinstance(setting, bool):
            stored.bool_value = setting
        elif isinstance(setting, float) or (isinstance(setting, int) and abs(setting) <= 2**53):
            stored.number_value = setting
        else:
            stored.string_value = str(setting)
    event = Event(wall_time=wall_time)
    value = event.summary.value.add(tag=SESSION_START_TAG)
    value.metadata.plugin_data.plugin_name = "hparams"
    value.metadata.plugin_data.content = data.SerializeToString()
    value.tensor.dtype = DT_FLOAT
    value.tensor.tensor_shape.dim.add(size=0)
    return frame(event.SerializeToString())


def session_text(content: bytes) -> str:
    """The hyperparameters in the plugin's metadata as a JSON object, which may be empty."""
    try:
        stored = HParamsPluginData.FromString(content).session_start_info.hparams
        return json.dumps({name: _stored_setting(stored[name]) for name in sorted(stored)})
    except (DecodeError, ValueError):
        return "{}"


def _stored_setting(value: Any) -> Any:
    kind = value.WhichOneof("kind")
    if kind == "number_value":  # The plugin stores every number as a float.
        number = value.number_value
        if not math.isfinite(number):
            return str(number)
        return int(number) if number.is_integer() and abs(number) <= 2**53 else number
    return getattr(value, kind) if kind in ("string_value", "bool_value") else MessageToDict(value)
