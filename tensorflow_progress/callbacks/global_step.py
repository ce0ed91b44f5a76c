"""The global step at which a `fit` begins."""

from typing import Any
from weakref import WeakKeyDictionary

from ..core.progress import Progress
from ..framework.steps_taken import steps_taken

# Where the latest `fit` of each model ended.
_last_fits: "WeakKeyDictionary[Any, Progress]" = WeakKeyDictionary()


def remember_fit(model: Any, end: Progress) -> None:
    """Notes where a `fit` has ended, in whatever way, so that the model's next one counts on."""
    if end.epoch is not None:
        _last_fits[model] = end


def first_global_step(
    model: Any, initial_epoch: int = 0, steps: int | None = None, *, redoes_steps: bool = False
) -> int:
    """The steps that count as done when a `fit` begins at `initial_epoch`.

    Args:
        model: The model, if there is one.
        initial_epoch: The epochs that are done.
        steps: The length of an epoch, if it is known.
        redoes_steps: Whether the model may come from a backup in mid-epoch. Its optimizer then
            counts the steps that each crash has had done again.
    """
    if model is not None and (last := _last_fits.get(model)):
        if initial_epoch and initial_epoch == last.epoch:  # Its last epoch is done again.
            return last.global_step - last.step
        if initial_epoch in (0, last.completed_epochs):
            return last.global_step
    taken = steps_taken(getattr(model, "optimizer", None)) or 0
    if not steps:
        return taken
    # The optimizer knows best only if earlier epochs had another length. A new one knows nothing.
    same_length = initial_epoch and (not taken or taken // steps == initial_epoch)
    return initial_epoch * steps if redoes_steps or same_length else taken
