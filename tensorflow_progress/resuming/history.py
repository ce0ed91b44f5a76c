"""The results of a run's epochs, for Keras's `History` and for the event log."""

from collections.abc import Mapping, Sequence
from typing import Any

from ..callbacks.event_summary import EventSummaryWriter
from ..framework.keras_package import keras
from ..saving import values


class RunHistory:
    """Each epoch is encoded as it ends, so that a save does not take longer as the run goes on.

    Attributes:
        callback: Keras's `History`.
        entries: For each epoch, its "epoch" and "logs", and what each event log got ("events").
    """

    def __init__(self, callbacks: Sequence[Any]) -> None:
        self.callback = next(one for one in callbacks if isinstance(one, keras.callbacks.History))
        self.entries: list[dict[str, Any]] = []
        self._writers = [one for one in callbacks if isinstance(one, EventSummaryWriter)]
        self._earlier_epochs: list[int] = []

    def add(self, epoch: int, logs: Mapping[str, Any]) -> None:
        self._add(epoch, logs, [writer.ended_epoch() for writer in self._writers])

    def _add(self, epoch: int, logs: Mapping[str, Any], events: list[Any]) -> None:
        encoded = {str(name): _encoded(value) for name, value in logs.items()}
        self.entries.append({"epoch": epoch, "logs": encoded, "events": _encoded(events)})

    def restore(self, entries: Sequence[Mapping[str, Any]]) -> None:
        self.callback.history = {}
        for entry in entries:
            self._add(entry["epoch"], entry["logs"], entry.get("events", []))
            self._earlier_epochs.append(entry["epoch"])
            for name, value in entry["logs"].items():
                self.callback.history.setdefault(name, []).append(value)
        for index, writer in enumerate(self._writers):
            writer.restore_epochs(
                [
                    (facts, entry["logs"])
                    for entry in entries
                    for facts in entry.get("events", [])[index : index + 1]
                    if facts
                ]
            )

    def complete(self) -> None:
        """`History` is the last callback, so its `on_train_begin` comes after `restore`."""
        self.callback.epoch[:0], self._earlier_epochs = self._earlier_epochs, []


def _encoded(value: Any) -> Any:
    try:
        return values.encode_state(value, None)
    except ValueError:  # A callback may put anything in the logs.
        return str(value)
