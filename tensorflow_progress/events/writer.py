"""Writes TensorBoard event files."""

import os
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from tensorboard.compat.proto.event_pb2 import Event

from .records import frame


class EventWriter:
    """Writes scalars and text to a new event file in `log_dir`."""

    def __init__(self, log_dir: str | os.PathLike[str]) -> None:
        folder = Path(log_dir).expanduser()
        folder.mkdir(parents=True, exist_ok=True)
        seconds, nanoseconds = divmod(time.time_ns(), 10**9)
        name = f"events.out.tfevents.{seconds}.{nanoseconds:09}.{os.getpid()}"
        self._file = (folder / name).open("xb", buffering=0)
        self._write(Event(wall_time=time.time(), file_version="brain.Event:2"))

    def add_scalar(self, tag: str, value: Any, step: int, wall_time: float | None = None) -> None:
        event = Event(step=int(step), wall_time=time.time() if wall_time is None else wall_time)
        event.summary.value.add(tag=tag, simple_value=float(value))
        self._write(event)

    def add_scalars(
        self, mapping: Mapping[str, Any], step: int, wall_time: float | None = None
    ) -> None:
        for tag, value in mapping.items():
            self.add_scalar(tag, value, step, wall_time)

    def add_series(
        self, tag: str, values: ArrayLike, steps: ArrayLike, wall_times: ArrayLike
    ) -> None:
        for point in zip(*map(np.ravel, (values, steps, wall_times)), strict=True):
            self.add_scalar(tag, *point)

    def add_text(self, tag: str, text: str, step: int, wall_time: float | None = None) -> None:
        event = Event(step=int(step), wall_time=time.time() if wall_time is None else wall_time)
        value = event.summary.value.add(tag=tag)
        value.metadata.plugin_data.plugin_name = "text"
        value.tensor.dtype = 7
        value.tensor.string_val.append(text.encode())
        self._write(event)

    def flush(self) -> None:
        self._file.flush()

    def close(self) -> None:
        self._file.close()

    def __enter__(self) -> "EventWriter":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _write(self, event: Event) -> None:
        self._file.write(frame(event.SerializeToString()))
