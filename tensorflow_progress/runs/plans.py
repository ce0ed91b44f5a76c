"""The planned total that another writer states: Hugging Face's and Ultralytics' arguments."""

import json
import math
import re

from ..events.reader.values import HUGGING_FACE_ARGS
from .history import MAX_EPOCH, History
from .run_logs import RunLog

#: Ultralytics saves its arguments beside its logs under this name.
ARGS_FILE = "args.yaml"
# Older releases of Hugging Face drop a last partial step from each epoch, so a small data set can
# end this far short of its epochs without having been stopped.
_ALL_BUT_PARTIAL_STEPS = 0.85


def epochs_in_args_file(text: str) -> int | None:
    """The epochs in Ultralytics' `args.yaml`, unless a time limit there takes their place."""
    epochs = re.search(r"^epochs: +([1-9]\d{0,8})\s*(#.*)?$", text, re.MULTILINE)
    return (
        int(epochs[1]) if epochs and not re.search(r"^time: +[\d.]", text, re.MULTILINE) else None
    )


def add_hugging_face_plan(history: History, log: RunLog) -> None:
    """Sets the total from the `TrainingArguments` that the Trainer logs as it begins."""
    texts = [
        one.text for file in log.training for one in file.texts if one.tag == HUGGING_FACE_ARGS
    ]
    try:
        arguments = json.loads(texts[-1])
        steps, epochs = int(arguments["max_steps"]), float(arguments["num_train_epochs"])
    except (LookupError, TypeError, ValueError, OverflowError, RecursionError):
        return  # None was logged, or it is some other program's text.
    done = history.epochs_done
    if 0 < steps < 2**62:
        history.total_steps, stopped = steps, (history.step or 0) < steps
    elif 0 < epochs < MAX_EPOCH:
        if epochs % 1 == 0:
            history.total_epochs = int(epochs)
        elif history.step and done:
            history.total_steps = math.ceil(round(epochs * history.step / done, 2))
        stopped = done < epochs and (done % 1 == 0 or done < _ALL_BUT_PARTIAL_STEPS * epochs)
    else:
        return
    if history.outcome and stopped:
        history.outcome = "stopped"
