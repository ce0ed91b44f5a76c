"""From the tags in a run's files to one curve for each metric."""

import re
from collections.abc import Callable

from .attempts import Attempts, Part
from .log_file import LogFile
from .points import Points
from .run_logs import RunLog

# The tags of Keras's TensorBoard callback, which ours shares.
EPOCH_TAG = re.compile(r"epoch_(.+)", re.DOTALL)
BATCH_TAG = re.compile(r"batch_(.+)", re.DOTALL)
EVALUATION_TAG = re.compile(r"evaluation_(.+)_vs_iterations(/\d+)?", re.DOTALL)
# The tags whose value is the epoch: Lightning's and Hugging Face's.
COUNTER_TAGS = ("epoch", "train/epoch")


def parts_by_metric(log: RunLog, name_of: Callable[[str], str | None]) -> dict[str, list[Part]]:
    """The points of each metric, file by file. `name_of` a tag is `None` to leave it out."""
    parts: dict[str, list[Part]] = {}
    for file, tag, points in log.parts():
        if name := name_of(tag):
            parts.setdefault(file.prefix + name, []).append((file, points))
    return parts


def named_by(*patterns: re.Pattern[str]) -> Callable[[str], str | None]:
    """Finds the metric's name in the tags that match one of the patterns."""

    def name_of(tag: str) -> str | None:
        matches = (pattern.fullmatch(tag) for pattern in patterns)
        return next(("".join(match.groups("")) for match in matches if match), None)

    return name_of


def curves(parts: dict[str, list[Part]], attempts: Attempts) -> dict[str, Points]:
    """Each metric as one curve, without those of which no point still counts."""
    merged = {name: attempts.merged(some) for name, some in parts.items()}
    return {name: points for name, points in merged.items() if len(points.steps)}


def tag_parts(files: list[LogFile], tag: str) -> list[Part]:
    """One tag's points, file by file."""
    return [(file, file.series[tag]) for file in files if tag in file.series]
