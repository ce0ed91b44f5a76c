"""What the three callbacks share: their config, and their hooks."""

from collections.abc import Callable, Mapping
from itertools import takewhile
from typing import Any

from ..core.progress import Progress, Task
from ..framework.call import Call
from ..framework.keras_package import keras
from ..reporters.protocol import Reporter
from ..runtime.distributed import Role, current_role
from .config import Arguments, config_of
from .relay import Relay, end_dead_runs

Logs = dict[str, Any] | None
register = keras.utils.register_keras_serializable(package="tensorflow_progress")
_Step = Callable[[int, dict[str, Any]], None] | None


class ProgressCallback(keras.callbacks.Callback):
    """Follows each `fit`, `evaluate` and `predict` with an engine.

    Neighbours in the list of callbacks hear the same, so they share one, which the first feeds.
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
        self._relay: Relay | None = None
        self._leads = False
        self._own_reporters: list[Reporter] = []
        self._train_step: _Step = None
        self._test_step: _Step = None
        self._predict_step: _Step = None

    def _reporters(self, task: Task, role: Role) -> list[Reporter]:
        raise NotImplementedError

    @property
    def progress(self) -> Progress:
        """Where the current or latest run stands."""
        return self._relay.engine.progress if self._relay else Progress()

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

    def _begin(self, task: Task) -> Relay:
        if self._relay:
            self._relay.engine.abandon()
        end_dead_runs()
        self._forget_run()
        model = self.model
        call = Call(model, task)
        self._own_reporters = self._reporters(task, current_role())
        before = call.callback_before(self)
        relay = before._running(task) if _has_our_hooks(self) and _has_our_hooks(before) else None
        self._leads = relay is None
        self._relay = relay = relay or Relay(task, call, model, self.params or {})
        relay.engine.add(self._own_reporters)
        return relay

    def _running(self, task: Task) -> Relay | None:
        relay = self._relay
        return relay if relay and relay.task == task and relay.engine.running else None

    def on_train_begin(self, logs: Logs = None) -> None:
        self._begin("fit")

    def on_epoch_begin(self, epoch: int, logs: Logs = None) -> None:
        relay = self._running("fit") or self._begin("fit")
        if self._leads:
            relay.begin_epoch(self.model, int(epoch))
            self._train_step = relay.engine.step

    def on_train_batch_begin(self, batch: int, logs: Logs = None) -> None:
        """Spares each step the inherited hook's call of `on_batch_begin`."""

    def on_train_batch_end(self, batch: int, logs: Logs = None) -> None:
        if step := self._train_step:
            # Under ParameterServerStrategy, `logs` is a value that a worker has yet to compute.
            step(batch + 1, logs.copy() if isinstance(logs, dict) else {})

    on_batch_end = on_train_batch_end

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        if self._leads and (relay := self._running("fit")):
            relay.end_epoch(self.model, logs)

    def on_train_end(self, logs: Logs = None) -> None:
        if relay := self._running("fit"):
            relay.end_fit(self.model)

    def on_test_begin(self, logs: Logs = None) -> None:
        if not (relay := self._running("fit")):
            relay = self._begin("evaluate")
            self._test_step = relay.engine.step if self._leads else None
        elif relay.audience is None or self._test_step:
            # Another callback may `evaluate` in mid-fit, with only some of those that share a run.
            relay.begin_validation(self.model)
            relay.audience = list(self._own_reporters)
            self._test_step = relay.engine.validation_step
        else:
            relay.audience += self._own_reporters

    def on_test_batch_end(self, batch: int, logs: Logs = None) -> None:
        if step := self._test_step:
            step(batch + 1, logs.copy() if isinstance(logs, dict) else {})

    def on_test_end(self, logs: Logs = None) -> None:
        self._test_step = None
        if relay := self._running("fit"):
            relay.end_validation(logs)
        elif relay := self._running("evaluate"):
            relay.engine.finish(metrics=logs)

    def on_predict_begin(self, logs: Logs = None) -> None:
        if not self._running("fit"):  # Another callback may predict with the same callbacks.
            relay = self._begin("predict")
            self._predict_step = relay.engine.step if self._leads else None

    def on_predict_batch_end(self, batch: int, logs: Logs = None) -> None:
        if step := self._predict_step:
            step(batch + 1, {})

    def on_predict_end(self, logs: Logs = None) -> None:
        if relay := self._running("predict"):
            relay.engine.finish()


def _has_our_hooks(callback: Any) -> bool:
    """Whether it is one of ours with no hook of the user's, which might change what it hears."""
    if not isinstance(callback, ProgressCallback):
        return False
    owners = takewhile(lambda kind: kind is not ProgressCallback, type(callback).__mro__)
    return not any(name.startswith("on_") for one in (callback, *owners) for name in vars(one))
