"""Ranks runs by their best value of one metric."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any, Literal, NamedTuple

from ..core.direction import higher_is_better
from ..core.listing import listed
from ..core.metric_names import by_importance, parse_name
from .metrics import BestPoint, Metrics
from .run_summary import RunSummary

Mode = Literal["min", "max"]


@dataclass(frozen=True)
class Entry:
    """One run, or the runs that differ only in their fold or seed.

    Attributes:
        value: The best value, or the mean of the runs' best values. `None` if there is none.
        std: Their sample standard deviation, if there are two or more.
        best: Where a single run's value is in its curve. `None` for one given after training.
        runs: Of a group, those that have a value, if any has.
    """

    name: str
    value: float | None
    hparams: Mapping[str, Any]
    runs: tuple[RunSummary, ...]
    best: BestPoint | None = None
    std: float | None = None

    @property
    def seconds(self) -> float | None:
        """The training time; of a group, the mean."""
        known = [run.elapsed_seconds or 0.0 for run in self.runs if _is_timed(run)]
        return fmean(known) if known else None


class Ranking(NamedTuple):
    """The entries, best first and those without a value last. Ties keep the order of the runs."""

    metric: str
    mode: Mode
    entries: list[Entry]
    runs: Sequence[RunSummary]

    def top(self, count: int | None) -> "Ranking":
        return self._replace(entries=self.entries[:count])

    def best_of(self, run: RunSummary) -> BestPoint | None:
        return _entry(run, self.metric, self.mode).best


def rank(runs: Sequence[RunSummary], by: str | None = None, mode: Mode | None = None) -> Ranking:
    """Ranks by the metric `by`, or else by the main one.

    Raises:
        ValueError: If no run has the metric, or it is not known which way is better.
    """
    if mode not in (None, "min", "max"):
        raise ValueError(f"The mode must be 'min' or 'max'; got {mode!r}.")
    names = {name for run in runs for name in run.latest}
    if by is None and (by := main_ranking_metric(runs, names)) is None:
        known = listed(by_importance(names))
        raise ValueError(f"Say which metric to rank by. The metrics are: {known}")
    check_metric(names, by)
    higher = mode == "max" if mode else higher_is_better(by, _directions(runs))
    if higher is None:
        raise ValueError(f"It is not known whether {by!r} should rise. Give the mode: max or min.")
    mode = "max" if higher else "min"
    return Ranking(by, mode, in_order((_entry(run, by, mode) for run in runs), mode), runs)


def check_metric(names: Collection[str], metric: str) -> None:
    """Raises ValueError if the metric is not among the names."""
    if metric not in names:
        known = listed(by_importance(names))
        raise ValueError(f"No run has the metric {metric!r}. The metrics are: {known}")


def _directions(runs: Sequence[RunSummary]) -> dict[str, str]:
    return {name: mode for run in runs for name, mode in run.metrics.history.directions.items()}


def main_ranking_metric(runs: Sequence[RunSummary], among: Collection[str]) -> str | None:
    """Validation's main score, which unlike a loss holds no penalty that a sweep may vary."""
    counts, directions = Counter(name for run in runs for name in run.latest), _directions(runs)
    names = [name for name in among if higher_is_better(name, directions) is not None]
    common = max((counts[name] for name in names), default=0) / 2

    def order(name: str) -> tuple[object, ...]:
        split, _, kind = parse_name(name)
        return counts[name] < common, ("validation", "test", "train").index(split), kind == "loss"

    return min(by_importance(sorted(names)), key=order, default=None)


def own_name(run: RunSummary, metric: str) -> str | None:
    """What a run calls a metric: one writer's `val_acc` is another's `val/accuracy`."""
    if metric in run.latest:
        return metric
    alike = [name for name in run.latest if parse_name(name) == parse_name(metric)]
    return alike[0] if len(alike) == 1 else None


def _entry(run: RunSummary, metric: str, mode: Mode) -> Entry:
    name, history = own_name(run, metric), run.metrics.history
    best = run.best.get(name or "")
    if name in history.series and (best is None or best.higher_is_better != (mode == "max")):
        best = Metrics(replace(history, directions={name: mode})).best.get(name)
    value = best.value if best else history.final.get(name or "", math.nan)
    best = None if _has_no_progress(run) else best
    return Entry(run.run, value if math.isfinite(value) else None, run.hparams, (run,), best)


def _has_no_progress(run: RunSummary) -> bool:
    """Whether all that it logged is at step 0, as the results of torch's `add_hparams` are."""
    return run.completed_epochs is None and not run.step


def _is_timed(run: RunSummary) -> bool:
    return run.elapsed_seconds is not None and not _has_no_progress(run)


def in_order(entries: Iterable[Entry], mode: Mode) -> list[Entry]:
    sign = -1 if mode == "max" else 1
    return sorted(entries, key=lambda one: math.inf if one.value is None else sign * one.value)


def differing(entries: Sequence[Entry]) -> list[str]:
    """The hyperparameters that are not the same in all the entries that have any."""
    settings = [entry.hparams for entry in entries if entry.hparams]
    names = dict.fromkeys(name for one in settings for name in one)
    absent = object()
    found = [
        name
        for name in names
        if any(one.get(name, absent) != settings[0].get(name, absent) for one in settings)
    ]
    return sorted(found, key=lambda name: name.startswith("tuner/"))  # Hyperband's own records.
