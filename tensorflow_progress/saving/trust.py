"""What a stranger's file may not do: import a module, choose where we write, or fill the memory."""

import os
import re
import reprlib
import sys
from collections.abc import Iterator, Mapping
from typing import Any

from ..callbacks.event_summary import EventSummaryWriter
from ..callbacks.report import TrainingReport
from ..framework.builtin_callbacks import path_arguments
from ..framework.keras_package import keras
from ..runtime.storage import PathOrUrl

LogDirs = PathOrUrl | Mapping[str, PathOrUrl] | None
Paths = bool | Mapping[str, PathOrUrl]
# A URL, a chain of fsspec protocols, or a Windows share.
_ELSEWHERE = re.compile(r"://|^\w+::|^[/\\]{2}|^[/\\]\?\?")
_MAX_LOGGER_NAME = 1000
_shown = reprlib.Repr()
_shown.maxstring = 500


def check_imports(config: Any, custom_objects: Mapping[str, Any]) -> None:
    """Refuses a config for which Keras would import a module, as Keras 2 does with any."""
    for part in _parts(config):
        if not (isinstance(part, dict) and "class_name" in part and "config" in part):
            continue
        module = part.get("module")
        if not isinstance(module, str) or not module or _is_loaded(module):
            continue
        # Keras imports nothing if it finds this name.
        if part["class_name"] == "function":
            name = part["config"]
        else:
            name = part.get("registered_name", part["class_name"])
        if not (isinstance(name, str) and keras.saving.get_registered_object(name, custom_objects)):
            raise ValueError(
                f"it needs {_shown.repr(name)} from the module {_shown.repr(module)}. If you trust "
                "that module, import it first; or pass the object in custom_objects."
            )


def _is_loaded(module: str) -> bool:
    if module.partition(".")[0] in ("keras", "tf_keras"):
        return True
    return module in sys.modules


def check_logger_names(callback: Any) -> None:
    """`logging` keeps a string for each dot in a name, so a long one takes gigabytes."""
    for part in _parts(callback):
        if isinstance(part, TrainingReport) and len(str(part.logger)) > _MAX_LOGGER_NAME:
            raise ValueError(f"its logger's name is longer than {_MAX_LOGGER_NAME} characters.")


def with_allowed_paths(kind: type, config: dict[str, Any], paths: Paths) -> dict[str, Any]:
    """The config of a callback, with the paths that the loading user allows in place of its own."""
    if paths is True:
        return config
    config = dict(config)
    for argument, default in path_arguments(kind).items():
        if (saved := config.get(argument, default)) is None:
            continue
        name = os.fspath(saved) if isinstance(saved, str | os.PathLike) else repr(saved)
        if not (paths and name in paths):
            raise ValueError(
                f"it would write to {_shown.repr(name)} (its {argument}). If you trust the file, "
                "pass paths=True; or map each saved path to a new one, as in paths={old: new}"
            )
        config[argument] = os.fspath(paths[name])
    return config


def redirect_logs(callbacks: list[Any], log_dir: LogDirs, paths: Paths) -> None:
    """Points the loaded writers where the user asks, and refuses a remote folder otherwise."""
    writers = [part for part in _parts(callbacks) if isinstance(part, EventSummaryWriter)]
    if log_dir is not None and not isinstance(log_dir, Mapping):
        saved = sorted({writer.log_dir for writer in writers})
        if len(saved) > 1:
            raise ValueError(
                f"its callbacks log to several folders, {_shown.repr(saved)}. Give log_dir as a "
                "mapping from each saved folder to its new one."
            )
        log_dir = dict.fromkeys(saved, log_dir)
    folders = {**(paths if isinstance(paths, Mapping) else {}), **(log_dir or {})}
    for writer in writers:
        if writer.log_dir in folders:
            writer.log_dir = EventSummaryWriter(folders[writer.log_dir]).log_dir
        elif paths is not True and _ELSEWHERE.search(
            os.fspath(writer.log_dir).removeprefix("file://")
        ):
            raise ValueError(
                f"its {type(writer).__name__} would send logs to {_shown.repr(writer.log_dir)}. "
                'If you want that, pass that URL as log_dir; if not, a folder: log_dir="logs/run1".'
            )


def _parts(root: Any) -> Iterator[Any]:
    """`root` and all that it holds, through containers and callbacks that wrap others."""
    waiting, seen = [root], set()
    while waiting:
        part = waiting.pop()
        if isinstance(part, str | int | float) or id(part) in seen:
            continue
        seen.add(id(part))
        yield part
        if isinstance(part, keras.callbacks.Callback | keras.callbacks.CallbackList):
            waiting.extend(vars(part).values())
        elif isinstance(part, dict):
            waiting.extend(part.values())
        elif isinstance(part, list | tuple | set):
            waiting.extend(part)
