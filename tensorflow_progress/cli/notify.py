"""Alerts from outside a run, by what its log shows."""

from collections.abc import Callable, Sequence

from ..alerts.messenger import Messenger
from ..alerts.targets import LAST_SECONDS, VARIABLE, Targets
from ..alerts.wording import Standing
from ..core.best import deciding_metric
from ..core.formatting import format_duration, format_value
from ..runs import RunSummary
from ..runs.state_text import progress_text


class Notifier:
    """Sends the news of each run that `watch` follows.

    Args:
        urls: Apprise URLs. An empty one stands for those in the environment variable.
        every: As for `Messenger`, like `time_limit`.

    Raises:
        ValueError: If a URL is not valid, or there is none.
    """

    def __init__(self, urls: Sequence[str], every: float | None, time_limit: float | None) -> None:
        self._targets = Targets(filter(None, urls))
        if not self._targets:
            raise ValueError(f"--notify needs a URL, after it or in {VARIABLE}.")
        self._settings = every, time_limit
        # By run and start time, since a new run may take the folder of an old one.
        self._messengers: dict[str, tuple[float | None, Messenger]] = {}
        self._old: dict[str, float | None] | None = None

    def tell(
        self,
        runs: Sequence[RunSummary],
        now: float,
        ended: Callable[[RunSummary], bool],
        last: bool,
    ) -> None:
        """Takes one look at the runs. Those that had `ended` by the first look are no news.

        If the first look is also the `last`, the run that wrote last is told of even so.
        """
        if self._old is None:
            self._old = {run.run: run.last_time for run in runs if ended(run)}
            if last and runs:
                self._old.pop(max(runs, key=lambda run: run.last_time or 0).run, None)
        for run in runs:
            if run.run not in self._old or self._old[run.run] != run.last_time:
                _tell(self._messenger(run), run, now)
        if last:
            self._targets.wait(LAST_SECONDS, last=True)

    def _messenger(self, run: RunSummary) -> Messenger:
        known = self._messengers.get(run.run)
        if known is None or (run.started_over and known[0] != run.start_time):
            known = run.start_time, Messenger(self._targets, *self._settings)
            self._messengers[run.run] = known
        return known[1]


def _tell(messenger: Messenger, run: RunSummary, now: float) -> None:
    metric = None
    if name := deciding_metric(run.best):
        metric = f"best {name} {format_value(run.best[name].value)} at {run.best[name].where}"
    eta = run.eta_seconds if run.state == "running" else None
    at = Standing(run.run, progress_text(run), run.fraction, metric, run.elapsed_seconds, eta, now)
    if run.first_nan:
        messenger.broken_loss(at, run.first_nan)
    if run.state == "running":
        messenger.running(at)
    elif run.hung_for is not None:
        messenger.hung(at, run.hung_for)
    elif run.outcome or run.state == "finished":
        messenger.ended(at, run.outcome or "finished", run.error)
    else:
        silence = format_duration(None if run.last_time is None else now - run.last_time)
        if run.state == "stalled":
            cause = "Its log stops short of its end. The process may have been killed."
            messenger.once("silent", at, f"stalled, silent for {silence}", "failure", cause)
        else:
            cause = "Its log does not say whether it has finished."
            messenger.once("silent", at, f"silent for {silence}", "warning", cause)
