"""Translates the hooks of one `fit`, `evaluate` or `predict` into an engine's events."""

from typing import Any

from ..core.executions import Executions
from ..core.progress import Plan, Task
from ..engine.engine import Engine
from ..framework import model_facts
from ..framework.call import Call
from ..framework.keras_package import KERAS_3
from ..reporters.protocol import Reporter

_engines: set[Engine] = set()


def end_dead_runs() -> None:
    """Closes the displays of each call that an exception has ended, before the next one draws."""
    _engines.difference_update([engine for engine in _engines.copy() if not engine.running])


class Relay:
    """One call, and the engine that follows it.

    Methods take the model from the callback each time, since on JAX that brings it up to date.

    Attributes:
        audience: The reporters that are to hear of the validation in progress, if there is one.
    """

    def __init__(self, task: Task, call: Call, model: Any, params: dict[str, Any]) -> None:
        self.task = task
        self.audience: list[Reporter] | None = None
        self._executions = Executions()
        self._epoch_start: int | None = None  # The optimizer's step, where it is needed.
        steps, epochs = params.get("steps"), params.get("epochs")
        self._plan: dict[str, Any] = {"steps": int(steps) if steps and steps > 0 else None}
        self.engine = Engine([], fate=call.fate, executions=self._executions)
        _engines.add(self.engine)
        if task != "fit":
            self.engine.start(Plan(task, **self._plan))
            return
        self._plan |= call.validation_plan()
        self._plan.update(epochs=None if epochs is None else int(epochs), validation_unit="epochs")
        if model is not None:
            self.engine.add([model_facts.FitMemory(model)])

    def begin_epoch(self, model: Any, epoch: int) -> None:
        if self.engine.started:
            self.engine.begin_epoch(epoch)
        else:  # Only now is it known where a resumed run starts.
            self.engine.start(self._plan_from(model, epoch), in_epochs=True)
        if KERAS_3 and model is not None:
            self._executions.stride = stride = model_facts.steps_per_execution(model)
            self._epoch_start = model_facts.optimizer_steps(model) if stride > 1 else None

    def begin_validation(self, model: Any) -> None:
        self._correct_last_step(model)
        self.engine.begin_validation(model_facts.validation_steps(model))

    def end_validation(self, logs: dict[str, Any] | None) -> None:
        """The first of the callbacks ends it for all."""
        audience, self.audience = self.audience, None
        if audience is not None:
            self.engine.end_validation(logs, audience)

    def end_epoch(self, model: Any, logs: dict[str, Any] | None) -> None:
        self._correct_last_step(model)
        self.engine.end_epoch(logs)

    def end_fit(self, model: Any) -> None:
        if not self.engine.started:  # Every epoch had been done before.
            self.engine.start(self._plan_from(model, self._plan["epochs"] or 0))
        stopped = getattr(model, "stop_training", False)
        if stopped and (at := self.engine.progress).step < (at.steps or 0):
            self.engine.finish("stopped")
        else:
            self.engine.finish()

    def _plan_from(self, model: Any, epoch: int) -> Plan:
        step = model_facts.first_global_step(model, epoch, self._plan["steps"])
        return Plan(**self._plan, initial_epoch=epoch, global_step=step)

    def _correct_last_step(self, model: Any) -> None:
        """Where an epoch's length is not known beforehand, only the optimizer can tell it."""
        if self._epoch_start is not None:
            ran = (model_facts.optimizer_steps(model) or 0) - self._epoch_start
            if 0 < self.engine.progress.step - ran < (self._executions.stride or 0):
                self.engine.correct_last_step(ran)
