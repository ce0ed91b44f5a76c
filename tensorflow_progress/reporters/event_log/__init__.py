"""The event log: a run as TensorBoard event files."""

from .lost_epochs import SavedEpoch
from .reporter import DEFAULT_EVERY, EventReporter, LoggedEpochs, absolute
from .step_points import Rates

__all__ = ["DEFAULT_EVERY", "EventReporter", "LoggedEpochs", "Rates", "SavedEpoch", "absolute"]
