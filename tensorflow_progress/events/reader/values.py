"""What number a `Summary.Value` holds, in any of the encodings that writers use."""

import struct
from typing import Any, NamedTuple

import numpy as np
from google.protobuf.message import DecodeError
from numpy.typing import NDArray
from tensorboard.compat.proto import types_pb2 as types
from tensorboard.compat.proto.summary_pb2 import Summary

SCALARS_PLUGIN = "scalars"
HUGGING_FACE_ARGS = "args/text_summary"
#: Text is read too, under tags that start with one of these.
TEXT_PREFIXES = ("progress/", HUGGING_FACE_ARGS)

_BFLOAT16 = "bfloat16"
#: For each tensor type: its format in `tensor_content`, and the typed list that holds it otherwise.
_TENSOR_TYPES = {
    types.DT_FLOAT: ("<f", "float_val"),
    types.DT_DOUBLE: ("<d", "double_val"),
    types.DT_HALF: ("<e", "half_val"),
    types.DT_BFLOAT16: (_BFLOAT16, "half_val"),
    types.DT_INT8: ("<b", "int_val"),
    types.DT_UINT8: ("<B", "int_val"),
    types.DT_INT16: ("<h", "int_val"),
    types.DT_UINT16: ("<H", "int_val"),
    types.DT_INT32: ("<i", "int_val"),
    types.DT_UINT32: ("<I", "uint32_val"),
    types.DT_INT64: ("<q", "int64_val"),
    types.DT_UINT64: ("<Q", "uint64_val"),
    types.DT_BOOL: ("<B", "bool_val"),
}


def tensor_number(tensor: Any) -> float | None:
    """The number in a one-element numeric tensor, or None for any other tensor."""
    known = _TENSOR_TYPES.get(tensor.dtype)
    if known is None:
        return None
    code, list_name = known
    content = tensor.tensor_content
    if not content:
        items = getattr(tensor, list_name)
        if len(items) != 1:
            return None
        # Content holds every element, but one item of a list may stand for many.
        for dimension in tensor.tensor_shape.dim[:]:
            if dimension.size != 1:
                return None
        if list_name != "half_val":
            return float(items[0])
        content = (items[0] & 0xFFFF).to_bytes(2, "little")  # The list holds the bits.
    if code == _BFLOAT16:  # The upper half of a float32.
        code, content = "<f", b"\0\0" + content
    try:
        return float(struct.unpack(code, content)[0])
    except struct.error:
        return None


class ValueLayout(NamedTuple):
    """Where the number lies in what follows a value's tag, and what the other bytes say."""

    offset: int
    size: int
    code: str
    #: Whether it is a `simple_value`, which is a scalar whatever its tag's plugin.
    simple: bool
    plugin: str

    def numbers(self, rows: NDArray[np.uint8]) -> NDArray[Any]:
        """The number in each row of bytes that has this layout."""
        raw = rows[:, self.offset : self.offset + self.size]
        if self.code == _BFLOAT16:
            return (raw.view("<u2")[:, 0].astype(np.uint32) << 16).view(np.float32)
        return raw.view(self.code)[:, 0]


def learn_layout(body: bytes) -> ValueLayout | None:
    """The layout of `body`, the bytes of a value after its tag; None unless it has a fixed one.

    Protobuf does all the decoding: the number is where a change of bytes changes it to match.
    """
    found = _stored_number(body, tag=b"a")
    if found is None:
        return None
    raw, code, value = found
    probe = bytes(0x41 if byte == 0x40 else 0x40 for byte in raw)
    offset = body.find(raw)
    while offset >= 0:
        changed = _stored_number(body[:offset] + probe + body[offset + len(raw) :], tag=b"b")
        if changed is not None and changed[:2] == (probe, code):
            plugin = value.metadata.plugin_data.plugin_name
            return ValueLayout(offset, len(raw), code, value.HasField("simple_value"), plugin)
        offset = body.find(raw, offset + 1)
    return None


def _stored_number(body: bytes, tag: bytes) -> tuple[bytes, str, Any] | None:
    """The bytes and format of a number of fixed width, and the value that holds it."""
    try:
        value = Summary.Value.FromString(b"\x0a\x01" + tag + body)
    except (DecodeError, UnicodeDecodeError):
        return None
    if value.tag.encode() != tag:  # A second tag in the body wins over the first.
        return None
    if value.HasField("simple_value"):
        return struct.pack("<f", value.simple_value), "<f", value
    number = tensor_number(value.tensor)
    if number is None:
        return None
    code = _TENSOR_TYPES[value.tensor.dtype][0]
    if value.tensor.tensor_content:
        return value.tensor.tensor_content, code, value
    return (struct.pack(code, number), code, value) if code in ("<f", "<d") else None
