"""One process's part of a resumable run: it restores, saves after epochs, and stops in time."""

import math
import time
import zlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

from ..callbacks.base import ProgressCallback
from ..core.progress import PAUSED_STATUS
from ..framework import random_state
from ..framework.fit_loop import FitLoop
from ..framework.training_variables import training_variables
from ..framework.workers import gather, in_lockstep
from ..runtime import sigterm
from ..runtime.distributed import is_chief
from ..runtime.streams import say
from .checkpoints import Checkpoints
from .closing import closing_with
from .deadline import Deadline
from .lock import DirectoryLock
from .saver import Saver
from .snapshot import FitState, Record

# The longest wait for a store that does not answer, when the run ends and after an exception.
_END_SECONDS = 600.0
_ABORT_SECONDS = 10.0
# Until a write has been timed, it is taken to go this fast.
_BYTES_PER_SECOND = 20e6


class Attempt:
    """Of the workers that train one model, only the chief writes and speaks.

    Attributes:
        close: Ends the attempt. It is called by itself if an exception leaves `fit`.
    """

    def __init__(
        self, model: Any, fit: FitLoop, checkpoints: Checkpoints, deadline: Deadline, epochs: int
    ) -> None:
        self._model, self._fit, self._checkpoints = model, fit, checkpoints
        self._deadline, self._epochs = deadline, epochs
        self._is_chief = not in_lockstep(model) or is_chief()
        self._undo = ExitStack()
        self._saver: Saver | None = None
        self._saved: Record | None = None
        self._goes_on = self._restores_generators = True
        self._moved_start = False
        self._epoch_seconds: list[float] = []
        self._epoch_began = 0.0
        self.close = closing_with(fit.call, self._close)

    def open(self, callbacks: Sequence[Any]) -> None:
        """Takes the directory and checks its checkpoint, before any callback has written a file."""
        failure = None
        try:
            self._state = FitState(
                self._model, self._fit, callbacks, self._checkpoints.root, self._undo
            )
            if self._is_chief:
                self._take_directory()
            saved = self._checkpoints.load(self._say)
        except Exception as error:
            failure, saved = error, None
        self._agree_on_start(failure, saved["epoch"] if saved else 0)
        if saved and saved["epoch"]:
            self._state.check(saved)
            self._goes_on = self._state.has_epochs_left(saved, self._epochs)
            self._state.before_train_begin(saved, rewinds_files=self._goes_on and self._is_chief)
            self._saved = saved
        elif self._is_chief:
            if saved:
                self._state.return_to_start(saved)
            if start := self._state.starting_point():
                self._checkpoints.write(start, [])

    def _take_directory(self) -> None:
        self._lock = DirectoryLock(self._checkpoints)
        self._undo.callback(self._lock.release)
        self._saver = Saver(self._checkpoints.root)
        self._undo.callback(self._saver.close)
        sigterm.register(self._on_sigterm)
        self._undo.callback(sigterm.unregister, self._on_sigterm)

    def _on_sigterm(self) -> None:
        if self._saver and self._saver.flush(sigterm.PATIENCE_SECONDS, tries=1):
            self._saver.close()
            self._lock.release()

    def _agree_on_start(self, failure: Exception | None, epoch: int) -> None:
        """Has all workers fail if one does, rather than wait for it."""
        states = random_state.states_of(random_state.host_generators())
        seed = zlib.crc32(states["numpy"].encode()) >> 1
        failures, epochs, seeds = gather(self._model, [failure is not None, epoch, seed]).T
        if failure:
            raise failure
        root = self._checkpoints.root
        if failures.any():
            raise RuntimeError(f"Another worker could not use {root}; its error says why.")
        if len(set(epochs)) > 1:
            raise ValueError(
                f"The workers find checkpoints of different epochs in {root}: {epochs.tolist()}. "
                "The directory must be one that all of them share."
            )
        # Workers with seeds of their own must not all get the chief's random numbers.
        self._restores_generators = self._is_chief or len(set(seeds)) == 1

    def restore(self) -> None:
        self._state.check_states()
        saved, self._saved = self._saved, None
        if not saved:
            return
        self._state.restore(saved, self._goes_on, self._restores_generators)
        epoch, root = saved["epoch"], self._checkpoints.root
        self._fit.start_at(epoch if self._goes_on else max(epoch, self._epochs))
        self._undo.callback(self._fit.start_at, None)
        self._moved_start = True
        if self._goes_on:
            self._say(f"resuming from {root} after epoch {epoch} of {self._epochs}.")
        else:
            self._model.stop_training = saved["stopped"]
            ending = "stopped early" if saved["stopped"] else "finished"
            self._say(f"the run in {root} {ending} after epoch {epoch}; nothing is left to train.")

    def begin_epoch(self) -> None:
        self.complete_history()
        if self._moved_start:
            self._moved_start = False
            self._fit.start_at(None)
        self._epoch_began = time.perf_counter()

    def complete_history(self) -> None:
        self._state.history.complete()

    def end_epoch(self, epoch: int, logs: Mapping[str, Any]) -> None:
        """Saves if it is time to.

        Raises:
            SystemExit: If the next epoch would not end within the time limit.
        """
        self._state.history.add(epoch, logs)
        self._epoch_seconds.append(time.perf_counter() - self._epoch_began)
        done, saver = epoch + 1, self._saver
        is_last = done >= self._epochs or bool(self._model.stop_training)
        is_late = not self._deadline.has_room(self._epoch_seconds, self._write_seconds())
        is_due = bool(saver and saver.is_affordable() and saver.reserve(0))
        is_last, is_late, saves = self._any(is_last, is_late, is_due)
        if (is_last or is_late) and not saves:
            [saves] = self._any(bool(saver and saver.reserve(_END_SECONDS)))
        if saves and saver:
            saver.save(partial(self._copy, done))
        elif saves:  # Reading a variable such as a moving average takes all workers.
            self._state.copy(done, self._epochs)
        if is_last or is_late:
            [is_saved] = self._any(bool(saves and saver and saver.flush(_END_SECONDS)))
            if is_last and not is_saved:
                self._say(f"the last checkpoint was not saved to {self._checkpoints.root}.")
            if is_saved and not is_last:
                self._pause(done)

    def _any(self, *flags: bool) -> list[bool]:
        """For each flag, whether any worker has set it."""
        return [bool(flag) for flag in gather(self._model, flags).any(axis=0)]

    def _write_seconds(self) -> float:
        if not self._saver:
            return 0.0
        if self._saver.write_seconds is None:
            sizes = [math.prod(variable.shape) for variable in training_variables(self._model)]
            return float(4 * sum(sizes) / _BYTES_PER_SECOND)
        return self._saver.write_seconds

    def _copy(self, epoch: int) -> Callable[[], None]:
        record, arrays = self._state.copy(epoch, self._epochs)

        def write() -> None:
            self._lock.check()
            self._checkpoints.write(record, arrays)

        return write

    def _pause(self, epoch: int) -> None:
        self._say(
            f"the next epoch would not end within the time limit. Epoch {epoch} of {self._epochs} "
            f"is saved; start the job again to go on (exit status {PAUSED_STATUS})."
        )
        for callback in self._fit.callbacks:
            if isinstance(callback, ProgressCallback):
                callback.end_as_paused()
        self.close()
        raise SystemExit(PAUSED_STATUS)

    def _close(self) -> None:
        """Gives a write in progress a moment, and releases the directory."""
        saver, self._saver = self._saver, None
        with self._undo:
            if saver:
                saver.flush(_ABORT_SECONDS, tries=1)

    def _say(self, text: str) -> None:
        if self._is_chief:
            say(text)
