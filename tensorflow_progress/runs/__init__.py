"""How each training run under a path is doing, from its logs alone.

`source` reads the files under a path, and `run_logs` sorts their points into runs. `own_logs`,
`other_logs` or `csv_logs` makes a `History` of each run, without what `attempts` finds that a
restart replaced. `metrics` gives views of its curves. `run_summary` judges it at a given time.
`summarizer` drives those stages for one path, and `follower` for several.
"""

from .follower import summarize
from .metrics import BestPoint, Curve, Epoch, Metrics
from .run_summary import RunSummary
from .summarizer import RunRecordWarning, Summarizer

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
