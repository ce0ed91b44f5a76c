"""`resumable` and `saved_epoch`."""

import os
from collections.abc import Iterable
from typing import Any

from ..callbacks.base import ProgressCallback
from ..framework.builtin_callbacks import builtin_name, builtin_state
from ..framework.fit_loop import FitLoop
from ..framework.keras_package import keras
from ..runtime.storage import PathOrUrl
from ..saving.model_file import epoch_of_file
from ..saving.state import has_protocol
from .attempt import Attempt
from .checkpoints import Checkpoints
from .deadline import Deadline


def resumable(
    directory: PathOrUrl, callbacks: Iterable[Any], *, time_limit: float | str | None = None
) -> list[Any]:
    """Returns the callbacks for a `fit` that goes on where it was killed, when it is run again.

    Checkpoints hold the weights, the optimizer, the random state, the order of batches, the history
    and the callbacks' state. They are taken at the ends of epochs, and written in the background.

    Args:
        directory: A folder or an fsspec URL for this run's checkpoints.
        callbacks: All the callbacks of the `fit`. Your own keep their state through two methods,
            `state_dict()` and `load_state_dict(state)`.
        time_limit: The job's wall time from the start of the process, in seconds or such as "4h" or
            "04:00:00". Under Slurm, the end of the job counts too. When the next epoch will not
            fit, `fit` saves and raises `SystemExit(75)`.

    Raises:
        TypeError: If `callbacks` holds anything but callbacks.
        ValueError: If `BackupAndRestore` is among them, or `time_limit` is not a time. `fit` raises
            one if the checkpoint is of another model or other callbacks, and a `RuntimeError` if
            another live job uses the directory.

    Example:
        >>> stopping = keras.callbacks.EarlyStopping("loss", patience=3)
        >>> model.fit(x, y, epochs=5, callbacks=resumable("checkpoints", [stopping]))
    """
    given = list(callbacks) if isinstance(callbacks, Iterable) else [callbacks]
    for callback in given:
        if not isinstance(callback, keras.callbacks.Callback):
            raise TypeError(
                f"callbacks must be instances of {keras.__name__}.callbacks.Callback; "
                f"got {callback!r}."
            )
        _refuse_second_backup(callback)
        has_protocol(callback)
    first = _OpenRun(directory, given, Deadline(time_limit))
    return [first, *given, _SaveRun(first)]


def saved_epoch(path: PathOrUrl) -> int:
    """How many epochs a saved run has completed, which is the `initial_epoch` that goes on from it.

    Args:
        path: A file from `save_model`, or a directory of `resumable`. A directory that does not
            exist yet gives 0, as does a file that does not record its epoch.

    Raises:
        ValueError: If the file, or every checkpoint in the directory, is damaged.
        OSError: If it cannot be read.

    Example:
        >>> model.fit(x, y, epochs=2, callbacks=resumable("checkpoints", []))
        >>> saved_epoch("checkpoints")
        2
    """
    if os.fspath(path).endswith(".keras"):
        return epoch_of_file(path)
    record = Checkpoints(path).load(on_damage=lambda _: None)
    return int(record["epoch"]) if record else 0


def _refuse_second_backup(callback: Any) -> None:
    if builtin_name(type(callback)) == "BackupAndRestore" or isinstance(callback, _OpenRun):
        name = "resumable" if isinstance(callback, _OpenRun) else "BackupAndRestore"
        raise ValueError(
            f"resumable cannot be used together with {name}: each would restore its own weights "
            "and epoch. Remove one of them."
        )


class _OpenRun(keras.callbacks.Callback):
    """The first callback: it checks the checkpoint before any other can overwrite a file."""

    _is_saved_with_model = False

    def __init__(self, directory: PathOrUrl, callbacks: list[Any], deadline: Deadline) -> None:
        super().__init__()
        self.callbacks, self._deadline = callbacks, deadline
        self._directory = Checkpoints(directory).root
        self.attempt: Attempt | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "attempt": None, "model": None, "_model": None}

    def on_train_begin(self, logs: Any = None) -> None:
        self.close()
        fit = FitLoop(self.model)
        self._check_list(fit.callbacks)
        checkpoints, epochs = Checkpoints(self._directory), self.params["epochs"]
        self.attempt = Attempt(self.model, fit, checkpoints, self._deadline, epochs)
        self.attempt.open(self.callbacks)

    def _check_list(self, called: list[Any]) -> None:
        """Refuses a list in which a callback's state would silently be lost."""
        start = next(index for index, callback in enumerate(called) if callback is self)
        *inner, last = called[start + 1 : start + 2 + len(self.callbacks)] or [None]
        if inner != self.callbacks or not isinstance(last, _SaveRun):
            raise ValueError("Give fit the list that resumable returned, whole and in its order.")
        for callback in called[:start] + called[start + 2 + len(inner) :]:
            _refuse_second_backup(callback)
            if isinstance(callback, keras.callbacks.History | ProgressCallback):
                continue  # These do not affect training.
            if has_protocol(callback) or builtin_state(callback):
                raise ValueError(
                    f"{type(callback).__name__} has a state, which would be lost in a resumed run. "
                    "Put it in the list that you give to resumable."
                )

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        if self.attempt:
            self.attempt.begin_epoch()

    def on_train_end(self, logs: Any = None) -> None:
        if self.attempt:
            self.attempt.complete_history()

    def close(self) -> None:
        attempt, self.attempt = self.attempt, None
        if attempt:
            attempt.close()


class _SaveRun(keras.callbacks.Callback):
    """The last callback: it restores after the others' resets, and saves after their updates."""

    _is_saved_with_model = False

    def __init__(self, first: _OpenRun) -> None:
        super().__init__()
        self._first = first

    def on_train_begin(self, logs: Any = None) -> None:
        if attempt := self._first.attempt:
            attempt.restore()

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if attempt := self._first.attempt:
            attempt.end_epoch(int(epoch), logs or {})

    def on_train_end(self, logs: Any = None) -> None:
        self._first.close()
