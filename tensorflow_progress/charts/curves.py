"""One metric's curves as a small SVG picture, in colours that suit light and dark pages."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

COLOURS = ("#38d", "#e71", "#a6d")  # Training, validation and any further data set.
BEST_COLOUR = "#2a5"
WIDTH, HEIGHT = 320, 170
_LEFT, _RIGHT, _TOP, _BOTTOM = 46, 308, 8, 148  # The edges of the plot, in pixels.
_BUCKETS = 32  # A longer curve keeps the lowest and the highest point of each.
_LOG_RATIO = 100  # A positive curve that spans more than this gets a logarithmic axis.
_HUGE = 1e100  # Larger values are left out, and those below its inverse drawn as 0.

_Floats = np.ndarray[Any, np.dtype[np.float64]]


class Trace(NamedTuple):
    """A metric's values against epochs or steps."""

    name: str
    x: Sequence[float] | _Floats
    y: Sequence[float] | _Floats


class _Axis:
    """Maps the range of some values to pixels."""

    def __init__(self, values: _Floats, first: int, last: int, log: bool = False) -> None:
        self._first, self._last, self._log = first, last, log
        low, high = (float(one) for one in self._scaled(np.array([values.min(), values.max()])))
        margin = 0.0 if high - low > abs(low) * 1e-9 else abs(low) / 10 or 1.0
        self._low, self._high = low - margin, high + margin

    def _scaled(self, values: _Floats) -> _Floats:
        return np.log10(values) if self._log else values

    def pixels(self, values: Any) -> Any:
        share = (self._scaled(np.asarray(values, float)) - self._low) / (self._high - self._low)
        return np.rint(self._first + share * (self._last - self._first)).astype(int)

    def ticks(self, whole: bool, widen: bool = False) -> list[float]:
        """A few round values within the range, which `widen` makes begin and end at one."""
        rough = max((self._high - self._low) / 4.5, 1.0 if whole or self._log else 0.0)
        power = 10.0 ** math.floor(math.log10(rough))
        step = next(size * power for size in (1, 2, 5, 10) if size * power >= rough)
        first, last = math.ceil(self._low / step), math.floor(self._high / step)
        if widen:
            first, last = math.floor(self._low / step), math.ceil(self._high / step)
            self._low, self._high = first * step, last * step
        return [10 ** (n * step) if self._log else n * step for n in range(first, last + 1)]


def svg(traces: Sequence[Trace], best: tuple[float, float] | None, unit: str) -> str | None:
    """The picture, with a ring at `best` and `unit` on the x axis; `None` if no value is finite.

    It holds none of the user's text.
    """
    lines = []
    for trace, colour in zip(traces, COLOURS, strict=False):
        x, y = np.asarray(trace.x, float), np.asarray(trace.y, float)
        if (drawable := (abs(y) < _HUGE) & np.isfinite(x)).any():
            lines.append((x[drawable], np.where(abs(y) < 1 / _HUGE, 0, y)[drawable], colour))
    if not lines:
        return None
    every_y = np.concatenate([y for _, y, _ in lines])
    across = _Axis(np.concatenate([np.asarray(t.x, float) for t in traces]), _LEFT, _RIGHT)
    up = _Axis(every_y, _BOTTOM, _TOP, log=0 < every_y.min() < every_y.max() / _LOG_RATIO)

    grid = shapes = ""
    labels = f"<text x='{_LEFT - 12}' y='{HEIGHT - 4}'>{unit}</text>"
    for tick in up.ticks(whole=False, widen=True):
        grid += f"M{_LEFT} {up.pixels(tick)}H{_RIGHT}"
        labels += f"<text x='{_LEFT - 5}' y='{up.pixels(tick) + 4}'>{_brief(tick)}</text>"
    for tick in across.ticks(whole=True):
        text = _brief(tick)
        right = min(across.pixels(tick) + 3 * len(text), WIDTH)
        labels += f"<text x='{right}' y='{HEIGHT - 4}'>{text}</text>"
    for x, y, colour in lines:
        kept = _thinned(y)
        shapes += _path(across.pixels(x[kept]), up.pixels(y[kept]), colour)
    if best and abs(best[1]) < _HUGE:
        centre = f"cx='{across.pixels(best[0])}' cy='{up.pixels(best[1])}'"
        shapes += f"<circle {centre} r='5' stroke='{BEST_COLOUR}'/>"
    return (
        f"<svg xmlns='http://www.w3.org/2000/svg' width='{WIDTH}' height='{HEIGHT}'>"
        f"<path d='{grid}' stroke='#888' opacity='.3'/>"
        f"<g style='font:11px sans-serif;fill:#888;text-anchor:end'>{labels}</g>"
        f"<g fill='none' stroke-width='2' stroke-linejoin='round'>{shapes}</g></svg>"
    )


def _brief(tick: float) -> str:
    for size, suffix in ((1e6, "M"), (1e3, "k")):
        if 10 * size <= abs(tick) < 1e10:
            return f"{tick / size:.5g}{suffix}"
    return f"{tick:.5g}"


def _thinned(values: _Floats) -> list[int]:
    """The indices of few enough points, with both ends and every spike."""
    if len(values) <= 2 * _BUCKETS:
        return list(range(len(values)))
    kept = {0, len(values) - 1}
    size = math.ceil(len(values) / _BUCKETS)
    for start in range(0, len(values), size):
        bucket = values[start : start + size]
        kept |= {start + int(bucket.argmin()), start + int(bucket.argmax())}
    return sorted(kept)


def _path(x: Any, y: Any, colour: str) -> str:
    if len(x) == 1:
        return f"<circle cx='{x[0]}' cy='{y[0]}' r='2' stroke='{colour}'/>"
    moves = " ".join(f"{dx} {dy}" for dx, dy in zip(np.diff(x), np.diff(y), strict=True))
    return f"<path d='m{x[0]} {y[0]} {moves.replace(' -', '-')}' stroke='{colour}'/>"
