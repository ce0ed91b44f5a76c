"""The bar, the report and the event log for a hand-written loop."""

import logging
import math
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import count
from numbers import Integral
from typing import Any, TypeVar

from typeguard import typechecked

from .core.intervals import check_positive_integer
from .core.progress import ITERATION, Plan, Progress, ending_by
from .core.steps import SizedMetrics
from .core.values import batch_size, frozen_metrics, plain
from .engine.engine import Engine
from .events.hparams import check_hparams
from .reporters.event_log import DEFAULT_EVERY
from .reporters.protocol import Reporter
from .reporters.settings import AlertTargets, DisplaySettings, alert_settings
from .runtime.distributed import current_role

_T = TypeVar("_T")
_Count = int | Integral


class Monitor:
    """Follows a hand-written training loop, as a context manager.

    Args:
        epochs: The planned total of epochs, for a loop over `epochs()`.
        steps: Steps per epoch or, with no epochs, the last global step. By default the length
            of the data, or else what the first epoch shows.
        initial_epoch: Epochs completed before, in a run that resumes.
        initial_step: Steps completed before; by default `initial_epoch` times `steps`.
        validate_every: The steps between validations, for `validation_due` and the time left.
            Without it, the period is learned.
        bar: Whether to show the progress bar.
        desc: A name for the run on the bar and in alerts, such as "fold 3".
        report: How often to log a report: a number of steps, or a time such as "30s".
        log_dir: Where to write event files.
        log_every: How often a step's metrics go into the event files.
        hparams: The run's hyperparameters, as in `EventSummaryWriter`.
        logger: As in `TrainingReport`, like `metrics`, `time_limit` and `json_lines`.
        alerts: Where to send what `Alerts` sends: a URL, a function, a list of them, or `True`
            for those in the environment.
        alert_every: A time such as "1h", at which alerts give the progress too.
        reporters: Displays of your own, as instances of `Reporter`.
        sync: Waits for the device; called before and after each timed block.
        clock: Gives the time in seconds, for tests. No thread is started then.

    Raises:
        typeguard.TypeCheckError: If an argument has the wrong type.
        ValueError: If a count, an interval or the time limit is not valid.

    Example:
        >>> with Monitor(epochs=3, report="30s", log_dir="logs/loop") as monitor:
        ...     for epoch in monitor.epochs():
        ...         for batch in monitor.iterate([(x[:64], y[:64]), (x[64:], y[64:])]):
        ...             monitor.step(model.train_on_batch(*batch, return_dict=True))
    """

    @typechecked
    def __init__(
        self,
        epochs: _Count | None = None,
        steps: _Count | None = None,
        *,
        initial_epoch: _Count = 0,
        initial_step: _Count | None = None,
        validate_every: _Count | None = None,
        bar: bool = True,
        desc: str | None = None,
        report: int | str | None = None,
        log_dir: str | os.PathLike[str] | None = None,
        log_every: int | str = DEFAULT_EVERY,
        hparams: Mapping[Any, Any] | None = None,
        logger: logging.Logger | str | None = None,
        metrics: Sequence[str] | None = None,
        time_limit: float | str | None = None,
        json_lines: bool = False,
        alerts: AlertTargets = None,
        alert_every: str | None = None,
        reporters: Sequence[Reporter] = (),
        sync: Callable[[], object] | None = None,
        clock: Callable[[], float] | None = None,
    ) -> None:
        for name, value in (
            ("epochs", epochs),
            ("steps", steps),
            ("validate_every", validate_every),
        ):
            if value is not None:
                check_positive_integer(value, name)
        for name, value in (("initial_epoch", initial_epoch), ("initial_step", initial_step)):
            if int(value or 0) < 0:
                raise ValueError(f"{name} must not be negative; got {value}.")
        self._plan = Plan(
            epochs=int(epochs or 0) or None,
            steps=int(steps or 0) or None,
            initial_epoch=int(initial_epoch),
            global_step=int(initial_step or 0),
            validate_every=int(validate_every or 0) or None,
        )
        self._knows_initial_step = initial_step is not None
        self._settings = DisplaySettings(
            bar,
            report,
            log_dir,
            log_every,
            logger,
            metrics,
            time_limit,
            json_lines,
            tuple(reporters),
            desc,
            alert_settings(alerts, desc, alert_every, time_limit),
            check_hparams(hparams or {}),
        )
        self._sync = sync
        self._clock = clock
        self._engine: Engine | None = None
        self._open = False
        self._sink: Callable[[int, dict[str, Any]], None] = self._first_step
        self._step = 0
        self._size: int | None = None  # Of the batch that was last yielded.

    def __enter__(self) -> "Monitor":
        if self._open:
            raise RuntimeError("This Monitor is in use already.")
        self._engine = Engine(
            self._settings.build(current_role()),
            raw_metrics=True,
            clock=self._clock,
            wanted_metrics=self._settings.metrics,
        )
        self._open, self._uses_epochs = True, False
        self._epoch: int | None = None
        self._step, self._step_offset = self._plan.global_step, 0
        self._training_step: int | None = None  # During a validation, where training stands.
        self._validations = 0
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        outcome, message = (None, None) if error is None else ending_by(error)
        engine = self._started()
        try:
            self._end_validation()
            if self._epoch is not None and error is None:  # The loop left by `break`.
                if self._step == engine.progress.steps:
                    engine.end_epoch()
                else:
                    outcome = "stopped"
        finally:
            self._open, self._sink, self._size = False, self._first_step, None
            engine.finish(outcome, error=message)

    @property
    def progress(self) -> Progress:
        """Where the run stands. Its metrics are the latest step's, and the latest `val_` ones."""
        return self._engine.progress if self._engine else Progress()

    @property
    def validation_due(self) -> bool:
        """Whether the step that just ended is a multiple of `validate_every`."""
        every = self._plan.validate_every
        if not isinstance(every, int):
            raise RuntimeError("validation_due needs a period, as in Monitor(validate_every=500).")
        return self._step > 0 and (self._step_offset + self._step) % every == 0

    def epochs(self) -> Iterator[int]:
        """The epochs that are left, from 0 as in Keras; endless if no total was given."""
        first, last = self._plan.initial_epoch, self._plan.epochs
        self._uses_epochs = True
        for epoch in count(first) if last is None else range(first, last):
            if self._active().started:
                self._end_validation()
                self._step_offset += self._step
                self._active().begin_epoch(epoch)
            self._epoch, self._step = epoch, 0
            yield epoch
            self._end_validation()
            self._started().end_epoch()
            self._epoch = None

    def iterate(self, data: Iterable[_T]) -> Iterator[_T]:
        """The training batches, with each fetch timed. It stops at `steps`, if that was given.

        A batch for which `step` is not called still counts as a step.
        """
        length, limit = _length(data), self._plan.steps
        engine = self._started(length)
        self._end_validation()
        if length and not limit and self._epoch is not None:
            engine.expect_steps(self._step + length)
        batches = iter(data)
        try:
            while limit is None or self._step < limit:
                try:
                    batch = engine.fetch(batches)
                except StopIteration:
                    return
                before, self._size = self._step, batch_size(batch)
                yield batch
                if self._training_step is not None:
                    self._end_validation()
                if self._step == before:
                    self.step()
        finally:
            self._size = None

    def validate(self, data: Iterable[_T], name: str = "") -> Iterator[_T]:
        """A validation set's batches. In a loop over them, `step` takes validation metrics.

        Their means become `val_loss` or, for a set with a `name`, `val_<name>_loss`.
        """
        return _Batches(partial(self._validate, iter(data), _length(data), name))

    def _validate(self, batches: Iterator[_T], length: int | None, name: str) -> Iterator[_T]:
        engine = self._started()
        self._end_validation()
        engine.begin_validation(length, name)
        this = self._validations = self._validations + 1
        self._training_step, self._training_size = self._step, self._size
        self._sink, self._step = engine.validation_step, 0
        try:
            for number, batch in enumerate(batches, 1):
                self._size = batch_size(batch)
                yield batch
                if self._validations != this:
                    return
                if self._step < number:
                    self.step()
        finally:
            if self._validations == this:
                self._end_validation()

    def _end_validation(self) -> None:
        if self._training_step is not None:
            self._step, self._size = self._training_step, self._training_size
            self._sink, self._training_step = self._first_step, None
            self._validations += 1
            self._active().end_validation()

    def step(
        self, metrics: Mapping[str, Any] | None = None, /, *, size: Any = None, **named: Any
    ) -> None:
        """Ends a step, with its own values of the metrics. Tensors are not waited for.

        Args:
            metrics: Values by name. A nested mapping gives names such as `losses/box`.
            size: The step's weight in means. By default, the length of the first array in the
                batch that `iterate` or `validate` has yielded.
            **named: More values.
        """
        if metrics:
            named = {**metrics, **named}
        for value in named.values():
            if type(value) is not float:
                named = frozen_metrics(named)
                break
        if (size := self._size if size is None else size) is not None:
            named = sized = SizedMetrics(named)
            sized.size = float(size)
            if not 0 < sized.size < math.inf:
                raise ValueError(f"size must be a positive number; got {size!r}.")
        self._step += 1
        self._sink(self._step, named)

    def record(self, metrics: Mapping[str, Any] | None = None, /, **named: Any) -> None:
        """Records values that belong to the whole epoch, such as `val_auc`. This is no step.

        In a loop with no epochs, they are logged at the latest step.
        """
        values = frozen_metrics({**(metrics or {}), **named})
        self._started().add_results({name: plain(value) for name, value in values.items()})

    @contextmanager
    def time(self, name: str) -> Iterator[None]:
        """Times a block, such as "forward". The report gives each name's mean."""
        if name == ITERATION:
            raise ValueError(f'"{ITERATION}" is the time of a whole step; choose another name.')
        engine = self._started()
        if self._sync:
            self._sync()
        start = engine.clock()
        yield
        if self._sync:
            self._sync()
        engine.add_timing(name, engine.clock() - start)

    def _active(self) -> Engine:
        if self._engine is None or not self._open:
            raise RuntimeError("Use the Monitor inside `with Monitor(...) as monitor:`.")
        return self._engine

    def _started(self, length: int | None = None) -> Engine:
        """The engine, started as late as can be so that the plan may have the data's length."""
        engine, plan = self._active(), self._plan
        if not engine.started:
            in_epochs = self._epoch is not None
            if length and not plan.steps:
                plan = replace(plan, steps=length + (0 if in_epochs else plan.global_step))
            if not self._knows_initial_step:
                plan = replace(plan, global_step=plan.initial_epoch * (plan.steps or 0))
            self._step_offset = plan.global_step if in_epochs else 0
            engine.start(plan, in_epochs=in_epochs)
        return engine

    def _first_step(self, step: int, metrics: dict[str, Any]) -> None:
        engine = self._started()
        if self._plan.epochs is not None and not self._uses_epochs:
            raise RuntimeError(
                "Monitor(epochs=...) counts epochs only in a loop `for epoch in monitor.epochs():`."
            )
        self._sink = engine.step
        engine.step(step, metrics)


class _Batches(Iterator[_T]):
    """An iterator that gives each `for` loop a generator of its own.

    So `break` closes that generator, even while the program holds this in a variable.
    """

    def __init__(self, generate: Callable[[], Iterator[_T]]) -> None:
        self._generate = generate
        self._own: Iterator[_T] | None = None

    def __iter__(self) -> Iterator[_T]:
        own, self._own = self._own, None
        return own or self._generate()

    def __next__(self) -> _T:
        self._own = self._own or self._generate()
        return next(self._own)


def _length(data: Iterable[Any]) -> int | None:
    try:
        return len(data) or None  # type: ignore[arg-type]
    except TypeError:  # A generator, or a tf.data.Dataset that is endless or of unknown length.
        return None
