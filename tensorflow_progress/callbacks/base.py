"""What the three callbacks share: their config, and their hooks."""

from collections.abc import Callable, Mapping
from typing import Any

from ..core.progress import Progress, Task
from ..framework.call import Call
from ..framework.callback_base import DeviceFriendlyCallback
from ..framework.keras_package import keras
from ..framework.models import keras_of
from ..reporters.protocol import Reporter
from ..runtime.distributed import Role, current_role
from ..runtime.streams import say
from .config import Arguments, config_of
from .earlier_attempt import EarlierAttempt
from .relay import Logs, Relay

register = keras.utils.register_keras_serializable(package="tensorflow_progress")
_Step = Callable[[int, dict[str, Any]], None] | None


class ProgressCallback(DeviceFriendlyCallback):
    """Follows each `fit`, `evaluate` and `predict` with an engine of its own.

    A subclass keeps each constructor argument in the attribute of that name, and makes its
    reporters in `_reporters`.
    """

    async_safe = True
    _earlier: EarlierAttempt | None = None
    _given: Arguments

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        callback = super().__new__(cls)
        callback._given = args, kwargs
        return callback

    def __init__(self) -> None:
        super().__init__()
        self._forget_run()

    def _forget_run(self) -> None:
        self._relay: Relay | None = None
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

    def state_dict(self) -> dict[str, Any]:
        """What a resumed run goes on from: the global step, the pace and the best epoch."""
        if self._relay:
            self._relay.engine.judge_epoch()  # With the metrics of later callbacks.
        earlier = self._earlier or EarlierAttempt.of(self.progress)
        return earlier.to_state() if earlier else {}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """The next `fit` uses the state if it begins at the epoch where that ends."""
        self._earlier = EarlierAttempt.from_state(state) if state else None

    def end_as_paused(self) -> None:
        """Ends a `fit` that is about to exit at its time limit. Python 3.11 could not tell why."""
        if relay := self._running("fit"):
            relay.finish("paused")

    def __getstate__(self) -> dict[str, Any]:
        """A copy has the settings, and neither the model nor the run."""
        return {**vars(self), **vars(ProgressCallback()), "params": None, "_given": self._given}

    def set_params(self, params: dict[str, Any]) -> None:
        self.params = params

    def _begin(self, task: Task) -> Relay:
        if self._relay:
            self._relay.abandon()
        self._forget_run()
        call = Call(self.model, task)
        if call.is_known and isinstance(self, keras.callbacks.ProgbarLogger):
            _check_same_keras(call.model)
        reporters = self._reporters(task, current_role())
        wanted = getattr(self, "metrics", None)
        self._relay = Relay(task, call, self.params or {}, reporters, wanted)
        return self._relay

    def _running(self, task: Task) -> Relay | None:
        relay = self._relay
        return relay if relay and relay.task == task and relay.engine.running else None

    def _take_earlier(self) -> EarlierAttempt | None:
        earlier, self._earlier = self._earlier, None
        return earlier

    def on_train_begin(self, logs: Logs = None) -> None:
        self._begin("fit")

    def on_epoch_begin(self, epoch: int, logs: Logs = None) -> None:
        relay = self._running("fit") or self._begin("fit")
        relay.begin_epoch(int(epoch), self._take_earlier())
        self._train_step = relay.taking_logs(relay.engine.step)

    def on_train_batch_begin(self, batch: int, logs: Logs = None) -> None:
        """Spares each step the inherited hook's call of `on_batch_begin`."""

    def on_train_batch_end(self, batch: int, logs: Logs = None) -> None:
        if step := self._train_step:
            # Under ParameterServerStrategy, `logs` is a value that a worker has yet to compute.
            step(batch + 1, logs if isinstance(logs, dict) else {})

    on_batch_end = on_train_batch_end

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        if relay := self._running("fit"):
            relay.end_epoch(logs)

    def on_train_end(self, logs: Logs = None) -> None:
        if relay := self._running("fit"):
            relay.end_fit(self._take_earlier())

    def on_test_begin(self, logs: Logs = None) -> None:
        if relay := self._running("fit"):
            relay.begin_validation()
            self._test_step = relay.taking_logs(relay.engine.validation_step)
        else:
            relay = self._begin("evaluate")
            self._test_step = relay.taking_logs(relay.engine.step)

    def on_test_batch_end(self, batch: int, logs: Logs = None) -> None:
        if step := self._test_step:
            step(batch + 1, logs if isinstance(logs, dict) else {})

    def on_test_end(self, logs: Logs = None) -> None:
        self._test_step = None
        if relay := self._running("fit"):
            relay.engine.end_validation(logs)
        elif relay := self._running("evaluate"):
            relay.finish(metrics=logs)

    def on_predict_begin(self, logs: Logs = None) -> None:
        if not self._running("fit"):  # Another callback may predict with the same callbacks.
            self._predict_step = self._begin("predict").engine.step

    def on_predict_batch_end(self, batch: int, logs: Logs = None) -> None:
        if step := self._predict_step:
            step(batch + 1, {})

    def on_predict_end(self, logs: Logs = None) -> None:
        if relay := self._running("predict"):
            relay.finish()


def _check_same_keras(model: Any) -> None:
    """Keras leaves its own bar out only for a callback of its own package."""
    if (theirs := keras_of(model)) is not keras:
        fix = (
            "unset TF_USE_LEGACY_KERAS"
            if theirs.__name__ == "keras"
            else "set TF_USE_LEGACY_KERAS=1"
        )
        say(
            f"the model is from {theirs.__name__} and the callbacks are for {keras.__name__}, so "
            f"Keras may show its own bar too. To avoid that, {fix} before the imports."
        )
