"""A moment of a run, taken under the engine's lock and finished outside it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from ..core.progress import Progress
from ..core.series import RunningMeans
from ..core.timings import Totals, timings_between
from ..core.values import plain


class Snapshot(NamedTuple):
    """A `Progress` whose metrics may still be tensors. Reading those waits for their device.

    Attributes:
        totals: The timings so far.
        since: The timings at the start of the stretch that this describes.
        validation_means: In a hand-written loop, the means of the validation in progress.
    """

    progress: Progress
    totals: Totals
    since: Totals
    validation_means: RunningMeans | None = None

    def read(self, means: Mapping[str, Any] | None = None) -> Progress:
        """The progress with plain values, and with `means` for metrics if there are any."""
        if validation := self.progress.validation:
            metrics = self.validation_means.result() if self.validation_means else None
            validation = replace(validation, metrics=metrics or _plain(validation.metrics))
        return replace(
            self.progress,
            metrics=means or _plain(self.progress.metrics),
            validation=validation,
            **timings_between(self.since, self.totals),
        )


def _plain(metrics: Mapping[str, Any]) -> dict[str, Any]:
    return {name: plain(value) for name, value in metrics.items()}
