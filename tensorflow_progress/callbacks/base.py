"""Translates Keras's hooks into the engine's events, for all three callbacks."""

from collections.abc import Mapping
from typing import Any

from ..core.progress import Outcome, Plan, Progress, Task
from ..distributed import Role, current_role
from ..monitor.engine import Engine
from ..reporters.protocol import Reporter
from . import model_facts
from .call import Call
from .config import Arguments, config_of
from .framework import KERAS_3, keras

Logs = dict[str, Any] | None
register = keras.utils.register_keras_serializable(package="tensorflow_progress")
_engines: set[Engine] = set()


def _ignore(step: int, metrics: dict[str, Any]) -> None:
    """Takes the steps of a call that is not being followed."""


class ProgressCallback(keras.callbacks.Callback):
    """Follows each `fit`, `evaluate` and `predict` with an engine of its own.

    A subclass keeps each constructor argument in the attribute of that name, and makes its
    reporters in `_reporters`.
    """

    # Keras need not wait for the device before a batch-end hook: Keras 3 may call ours late and
    # from other threads, and Keras 2 may pass tensors.
    async_safe = True
    _given: Arguments

    def __init_subclass__(cls) -> None:
        """A user's own batch hooks are called as Keras would call them on a plain callback."""
        super().__init_subclass__()
        own = vars(cls)
        for edge in ("begin", "end"):
            hook = f"on_train_batch_{edge}"
            if f"on_batch_{edge}" in own and hook not in own:
                setattr(cls, hook, getattr(keras.callbacks.Callback, hook))
        if "async_safe" not in own and any(name.endswith("batch_end") for name in own):
            cls.async_safe = False

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        callback = super().__new__(cls)
        callback._given = args, kwargs
        return callback

    def __init__(self) -> None:
        keras.callbacks.Callback.__init__(self)
        self._supports_tf_logs = self.async_safe
        self._forget_run()

    def _forget_run(self) -> None:
        self._engine: Engine | None = None
        self._task: Task | None = None
        self._plan_fields: dict[str, Any] = {}
        self._epoch_start: int | None = None  # The optimizer's step, where it is needed.
        self._train_step = self._test_step = self._predict_step = _ignore

    def _reporters(self, task: Task, role: Role) -> list[Reporter]:
        raise NotImplementedError

    @property
    def progress(self) -> Progress:
        """Where the current or latest run stands."""
        return self._engine.progress if self._engine else Progress()

    def get_config(self) -> dict[str, Any]:
        """The constructor's arguments, as JSON can hold them."""
        ours = next(c for c in type(self).__mro__ if ProgressCallback in c.__bases__)
        return config_of(self, ours, self._given)

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> "ProgressCallback":
        return cls(**config)

    def __getstate__(self) -> dict[str, Any]:
        """A copy has the settings, and neither the model nor the run."""
        return {**vars(self), **vars(ProgressCallback()), "params": None, "_given": self._given}

    def set_params(self, params: dict[str, Any]) -> None:
        self.params = params

    # Keras 2 asks these; its own bar would answer from `verbose`.
    def _implements_train_batch_hooks(self) -> bool:
        return True

    _implements_test_batch_hooks = _implements_predict_batch_hooks = _implements_train_batch_hooks

    def _begin(self, task: Task) -> Engine:
        if self._engine:
            self._engine.abandon()
        for engine in _engines.copy():  # A call that an exception ended is closed before the next.
            if not engine.running:
                _engines.discard(engine)
        self._forget_run()
        model, params = self.model, self.params or {}
        call = Call(model, task)
        steps = params.get("steps")
        self._task = task
        self._plan_fields = {"task": task, "steps": int(steps) if steps and steps > 0 else None}
        if task == "fit":
            epochs = params.get("epochs")
            self._plan_fields |= call.validation_plan()
            self._plan_fields |= {
                "epochs": None if epochs is None else int(epochs),
                "validation_unit": "epochs",
            }
        reporters = self._reporters(task, current_role())
        if task == "fit" and model is not None:
            reporters.append(model_facts.FitMemory(model))
        self._engine = Engine(reporters, fate=call.fate)
        _engines.add(self._engine)
        if task != "fit":
            self._engine.start(Plan(**self._plan_fields))
        return self._engine

    def _running(self, task: Task) -> Engine | None:
        engine = self._engine
        return engine if engine and self._task == task and engine.running else None

    def on_train_begin(self, logs: Logs = None) -> None:
        self._begin("fit")

    def on_epoch_begin(self, epoch: int, logs: Logs = None) -> None:
        engine = self._running("fit") or self._begin("fit")
        model, steps = self.model, self._plan_fields["steps"]
        if engine.started:
            engine.begin_epoch(int(epoch))
        else:  # Only now is it known where a resumed run starts.
            start = model_facts.first_global_step(model, epoch, steps)
            plan = Plan(**self._plan_fields, initial_epoch=int(epoch), global_step=int(start))
            engine.start(plan, in_epochs=True)
            self._train_step = engine.step
        if KERAS_3 and model is not None:
            engine.expect_executions(execution := model_facts.steps_per_execution(model))
            self._epoch_start = model_facts.optimizer_steps(model) if execution > 1 else None

    def on_train_batch_begin(self, batch: int, logs: Logs = None) -> None:
        """Spares each step the inherited hook's call of `on_batch_begin`."""

    def on_train_batch_end(self, batch: int, logs: Logs = None) -> None:
        # Under ParameterServerStrategy, `logs` is a value that a worker has yet to compute.
        self._train_step(batch + 1, logs.copy() if isinstance(logs, dict) else {})

    on_batch_end = on_train_batch_end

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        if engine := self._running("fit"):
            self._correct_last_step(engine)
            engine.end_epoch(self._epoch_metrics(logs or {}))

    def _epoch_metrics(self, logs: dict[str, Any]) -> dict[str, Any]:
        return logs

    def _correct_last_step(self, engine: Engine) -> None:
        """Keras 3 counts a short last execution as whole; the optimizer knows better."""
        if self._epoch_start is not None:
            ran = (model_facts.optimizer_steps(self.model) or 0) - self._epoch_start
            if 0 < engine.progress.step - ran < model_facts.steps_per_execution(self.model):
                engine.correct_last_step(ran)

    def on_train_end(self, logs: Logs = None) -> None:
        if not (engine := self._running("fit")):
            return
        if not engine.started:  # Every epoch had been done before.
            epochs, steps = self._plan_fields["epochs"] or 0, self._plan_fields["steps"]
            start = model_facts.first_global_step(self.model, epochs, steps)
            engine.start(Plan(**self._plan_fields, initial_epoch=epochs, global_step=start))
        at = engine.progress
        outcome: Outcome | None = None
        if getattr(self.model, "stop_training", False) and at.step < (at.steps or 0):
            outcome = "stopped"
        engine.finish(outcome)

    def on_test_begin(self, logs: Logs = None) -> None:
        if engine := self._running("fit"):
            self._correct_last_step(engine)
            engine.begin_validation(model_facts.validation_steps(self.model))
            self._test_step = engine.validation_step
        else:
            self._test_step = self._begin("evaluate").step

    def on_test_batch_end(self, batch: int, logs: Logs = None) -> None:
        self._test_step(batch + 1, logs.copy() if isinstance(logs, dict) else {})

    def on_test_end(self, logs: Logs = None) -> None:
        if engine := self._running("fit"):
            engine.end_validation(logs)
        elif engine := self._running("evaluate"):
            engine.finish(metrics=logs)

    def on_predict_begin(self, logs: Logs = None) -> None:
        if not self._running("fit"):  # Another callback may predict with the same callbacks.
            self._predict_step = self._begin("predict").step

    def on_predict_batch_end(self, batch: int, logs: Logs = None) -> None:
        self._predict_step(batch + 1, {})

    def on_predict_end(self, logs: Logs = None) -> None:
        if engine := self._running("predict"):
            engine.finish()
