"""The shape of a curve in a few characters."""

import math
import sys

import numpy as np

from ..runs import Metrics
from ..runs.points import Floats

_WIDTH = 12


def trend(metrics: Metrics, name: str) -> str:
    """A metric's sparkline: of its running means, until it has three points of its own."""
    key = "trend", name
    if key not in metrics.cache:  # So that a `watch` poll does no work on old points.
        points = metrics.history.series.get(name)
        if points is None or len(points.values) < 3:
            points = metrics.history.batch_series.get(name, points)
        metrics.cache[key] = sparkline(points.values) if points else ""
    return metrics.cache[key]


def sparkline(values: Floats) -> str:
    """A bar for the mean of each stretch, or `!` where that is not finite."""
    if len(values) < 2:
        return ""
    count = min(len(values), _WIDTH)
    edges = np.arange(count + 1) * len(values) // count
    with np.errstate(all="ignore"):
        means = np.add.reduceat(values, edges[:-1]) / np.diff(edges)
        finite = means[np.isfinite(means)]
        low, high = (finite.min(), finite.max()) if len(finite) else (0, 0)
        # On a linear scale, a loss that falls by orders of magnitude is one bar and a flat line.
        steep = 0 < 10 * low < high
        heights = (
            np.log(means / low) / np.log(high / low) if steep else (means - low) / (high - low or 1)
        )
    bars = "▁▂▃▄▅▆▇█" if (sys.stdout.encoding or "").lower().startswith("utf") else "_.,-=+*#"
    return "".join(bars[round(one * 7)] if math.isfinite(one) else "!" for one in heights.tolist())
