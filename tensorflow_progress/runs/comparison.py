"""A ranking as records and rows, and `compare_runs`, which returns those as a pandas frame."""

import time
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import TYPE_CHECKING, Any

from ..core.intervals import check_positive_integer
from .follower import Paths, RunFollower
from .ranking import Entry, Mode, Ranking, check_metric, own_name, rank
from .repeats import averaged
from .run_summary import RunSummary

if TYPE_CHECKING:
    import pandas as pd


def beside_best(entry: Entry, ranking: Ranking, metric: str) -> float | None:
    """Another metric's value where the ranked one was best; of a group, the mean of those."""
    found = (_beside(run, ranking, metric) for run in entry.runs)
    values = [value for value in found if value is not None]
    return fmean(values) if len(values) > 1 else next(iter(values), None)


def _beside(run: RunSummary, ranking: Ranking, metric: str) -> float | None:
    if (name := own_name(run, metric)) is None:
        return None
    best, points = ranking.best_of(run), run.metrics.history.series.get(name)
    if best is None or points is None:
        return run.latest[name]
    index = int(points.steps.searchsorted(best.step, "right")) - 1
    return float(points.values[index]) if index >= 0 else None


def records(
    ranking: Ranking, metrics: Sequence[str] = (), *, grouped: bool = False
) -> list[dict[str, Any]]:
    """A record for each entry, as `compare --json` prints it."""
    found = []
    for entry in ranking.entries:
        record: dict[str, Any] = {"run": entry.name, "metric": ranking.metric, "value": entry.value}
        if grouped:
            record |= {"std": entry.std, "count": len(entry.runs) * (entry.value is not None)}
            record["runs"] = [run.run for run in entry.runs]
        else:
            best = entry.best
            record |= {"epoch": best and best.epoch, "step": best and best.step}
            record["state"] = entry.runs[0].state
        record |= {"elapsed_seconds": entry.seconds, "hparams": dict(entry.hparams)}
        if metrics:
            record["metrics"] = {name: beside_best(entry, ranking, name) for name in metrics}
        found.append(record)
    return found


def columns(rows: Sequence[Mapping[str, Any]]) -> dict[str, list[Any]]:
    """The records as a table, with a column for each other metric and each hyperparameter.

    One whose name is taken gets `metrics/` or `hparams/` before it.
    """
    nested = ("metrics", "hparams")
    fields = [name for name in rows[0] if name not in nested]
    table = {name: [row[name] for row in rows] for name in fields}
    for part in nested:
        for name in dict.fromkeys(name for row in rows for name in row.get(part, ())):
            heading = name
            while heading in table:
                heading = f"{part}/{heading}"
            table[heading] = [row[part].get(name) for row in rows]
    return table


def compare_runs(
    path: Paths,
    by: str | None = None,
    *,
    mode: Mode | None = None,
    top: int | None = None,
    over: str | Sequence[str] = (),
    metrics: str | Sequence[str] = (),
    storage_options: Mapping[str, Any] | None = None,
) -> "pd.DataFrame":
    """Ranks the runs under `path`, as `tensorflow-progress compare` does.

    Args:
        path: A folder, a log file or an fsspec URL; or a list of them.
        by: The metric whose best value decides. By default validation's main score, or its loss.
        mode: "max" or "min", for a metric whose direction is unknown or to override it.
        top: Keeps only the best so many rows.
        over: What to average over, such as "seed" or "fold": a hyperparameter, or the word before
            a number in the runs' names.
        metrics: Other metrics to add, as they were where `by` was best.
        storage_options: Arguments for the fsspec file system of a URL.

    Returns:
        A row a run, best first: `run`, `metric`, `value`, `epoch`, `step`, `state`,
        `elapsed_seconds`, and a column for each hyperparameter. With `over`, a row a group, with
        `std`, `count` and `runs` in place of `epoch`, `step` and `state`.

    Raises:
        FileNotFoundError: If a path is missing or has no log.
        ValueError: If no run has one of the metrics or of `over`, or a `mode` is needed.

    Example:
        >>> frame = compare_runs("logs", by="loss")
        >>> frame.loc[0, "run"]
        'run1'
    """
    try:
        import pandas as pd
    except ImportError as error:
        raise ImportError(
            "compare_runs() needs pandas: pip install 'tensorflow-progress[pandas]'"
        ) from error
    if top is not None:
        check_positive_integer(top, "top")
    over, metrics = ([one] if isinstance(one, str) else list(one) for one in (over, metrics))
    follower = RunFollower(path, storage_options=storage_options)
    follower.poll(required=True)
    runs = follower.summaries(time.time(), every_run=True)
    for name in metrics:
        check_metric({one for run in runs for one in run.latest}, name)
    ranking = averaged(rank(runs, by, mode), over) if over else rank(runs, by, mode)
    frame = pd.DataFrame(columns(records(ranking.top(top), metrics, grouped=bool(over))))
    # Without these, a column with gaps would hold objects, or epochs as floats.
    types = {"std": "float64"} if over else {"epoch": "Int64", "step": "Int64"}
    return frame.astype(types | {"value": "float64", "elapsed_seconds": "float64"})
