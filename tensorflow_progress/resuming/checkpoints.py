"""The checkpoint files of a directory: the latest, and the one before it.

Each is a zip archive named for its completed epochs. It holds `record.json` and raw arrays, and the
archive's CRCs tell whether it is damaged.
"""

import json
import os
import re
import zlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any
from zipfile import BadZipFile, ZipFile

import fsspec
import numpy as np

from ..runtime import atomic
from ..runtime.storage import LocalStore, PathOrUrl, locate
from ..saving import values
from ..saving.archive import open_member, open_zip
from ..saving.arrays import ArrayReader, write_arrays
from ..saving.files import open_file

VERSION = 1
_RECORD = "record.json"
_NAME = re.compile(r"checkpoint-([0-9]{6,12})\.zip")


class Checkpoints:
    """A folder or an fsspec URL.

    Attributes:
        root: The absolute path, or the URL.
        fs: Its file system.
        path: The folder, as `fs` names it.
    """

    def __init__(self, directory: PathOrUrl) -> None:
        store = locate(directory, None)
        self.is_local = isinstance(store, LocalStore)
        if isinstance(store, LocalStore):
            self.root = self.path = os.path.realpath(store.root)
            self.fs = fsspec.filesystem("file")
        else:
            self.root, self.path, self.fs = store.root.rstrip("/"), store.path, store.fs
        self._previous: str | None = None

    def _names(self) -> list[str]:
        """The checkpoints, latest first."""
        self.fs.invalidate_cache()
        try:
            names = [path.rpartition("/")[2] for path in self.fs.ls(self.path, detail=False)]
        except FileNotFoundError:
            return []
        epochs = {name: int(match[1]) for name in names if (match := _NAME.fullmatch(name))}
        return sorted(epochs, key=epochs.__getitem__, reverse=True)

    def load(self, on_damage: Callable[[str], None]) -> dict[str, Any] | None:
        """The latest whole checkpoint's record with its arrays, or `None` if there is no file.

        Raises:
            ValueError: If every checkpoint is damaged, or the latest is of a newer format.
        """
        damage: list[str] = []
        for name in self._names():
            try:
                record = self._read(name)
            except (BadZipFile, EOFError, ValueError, RecursionError, zlib.error) as error:
                damage.append(f"{self.root}/{name} is damaged ({str(error)[:200]})")
                continue
            if record["version"] > VERSION:
                raise ValueError(
                    f"{self.root}/{name} has format {record['version']}, and this release reads up "
                    f"to {VERSION}. Upgrade it: pip install --upgrade tensorflow-progress"
                )
            if damage:
                on_damage(f"{'; '.join(damage)}, so {name} is used.")
            self._previous = name
            return record
        if damage:
            raise ValueError(
                f"{'; '.join(damage)}, and there is no earlier checkpoint. To train from the "
                "start, delete the directory."
            )
        return None

    def _read(self, name: str) -> dict[str, Any]:
        with open_file(f"{self.root}/{name}") as file, open_zip(file, {_RECORD}) as archive:
            member = archive.getinfo(_RECORD)
            with open_member(archive, member) as text:
                record = json.loads(text.read(100 * member.compress_size))
            match record:
                case {"version": int(version)} if version > VERSION:
                    return {"version": version}
                case {"version": 1, "epoch": int()}:
                    return dict(values.decode(record, ArrayReader(archive), depth=-4))
        raise ValueError("its record lacks a version or an epoch")

    def write(self, record: Mapping[str, Any], arrays: Sequence[np.ndarray]) -> None:
        """Adds a checkpoint atomically, and then removes all others but the one before."""
        name = f"checkpoint-{record['epoch']:06d}.zip"
        with atomic.replacing(f"{self.root}/{name}") as new, ZipFile(new, "x") as archive:
            archive.writestr(_RECORD, json.dumps({"version": VERSION, **record}))
            write_arrays(archive, arrays)
        with suppress(Exception):  # The next save removes what this one cannot.
            for old in set(self._names()) - {name, self._previous}:
                self.fs.rm_file(f"{self.path}/{old}")
        self._previous = name
