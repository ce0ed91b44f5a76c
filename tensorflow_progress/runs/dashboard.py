"""A run's summary as JSON rows, for job dashboards."""

import json
import math
import os
from datetime import UTC, datetime
from typing import Any

import numpy as np

from ..core.intervals import check_positive_integer
from ..core.metric_names import main_metric
from ..runtime.storage import locate
from . import RunSummary, summarize
from .run_summary import epoch_work
from .timing import pace
from .work import MAX_SHARE, Work

_MINUTES = "elapsedDurationInMinutes"
# The keys of the last row's `estimate`, and the fields of `Work` that they hold.
_ESTIMATE = {
    "epochsDone": "done",
    "plannedEpochs": "planned",
    "secondsPerEpoch": "seconds_each",
    "secondsLeft": "logged_eta",
}


def parse_tb_event_logs(
    path: str | os.PathLike[str],
    *,
    accuracy_tag: str | None = None,
    loss_tag: str | None = None,
    epoch_tag: str | None = None,
    run: str | None = None,
) -> tuple[str | None, str]:
    """A run's start, and its epochs as a JSON list.

    Each row has `epoch` (as the log counts), `elapsedDurationInMinutes` (of that epoch),
    `multiclassAccuracy`, `loss` and `wallTime`; and `epochNumber` (from 1), `complete`,
    `durationInSeconds` and `nonFinite` (the keys that are `null` for being NaN or infinite). The
    last row may have an `estimate`, from which `calculate_metrics` gets the summary's time left.

    Args:
        path: A folder, an event file or an fsspec URL.
        accuracy_tag: By default `train_MulticlassAccuracy`, or else the training accuracy.
        loss_tag: By default `train_loss`, or else the training loss.
        epoch_tag: The tag that counts epochs, if it is not the writer's usual one.
        run: Which run, of several under `path`. By default the one that began last.

    Returns:
        The start as UTC `YYYY-MM-DD HH:MM:SS`, or `None` with no scalars or no dates; and the rows.

    Raises:
        FileNotFoundError: If `path` is missing.
        ValueError: If a tag or run that was asked for is not there.

    Example:
        >>> import json
        >>> start, rows = parse_tb_event_logs("logs/run1")
        >>> [(row["epochNumber"], row["loss"]) for row in json.loads(rows)]
    """
    runs = {one.run: one for one in _summaries(path, epoch_tag)}
    if run is not None and run not in runs:
        raise ValueError(f"There is no run {run!r} in {os.fspath(path)!r}, only {list(runs)[:20]}.")
    started = [one for one in runs.values() if one.latest or one.epochs]
    summary = runs[run] if run else max(started, key=lambda one: one.start_time or 0, default=None)
    if summary is None or summary not in started:
        return None, "[]"
    columns = {
        "multiclassAccuracy": _column(
            summary, accuracy_tag, "train_MulticlassAccuracy", "accuracy"
        ),
        "loss": _column(summary, loss_tag, "train_loss", "loss"),
    }
    rows: list[dict[str, Any]] = []
    for index, epoch in enumerate(summary.epochs):
        values = {key: column[index] for key, column in columns.items()}
        broken = [key for key, one in values.items() if one is not None and not math.isfinite(one)]
        row = {
            "epoch": epoch.number - 1 + summary.metrics.history.first_epoch,
            _MINUTES: round((epoch.seconds or 0.0) / 60, 2),
            **{
                key: None if value is None or key in broken else round(value, 6)
                for key, value in values.items()
            },
            "wallTime": _utc(epoch.wall_time),
            "epochNumber": epoch.number,
            "complete": epoch.complete,
            "durationInSeconds": None if epoch.seconds is None else round(epoch.seconds, 6),
            "nonFinite": broken,
        }
        rows.append(row)
    work = epoch_work(summary.metrics.history, None)
    if rows and (work.logged_eta or not rows[-1]["complete"]):  # More than the rows can tell.
        rows[-1]["estimate"] = {key: getattr(work, field) for key, field in _ESTIMATE.items()}
    return _utc(summary.start_time), json.dumps(rows, allow_nan=False)


