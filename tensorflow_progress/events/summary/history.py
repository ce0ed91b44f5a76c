"""What a run's log says, whoever wrote it and whenever it is read."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..run_record import Outcome
from .attempts import Attempts, Part
from .run_logs import Floats, Integers, LogFile, Points, RunLog

MAX_EPOCH = 2**31
EPOCH_TAG = re.compile(r"epoch_(.+)", re.DOTALL)
BATCH_TAG = re.compile(r"batch_(.+)", re.DOTALL)
EVALUATION_TAG = re.compile(r"evaluation_(.+)_vs_iterations(/\d+)?", re.DOTALL)


class EpochColumns(NamedTuple):
    """The epochs that a log shows.

    Attributes:
        numbers: Each one's number, from 1.
        last_steps: Where each ends among the steps of `History.series`.
        seconds: Each one's duration, or NaN.
        wall_times: When each ended, or was last heard of.
    """

    numbers: Integers
    last_steps: NDArray[Any]
    seconds: Floats
    wall_times: Floats


NO_EPOCHS = EpochColumns(np.empty(0, np.int64), np.empty(0), np.empty(0), np.empty(0))


@dataclass
class History:
    """A run as of its latest point.

    Attributes:
        patience: The longest silence of which the run is not suspected to be dead.
        series: Each metric's points, by step, after restarts.
        batch_series: Keras's running means within epochs. Their `steps` are epochs done.
        final: Metrics from evaluations after training.
        epochs: `None` for a log that has none.
        epochs_done: With the fraction of the one in progress.
        first_epoch: What the log calls the first epoch of a run: 0 or 1.
        steps_done: `step`, or one more where the log counts from 0.
        steps_unlogged: How many more steps may have been done with no point to show for them.
        eta: The time left that the run itself logged, as of `last_time`.
        says_how_it_ends: Whether the run is known to write an `outcome`.
    """

    start: float | None
    last_time: float | None
    patience: float
    elapsed: float = 0.0
    series: dict[str, Points] = field(default_factory=dict)
    batch_series: dict[str, Points] = field(default_factory=dict)
    final: dict[str, float] = field(default_factory=dict)
    epochs: EpochColumns | None = None
    epochs_done: float = 0.0
    first_epoch: int = 0
    seconds_per_epoch: float | None = None
    step: int | None = None
    steps_done: int | None = None
    steps_unlogged: int = 0
    seconds_per_step: float | None = None
    total_epochs: int | None = None
    total_steps: int | None = None
    eta: float | None = None
    outcome: Outcome | None = None
    says_how_it_ends: bool = False


def parts_by_metric(log: RunLog, name_of: Callable[[str], str | None]) -> dict[str, list[Part]]:
    """The points of each metric, file by file. `name_of` a tag is `None` to leave it out."""
    parts: dict[str, list[Part]] = {}
    for file, tag, points in log.parts():
        if name := name_of(tag):
            parts.setdefault(file.prefix + name, []).append((file, points))
    return parts


def named_by(*patterns: re.Pattern[str]) -> Callable[[str], str | None]:
    """Finds the metric's name in the tags that match one of the patterns."""

    def name_of(tag: str) -> str | None:
        matches = (pattern.fullmatch(tag) for pattern in patterns)
        return next(("".join(match.groups("")) for match in matches if match), None)

    return name_of


def curves(parts: dict[str, list[Part]], attempts: Attempts) -> dict[str, Points]:
    """Each metric as one curve, without those of which no point still counts."""
    merged = {name: attempts.merged(some) for name, some in parts.items()}
    return {name: points for name, points in merged.items() if len(points.steps)}


def tag_parts(files: list[LogFile], tag: str) -> list[Part]:
    """One tag's points, file by file."""
    return [(file, file.series[tag]) for file in files if tag in file.series]


def with_epoch_in_progress(
    epochs: EpochColumns, number: int, seconds: float, time: float
) -> EpochColumns:
    """The columns with one more row, for a log whose steps are 0-based epochs."""
    row = number, number - 1, seconds, time
    return EpochColumns(*(np.append(*pair) for pair in zip(epochs, row, strict=True)))
