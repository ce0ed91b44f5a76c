"""What a run intends to do, and where it stands. `None` always means unknown."""

import traceback
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from .best import BestEpoch
from .leaks import Leak
from .machine_use import MachineUse
from .patience import Patience

Task = Literal["fit", "evaluate", "predict"]
Phase = Literal["starting", "compiling", "running", "validating", "between epochs", "ended"]
Outcome = Literal["finished", "stopped", "interrupted", "terminated", "paused", "failed"]
#: The exit status of a job that is to be started again: `EX_TEMPFAIL` of sysexits.h.
PAUSED_STATUS = 75

ENDINGS: dict[Outcome, str] = {
    "finished": "finished in",
    "stopped": "stopped early after",
    "interrupted": "interrupted after",
    "terminated": "terminated after",
    "paused": "paused after",
    "failed": "failed after",
}
VALIDATION_PREFIX = "val_"
# The names of two timings: the wait for a batch, and a whole training step.
FETCH = "fetch"
ITERATION = "iteration"


class Ending(NamedTuple):
    """How an exception ended a run. `error` is its type and message, if it is a failure."""

    outcome: Outcome
    error: str | None = None


def ending_by(error: BaseException | None) -> Ending:
    """Ctrl-C and `sys.exit` interrupt a run. Any other exception fails it, an unknown one too."""
    if isinstance(error, SystemExit) and error.code == PAUSED_STATUS:
        return Ending("paused")
    if error is None:
        return Ending("failed")
    if not isinstance(error, Exception):
        return Ending("interrupted")
    return Ending("failed", "".join(traceback.format_exception_only(error)).strip())


def split_validation(metrics: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The training metrics, and the validation metrics without their prefix."""
    training, validation = {}, {}
    for name, value in metrics.items():
        if str(name).startswith(VALIDATION_PREFIX):
            validation[name.removeprefix(VALIDATION_PREFIX)] = value
        else:
            training[name] = value
    return training, validation


@dataclass(frozen=True)
class Plan:
    """What is known of a run before its first step.

    Attributes:
        task: Training, or a single pass of evaluation or prediction.
        epochs: The total, earlier attempts included; `None` too for a run that has no epochs.
        steps: Steps per epoch or, in a run with no epochs, its last global step.
        initial_epoch: Epochs completed before this attempt.
        global_step: Steps completed before this attempt.
        validate_every: The period of validation, or each point at which there is one.
        validation_unit: What `validate_every` counts.
        validation_size: The validation data, in batches of the training size.
        epoch_steps: The length of an epoch in the attempt before this one.
        epoch_seconds: The time of an epoch in that attempt.
    """

    task: Task = "fit"
    epochs: int | None = None
    steps: int | None = None
    initial_epoch: int = 0
    global_step: int = 0
    validate_every: int | tuple[int, ...] | None = None
    validation_unit: Literal["epochs", "steps"] = "steps"
    validation_size: float | None = None
    epoch_steps: int | None = None
    epoch_seconds: float | None = None


@dataclass(frozen=True)
class Validation:
    """One pass over a validation set. `name` is empty for the main one."""

    name: str = ""
    step: int = 0
    steps: int | None = None
    metrics: Mapping[str, Any] = field(default_factory=dict)
    elapsed: float = 0.0
    eta: float | None = None

    @property
    def prefixed_metrics(self) -> dict[str, Any]:
        """The metrics as they stand beside the training ones: `val_loss`, `val_hard_loss`."""
        prefix = f"{VALIDATION_PREFIX}{self.name}_" if self.name else VALIDATION_PREFIX
        return {f"{prefix}{name}": value for name, value in self.metrics.items()}


@dataclass(frozen=True)
class TimeShares:
    """Where the time went, in seconds. The parts add up to `Progress.elapsed`."""

    training: float = 0.0
    validation: float = 0.0
    compilation: float = 0.0
    between_epochs: float = 0.0
    other: float = 0.0


@dataclass(frozen=True)
class Progress:
    """Where a run stands at one moment. Times are in seconds.

    Attributes:
        plan: What the run set out to do.
        phase: What it is doing. It is "compiling" until its first step ends.
        outcome: How it ended, once it has.
        epoch: The current or latest epoch, from 0 as in Keras; `None` in a run with no epochs.
        completed_epochs: Epochs that have ended, earlier attempts included.
        step: Steps done in this epoch or, in a run with no epochs, the global step.
        steps: The total that `step` counts up to, planned or learned.
        global_step: Steps done in all epochs and attempts.
        fraction: The share of the whole run that is done.
        metrics: The latest metrics; after an epoch, its results with the `val_` ones.
        validation: The validation in progress.
        elapsed: Time since this attempt began.
        eta: Time left in the whole run.
        epoch_elapsed: Time that this epoch has taken.
        epoch_eta: Time left in this epoch's training steps.
        steps_per_second: The pace of training steps alone.
        epochs_per_second: The pace of whole epochs, with their validations.
        time_shares: Where `elapsed` went.
        timings: The mean time of a whole "iteration", and of each timed block.
        input_wait: The share of the training steps' time that went on waiting for input.
        wall_time: This moment, as Unix time.
        directions: "min" or "max", for each metric of which Keras or a callback says so.
        error: The type and message of the exception that the run failed with, if it is known.
        best: The best epoch so far, if some metric has a known direction.
        patience: How long `EarlyStopping` has waited for an improvement.
        soonest_eta: The least time left, if `EarlyStopping` can end the run before its plan.
        hung_for: The time since the last step, if that is so long that the run counts as hung.
            The times left are then unknown.
        machine: The latest sample of CPU, memory and GPUs, beside a report, a log or alerts.
        leak: Memory that grows, once it is clear that it will run out before the run ends.

    Example:
        >>> model.fit(x, y, epochs=2, callbacks=[bar := TQDMProgressBar()])
        >>> assert (bar.progress.completed_epochs, bar.progress.outcome) == (2, "finished")
    """

    plan: Plan = Plan()
    phase: Phase = "starting"
    outcome: Outcome | None = None
    epoch: int | None = None
    completed_epochs: int = 0
    step: int = 0
    steps: int | None = None
    global_step: int = 0
    fraction: float | None = None
    metrics: Mapping[str, Any] = field(default_factory=dict)
    validation: Validation | None = None
    elapsed: float = 0.0
    eta: float | None = None
    epoch_elapsed: float = 0.0
    epoch_eta: float | None = None
    steps_per_second: float | None = None
    epochs_per_second: float | None = None
    time_shares: TimeShares = TimeShares()
    timings: Mapping[str, float] = field(default_factory=dict)
    input_wait: float | None = None
    wall_time: float = 0.0
    directions: Mapping[str, str] = field(default_factory=dict)
    error: str | None = None
    best: BestEpoch | None = None
    patience: Patience | None = None
    soonest_eta: float | None = None
    hung_for: float | None = None
    machine: MachineUse | None = None
    leak: Leak | None = None

    @property
    def epochs(self) -> int | None:
        """The planned total of epochs."""
        return self.plan.epochs

    @property
    def finish_time(self) -> float | None:
        """When the run will end, as Unix time."""
        return None if self.eta is None else self.wall_time + self.eta
