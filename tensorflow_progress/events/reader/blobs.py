"""Decodes a large event without its image or graph, which protobuf would copy."""

import re
from typing import Any

from tensorboard.compat.proto.event_pb2 import Event

from .values import TEXT_PREFIX

#: For a smaller record, the copy costs less than finding the blob.
LARGE = 1 << 18

_VARINT = rb"([\x80-\xff]{0,9}[\0-\x7f])"
_TIME_AND_STEP = re.compile(rb"\x09.{8}(?:\x10" + _VARINT + rb")?", re.DOTALL)
_KEY_AND_LENGTH = re.compile(rb"(.)" + _VARINT, re.DOTALL)
#: The keys of a graph, run metadata and a meta graph; then of an image, a sound and a tensor.
_EVENT_BLOBS, _VALUE_BLOBS = b"\x22\x42\x4a", b"\x22\x32\x42"


def decode_large(payload: memoryview) -> Any:
    """The event, less its blob if it is just a graph, or just one value with a large blob."""
    if head := _TIME_AND_STEP.match(payload):
        event, size = Event.FromString(head[0]), len(payload)
        if _field(payload, head.end(), _EVENT_BLOBS)[1] == size:
            return event
        summary, summary_end = _field(payload, head.end(), b"\x2a")
        value, value_end = _field(payload, summary, b"\x0a")
        tag, tag_end = _field(payload, value, b"\x0a")
        blob, blob_end = _field(payload, tag_end, _VALUE_BLOBS)
        ours = payload[tag:tag_end].tobytes().startswith(TEXT_PREFIX.encode())
        if blob + size // 2 < blob_end <= size == summary_end == value_end and not ours:
            rest = b"".join([payload[value:tag_end], payload[blob_end:]])
            event.summary.value.add().MergeFromString(rest)
            return event
    return Event.FromString(payload)


def _field(payload: memoryview, offset: int, keys: bytes) -> tuple[int, int]:
    """The bounds of the content of the field at `offset`; past the end if its key is another."""
    found = _KEY_AND_LENGTH.match(payload, min(offset, len(payload)))
    if not found or found[1] not in keys:
        return len(payload) + 1, len(payload) + 1
    length = 0
    for byte in found[2][::-1]:
        length = length << 7 | byte & 0x7F
    return found.end(), found.end() + length
