"""The framing of an event file: `length | checksum(length) | payload | checksum(payload)`."""

import struct

import google_crc32c


def checksum(data: bytes) -> int:
    """The masked CRC-32C, as a record stores it."""
    crc: int = google_crc32c.value(data)
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


def frame(payload: bytes) -> bytes:
    """The record that holds `payload`."""
    length = struct.pack("<Q", len(payload))
    return (
        length
        + struct.pack("<I", checksum(length))
        + payload
        + struct.pack("<I", checksum(payload))
    )
