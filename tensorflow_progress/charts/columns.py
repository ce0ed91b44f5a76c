"""Which columns a table of epochs has, and how each one writes its numbers."""

import math
import re
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from ..core.direction import split_name
from ..core.formatting import format_value
from ..core.metric_names import by_importance, parse_name

Notation = Literal["count", "decimal", "exponent", "text"]

# A column only moves along this list, so it cannot flip back and forth.
_NOTATIONS: list[Notation] = ["count", "decimal", "exponent", "text"]
# Keras gives every metric as a float, so a count of 0 or 1 is known only by its name.
_COUNT = re.compile(r"\b((true|false) (posi|nega)tives?|[tf][pn]|count|num)\b")
_LEARNING_RATE = re.compile(r"\b(lr\d*|learning rate)\b")


class EpochRow(NamedTuple):
    """One finished epoch.

    Attributes:
        number: From 1.
        improved: The metric by which it was the best epoch so far, if it was.
    """

    number: int
    seconds: float | None
    metrics: Mapping[str, Any]
    improved: str | None = None


class MetricColumns:
    """Learns the columns from one epoch after another.

    A metric and its validation twin share one notation. A learning rate has a column only once
    it has changed.

    Args:
        keep_order: Whether the metrics come in the order that the user chose.
    """

    def __init__(self, keep_order: bool = False) -> None:
        self._keep_order = keep_order
        self._first: dict[str, Any] = {}
        self._constant: set[str] = set()
        self._notations: dict[str, Notation] = {}

    def add(self, metrics: Mapping[str, Any]) -> None:
        for name, value in metrics.items():
            if name not in self._first:
                self._first[name] = value
                if is_learning_rate(name) and not self._keep_order:
                    self._constant.add(name)
            elif name in self._constant and value != self._first[name]:
                self._constant.remove(name)
            base = split_name(name)[1]
            both = self._notations.get(base, "count"), _notation(name, value)
            self._notations[base] = max(both, key=_NOTATIONS.index)

    def groups(self, decisive: str | None = None) -> list[list[str]]:
        """The names, each with its twins, the most telling first.

        The `decisive` metric, by which the best epoch is chosen, comes right after the loss.
        """
        names = [name for name in self._first if name not in self._constant]
        if self._keep_order:
            return [[name] for name in names]
        by_base: dict[str, list[str]] = {}
        for name in by_importance(names):
            by_base.setdefault(split_name(name)[1], []).append(name)
        groups = list(by_base.values())
        return groups[:1] + sorted(groups[1:], key=lambda group: decisive not in group)

    def notation(self, name: str) -> Notation:
        return self._notations[split_name(name)[1]]

    def text(self, name: str, value: Any) -> str:
        """A value as its column writes it; nothing for one that is missing."""
        if value is None:
            return ""
        notation = self.notation(name)
        if notation == "text" or not isinstance(value, int | float):
            return format_value(value)
        digits = 2 if is_learning_rate(name) else 3
        return format(value, {"count": ".0f", "decimal": ".4f"}.get(notation, f".{digits}e"))


def is_learning_rate(name: str) -> bool:
    return bool(_LEARNING_RATE.search(split_name(name)[1]))


def is_broken(value: Any) -> bool:
    """Whether a value is NaN or infinite."""
    return isinstance(value, float) and not math.isfinite(value)


def is_count(name: str, value: Any) -> bool:
    """Whether a value is a whole number of things, and not a loss that happens to be 2.0."""
    if type(value) not in (int, float) or value % 1 or not abs(value) < 1e12:
        return False
    _, base, kind = parse_name(name)
    counts = isinstance(value, int) or _COUNT.search(base) or (kind == "other" and value > 1)
    return bool(counts) and kind not in ("loss", "accuracy")


def _notation(name: str, value: Any) -> Notation:
    """The first notation in which the value can be read."""
    if value is None:
        return "count"
    if isinstance(value, bool) or not isinstance(value, int | float):
        return "text"
    if is_learning_rate(name):
        return "exponent"
    if is_broken(value) or is_count(name, value):
        return "count"
    kind = parse_name(name).kind
    tiny = 0 < abs(value) < 1e-3 and kind != "accuracy"
    return "exponent" if tiny or abs(value) >= 1e6 else "decimal"
