"""Restores the order of batches, and the random state that data and layers draw from.

A `PyDataset` often shuffles itself in `on_epoch_end`. Its attributes may be the whole data set, and
restoring only some would part samples from their labels. So its hooks are called again, each with
the random state that it had the first time.
"""

from collections.abc import Mapping
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np

from ..framework import random_state
from ..framework.fit_loop import FitLoop
from ..framework.models import is_keras_3, keras_of
from ..saving import values
from ..saving.state import has_protocol

_HOOKS = ("on_epoch_begin", "on_epoch_end")
# The attribute in which a dataset counts, for each directory, the recorded calls that it has had.
_CALLS = "_tensorflow_progress_calls"


class DataOrder:
    """The data of one `fit`. It records the datasets' hooks until `undo` is closed."""

    def __init__(self, model: Any, fit: FitLoop, directory: str, undo: ExitStack) -> None:
        self._model, self._fit = model, fit
        fit.drop_early_batches()
        base = keras_of(model).utils.Sequence
        own = {name: data for name, data in fit.datasets.items() if isinstance(data, base)}
        if own.get("validation") is own.get("train"):
            own.pop("validation", None)
        self._stateful = {name: data for name, data in own.items() if has_protocol(data)}
        self._recorders = {
            name: _HookRecorder(data, base, directory, undo)
            for name, data in own.items()
            if name not in self._stateful
        }

    def _generators(self) -> dict[str, Any]:
        found = random_state.host_generators()
        for part, data in self._fit.datasets.items():
            owned = random_state.generators_in(data)
            found |= {f"{part}.{name}": generator for name, generator in owned.items()}
        return found

    def encoded_state(self, arrays: list[np.ndarray]) -> dict[str, Any]:
        states = {name: data.state_dict() for name, data in self._stateful.items()}
        return {
            "shuffle": self._fit.shuffle_state(),
            "calls": {name: list(recorder.calls) for name, recorder in self._recorders.items()},
            "states": values.encode_state(states, arrays),
            "generators": random_state.states_of(self._generators()),
            "seeds": random_state.global_seeds(self._model),
        }

    def restore(self, state: Mapping[str, Any], with_generators: bool) -> None:
        """Without `with_generators`, this process's random numbers remain its own."""
        for name in self._stateful.keys() & state["states"].keys():
            self._stateful[name].load_state_dict(state["states"][name])
        for name, recorder in self._recorders.items():
            recorder.replay(state["calls"].get(name, []), with_generators)
        self._fit.set_shuffle_state(state["shuffle"])
        if with_generators:
            random_state.set_global_seeds(self._model, state["seeds"])
            random_state.set_states(self._generators(), state["generators"])
        train = self._fit.datasets["train"]
        if not is_keras_3(self._model) and "train" in self._recorders | self._stateful:
            train.on_epoch_end()  # Keras 2 calls it after the callbacks, and so after the save.


class _HookRecorder:
    """Notes each call of a dataset's hooks, as its name and the random states to set before it."""

    def __init__(self, dataset: Any, base: type, directory: str, undo: ExitStack) -> None:
        self._dataset, self._directory = dataset, directory
        self._counts: dict[str, int] = vars(dataset).setdefault(_CALLS, {})
        self.calls: list[list[Any]] = []
        self._states_after: dict[str, str] = {}
        for hook in _HOOKS:
            is_overridden = getattr(type(dataset), hook, None) is not getattr(base, hook, None)
            if is_overridden and hook not in vars(dataset):
                vars(dataset)[hook] = _RecordedHook(self, dataset, hook)
                undo.callback(vars(dataset).pop, hook)

    def _generators(self) -> dict[str, Any]:
        owned = random_state.generators_in(self._dataset)
        return random_state.host_generators() | {f".{name}": one for name, one in owned.items()}

    def call(self, hook: str) -> None:
        before = random_state.states_of(self._generators())
        getattr(type(self._dataset), hook)(self._dataset)
        after = random_state.states_of(self._generators())
        used = [name for name in before if before[name] != after.get(name)]
        # A state is large. It is left out if the previous call left the generator in that state.
        needed = {
            name: before[name] for name in used if before[name] != self._states_after.get(name)
        }
        self._states_after |= {name: after.get(name, "") for name in used}
        self.calls.append([hook, needed])
        self._counts[self._directory] = len(self.calls)

    def replay(self, calls: list[list[Any]], with_generators: bool) -> None:
        """Makes those calls that the dataset has not had in an earlier `fit` of this process."""
        for hook, states in calls[self._counts.get(self._directory, 0) :]:
            random_state.set_states(self._generators(), states if with_generators else {})
            if hook in _HOOKS:
                getattr(type(self._dataset), hook)(self._dataset)
        self.calls = list(calls)
        self._counts[self._directory] = len(calls)


class _RecordedHook:
    """Stands in for a hook. A copy of the dataset, as for a worker process, gets the plain hook."""

    def __init__(self, recorder: _HookRecorder, dataset: Any, hook: str) -> None:
        self._recorder, self._dataset, self._hook = recorder, dataset, hook

    def __call__(self) -> None:
        self._recorder.call(self._hook)

    def __reduce__(self) -> tuple[Any, ...]:
        return partial, (getattr(type(self._dataset), self._hook), self._dataset)
