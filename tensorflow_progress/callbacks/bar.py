"""The progress bar as a Keras callback."""

from collections.abc import Mapping, Sequence
from typing import Any

from typeguard import typechecked

from ..core.formatting import DEFAULT_METRICS_FORMAT, MetricFormatter
from ..core.progress import Task
from ..core.values import numbers, plain
from ..framework.keras_package import keras
from ..reporters.bar import BarStyle, bar_reporters
from ..reporters.protocol import Reporter
from ..runtime.distributed import Role
from .base import ProgressCallback, register


@register
class TQDMProgressBar(ProgressCallback, keras.callbacks.ProgbarLogger):
    """Bars for the epoch, the validation and the whole run, with the time left.

    It draws on stderr, whatever `verbose` is, and Keras adds no bar of its own beside it. Finished
    epochs form a table, with curves in a notebook. A file or pipe gets `name: value` lines, and so
    does a bar that is given any of the first four arguments.

    Args:
        metrics_separator: What stands between metrics.
        overall_bar_format: A tqdm `bar_format` for the bar over epochs. `None` fits the width.
        epoch_bar_format: The same for the bar over steps; `{desc}` holds the metrics.
        metrics_format: A format with the fields `name` and `value`.
        update_per_second: The most redraws a second.
        leave_epoch_progress: Whether each finished epoch's line stays.
        leave_overall_progress: Whether the finished overall bar stays.
        show_epoch_progress: Whether to show the epoch and validation bars.
        show_overall_progress: Whether to show the overall bar.
        metrics: The names of the metrics to show, in order; by default all.
        desc: A name for the run, such as "fold 3".

    Raises:
        typeguard.TypeCheckError: If an argument has the wrong type.
        ValueError: If a format is not valid, or `update_per_second` is not positive.

    Example:
        >>> model.fit(x, y, epochs=10, callbacks=[TQDMProgressBar()])
    """

    @typechecked
    def __init__(
        self,
        metrics_separator: str = " - ",
        overall_bar_format: str | None = None,
        epoch_bar_format: str | None = None,
        metrics_format: str = DEFAULT_METRICS_FORMAT,
        update_per_second: float = 10,
        leave_epoch_progress: bool = True,
        leave_overall_progress: bool = True,
        show_epoch_progress: bool = True,
        show_overall_progress: bool = True,
        *,
        metrics: Sequence[str] | None = None,
        desc: str | None = None,
    ) -> None:
        super().__init__()
        self._formatter = MetricFormatter(metrics_format, metrics_separator, metrics)
        self.metrics_separator = metrics_separator
        self.overall_bar_format = overall_bar_format
        self.epoch_bar_format = epoch_bar_format
        self.metrics_format = metrics_format
        self.update_per_second = update_per_second
        self.leave_epoch_progress = leave_epoch_progress
        self.leave_overall_progress = leave_overall_progress
        self.show_epoch_progress = show_epoch_progress
        self.show_overall_progress = show_overall_progress
        self.metrics = None if metrics is None else list(metrics)
        self.desc = desc
        self._style()

    def format_metrics(self, logs: Mapping[str, Any] | None = None, factor: float = 1) -> str:
        """The metrics as the bar shows them, each number divided by `factor`."""
        logs = dict(logs or {})
        if factor != 1:
            for name, value in logs.items():
                if (array := numbers(plain(value))) is not None:
                    logs[name] = array / factor
        return self._formatter.format(logs)

    def _style(self) -> BarStyle:
        # Addons' users, and subclasses that word the metrics, keep the lines that they know.
        own_wording = (self.metrics_separator, self.metrics_format) != (
            " - ",
            DEFAULT_METRICS_FORMAT,
        ) or getattr(self.format_metrics, "__func__", None) is not TQDMProgressBar.format_metrics
        return BarStyle(
            self._formatter,
            self.format_metrics if own_wording else None,
            self.overall_bar_format,
            self.epoch_bar_format,
            self.update_per_second,
            self.leave_epoch_progress,
            self.leave_overall_progress,
            self.show_epoch_progress,
            self.show_overall_progress,
            self.desc,
        )

    def _reporters(self, task: Task, role: Role) -> list[Reporter]:
        return bar_reporters(self._style()) if role.is_chief else []
