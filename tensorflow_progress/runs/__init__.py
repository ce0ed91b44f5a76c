"""How each training run under a path is doing, from its logs alone.

Points pass through four stages. `run_logs` sorts them into runs and files. `own_logs` or
`other_logs` makes a `History` of each run, without what `attempts` finds that a restart replaced.
`metrics` gives views of its curves. `run_summary` judges it at the time of asking.
"""

from .metrics import BestPoint, Curve, Epoch, Metrics
from .run_summary import RunSummary
from .summarizer import RunRecordWarning, Summarizer, summarize

__all__ = [
    "BestPoint",
    "Curve",
    "Epoch",
    "Metrics",
    "RunRecordWarning",
    "RunSummary",
    "Summarizer",
    "summarize",
]
