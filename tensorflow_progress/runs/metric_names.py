"""What the name of a metric says: its data set, whether it is a loss, and which way is better."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Literal, NamedTuple

Split = Literal["train", "validation", "test"]

_SPLITS: dict[str, Split] = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "eval", "evaluation", "dev"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_SPELLINGS = {"acc": "accuracy"}
_LOSS = re.compile(r"\b(loss(es)?|cost|nll)\b(?! (scale|weight)\b)")
_ACCURACY = re.compile(r"\bacc(uracy)?\d*\b")
_LOWER = re.compile(
    r"\b(err(or)?|r?mse|mae|mape|msle|(cross)?entropy|divergence|hinge|poisson|logcosh|false|"
    r"perplexity|ppl|[cw]er|fid|distance|rank|pos)\b"
)
_HIGHER = re.compile(
    r"\b(au(ro)?c|f1|fbeta|precision|recall|m?io ?u|dice|m?ap|r2|score|rew(ard)?|return|bleu|"
    r"rouge\w*|psnr|ssim|similarity|true|sensitivity|specificity)\b"
)
# Settings, diagnostics and speeds, of which no value is the best.
_SETTING = re.compile(
    r"\b(lr|learning rate|momentum|weight decay|loss (scale|weight)|grad(ient)? norm|hp|"
    r"per sec(ond)?|global sec|fps|throughput|runtime|flos)\b"
)
_WORD = re.compile(r"[A-Z]+(?![a-z])\d*|[A-Z]?[^\W_A-Z]+")


class MetricName(NamedTuple):
    """The parts of a name such as `val_loss`, `train/acc` or `Loss/test`.

    Attributes:
        base: The rest of the name, which training and validation share.
        higher_is_better: `None` where the name does not say.
    """

    split: Split
    base: str
    kind: Literal["loss", "accuracy", "score", "other", "setting"]
    higher_is_better: bool | None


@lru_cache(maxsize=4096)
def parse_name(name: str) -> MetricName:
    words = [word.lower() for word in _WORD.findall(name)]
    splits = [_SPLITS[word] for word in words if word in _SPLITS]
    split = splits[0] if splits else "train"
    # Lightning adds `_step` and `_epoch` to a metric that is logged both ways.
    ignored = {*_SPLITS, "step", "epoch", "batch"}
    base = " ".join(_SPELLINGS.get(word, word) for word in words if word not in ignored) or name
    if _LOSS.search(base):
        return MetricName(split, base, "loss", False)
    if _SETTING.search(base):
        return MetricName(split, base, "setting", None)
    accuracy, lower = _ACCURACY.search(base), _LOWER.search(base)
    if accuracy:  # `acc_mean_pos` should fall, and `pos_acc` rise.
        return MetricName(split, base, *(("score", None) if lower else ("accuracy", True)))
    if lower or _HIGHER.search(base):
        return MetricName(split, base, "score", not lower)
    return MetricName(split, base, "other", None)


def by_importance(names: Iterable[str]) -> list[str]:
    """The total loss first, then accuracy and other scores, each beside its validation twin."""

    def rank(name: str) -> tuple[object, ...]:
        split, base, kind, _ = parse_name(name)
        kinds = ["accuracy", "score", "loss", "other", "setting"]
        order = -1 if base in ("loss", "total loss") else kinds.index(kind)
        return order, len(base), base, ["train", "validation", "test"].index(split), len(name)

    return sorted(names, key=rank)


def main_metric(names: Iterable[str], kind: str, split: Split = "train") -> str | None:
    """The plainest of the names of one kind, such as `loss` among `loss` and `box_loss`."""
    found = (
        name for name in names if (parse_name(name).kind, parse_name(name).split) == (kind, split)
    )
    return next(iter(by_importance(found)), None)
