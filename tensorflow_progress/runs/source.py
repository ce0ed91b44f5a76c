"""Reads all the logs under one path: event files, CSV logs, and files of settings."""

import warnings
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from ..core.metric_names import parse_name
from ..events.reader.results import Scalars
from ..events.reader.tree_reader import OnProgress, TreeReader, warn_of_damage
from ..runtime.storage import Listed, PathOrUrl, is_event_file, locate, read_start
from .csv_logs import CsvLog
from .csv_table import find_header, parse_table
from .settings_file import SETTINGS_FILES, SettingsFile

_CSV_SUFFIXES = (".csv", ".tsv", ".log", ".txt")  # `CSVLogger`'s own example has "training.log".
_HEAD_BYTES = 64 << 10
MAX_CSV_BYTES = 64 << 20


class Poll(NamedTuple):
    """The new points of the event files, every CSV log, and the settings file of some folders."""

    scalars: Scalars
    csv_logs: list[CsvLog]
    settings: dict[str, SettingsFile]


class LogSource:
    """Follows a folder, a file or a URL. Each poll lists it once, and reads what has changed."""

    def __init__(self, path: PathOrUrl, storage_options: Mapping[str, Any] | None = None) -> None:
        self.store = locate(path, storage_options)
        self._events = TreeReader(self.store, None)
        #: For each other file, its size and what it held: a log, settings, or nothing of use.
        self._others: dict[str, tuple[int, CsvLog | SettingsFile | None]] = {}
        self._faults: dict[str, str] = {}
        self._said: set[str] = set()

    def poll(self, progress: OnProgress | None = None, *, required: bool = False) -> Poll:
        """Reads what is new. With `required`, it is an error if there is no log at all."""
        files = self._events.list(_is_wanted)
        others = [file for file in files if not is_event_file(file.name)]
        self._read_others(others)
        held = [(file, self._others[file.path][1]) for file in others if file.path in self._others]
        csv_logs = [log for _, log in held if isinstance(log, CsvLog)]
        # A file that was asked for by name may be an event file of any name.
        named = [file for file in others if file.path == self.store.root and not csv_logs]
        events = [file for file in files if is_event_file(file.name)] + named * (not self._faults)
        scalars = self._events.read(events, progress)
        if required and not csv_logs:
            if self._faults and not events:
                raise ValueError(next(iter(self._faults.values())))
            self._events.check_found(scalars, "No event files (*tfevents*) or CSV logs in")
        for fault in self._faults.values():
            self._warn_once(fault)
        settings = {file.run: one for file, one in held if isinstance(one, SettingsFile)}
        return Poll(warn_of_damage(scalars), csv_logs, settings)

    def _read_others(self, files: list[Listed]) -> None:
        paths = {file.path for file in files}
        self._others = {path: one for path, one in self._others.items() if path in paths}
        self._faults = {path: one for path, one in self._faults.items() if path in paths}
        changed = {file.path: file for file in files if self._has_changed(file)}
        # Only the start of a file is read until it proves to be a log, and not a data set.
        heads = [file._replace(size=min(file.size, _HEAD_BYTES)) for file in changed.values()]
        longer = []
        for head, text in self._texts(heads):
            file = changed[head.path]
            if file.name in SETTINGS_FILES:
                self._others[file.path] = file.size, SettingsFile(file.name, text)
            elif not self._is_log(file, text):
                self._others[file.path] = file.size, None
            elif _HEAD_BYTES < file.size <= MAX_CSV_BYTES:
                longer.append(file)
            else:
                self._parse(file, text)
        for file, text in self._texts(longer):
            self._parse(file, text)

    def _has_changed(self, file: Listed) -> bool:
        size, held = self._others.get(file.path, (-1, None))
        # A console log that grows is not looked at again once its start is known.
        is_other = (
            held is None and _HEAD_BYTES <= size <= file.size and file.path not in self._faults
        )
        return size != file.size and not is_other

    def _is_log(self, file: Listed, head: str) -> bool:
        """In a folder, a table is a log only if it has a loss or a score beside its counter."""
        header = find_header(head)
        if file.path == self.store.root:
            return header is not None or file.name.lower().endswith((".csv", ".tsv"))
        kinds = {parse_name(name).kind for name in header[2]} if header else set()
        return bool(kinds - {"other", "setting"})

    def _texts(self, files: list[Listed]) -> Iterator[tuple[Listed, str]]:
        for file in self.store.read_ahead(dict.fromkeys(files, 0)):
            try:
                data = read_start(self.store, file)
            except FileNotFoundError:
                continue  # Deleted since it was listed.
            except PermissionError as error:
                self._faults[file.path] = f"Skipped {file.path}: {error.strerror or error}"
                continue
            # A crash can leave zeros where a line was to be written.
            yield file, data.decode("utf-8-sig", errors="replace").replace("\0", "")

    def _parse(self, file: Listed, text: str) -> None:
        earlier, log = self._others.get(file.path, (0, None))[1], None
        self._faults.pop(file.path, None)
        try:
            if file.size > MAX_CSV_BYTES:
                raise ValueError(f"it is over {MAX_CSV_BYTES >> 20} MiB")
            columns = parse_table(text, lambda fault: self._warn_once(f"In {file.path}, {fault}."))
            log = CsvLog(file.run, file.name, columns, self.store.modified(file))
            if isinstance(earlier, CsvLog) and earlier.modified and log.modified:
                log.longest_gap = max(earlier.longest_gap, log.modified - earlier.modified)
        except ValueError as error:
            self._faults[file.path] = f"Cannot read {file.path} as a CSV log: {error}"
        self._others[file.path] = file.size, log

    def _warn_once(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            warnings.warn(message, stacklevel=2)


def _is_wanted(name: str) -> bool:
    return is_event_file(name) or name in SETTINGS_FILES or name.lower().endswith(_CSV_SUFFIXES)
