"""Translates the hooks of one `fit`, `evaluate` or `predict` into an engine's events."""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

from ..core.executions import Executions
from ..core.progress import Ending, Outcome, Plan, Task, ending_by
from ..core.standings import Standings
from ..engine.engine import Engine
from ..framework import model_facts
from ..framework.call import Call
from ..framework.models import is_keras_3
from ..framework.steps_taken import StepCounter
from ..reporters.protocol import Reporter
from ..runtime.streams import say_failure
from .earlier_attempt import EarlierAttempt
from .early_stopping import read_patience
from .global_step import first_global_step, remember_fit

Logs = dict[str, Any] | None


class Relay:
    """One call as one callback hears it, and the engine that follows it.

    Later callbacks may add to a hook's logs. Within a call, Keras makes new ones for each hook, so
    we keep them and read them later. A program that calls hooks by hand may reuse its own.

    Attributes:
        cleanups: What to undo when the call ends.
    """

    def __init__(
        self,
        task: Task,
        call: Call,
        params: dict[str, Any],
        reporters: Sequence[Reporter],
        wanted_metrics: Sequence[str] | None,
    ) -> None:
        self.task, self.call = task, call
        self.cleanups = contextlib.ExitStack()
        self._executions = Executions()
        self._counter: StepCounter | None = None
        self._directions: dict[str, str] = {}
        self._model = call.model
        steps, epochs = params.get("steps"), params.get("epochs")
        self._plan: dict[str, Any] = {"steps": int(steps) if steps and steps > 0 else None}
        cancel = call.on_exception(self._on_exception)
        self.cleanups.callback(call.release)
        if cancel:
            self.cleanups.callback(cancel)
        self.engine = Engine(
            reporters,
            executions=self._executions,
            check_ended=(lambda: None) if cancel else call.check_ended,
            wanted_metrics=wanted_metrics,
        )
        if task != "fit":
            self.engine.start(Plan(task, **self._plan))
            return
        self._plan |= call.validation_plan()
        self._plan.update(epochs=None if epochs is None else int(epochs), validation_unit="epochs")

    def taking_logs(self, step: Callable[[int, dict[str, Any]], None]) -> Callable[..., None]:
        """One of the engine's methods for steps, as it is to be given a hook's logs."""
        return step if self.call.is_known else lambda number, logs: step(number, logs.copy())

    def begin_epoch(self, epoch: int, earlier: EarlierAttempt | None = None) -> None:
        if self.engine.started:
            self.engine.begin_epoch(epoch)
        else:  # Only now is it known where a resumed run starts.
            earlier = earlier if earlier and earlier.completed_epochs == epoch else None
            best = earlier.best if earlier else None
            standings = Standings(best, lambda: read_patience(self.call.callbacks))
            self.engine.start(self._plan_from(epoch, earlier), in_epochs=True, standings=standings)
        if self.call.is_known and is_keras_3(self._model):
            self._executions.stride = stride = model_facts.steps_per_execution(self._model)
            self._counter = StepCounter(self._model) if stride > 1 else None

    def begin_validation(self) -> None:
        self._correct_last_step()
        self.engine.begin_validation(model_facts.validation_steps(self._model))

    def end_epoch(self, logs: Logs) -> None:
        self._correct_last_step()
        self._counter = None
        if not self._directions and self._model is not None:  # Metrics are built by the first step.
            self._directions = model_facts.directions(self._model, self.call.callbacks)
            self.engine.set_directions(self._directions)
        self.engine.end_epoch(logs, final=not self.call.is_known)

    def end_fit(self, earlier: EarlierAttempt | None = None) -> None:
        if not self.engine.started:  # Every epoch had been done before.
            epoch = earlier.completed_epochs if earlier else self._plan["epochs"] or 0
            standings = Standings(earlier.best if earlier else None)
            self.engine.start(self._plan_from(epoch, earlier), standings=standings)
        at = self.engine.progress
        stopped = getattr(self._model, "stop_training", False) and at.step < (at.steps or 0)
        self.finish("stopped" if stopped else None)

    def finish(
        self, outcome: Outcome | None = None, metrics: Logs = None, error: str | None = None
    ) -> None:
        with self.cleanups:
            self.engine.finish(outcome, metrics, error)
            if self.task == "fit" and self._model is not None:
                remember_fit(self._model, self.engine.progress)
            self._model = self._counter = None

    def abandon(self) -> None:
        """Ends a call whose end we have not heard of, or that another has cut into."""
        if self._model is not None or self.engine.running:
            ending = self.call.check_ended() or Ending("interrupted")
            self.finish(ending.outcome, error=ending.error)

    def _on_exception(self, error: BaseException) -> None:
        ending = ending_by(error)
        try:
            self._hear_missed_hook(error)
        except Exception as failure:  # It would take the place of the program's exception.
            say_failure("reading the last step", failure)
        finally:
            self.finish(ending.outcome, error=ending.error)

    def _hear_missed_hook(self, error: BaseException) -> None:
        """An earlier callback that raises, as `TerminateOnNaN` can, keeps its hook from ours."""
        self.call.wait_for_hooks()
        hook, number, logs = self.call.failed_hook(error)
        at = self.engine.progress
        if hook == "on_train_batch_end" and number - (self._executions.stride or 1) + 1 >= at.step:
            self.engine.step(number + 1, logs)
        elif hook == "on_epoch_end" and number == at.completed_epochs:
            self.end_epoch(logs)
        self._correct_last_step()

    def _plan_from(self, epoch: int, earlier: EarlierAttempt | None) -> Plan:
        if earlier:
            return Plan(
                **self._plan,
                initial_epoch=epoch,
                global_step=earlier.global_step,
                epoch_steps=earlier.epoch_steps,
                epoch_seconds=earlier.epoch_seconds,
            )
        redoes = model_facts.backs_up_in_mid_epoch(self.call.callbacks)
        step = first_global_step(self._model, epoch, self._plan["steps"], redoes_steps=redoes)
        return Plan(**self._plan, initial_epoch=epoch, global_step=step)

    def _correct_last_step(self) -> None:
        """Keras 3 does not say how many steps an epoch's last execution ran; optimizers can."""
        if self._counter and (stride := self._executions.stride):
            step = self.engine.progress.step
            whole = -(-step // stride) * stride
            ran = self._counter.count_within(max(whole - stride, 0), whole)
            if ran not in (None, step):
                self.engine.correct_last_step(ran)
