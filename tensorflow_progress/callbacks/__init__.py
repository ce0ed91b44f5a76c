"""The Keras callbacks, and saving them with a model. Importing this registers them with Keras."""

from .alerts import Alerts
from .bar import TQDMProgressBar
from .event_summary import EventSummaryWriter
from .report import TrainingReport

__all__ = ["Alerts", "EventSummaryWriter", "TQDMProgressBar", "TrainingReport"]
