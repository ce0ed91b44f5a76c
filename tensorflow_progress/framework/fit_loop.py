"""The loop of a running `fit`: its data, its callbacks, and where it starts."""

import inspect
from types import SimpleNamespace
from typing import Any

from .call import Call
from .models import is_keras_3


def completed_epochs_in_fit(model: Any) -> int | None:
    """How many epochs are complete, when asked from a callback's hook; `None` outside `fit`."""
    epoch = Call(model, "fit").variables.get("epoch")
    if epoch is None:
        return None
    frame = inspect.currentframe()
    while frame and frame.f_code.co_name not in ("on_epoch_end", "on_train_end"):
        frame = frame.f_back
    return int(epoch) + (frame is not None)


class FitLoop:
    """The model's running `fit`, as seen from `on_train_begin`.

    Attributes:
        call: The call of `fit`.
        callbacks: All that `fit` calls.
        datasets: The "train" and "validation" data, as given.
        initial_epoch: As given.
    """

    def __init__(self, model: Any) -> None:
        self.call = Call(model, "fit")
        variables = self.call.variables
        self._model = model
        iterator = variables.get("epoch_iterator") or variables.get("data_handler")
        if iterator is None:
            raise RuntimeError("These callbacks work only in Keras's own Model.fit.")
        self._iterator: Any = iterator
        self.callbacks: list[Any] = self.call.callbacks
        self.datasets = {"train": variables["x"], "validation": variables.get("val_x")}
        self.initial_epoch = int(variables["initial_epoch"])

    @property
    def batch_spec(self) -> Any:
        """On TensorFlow, the shapes and types of a batch."""
        name = "_distributed_dataset" if is_keras_3(self._model) else "_dataset"
        return getattr(self._iterator, name).element_spec

    def start_at(self, epoch: int | None) -> None:
        """Overrides `initial_epoch`, as `BackupAndRestore` does. It lasts until set to `None`."""
        if is_keras_3(self._model):
            self._model._initial_epoch = epoch
        elif epoch is None:
            self._model._training_state = None
        else:
            vars(self._model)["_training_state"] = SimpleNamespace(
                maybe_load_initial_counters_from_ckpt=lambda *_, **__: (epoch, 0)
            )

    def drop_early_batches(self) -> None:
        """Discards what a `PyDataset`'s workers loaded while Keras 3 built the model.

        Keras would begin the first epoch with those, and each later one with the batches that they
        displaced from the epoch before, which no checkpoint has.
        """
        enqueuer = getattr(getattr(self._iterator, "data_adapter", None), "enqueuer", None)
        while enqueuer and not enqueuer.ready_queue.empty():
            enqueuer.ready_queue.get()

    def shuffle_state(self) -> dict[str, Any]:
        """Keras 3 seeds each epoch's shuffle with a counter that starts anew in each `fit`."""
        iterator = self._iterator
        # With `steps_per_epoch`, the next pass over the data is opened as soon as one ends.
        is_open = (
            getattr(iterator, "_current_iterator", None) is not None and iterator.steps_per_epoch
        )
        counter = getattr(getattr(iterator, "data_adapter", None), "_epoch", None)
        return {"counter": counter, "open": bool(is_open)}

    def set_shuffle_state(self, state: dict[str, Any]) -> None:
        iterator = self._iterator
        if state["counter"] is not None and is_keras_3(self._model):
            iterator.data_adapter._epoch = state["counter"]
            if state["open"]:  # On torch, opening a pass draws a random number.
                iterator._current_iterator = iter(iterator._get_iterator())
