"""The `plot` command for Python. It loads Matplotlib, which is an extra, only when called."""

import time
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from ..runs.follower import Paths, RunFollower
from ..runs.ranking import Mode
from .program import check_patterns, require

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def plot_runs(
    path: Paths,
    metrics: str | Sequence[str] | None = None,
    *,
    by: str | None = None,
    mode: Mode | None = None,
    log_scale: bool = False,
    storage_options: Mapping[str, Any] | None = None,
) -> "Figure":
    """Draws the curves of the runs under `path`, as `tensorflow-progress plot` does.

    Of many runs, the best five are in colour and the rest are grey.

    Args:
        path: A folder, a log file or an fsspec URL; or a list of them.
        metrics: Names, or patterns such as "*loss". By default, the six most telling metrics.
        by: The metric that ranks the runs. By default, the main one of those that are drawn.
        mode: "max" or "min", if the direction of `by` is unknown or to override it.
        log_scale: Whether losses get a logarithmic axis.
        storage_options: Arguments for the fsspec file system of a URL.

    Returns:
        A Matplotlib figure, which a notebook shows. It is not one of pyplot's, so it needs no
        closing.

    Raises:
        FileNotFoundError: If a path is missing or has no log.
        ValueError: If a metric matches nothing, or there is nothing to draw.

    Example:
        >>> figure = plot_runs("logs", metrics="*loss")
        >>> figure.savefig("curves.png")
    """
    require("matplotlib", "plot")
    from .plot import draw

    patterns = [metrics] if isinstance(metrics, str) else list(metrics or ())
    follower = RunFollower(path, storage_options=storage_options)
    follower.poll(required=True)
    runs = follower.summaries(time.time(), every_run=True)
    check_patterns((name for run in runs for name in run.latest), patterns, "metric")
    return draw(runs, patterns, by=by, mode=mode, log_scale=log_scale)
