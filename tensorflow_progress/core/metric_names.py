"""What kind of metric a name stands for, and which metrics to show first."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Literal, NamedTuple, get_args

from .direction import LOSS, SETTING, Split, higher_is_better, split_name

Kind = Literal["accuracy", "score", "loss", "other", "setting"]

_TOTAL_LOSS = re.compile(r"^loss(es)?$|\b(total loss|loss total)$")
_ACCURACY = re.compile(r"\bacc(uracy)?\d*\b")
_MAIN_SCORE = re.compile(r"\b(acc(uracy)?\d*|m ?ap\d*|rew(ards?)?|returns?)\b")
_EXTREME = re.compile(r"\b(min|max)\b")


class MetricName(NamedTuple):
    """The parts of a name such as `val_loss`, `train/acc` or `Loss/test`.

    Attributes:
        base: The name without its data set, which training and validation share.
        kind: A `score` is any other measure of quality, whether it rises or falls. A `setting`,
            such as the learning rate or a speed, says nothing of the model.
    """

    split: Split
    base: str
    kind: Kind


@lru_cache(maxsize=4096)
def parse_name(name: str) -> MetricName:
    """The parts of a metric's name."""
    split, base = split_name(name)
    if SETTING.search(base):
        return MetricName(split, base, "setting")
    if LOSS.search(base):
        return MetricName(split, base, "loss")
    higher = higher_is_better(name)
    if higher and _ACCURACY.search(base):
        return MetricName(split, base, "accuracy")
    return MetricName(split, base, "other" if higher is None else "score")


def by_importance(names: Iterable[str]) -> list[str]:
    """The main loss, the main score, and then the rest, each beside its validation twin.

    Example:
        >>> by_importance(["lr", "recall", "val_loss", "mAP", "box_loss", "loss"])
        ['loss', 'val_loss', 'mAP', 'recall', 'box_loss', 'lr']
    """
    ranked = sorted(names, key=_rank)
    losses = (parse_name(name).base for name in ranked if parse_name(name).kind == "loss")
    main_loss = next(losses, None)
    return sorted(ranked, key=lambda name: parse_name(name).base != main_loss)


@lru_cache(maxsize=4096)
def _rank(name: str) -> tuple[object, ...]:
    split, base, kind = parse_name(name)
    main = _TOTAL_LOSS if kind == "loss" else _MAIN_SCORE
    return (
        get_args(Kind).index(kind),
        not main.search(base) or bool(_EXTREME.search(base)),
        len(base),  # The plainest name is that of the whole: `mAP` before `mAP (small)`.
        base,
        get_args(Split).index(split),
        len(name),
    )


def main_metric(names: Iterable[str], kind: str, split: Split = "train") -> str | None:
    """The plainest of the names of one kind, such as `loss` among `loss` and `box_loss`."""
    found = (
        name for name in names if (parse_name(name).kind, parse_name(name).split) == (kind, split)
    )
    return min(found, key=_rank, default=None)


def with_main_score(shown: Sequence[str], names: Iterable[str]) -> list[str]:
    """`shown` and, if it has no score, the main one among `names`: on validation data if it can be.

    Example:
        >>> with_main_score(["loss", "val_loss"], ["loss", "val_loss", "mAP", "val_mAP", "recall"])
        ['loss', 'val_loss', 'val_mAP']
    """
    scores = [
        name for name in by_importance(names) if parse_name(name).kind in ("accuracy", "score")
    ]
    if not scores or set(scores) & set(shown):
        return list(shown)
    twins = [name for name in scores if parse_name(name).base == parse_name(scores[0]).base]
    return [*shown, min(twins, key=lambda name: parse_name(name).split != "validation")]
