"""Reads and writes the zip archive that a `.keras` file is, a block at a time.

The record is a key of `metadata.json`, which Keras does not read when it loads. A member of our
own makes Keras unpack the whole archive, so only arrays get one. A zip comment holds only 64 KiB.
"""

import json
import os
import shutil
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from ..core.formatting import printable
from ..runtime.storage import PathOrUrl
from .files import open_file

METADATA = "metadata.json"
MODEL_CONFIG = "config.json"
MAX_METADATA_BYTES = 4 << 20
_MAX_UNPACKED_CONFIG_BYTES = 16 << 20
BLOCK = 1 << 20


@contextmanager
def opened(path: PathOrUrl) -> Iterator[ZipFile]:
    """The archive. A `ValueError` in the block comes out with the path in its message."""
    name = printable(os.fspath(path))
    with open_file(path) as file:
        try:
            with open_zip(file, {METADATA, MODEL_CONFIG}) as archive:
                yield archive
        except (BadZipFile, EOFError, zlib.error) as error:
            reason = printable(str(error)[:200]) or "it is cut short"
            raise ValueError(f"{name} is not a whole .keras file: {reason}.") from None
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from error.__cause__


def open_zip(file: IO[bytes], required: set[str]) -> ZipFile:
    """Raises `BadZipFile` unless the file is a zip archive with the `required` members."""
    size = file.seek(0, os.SEEK_END)
    try:
        archive = ZipFile(file)
    except (NotImplementedError, ValueError) as error:
        raise BadZipFile(error) from None
    if missing := required.difference(archive.namelist()):
        raise BadZipFile(f"it has no {min(missing)}")
    for member in archive.infolist():
        if not 0 <= member.header_offset <= size - member.compress_size:
            raise BadZipFile(f"{member.filename} lies outside the file")
    return archive


def open_member(archive: ZipFile, member: ZipInfo) -> IO[bytes]:
    # `zipfile` puts no bound on what a block of bzip2 or LZMA unpacks to.
    if member.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
        raise BadZipFile(f"{member.filename} is compressed by a method other than deflate")
    try:
        return archive.open(member)
    except (RuntimeError, ValueError) as error:  # Encrypted, or its name is not text.
        raise BadZipFile(error) from None


def _read_json(archive: ZipFile, member: ZipInfo, limit: int) -> Any:
    name = member.filename
    if member.file_size > limit:
        raise ValueError(f"{name} has {member.file_size:,} bytes; the limit is {limit:,}.")
    with open_member(archive, member) as file:
        text = file.read(limit)  # The size in the header may be false.
    try:
        return json.loads(text)
    except RecursionError:
        raise ValueError(f"{name} is nested too deeply.") from None
    except ValueError as error:
        raise ValueError(f"{name} is not valid JSON: {error}.") from None


def read_metadata(archive: ZipFile) -> dict[str, Any]:
    metadata = _read_json(archive, archive.getinfo(METADATA), MAX_METADATA_BYTES)
    if not isinstance(metadata, dict):
        raise ValueError(f"{METADATA} is not a JSON object.")
    return metadata


def read_model_config(archive: ZipFile) -> Any:
    member = archive.getinfo(MODEL_CONFIG)
    return _read_json(archive, member, max(_MAX_UNPACKED_CONFIG_BYTES, member.compress_size))


@contextmanager
def repacked(
    source: ZipFile, target: Path, metadata: Mapping[str, Any], without: str
) -> Iterator[ZipFile]:
    """A copy of the archive with this metadata, less the members whose names start `without`."""
    with ZipFile(target, "x") as archive:
        archive.writestr(METADATA, json.dumps(metadata))
        for member in map(source.getinfo, dict.fromkeys(source.namelist())):
            if member.filename != METADATA and not member.filename.startswith(without):
                copy = ZipInfo(member.filename, member.date_time)
                copy.file_size, copy.compress_type = member.file_size, member.compress_type
                with open_member(source, member) as data, archive.open(copy, "w") as sink:
                    shutil.copyfileobj(data, sink, BLOCK)
        yield archive
