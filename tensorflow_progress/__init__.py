"""How your Keras or TensorFlow training is going, and when it will end.

Names load on first use, so importing the package loads neither TensorFlow nor Keras.
"""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

__version__ = "0.1.0"

if TYPE_CHECKING:
    from .calibration.calibrate import (
        calibrate_steps_per_execution as calibrate_steps_per_execution,
    )
    from .callbacks.alerts import Alerts as Alerts
    from .callbacks.bar import TQDMProgressBar as TQDMProgressBar
    from .callbacks.event_summary import EventSummaryWriter as EventSummaryWriter
    from .callbacks.report import TrainingReport as TrainingReport
    from .callbacks.reporter_callback import ReporterCallback as ReporterCallback
    from .cli.plot_runs import plot_runs as plot_runs
    from .core.formatting import MetricFormatter as MetricFormatter
    from .core.formatting import format_duration as format_duration
    from .core.intervals import check_positive_integer as check_positive_integer
    from .core.progress import Progress as Progress
    from .events.reader.scalar_reader import ScalarReader as ScalarReader
    from .events.reader.scalar_reader import read_scalars as read_scalars
    from .events.writer.event_writer import EventWriter as EventWriter
    from .monitor import Monitor as Monitor
    from .reporters.protocol import Reporter as Reporter
    from .resuming.api import resumable as resumable
    from .resuming.api import saved_epoch as saved_epoch
    from .runs import RunSummary as RunSummary
    from .runs import summarize as summarize
    from .runs.comparison import compare_runs as compare_runs
    from .runs.dashboard import calculate_metrics as calculate_metrics
    from .runs.dashboard import parse_tb_event_logs as parse_tb_event_logs
    from .runtime.distributed import chief_only as chief_only
    from .runtime.distributed import is_chief as is_chief
    from .runtime.logs import init_logger as init_logger
    from .saving.model_file import attach_callbacks as attach_callbacks
    from .saving.model_file import load_callbacks as load_callbacks
    from .saving.model_file import load_model as load_model
    from .saving.model_file import save_model as save_model
    from .tpu.hooks import IterationsPerLoopHook as IterationsPerLoopHook
    from .tpu.hooks import MultiHostDatasetInitializerHook as MultiHostDatasetInitializerHook
    from .tpu.iterations import IterationsPerLoopCounter as IterationsPerLoopCounter
    from .tpu.iterations import parse_iterations_per_loop as parse_iterations_per_loop
    from .tpu.progress_hook import ProgressHook as ProgressHook
    from .tpu.sizing import LoopSizer as LoopSizer

_MODULES = {
    "Alerts": "callbacks.alerts",
    "EventSummaryWriter": "callbacks.event_summary",
    "EventWriter": "events.writer.event_writer",
    "IterationsPerLoopCounter": "tpu.iterations",
    "IterationsPerLoopHook": "tpu.hooks",
    "LoopSizer": "tpu.sizing",
    "MetricFormatter": "core.formatting",
    "Monitor": "monitor",
    "MultiHostDatasetInitializerHook": "tpu.hooks",
    "Progress": "core.progress",
    "ProgressHook": "tpu.progress_hook",
    "Reporter": "reporters.protocol",
    "ReporterCallback": "callbacks.reporter_callback",
    "RunSummary": "runs",
    "ScalarReader": "events.reader.scalar_reader",
    "TQDMProgressBar": "callbacks.bar",
    "TrainingReport": "callbacks.report",
    "attach_callbacks": "saving.model_file",
    "calculate_metrics": "runs.dashboard",
    "calibrate_steps_per_execution": "calibration.calibrate",
    "check_positive_integer": "core.intervals",
    "chief_only": "runtime.distributed",
    "compare_runs": "runs.comparison",
    "format_duration": "core.formatting",
    "init_logger": "runtime.logs",
    "is_chief": "runtime.distributed",
    "load_callbacks": "saving.model_file",
    "load_model": "saving.model_file",
    "parse_iterations_per_loop": "tpu.iterations",
    "parse_tb_event_logs": "runs.dashboard",
    "plot_runs": "cli.plot_runs",
    "read_scalars": "events.reader.scalar_reader",
    "resumable": "resuming.api",
    "save_model": "saving.model_file",
    "saved_epoch": "resuming.api",
    "summarize": "runs",
}


def _can_load(module: str) -> bool:
    if module.startswith(("callbacks", "resuming", "saving")):
        return bool(find_spec("keras") or find_spec("tf_keras"))
    return not module.endswith(("hooks", "_hook")) or bool(find_spec("tensorflow"))


if not TYPE_CHECKING:  # A visible __getattr__ would hide misspelt names from type checkers.

    def __getattr__(name: str) -> object:
        if name == "__all__":  # So that `import *` and `help` work without the frameworks too.
            return [name for name, module in _MODULES.items() if _can_load(module)]
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = value = getattr(import_module(f".{_MODULES[name]}", __name__), name)
        return value

    def __dir__() -> list[str]:
        return sorted({*globals(), *__getattr__("__all__")})
