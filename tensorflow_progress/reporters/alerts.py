"""Sends alerts from within a run."""

import os
import socket
import sys
import time

from ..alerts.messenger import Messenger
from ..alerts.targets import LAST_SECONDS, VARIABLE, Targets
from ..alerts.wording import Standing
from ..core.formatting import format_count, format_value
from ..core.hangs import FIRST_SECONDS
from ..core.intervals import Interval, parse_duration
from ..core.metric_names import by_importance
from ..core.progress import Progress
from ..core.steps import Steps
from ..core.troubles import BrokenLoss, broken_loss_at, broken_loss_in
from ..runtime.distributed import Role
from ..runtime.streams import say
from ..runtime.training_thread import TrainingThread
from .protocol import BuiltinReporter, Reporter

# A run that ends well waits this long for its last message, which is sent in any case.
_ENDING_SECONDS = 1.0
_FATAL_OUTCOMES = ("failed", "terminated")


class AlertSettings:
    """`Alerts` describes the arguments and the errors."""

    def __init__(
        self, targets: Targets, name: object, every: object, time_limit: float | str | None
    ) -> None:
        if not isinstance(name, str | None):
            raise TypeError(f"The run's name must be a string; got a {type(name).__name__}.")
        # Elsewhere a bare number counts steps, which could mean hundreds of messages a second.
        if not isinstance(every, str | None):
            raise TypeError(f'Alerts come at a time such as "1h"; got a {type(every).__name__}.')
        self.targets, self.name = targets, name
        self.every = None if every is None else parse_duration(every, "The alerts' interval")
        self.time_limit = None if time_limit is None else parse_duration(time_limit, "time_limit")

    def build(self, role: Role) -> list[Reporter]:
        """The reporter of a process with this role, if there is anywhere to send to."""
        if targets := self.targets or Targets():  # The variable may have been set since.
            return [AlertReporter(targets, self, role)]
        if role.is_chief:
            say(f"no alerts are sent: there is no target, and {VARIABLE} is not set.")
        return []


class AlertReporter(BuiltinReporter):
    """The chief tells all news of training. Any other process or task tells only its own crash."""

    name = "sending alerts"
    every = Interval(1, "seconds")
    closing_seconds = LAST_SECONDS + 1

    def __init__(self, targets: Targets, settings: AlertSettings, role: Role) -> None:
        self._targets = targets
        self._messenger = Messenger(targets, settings.every, settings.time_limit)
        self._run = f"{settings.name or _program_name()} on {socket.gethostname()}"
        if not role.is_chief:
            self._run += f" ({role.name})"
        self._tells_all = self.shows_machine = role.is_chief
        self._thread = TrainingThread()
        self._broken: BrokenLoss | None = None

    def wait(self, seconds: float) -> None:
        if seconds > FIRST_SECONDS:
            self.update(Progress(elapsed=seconds, wall_time=time.time(), hung_for=seconds))

    def start(self, progress: Progress) -> None:
        self._tells_all &= progress.plan.task == "fit"
        self.update(progress)

    def record(self, steps: Steps, step_offset: int, time_offset: float) -> None:
        if self._tells_all and not self._broken:  # The next hook knows where the run stands.
            self._broken = broken_loss_in(steps, step_offset)

    def update(self, progress: Progress) -> None:
        if not self._tells_all:
            return
        at = self._standing(progress)
        self._check_losses(at, progress)
        if progress.leak:
            self._messenger.once(
                "leak", at, "will run out of memory", "warning", str(progress.leak)
            )
        if progress.hung_for is None:
            self._messenger.running(at)
        elif not self._messenger.has_sent("hung"):
            stack = " > ".join(map(os.path.basename, self._thread.stack(3)))
            self._messenger.hung(at, progress.hung_for, stack and f"It stands at {stack}")

    end_validation = end_epoch = update

    def finish(self, progress: Progress) -> None:
        at, outcome = self._standing(progress), progress.outcome or "finished"
        if self._tells_all:
            self._check_losses(at._replace(eta=None), progress)
        if self._tells_all or outcome == "failed":
            self._messenger.ended(at, outcome, progress.error)
        # The process may be about to die, and a child process exits without `atexit`.
        dying = outcome in _FATAL_OUTCOMES
        self._targets.wait(LAST_SECONDS if dying else _ENDING_SECONDS, last=dying)

    def end_before_start(self, progress: Progress) -> None:
        if progress.outcome in _FATAL_OUTCOMES:
            self.finish(progress)

    def _check_losses(self, at: Standing, progress: Progress) -> None:
        if broken := self._broken or broken_loss_at(progress):
            self._messenger.broken_loss(at, broken)

    def _standing(self, progress: Progress) -> Standing:
        done = f"step {format_count(progress.step, progress.steps)}"
        if progress.epoch is not None or progress.epochs:
            done = f"{format_count(progress.completed_epochs, progress.epochs)} epochs"
        if progress.plan.task != "fit":
            done = f"{progress.plan.task}, {done}"
        metric = None
        if best := progress.best:
            metric = f"best {best.metric} {format_value(best.value)} at epoch {best.epoch + 1}"
            metric += best.scope
        elif names := by_importance(name for name in progress.metrics if isinstance(name, str)):
            metric = f"{names[0]} {format_value(progress.metrics[names[0]])}"
        times = progress.elapsed, progress.eta, progress.wall_time
        return Standing(self._run, done, progress.fraction, metric, *times)


def _program_name() -> str:
    path = getattr(sys.modules.get("__main__"), "__file__", None)
    return os.path.basename(path) if path else "Training"
