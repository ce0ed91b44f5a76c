"""Which folders of event files make one training run."""

import posixpath
import re
from collections.abc import Collection, Mapping
from typing import Literal, NamedTuple

from ..events.run_record import TRAIN_FOLDER, VALIDATION_FOLDER

_HELD_OUT_FOLDER = re.compile(r"validation|valid|val|test|eval(_.+)?")
#: Only Ultralytics writes this tag. It calls its runs `train`, `train2` and so on.
ULTRALYTICS_TAG = "lr/pg0"
# Unless given a name, torch's `add_hparams` calls its folder `str(time.time())`.
_HPARAMS_FOLDER = re.compile(r"\d{10}\.\d+")


class FolderRole(NamedTuple):
    """What a folder is to its run.

    Attributes:
        kind: `curve` is one line of an `add_scalars` chart, and `results` the metrics that were
            given to `add_hparams`.
        name: For a `curve`, its metric. For `held_out`, what goes before its metrics' names.
    """

    run: str
    kind: Literal["training", "held_out", "curve", "results"]
    name: str = ""


def folder_roles(
    tags: Mapping[str, Collection[str]], results: Collection[str]
) -> dict[str, FolderRole]:
    """The role of each folder, in natural order.

    Args:
        tags: The tags of each folder that has event files.
        results: The folders with a single point of each tag, from their parent's own process.
    """
    roles: dict[str, FolderRole] = {}
    children: dict[str, int] = {}
    for folder in tags:
        parent = posixpath.dirname(folder) or "."
        children[parent] = children.get(parent, 0) + (folder != ".")
    for folder in sorted(tags, key=lambda name: (name != ".", name.count("/"))):  # Parents first.
        parent, last = posixpath.dirname(folder) or ".", posixpath.basename(folder)
        has_parent = folder != "." and parent in tags
        trained = has_parent or posixpath.normpath(f"{parent}/{TRAIN_FOLDER}") in tags
        is_result = has_parent and (folder in results or _HPARAMS_FOLDER.fullmatch(last))
        if curve := _curve(folder, tags):
            roles[folder] = FolderRole(roles[curve[0]].run, "curve", curve[1])
        elif last == TRAIN_FOLDER and ULTRALYTICS_TAG not in tags[folder]:
            roles[folder] = FolderRole(parent, "training")
        elif last == VALIDATION_FOLDER or (trained and _HELD_OUT_FOLDER.fullmatch(last)):
            prefix = "val_" if last.startswith("val") else f"{last}_"
            roles[folder] = FolderRole(parent, "held_out", prefix)
        # Several calls of `add_hparams` on a writer that logs nothing else are a sweep's trials.
        elif is_result and (tags[parent] or children[parent] == 1):
            roles[folder] = FolderRole(roles[parent].run, "results")
        else:
            roles[folder] = FolderRole(folder, "training")
    return {folder: roles[folder] for folder in sorted(roles, key=natural)}


def _curve(folder: str, tags: Mapping[str, Collection[str]]) -> tuple[str, str] | None:
    """The writer's folder and the metric, if `add_scalars` made this folder.

    For `add_scalars("loss", {"train": 1})`, torch writes the tag `loss` in the folder `loss_train`,
    and tensorboardX in `loss/train`. The metric is then `loss/train`.
    """
    if len(tags[folder]) != 1:
        return None
    (tag,), parent = tags[folder], folder
    while parent != ".":
        parent = posixpath.dirname(parent) or "."
        rest = folder if parent == "." else folder[len(parent) + 1 :]
        if parent in tags and rest.startswith((f"{tag.replace('/', '_')}_", f"{tag}/")):
            return parent, f"{tag}/{rest[len(tag) + 1 :]}"
    return None


def natural(name: str) -> list[tuple[int, str]]:
    """Sorts `version_2` before `version_10`."""
    parts = re.split(r"([0-9]+)", name)
    return [(len(part) * (index % 2), part) for index, part in enumerate(parts)]
