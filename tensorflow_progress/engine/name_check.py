"""Tells the user of names in `metrics=` that match nothing."""

from collections.abc import Iterable, Sequence

from ..core.formatting import matching
from ..core.progress import VALIDATION_PREFIX
from ..runtime.streams import say

_MAX_LISTED = 30


class NameCheck:
    """Says once which of the wanted names or patterns no metric has had."""

    def __init__(self, wanted: Sequence[str]) -> None:
        self._missing = list(wanted)
        self._seen: dict[str, None] = {}

    def check(self, names: Iterable[str], *, last: bool = False) -> None:
        """Takes the names of an epoch or a validation. A later one may be the first to validate."""
        if not self._missing:
            return
        self._seen |= dict.fromkeys(map(str, names))
        self._missing = [name for name in self._missing if not matching(name, self._seen)]
        validated = any(name.startswith(VALIDATION_PREFIX) for name in self._seen)
        awaited = not validated and any(name.startswith("val") for name in self._missing)
        if self._missing and self._seen and (last or not awaited):
            listed = ", ".join(list(self._seen)[:_MAX_LISTED])
            say(f"no metric so far matches {self._missing} in metrics=. There are: {listed}.")
            self._missing = []
