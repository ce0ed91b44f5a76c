"""The Keras callbacks, and saving them with a model. Importing this registers them with Keras."""

from .bar import TQDMProgressBar
from .event_summary import EventSummaryWriter
from .report import TrainingReport

__all__ = ["EventSummaryWriter", "TQDMProgressBar", "TrainingReport"]
