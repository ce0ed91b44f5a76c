"""A run's reporters: when each one is due, and what happens when one fails."""

import contextlib
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from ..core.intervals import Trigger
from ..core.window import Window
from ..reporters.protocol import Reporter
from ..runtime.streams import say_failure


@dataclass(eq=False)
class Display:
    """A reporter, with the wait for its next update and the means since its last."""

    reporter: Reporter
    trigger: Trigger
    window: Window = field(default_factory=lambda: Window({}))

    @property
    def records(self) -> bool:
        """Whether it wants each step, and so the steps so far before an update."""
        return type(self.reporter).record is not Reporter.record


class Displays:
    """Passes events on to reporters. A failure in one never reaches the run or the others."""

    def __init__(self) -> None:
        self._displays: list[Display] = []

    def add(self, reporters: Iterable[Reporter], now: float) -> list[Display]:
        added = [Display(reporter, Trigger(reporter.every, 0, now)) for reporter in reporters]
        self._displays = self._displays + added
        return added

    def __iter__(self) -> Iterator[Display]:
        return iter(self._displays)

    @property
    def any_records(self) -> bool:
        return any(display.records for display in self._displays)

    def next_due(self) -> tuple[float, float]:
        """The first global step, and the first time, at which an update is due."""
        step = time = math.inf
        for display in self._displays:
            step, time = min(step, display.trigger.due_step), min(time, display.trigger.due_time)
        return step, time

    def tell(self, display: Display, hook: str, *arguments: Any) -> None:
        if display not in self._displays:  # It has failed since it was chosen.
            return
        try:
            getattr(display.reporter, hook)(*arguments)
        except Exception as error:
            self._displays = [other for other in self._displays if other is not display]
            if hook != "close":
                with contextlib.suppress(Exception):
                    display.reporter.close()
            say_failure(display.reporter.name, error)

    def tell_all(self, hook: str, *arguments: Any) -> None:
        for display in self._displays:
            self.tell(display, hook, *arguments)

    def close(self) -> None:
        self.tell_all("close")
        self._displays = []
