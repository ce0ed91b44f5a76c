"""What a run intends to do, and where it stands. `None` always means unknown."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

Task = Literal["fit", "evaluate", "predict"]
Phase = Literal["starting", "compiling", "running", "validating", "between epochs", "ended"]
Outcome = Literal["finished", "stopped", "interrupted", "terminated", "failed"]

ENDINGS: dict[Outcome, str] = {
    "finished": "finished in",
    "stopped": "stopped early after",
    "interrupted": "interrupted after",
    "terminated": "terminated after",
    "failed": "failed after",
}
VALIDATION_PREFIX = "val_"
# The names of two timings: the wait for a batch, and a whole training step.
FETCH = "fetch"
ITERATION = "iteration"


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
    """

    task: Task = "fit"
    epochs: int | None = None
    steps: int | None = None
    initial_epoch: int = 0
    global_step: int = 0
    validate_every: int | tuple[int, ...] | None = None
    validation_unit: Literal["epochs", "steps"] = "steps"
    validation_size: float | None = None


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

    @property
    def epochs(self) -> int | None:
        """The planned total of epochs."""
        return self.plan.epochs

    @property
    def finish_time(self) -> float | None:
        """When the run will end, as Unix time."""
        return None if self.eta is None else self.wall_time + self.eta
