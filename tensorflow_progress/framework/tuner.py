"""The KerasTuner trial that a callback is in.

KerasTuner gives each trial a folder and its hyperparameters only for a callback whose class is
named `TensorBoard`, and only on TensorFlow. It tells other callbacks nothing, so the trial is taken
from the stack frame of `run_trial`.
"""

import inspect
import re
import sys
from typing import Any, NamedTuple


class TunerTrial(NamedTuple):
    """Where one execution of a trial logs, and its hyperparameters."""

    log_dir: str
    hparams: dict[str, Any]


def current_trial(log_dir: str) -> TunerTrial | None:
    """The trial that this thread is running, if any, under the `log_dir` of its search."""
    tuner = sys.modules.get("keras_tuner")
    frame = inspect.currentframe() if tuner else None
    while tuner and frame:
        names = frame.f_locals if frame.f_code.co_name == "run_trial" else {}
        if isinstance(names.get("self"), tuner.Tuner) and hasattr(names.get("trial"), "trial_id"):
            trial, root = names["trial"], log_dir.rstrip("/")
            # A `run_trial` of the user's own has no executions, and may name a folder by the trial.
            is_named = re.search(rf"[/_-]{re.escape(str(trial.trial_id))}$", root)
            if "execution" in names or not is_named:
                log_dir = f"{root}/{trial.trial_id}/execution{names.get('execution', 0)}"
            return TunerTrial(log_dir, dict(trial.hyperparameters.values))
        frame = frame.f_back
    return None
