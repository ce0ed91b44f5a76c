"""Measures the wait for input under `fit`.

On TensorFlow and JAX a batch is fetched inside `model.train_function`, between two hooks, so no
hook can see the wait. For the length of a `fit`, a wrapper fetches the batch first and hands it on.
"""

import sys
from collections.abc import Callable, Iterator
from itertools import repeat
from typing import Any

from ..framework.keras_package import BACKEND
from ..framework.model_facts import runs_on_parameter_server, steps_per_execution


class InputTimer:
    """Has each batch fetched by `fetch`, where a fetch can be told from its step.

    It cannot on torch, inside TensorFlow's own loop of several steps, or on a parameter server.
    """

    def __init__(self, model: Any, fetch: Callable[[Iterator[Any]], Any]) -> None:
        self._model = model
        self._fetch = fetch
        self._wrapper: Any = None

    def start(self) -> None:
        model = self._model
        # An earlier `fit` may have died too lately for its wrapper to be gone.
        self._original = getattr(model.train_function, "untimed", model.train_function)
        remote = runs_on_parameter_server(model)
        if BACKEND == "jax":
            self._wrapper = lambda state, batches: self._original(state, self._timed(batches))
        elif BACKEND == "tensorflow" and steps_per_execution(model) == 1 and not remote:
            self._step: Any = None
            self._wrapper = lambda batches: self._tensorflow_step(batches)
        else:
            return
        self._wrapper.untimed = self._original
        model.train_function = self._wrapper

    def close(self) -> None:
        if self._wrapper and self._model.train_function is self._wrapper:
            self._model.train_function = self._original

    def _timed(self, batches: Iterator[Any]) -> Iterator[Any]:
        # Not a generator, which would turn the StopIteration that ends an epoch into an error.
        return map(self._fetch, repeat(batches))

    def _tensorflow_step(self, batches: Any) -> Any:
        if self._step is None:
            traced = getattr(self._original, "python_function", None)
            self._step = lambda batch: (traced or self._original)(iter([batch]))
            if traced:  # Keras 2 fetches inside its graph, so the step needs a graph without that.
                tf = sys.modules["tensorflow"]
                self._step = tf.function(self._step, input_signature=[batches.element_spec])
        return self._step(self._fetch(batches))
