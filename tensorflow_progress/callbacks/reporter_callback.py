"""A user's own displays as a Keras callback."""

from typing import Any

from ..core.progress import Task
from ..reporters.protocol import Reporter
from ..reporters.settings import check_reporters
from ..runtime.distributed import Role
from .base import ProgressCallback


class ReporterCallback(ProgressCallback):
    """Tells `Reporter`s of each `fit`, `evaluate` and `predict`, on the chief alone.

    Args:
        *reporters: Instances of your subclasses of `Reporter`.

    Raises:
        TypeError: If one is not.
        ValueError: If one's `every` is not valid.

    Example:
        >>> class Epochs(Reporter):
        ...     def end_epoch(self, progress):
        ...         print(progress.epoch, progress.metrics)
        >>> model.fit(x, y, epochs=2, callbacks=[ReporterCallback(Epochs())])
    """

    def __init__(self, *reporters: Reporter) -> None:
        super().__init__()
        self.reporters = check_reporters(reporters)

    def get_config(self) -> dict[str, Any]:
        raise ValueError("A ReporterCallback holds your own code; add it again after loading.")

    def _reporters(self, task: Task, role: Role) -> list[Reporter]:
        return list(self.reporters) if role.is_chief else []
