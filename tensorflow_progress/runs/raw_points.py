"""Every point under some paths as it was written, with the run and metric that it belongs to."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..events.reader.tree_reader import OnProgress
from .csv_logs import by_run
from .follower import Paths, by_prefix, prefixed
from .points import Points
from .run_logs import RunLogs
from .source import LogSource
from .tags import BATCH_TAG, EPOCH_TAG, EVALUATION_TAG, named_by


class RawSeries(NamedTuple):
    """One tag of one folder, or one column of a CSV log, whose times are NaN.

    Attributes:
        run: The run's name in a summary, which may take in several folders.
        metric: The metric's name in a summary.
    """

    folder: str
    tag: str
    run: str
    metric: str
    points: Points


def raw_series(paths: Paths, progress: OnProgress | None = None) -> Iterator[RawSeries]:
    """Those of the event files, and those of the CSV logs that do not repeat them."""
    name_of = named_by(EPOCH_TAG, BATCH_TAG, EVALUATION_TAG)
    for prefix, path in by_prefix(paths).items():
        scalars, csv_logs, _ = LogSource(path).poll(progress, required=True)
        logs = RunLogs({})
        logs.add(scalars.all_runs)
        for folder, tags in scalars.items():
            run, kind, name = logs.role(folder)
            for tag, series in tags.items():
                metric = name if kind == "curve" else name + (name_of(tag) or tag)
                points = Points(series.steps, series.wall_times, series.values)
                yield RawSeries(
                    prefixed(prefix, folder), tag, prefixed(prefix, run), metric, points
                )
        for run, log in by_run(csv_logs, logs).items():
            for tag, points in log.points().items():
                undated = points._replace(times=np.full(len(points.steps), math.nan))
                yield RawSeries(prefixed(prefix, run), tag, prefixed(prefix, run), tag, undated)
