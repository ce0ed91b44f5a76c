"""Event files made and read with protobuf alone, to hold the reader and the writer against."""

import struct
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import google_crc32c
import numpy as np
from google.protobuf.message import DecodeError
from tensorboard.compat.proto import types_pb2 as types
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary

T0 = 1_700_000_000.0
NAME = "events.out.tfevents.1700000000.host"

#: For each tensor type: its enum, how NumPy holds its bytes, and its typed list.
TYPES = {
    "float32": (types.DT_FLOAT, "<f4", "float_val"),
    "float64": (types.DT_DOUBLE, "<f8", "double_val"),
    "float16": (types.DT_HALF, "<u2", "half_val"),
    "bfloat16": (types.DT_BFLOAT16, "<u2", "half_val"),
    "int8": (types.DT_INT8, "i1", "int_val"),
    "uint8": (types.DT_UINT8, "u1", "int_val"),
    "int16": (types.DT_INT16, "<i2", "int_val"),
    "uint16": (types.DT_UINT16, "<u2", "int_val"),
    "int32": (types.DT_INT32, "<i4", "int_val"),
    "uint32": (types.DT_UINT32, "<u4", "uint32_val"),
    "int64": (types.DT_INT64, "<i8", "int64_val"),
    "uint64": (types.DT_UINT64, "<u8", "uint64_val"),
    "bool": (types.DT_BOOL, "u1", "bool_val"),
}
ENCODINGS = ["simple"] + [f"{name} {place}" for name in TYPES for place in ("content", "list")]
_NAMES = {enum: name for name, (enum, _, _) in TYPES.items()}


def checksum(data):
    crc = google_crc32c.value(data)
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32)


def length_field(length):
    return struct.pack("<Q", length) + checksum(struct.pack("<Q", length))


def record(payload):
    payload = payload if isinstance(payload, bytes) else payload.SerializeToString()
    return length_field(len(payload)) + payload + checksum(payload)


HEADER = record(Event(wall_time=T0, file_version="brain.Event:2"))


def value(tag, number, encoding="simple", plugin="scalars", shape=()):
    if encoding == "simple":
        return Summary.Value(tag=tag, simple_value=number)
    name, place = encoding.split()
    enum, holder, typed_list = TYPES[name]
    if name == "float16":
        number = np.float16(number).view(np.uint16)
    elif name == "bfloat16":
        number = np.float32(number).view(np.uint32) >> 16
    array = np.full(shape, number).astype(holder)
    result = Summary.Value(tag=tag)
    result.tensor.dtype = enum
    result.tensor.tensor_shape.SetInParent()
    for size in shape:
        result.tensor.tensor_shape.dim.add(size=size)
    if place == "content":
        result.tensor.tensor_content = array.tobytes()
    else:
        getattr(result.tensor, typed_list).extend(array.ravel().tolist())
    if plugin:
        result.metadata.plugin_data.plugin_name = plugin
    return result


def event(step, *values):
    """A record whose wall time follows from its step."""
    return record(Event(wall_time=T0 + step % 10**6, step=step, summary=Summary(value=values)))


def image(size, tag="picture"):
    pixels = np.random.default_rng(size).bytes(size)
    return Summary.Value(tag=tag, image=Summary.Image(encoded_image_string=pixels))


def losses(steps, encoding="simple"):
    """A record for each step, in which `loss` equals the step."""
    return [event(step, value("loss", step, encoding)) for step in steps]


def write(folder, records, name=NAME):
    Path(folder).mkdir(parents=True, exist_ok=True)
    Path(folder, name).write_bytes(b"".join([HEADER, *records]))
    return Path(folder, name)


def append(path, data):
    with open(path, "ab") as file:
        file.write(data)


def payloads(data):
    """The payloads of a file that must be sound to its last byte."""
    start = 0
    while start < len(data):
        end = start + 16 + int.from_bytes(data[start : start + 8], "little")
        assert data[start:end] == record(data[start + 12 : end - 4])
        yield data[start + 12 : end - 4]
        start = end


def events(path):
    return [Event.FromString(payload) for payload in payloads(Path(path).read_bytes())]


def plain_read(data):
    """Each tag's (step, wall time, value) rows, decoded one record at a time."""
    rows, first_plugin = {}, {}
    for payload in payloads(data):
        try:
            decoded = Event.FromString(payload)
        except DecodeError:
            continue
        for one in decoded.summary.value:
            simple = one.HasField("simple_value")
            named = "scalars" if simple else one.metadata.plugin_data.plugin_name
            plugin = first_plugin.setdefault(one.tag, named) or named
            number = one.simple_value if simple else _number(one.tensor)
            if number is not None and (simple or plugin == "scalars"):
                rows.setdefault(one.tag, []).append((decoded.step, decoded.wall_time, number))
    return rows


def _number(tensor):
    if tensor.dtype not in _NAMES:
        return None
    name = _NAMES[tensor.dtype]
    _, holder, typed_list = TYPES[name]
    items = getattr(tensor, typed_list)
    if tensor.tensor_content:
        if len(tensor.tensor_content) != np.dtype(holder).itemsize:
            return None
        items = np.frombuffer(tensor.tensor_content, holder).tolist()
    elif any(dim.size != 1 for dim in tensor.tensor_shape.dim):
        return None
    if len(items) != 1:
        return None
    if name == "float16":
        return float(np.uint16(items[0] % 2**16).view(np.float16))
    if name == "bfloat16":
        return float(np.uint32(items[0] % 2**16 << 16).view(np.float32))
    return float(items[0])


def rows_of(*results):
    """What reads or polls of one run have returned, in the form of `plain_read`."""
    rows = {}
    for result in results:
        for tag, series in result.get(".", {}).items():
            columns = series.steps.tolist(), series.wall_times.tolist(), series.values.tolist()
            rows.setdefault(tag, []).extend(zip(*columns, strict=True))
    return rows


def assert_same(rows, expected):
    """Equal tags in equal order, and equal rows; NaN equals NaN, and -0.0 differs from 0.0."""
    assert list(rows) == list(expected)
    for tag in expected:
        assert list(map(repr, rows[tag])) == list(map(repr, expected[tag])), tag


def wait_until(condition):
    """For what another thread or process does in its own time. The limit only ends a hang."""
    deadline = time.monotonic() + 100
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.005)
    return result


def python(script, *arguments, timeout=60):
    """Runs a script in a new interpreter, in which `EventWriter` and `read_scalars` are defined."""
    preamble = "import os, sys\nfrom tensorflow_progress import EventWriter, read_scalars\n"
    command = [sys.executable, "-c", preamble + textwrap.dedent(script), *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=timeout)
