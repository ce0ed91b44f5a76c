"""What a run's log says of its hyperparameters, and the end that the HParams plugin records."""

import json
import math

from ..events.hparams import HPARAMS_TAG, SESSION_END_TAG, SESSION_START_TAG, check_hparams
from .history import History
from .run_logs import RunLog


def add_session(history: History, log: RunLog) -> None:
    """Sets the hyperparameters of the latest run in `log` and, where they tell, its outcome."""
    files = (*log.training, *log.held_out, *log.results)
    texts = sorted((text for file in files for text in file.texts), key=lambda one: one.wall_time)
    starts = [text for text in texts if text.tag == SESSION_START_TAG]
    # Ours come last, since they say the same more exactly.
    for text in (*starts, *(text for text in texts if text.tag == HPARAMS_TAG)):
        try:
            history.hparams |= check_hparams(json.loads(text.text))
        except (ValueError, AttributeError, RecursionError):
            continue  # Another program's text under our tag.
    # KerasTuner opens a session before `fit` and ends it after. Lightning and torch write both
    # records at once, so theirs say nothing of the end.
    ends = [text.wall_time for text in texts if text.tag == SESSION_END_TAG]
    if starts and ends and not (history.outcome or history.says_how_it_ends):
        times = [points.times for _, _, points in log.parts()]
        first = min((one[0] for one in times), default=-math.inf)
        last = max((one[-1] for one in times), default=math.inf)
        if starts[-1].wall_time < first and last <= ends[-1] and history.epochs:
            history.outcome = "finished"
