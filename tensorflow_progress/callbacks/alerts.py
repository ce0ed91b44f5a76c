"""Alerts as a Keras callback."""

from typing import Any

from ..alerts.targets import Target, Targets
from ..core.progress import Task
from ..framework.call import Call
from ..reporters.alerts import AlertSettings
from ..reporters.protocol import Reporter
from ..runtime.distributed import Role
from .base import ProgressCallback, register
from .report import TrainingReport


@register
class Alerts(ProgressCallback):
    """Sends a short message when training ends, crashes, gets SIGTERM, goes NaN or hangs.

    It also warns of a time limit that will be missed, and of memory that will run out. Only the
    chief sends, but any worker reports its own crash.

    The targets are never saved. Once loaded, the callback sends to those in the environment.

    Args:
        *targets: Apprise URLs, which need the `alerts` extra, or functions that take the text.
            With none, the URLs in the variable `TENSORFLOW_PROGRESS_ALERTS`.
        name: What messages call the run. By default, the name of the script.
        every: A time such as "1h", at which to send the progress and the time left too.
        time_limit: Seconds from the start of `fit`, or a time such as "4h". By default, that of
            a `TrainingReport` in the same `fit`.

    Raises:
        TypeError: If an argument has the wrong type.
        ValueError: If a URL, `every` or `time_limit` is not valid.
        ImportError: If there is a URL, and Apprise is not installed.

    Example:
        >>> messages = []
        >>> model.fit(x, y, epochs=2, callbacks=[Alerts(messages.append, name="baseline")])
    """

    def __init__(
        self,
        *targets: Target,
        name: str | None = None,
        every: str | None = None,
        time_limit: float | str | None = None,
    ) -> None:
        super().__init__()
        self._given = (), {}  # These would take the URLs into a pickle.
        self.name, self.every, self.time_limit = name, every, time_limit
        self._targets = Targets(targets)
        self._settings(time_limit)

    def get_config(self) -> dict[str, Any]:
        """The settings, without the targets."""
        return {"name": self.name, "every": self.every, "time_limit": self.time_limit}

    def _settings(self, time_limit: float | str | None) -> AlertSettings:
        return AlertSettings(self._targets, self.name, self.every, time_limit)

    def _reporters(self, task: Task, role: Role) -> list[Reporter]:
        others = Call(self.model, task).callbacks
        limits = [one.time_limit for one in others if isinstance(one, TrainingReport)]
        return self._settings(next(filter(None, [self.time_limit, *limits]), None)).build(role)
