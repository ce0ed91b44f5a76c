"""Decides which news of one run is worth a message, so that none is sent twice."""

from ..core.hangs import format_hang
from ..core.troubles import BrokenLoss, time_limit_miss
from .targets import Targets
from .wording import Level, Standing

# An estimate is too rough to wake anyone before this long, or this share of the time limit.
_SETTLING_SECONDS, _SETTLING_SHARE = 60, 0.05


class Messenger:
    """Sends the messages of one run, whether they are seen from within or in its log.

    Args:
        targets: Where to.
        every: The seconds between messages on a run that is going well, or `None` for none.
        time_limit: The seconds within which the run has to end.
    """

    def __init__(self, targets: Targets, every: float | None, time_limit: float | None) -> None:
        self._targets, self._every, self._time_limit = targets, every, time_limit
        self._sent: set[str] = set()
        self._last_update: float | None = None

    def has_sent(self, kind: str) -> bool:
        return kind in self._sent

    def once(
        self, kind: str, at: Standing, news: str, level: Level, detail: str | None = None
    ) -> None:
        """Sends a message, unless one of this kind has been sent."""
        if kind not in self._sent:
            self._sent.add(kind)
            self._send(at, news, level, detail)

    def broken_loss(self, at: Standing, broken: BrokenLoss) -> None:
        self.once("nan", at, str(broken), "failure")

    def hung(self, at: Standing, seconds: float, where: str | None = None) -> None:
        self.once("hung", at, f"hung, {format_hang(seconds)}", "failure", where)

    def running(self, at: Standing) -> None:
        """The run is making steps."""
        if halts := self._sent & {"hung", "silent", "ended"}:
            self._sent -= halts
            self._send(at, "running again", "info")
        if (limit := self._time_limit) and at.elapsed is not None:
            settled = at.elapsed >= min(_SETTLING_SECONDS, _SETTLING_SHARE * limit)
            if settled and (miss := time_limit_miss(limit, at.elapsed, at.eta, at.now)):
                self.once("time limit", at, "will miss its time limit", "warning", miss)
        if self._last_update is None or at.now < self._last_update:
            self._last_update = at.now
        elif self._every and at.now - self._last_update >= self._every:
            self._last_update = at.now
            self._send(at, "running", "info")

    def ended(self, at: Standing, outcome: str, error: str | None = None) -> None:
        """`outcome` is as in `Progress`."""
        levels: dict[str, Level] = {
            "finished": "success",
            "stopped": "success",
            "failed": "failure",
        }
        news = "stopped early" if outcome == "stopped" else outcome
        self.once("ended", at._replace(eta=None), news, levels.get(outcome, "warning"), error)

    def _send(self, at: Standing, news: str, level: Level, detail: str | None = None) -> None:
        self._targets.send(at.message(news, level, detail))
