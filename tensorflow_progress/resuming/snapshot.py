"""The state of a `fit` at the end of an epoch: what a checkpoint holds, and how it is put back."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np

from ..framework import csv_log
from ..framework import training_variables as variables
from ..framework.builtin_callbacks import stops_training
from ..framework.fit_loop import FitLoop
from ..framework.keras_package import BACKEND, keras
from ..saving import state, values
from . import best_files, identity
from .data_order import DataOrder
from .history import RunHistory

Record = dict[str, Any]


class FitState:
    """A model, its callbacks and its data in one `fit`. Closing `undo` leaves them as found."""

    def __init__(
        self, model: Any, fit: FitLoop, callbacks: Sequence[Any], directory: str, undo: ExitStack
    ) -> None:
        self._model, self._fit, self._callbacks = model, fit, callbacks
        self._directory = directory
        self._data = DataOrder(model, fit, directory, undo)
        self._identity = {
            "model": identity.describe_model(model, directory),
            "callback_list": identity.describe_callbacks(callbacks),
        }
        self.history = RunHistory(fit.callbacks)
        self._copies: list[np.ndarray] = []
        undo.callback(setattr, self, "_copies", [])
        best_files.guard(model, callbacks, undo)

    def copy(self, epoch: int, epochs: int) -> tuple[Record, list[np.ndarray]]:
        """A checkpoint's record and arrays. The arrays are valid until the next call."""
        arrays: list[np.ndarray] = []
        model = self._model
        record = {
            "epoch": epoch,
            "epochs": epochs,
            "stopped": bool(model.stop_training),
            **self._identity,
            "variables": values.encode_state(self._copy_variables(), arrays, copy=False),
            "optimized": variables.optimized_variables(model),
            "callbacks": self._callback_states(arrays),
            "data": self._data.encoded_state(arrays),
            "history": list(self.history.entries),
        }
        return record, arrays

    def _copy_variables(self) -> list[np.ndarray]:
        ours = variables.training_variables(self._model)
        if identity.variable_difference(self._copies, ours):
            self._copies = []
            self._copies = [variables.host_copy(self._model, variable) for variable in ours]
        else:
            for variable, copy in zip(ours, self._copies, strict=True):
                variables.copy_into(self._model, variable, copy)
        return self._copies

    def _callback_states(self, arrays: list[np.ndarray]) -> list[Any]:
        states = []
        for callback in self._callbacks:
            try:
                is_history = callback is self.history.callback
                states.append({} if is_history else state.encoded_state(callback, arrays))
            except ValueError as error:
                raise ValueError(f"{type(callback).__name__} cannot be saved: {error}.") from None
        return states

    def check(self, saved: Record) -> None:
        """Raises a `ValueError` unless the checkpoint is of this model and these callbacks."""
        for key, what in (("model", "another model"), ("callback_list", "other callbacks")):
            if found := identity.difference(saved[key], self._identity[key]):
                raise self._mismatch(what, found)
        model = self._model
        # `fit` leaves some variables to be created by the first step.
        variables.build_optimizers(model, saved["optimized"])
        lacks_some = len(variables.training_variables(model)) < len(saved["variables"])
        if lacks_some and BACKEND == "tensorflow":
            variables.build_by_tracing(model, self._fit.batch_spec)
        ours = variables.training_variables(model)
        if found := identity.variable_difference(saved["variables"], ours):
            raise self._mismatch("another model", found)

    def _mismatch(self, what: str, difference: str) -> ValueError:
        return ValueError(
            f"The checkpoint in {self._directory} is of a run with {what}: {difference}. Undo the "
            "change, or give this fit a directory of its own. Nothing was trained or overwritten."
        )

    def starting_point(self) -> Record | None:
        """For a new run that appends to CSV files, what those hold before its first epoch."""
        loggers = [c for c in self._callbacks if csv_log.is_csv_logger(c) and c.append]
        files = {logger.filename: csv_log.read(logger) for logger in loggers}
        return {"epoch": 0, "csv": files} if files else None

    def return_to_start(self, start: Record) -> None:
        for logger in filter(csv_log.is_csv_logger, self._callbacks):
            if logger.filename in start["csv"]:
                text = start["csv"][logger.filename]
                state.before_train_begin(logger, {"csv": text}, self._fit.initial_epoch)

    def has_epochs_left(self, saved: Record, epochs: int) -> bool:
        """Whether the run goes on. An early stop holds until the patience is raised."""
        for callback, one in zip(self._callbacks, saved["callbacks"], strict=True):
            if isinstance(callback, keras.callbacks.EarlyStopping):
                state.set_state(callback, {"keras": one.get("keras", {})})
        stops = [stop for stop in map(stops_training, self._callbacks) if stop is not None]
        stopped = any(stops) if stops else saved["stopped"] and epochs <= saved["epochs"]
        return saved["epoch"] < epochs and not stopped

    def before_train_begin(self, saved: Record, rewinds_files: bool) -> None:
        for callback, one in zip(self._callbacks, saved["callbacks"], strict=True):
            state.forget_loaded_state(callback)
            if rewinds_files:
                state.before_train_begin(callback, one, saved["epoch"])

    def check_states(self) -> None:
        """Finds a state that cannot be saved before the first epoch, rather than after it."""
        self._callback_states([])

    def restore(self, saved: Record, goes_on: bool, with_generators: bool) -> None:
        """Puts everything back, after the callbacks' `on_train_begin`."""
        ours = variables.training_variables(self._model)
        for variable, value in zip(ours, saved["variables"], strict=True):
            variable.assign(value)
        for callback, one in zip(self._callbacks, saved["callbacks"], strict=True):
            state.after_train_begin(callback, one)
            if goes_on and isinstance(callback, keras.callbacks.EarlyStopping):
                callback.stopped_epoch = 0
        best_files.adopt_scores(self._callbacks)
        self.history.restore(saved["history"])
        self._data.restore(saved["data"], with_generators)
