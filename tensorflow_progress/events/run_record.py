"""What our own logs say about a run, beyond its metrics: its plan, its pulse and its end.

Users keep these logs, so every later release must read them. New keys may be added to a record
without a new version, since readers ignore keys they don't know. `docs/event-files.md` describes
the format.
"""

import dataclasses
import json
from dataclasses import dataclass
from typing import Any, get_args

from ..core.progress import Outcome

VERSION = 1

TRAIN_FOLDER = "train"
VALIDATION_FOLDER = "validation"

PREFIX = "progress/"
# Text: one encoded record.
RUN_TAG = "progress/run"
# Text: a JSON object from names of metrics to "min" or "max".
DIRECTIONS_TAG = "progress/directions"
# Scalars at the global step.
EPOCHS_TAG = "progress/epochs"
ELAPSED_TAG = "progress/elapsed_seconds"
ETA_TAG = "progress/eta_seconds"
SOONEST_ETA_TAG = "progress/soonest_eta_seconds"
RATE_TAG = "progress/steps_per_second"
# Written only while the run is hung.
HUNG_TAG = "progress/hung_seconds"
# The tag of each field of `MachineUse` that is logged.
MACHINE_TAGS = {
    "cpu_percent": "progress/cpu_percent",
    "memory": "progress/memory_bytes",
    "memory_left": "progress/memory_left_bytes",
    "gpu_percent": "progress/gpu_percent",
    "gpu_memory": "progress/gpu_memory_bytes",
}
# A scalar at the 0-based epoch.
EPOCH_SECONDS_TAG = "progress/epoch_seconds"


@dataclass(frozen=True)
class RunStart:
    """The first record of one attempt, such as one call of `fit`.

    Attributes:
        epochs: The planned total, or `None` if the run has no epochs or no known total.
        steps: Steps per epoch or, in a run with no epochs, its last global step.
        initial_epoch: Epochs completed before this attempt.
        global_step: Steps completed before this attempt.
        heartbeat_seconds: The longest silence of a living process.
    """

    epochs: int | None = None
    steps: int | None = None
    initial_epoch: int = 0
    global_step: int = 0
    heartbeat_seconds: float = 10


@dataclass(frozen=True)
class RunEnd:
    """The last record of one attempt. A killed process leaves none.

    Attributes:
        error: The type and message of the exception that it failed with, if that is known.
    """

    outcome: Outcome
    completed_epochs: int | None = None
    global_step: int = 0
    error: str | None = None


class NewerVersionError(ValueError):
    """A record comes from a later release, whose meaning this one cannot know."""


def encode(record: RunStart | RunEnd) -> str:
    """The record as the text to write under `RUN_TAG`."""
    event = "start" if isinstance(record, RunStart) else "end"
    fields = {"version": VERSION, "event": event, **dataclasses.asdict(record)}
    if fields.get("error") is None:
        fields.pop("error", None)
    # `default` takes NumPy's numbers, which is how Keras passes some counts.
    return json.dumps(fields, separators=(",", ":"), default=lambda number: number.item())


def decode(text: str) -> RunStart | RunEnd:
    """The record that `text` encodes.

    Raises:
        NewerVersionError: If a later release wrote it.
        ValueError: If it is malformed.
    """
    try:
        fields = json.loads(text)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    if not isinstance(fields, dict):
        raise ValueError("it is not a JSON object")
    version = _count(fields, "version")
    if not version:
        raise ValueError("it has no version")
    if version > VERSION:
        raise NewerVersionError(
            f"it has version {version}, and this release reads version {VERSION}. "
            "Upgrade: pip install --upgrade tensorflow-progress"
        )
    global_step = _count(fields, "global_step") or 0
    if fields.get("event") == "start":
        heartbeat = fields.get("heartbeat_seconds", RunStart.heartbeat_seconds)
        if type(heartbeat) not in (int, float) or not 0 < heartbeat < 2**63:
            raise ValueError(f"heartbeat_seconds is {heartbeat!r:.40}, not a positive number")
        initial_epoch = _count(fields, "initial_epoch") or 0
        plan = _count(fields, "epochs"), _count(fields, "steps")
        return RunStart(*plan, initial_epoch, global_step, heartbeat)
    if fields.get("event") == "end":
        if fields.get("outcome") not in get_args(Outcome):
            raise ValueError(f"its outcome is {fields.get('outcome')!r:.40}")
        error = fields["error"] if isinstance(fields.get("error"), str) else None
        return RunEnd(fields["outcome"], _count(fields, "completed_epochs"), global_step, error)
    raise ValueError(f"its event is {fields.get('event')!r:.40}, not 'start' or 'end'")


def _count(fields: dict[str, Any], name: str) -> int | None:
    value = fields.get(name)
    if value is None or (type(value) is int and 0 <= value < 2**63):
        return value
    raise ValueError(f"{name} is {value!r:.40}, not a count")