def _summaries(path: str | os.PathLike[str], epoch_tag: str | None) -> list[RunSummary]:
    try:
        return summarize(path, epoch_tag=epoch_tag)
    except FileNotFoundError:
        if locate(path, None).exists():  # The job has yet to write anything.
            return []
        raise


def _column(summary: RunSummary, tag: str | None, usual: str, kind: str) -> list[float | None]:
    """A metric's last value at or before the end of each epoch."""
    names = summary.latest
    if tag is None:
        name = usual if usual in names else main_metric(names, kind)
    elif (name := tag if tag in names else tag.removeprefix("epoch_")) not in names:
        raise ValueError(f"The run has no metric {tag!r}, only {list(names)[:20]}.")
    values, value = [], None
    for epoch in summary.epochs:
        values.append(value := epoch.metrics.get(name or "", value))
    return values


def _utc(timestamp: float | None) -> str | None:
    if timestamp is None:
        return None
    return datetime.fromtimestamp(timestamp, UTC).strftime("%Y-%m-%d %H:%M:%S")


def calculate_metrics(
    logs: str | None,
    max_epochs: int | None,
    time_field: str = _MINUTES,
    epoch_field: str = "epoch",
) -> dict[str, Any] | None:
    """How far a run is, from the rows of `parse_tb_event_logs`.

    Args:
        logs: The rows. Unless the last says that it is `complete`, it counts as in progress.
        max_epochs: The planned total.
        time_field: The key of an epoch's duration in minutes.
        epoch_field: The key of its number.

    Returns:
        `completed_epochs`, and in minutes `approx_time_to_complete`, `total_elapsed_time` and
        `time_per_epoch`, which are `None` while unknown. `None` for no rows, or no JSON.

    Raises:
        ValueError: If a row lacks one of the two fields, or it is not a number.

    Example:
        >>> rows = '[{"epoch": 0, "elapsedDurationInMinutes": 2, "complete": true}]'
        >>> calculate_metrics(rows, max_epochs=10)["approx_time_to_complete"]
        18.0
    """
    try:
        rows = json.loads(logs or "")
    except (ValueError, RecursionError):
        return None
    if not isinstance(rows, list) or not rows or not all(isinstance(row, dict) for row in rows):
        return None
    if max_epochs is not None:
        check_positive_integer(max_epochs, "max_epochs")
    by_epoch = {_number(row, epoch_field): row for row in rows}
    rows = [by_epoch[epoch] for epoch in sorted(by_epoch)]
    minutes = np.array([_minutes(row, time_field) for row in rows])
    counts = np.diff(sorted(by_epoch), prepend=min(by_epoch) - 1)
    number = rows[-1].get("epochNumber", max(by_epoch) + (min(by_epoch) != 1))
    complete = rows[-1].get("complete") is True
    completed = int(number) - (not complete)

    whole = minutes > 0
    whole[-1] &= complete
    each = pace(60 * (minutes * counts)[whole], counts[whole])
    share = min(60 * float(minutes[-1]) / each, MAX_SHARE) if each and not complete else 0.0
    work = Work(completed + share, max_epochs, None, each)
    if time_field == _MINUTES and isinstance(stated := rows[-1].get("estimate"), dict):
        known = {key: field for key, field in _ESTIMATE.items() if stated.get(key) is not None}
        fields: dict[str, Any] = {field: _number(stated, key) for key, field in known.items()}
        work = work._replace(**fields)
    left = None if max_epochs is None else 0.0 if completed >= max_epochs else work.seconds_left
    return {
        "completed_epochs": completed,
        "approx_time_to_complete": left and left / 60,
        "total_elapsed_time": float((minutes * counts).sum()),
        "time_per_epoch": work.seconds_each and work.seconds_each / 60,
    }


def _number(row: dict[str, Any], key: str) -> float:
    value = row.get(key)
    if not isinstance(value, int | float) or not abs(value) < 1e100:
        raise ValueError(f"Each row needs a number under {key!r}; got {row!r:.200}.")
    return value


def _minutes(row: dict[str, Any], key: str) -> float:
    """Two decimals of a minute are too few for quick epochs, so the exact key goes first."""
    if key == _MINUTES and row.get("durationInSeconds") is not None:
        return _number(row, "durationInSeconds") / 60
    return 0.0 if row.get(key, 0) is None else max(_number(row, key), 0)
