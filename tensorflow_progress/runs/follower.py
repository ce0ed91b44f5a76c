"""The runs under one path or several: once with `summarize`, or as they grow."""

import os
import time
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ..core.listing import listed
from ..events.reader.tree_reader import OnProgress
from ..runtime.storage import PathOrUrl
from .run_summary import RunSummaries, RunSummary
from .source import LogSource
from .summarizer import Summarizer

Paths = PathOrUrl | Sequence[PathOrUrl]


def by_prefix(paths: Paths) -> dict[str, PathOrUrl]:
    """Each path once, by what goes before the names of its runs: itself, if there are several."""
    if isinstance(paths, str | os.PathLike):
        return {"": paths}
    if not paths:
        raise ValueError("No path was given.")
    texts = {os.fspath(path): path for path in paths}
    named = {
        text.rstrip("/") if "://" in text else os.path.normpath(text): path
        for text, path in texts.items()
    }
    return named if len(named) > 1 else {"": paths[0]}


def prefixed(prefix: str, run: str) -> str:
    """The name of a run under one of `by_prefix`."""
    if prefix in ("", "."):
        return run
    if run.startswith("#"):  # One of several runs in the path itself.
        return prefix + run
    return prefix if run == "." else f"{prefix}/{run}"


class RunFollower:
    """Follows the runs under some paths. Its arguments are `summarize`'s."""

    def __init__(
        self,
        paths: Paths,
        epochs: int | None = None,
        steps: int | None = None,
        epoch_tag: str | None = None,
        storage_options: Mapping[str, Any] | None = None,
    ) -> None:
        self._epoch_tag = epoch_tag
        self._paths = {
            prefix: (LogSource(path, storage_options), Summarizer(epochs, steps, epoch_tag))
            for prefix, path in by_prefix(paths).items()
        }

    def poll(
        self,
        progress: OnProgress | None = None,
        clock: Callable[[], float] | None = None,
        *,
        required: bool = False,
    ) -> None:
        """Reads what is new.

        Args:
            progress: Called with the bytes read so far and their total.
            clock: Gives the Unix time, by which a run that has just written is alive.
            required: Whether a path that holds no log, or lacks the `epoch_tag`, is an error.
        """
        for source, summarizer in self._paths.values():
            scalars, csv_logs, settings = source.poll(progress, required=required)
            if required and self._epoch_tag:
                tags = {tag for run in scalars.values() for tag in run}
                if tags and self._epoch_tag not in tags:
                    raise ValueError(
                        f"There is no tag {self._epoch_tag!r}, only {sorted(tags)[:20]}."
                    )
            summarizer.add(scalars, clock() if clock else None, csv_logs, settings)

    def summaries(self, now: float, *, every_run: bool = False) -> list[RunSummary]:
        """As `Summarizer.summaries`, path by path."""
        found = {}
        for prefix, (_, summarizer) in self._paths.items():
            for run in summarizer.summaries(now, every_run=every_run):
                name = prefixed(prefix, run.run)
                found[name] = replace(run, run=name) if prefix else run
        return list(found.values())

    @property
    def without_scalars(self) -> list[str]:
        """The runs that have files and nothing to sum up."""
        return [
            prefixed(prefix, run)
            for prefix, (_, summarizer) in self._paths.items()
            for run in summarizer.without_scalars
        ]


def unused_totals(
    runs: Sequence[RunSummary], epochs: int | None, steps: int | None
) -> Iterator[str]:
    """Says which runs could not use a total that was given. One of the two is enough for a run."""
    by_steps = [run for run in runs if run.step is not None and not run.total_epochs]
    by_epochs = [run for run in runs if run.total_epochs]
    for unit, other, total, using, using_other in (
        ("epochs", "steps", epochs, by_epochs, by_steps if steps else []),
        ("steps", "epochs", steps, by_steps, by_epochs if epochs else []),
    ):
        served = {run.run for run in using + using_other} if using else set()
        if total and (names := [run.run for run in runs if run.run not in served]):
            names = ["the run" if name == "." else name for name in names]
            both = len(using_other) == len(runs)
            cause = f"the total of {other} is used" if both else f"no {unit} are logged there"
            yield f"The total of {unit} has no effect on {listed(names, 3)}: {cause}."


def summarize(
    path: Paths,
    epochs: int | None = None,
    *,
    steps: int | None = None,
    epoch_tag: str | None = None,
    now: float | None = None,
    progress: Callable[[int, int], object] | None = None,
    storage_options: Mapping[str, Any] | None = None,
) -> list[RunSummary]:
    """Sums up each training run under `path`.

    Reads our own logs and those of Keras, Lightning, Hugging Face and Ultralytics by epoch, and any
    other by step, from event files or CSV. A folder's `train` and `validation` are one run.

    Args:
        path: A folder, a log file or an fsspec URL; or a list of them.
        epochs: The planned total of epochs, where a log does not state it or to override it.
        steps: The planned total of steps, for a run that is planned in steps.
        epoch_tag: A tag whose value is the epoch, if it is not `epoch` or `train/epoch`.
        now: The Unix time at which to judge the runs. By default, the present.
        progress: Called with the bytes read so far and their total.
        storage_options: Arguments for the fsspec file system of a URL.

    Returns:
        The runs by name. Empty if the logs hold no scalars. A notebook displays the list, or one
        run, as a table with curves.

    Raises:
        FileNotFoundError: If a path is missing or has no log.
        ValueError: If it names a file that is no log or is ambiguous, or a total is below 1.

    Example:
        >>> for run in summarize("logs"):
        ...     print(run.run, run.state, run.eta_seconds)
        run1 finished 0.0
    """
    follower = RunFollower(path, epochs, steps, epoch_tag, storage_options)
    follower.poll(progress, required=True)
    runs = follower.summaries(time.time() if now is None else now)
    for message in unused_totals(runs, epochs, steps):
        warnings.warn(message, stacklevel=2)
    return RunSummaries(runs)
