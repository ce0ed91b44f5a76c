"""Whether a metric should rise or fall: what its run recorded, or else what its name says."""

import re
from collections.abc import Mapping
from functools import lru_cache
from types import MappingProxyType
from typing import Literal

Split = Literal["train", "validation", "test"]

_SPLITS: dict[str, Split] = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "eval", "evaluation", "dev"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}
# Lightning adds `_step` and `_epoch` to a metric that is logged both ways.
_NOT_IN_BASE = {*_SPLITS, "step", "epoch", "batch"}
_SPELLINGS = {"acc": "accuracy"}
_WORD = re.compile(r"[A-Z]+(?![a-z])\d*|[A-Z]?[^\W_A-Z]+")

# The patterns below match a base name, which is lower-case words with a space between them.
# `losses/explained_variance` is only filed among the losses.
LOSS = re.compile(r"\b(loss(es)?|nll|cost$)\b(?!.* (accuracy|explained var\w*|kl|clipfrac)$)")
# Settings and speeds.
SETTING = re.compile(
    r"\b(lr\d*|learning rate|momentum|weight decay|grad(ient)? norm|hp|per sec(ond)?|global sec|"
    r"fps|throughput|runtime|flos|threshold|(loss|entropy|ent|kl|vf|reward) "
    r"(scale|weight|coef\w*|factor|multiplier|lambda))\b(?!.*\bloss$)"
)
# The losses of GANs and of reinforcement learning chase a moving target, so their lowest value is
# not their best. Nor does the spread or the count of a metric share its direction.
_NO_BEST = re.compile(
    r"\b((?<!\d )d|g|disc?|gen|discriminator|generator|adv|adversarial|gan|critic|actor|policy|"
    r"pg|vf|value|td|q|qf\d?|alpha|(?<!cross )entropy)\b(?=.*\bloss)|"
    r"\bloss(es)?\b.*\b((?<!\d )d|g|disc?|gen|discriminator|generator|adv|adversarial|gan|critic|"
    r"actor|policy|value|(?<!cross )entropy)\b|"
    r"\berr [dg]\b|\b(std|stddev|stdev|(?<!explained )var(iance)?|count|time|ms|seconds)$"
)
_FALLS = (
    r"err(ors?)?|n?r?mse|r?msle|mae|s?mape|cross ?entropy|xent|b?ce|logloss|divergence|kld|hinge|"
    r"huber|poisson|log ?cosh|false (posi|nega)tives?|f[pn]r|perplexity|ppl|bp[cd]|[cwe]er|fid|"
    r"lpips|distance|hausdorff|hd95|brier|ece|regret|davies bouldin|(mean|median) (rank|pos)"
)
_RISES = (
    r"acc(uracy)?\d*|au(roc|prc|pr|c)|f1|f ?beta|f ?score|f measure|precision|recall|m?io ?u|dice|"
    r"jaccard|m?ap\d*|r2|r squared?|explained var(iance)?|rew(ards?)?|returns?|(sacre)?bleu\d*|"
    r"rouge\w*|meteor|cider|psnr|ssim|similarity|true (posi|nega)tives?|t[pn]r|sensitivity|"
    r"specificity|reciprocal rank|mrr|n?dcg|hits|(hit|success|win) rate|kappa|mcc|matthews|"
    r"corr(elation)?|(pearson|spearman)r?|exact match|(inception|silhouette) score|^score$"
)
_METRIC = re.compile(rf"\b(?:(?P<falls>{_FALLS})|{_RISES})\b")


@lru_cache(maxsize=4096)
def split_name(name: str) -> tuple[Split, str]:
    """A metric's data set, and the base name that it shares with its twins on the others.

    Example:
        >>> split_name("val_loss"), split_name("Accuracy/test")
        (('validation', 'loss'), ('test', 'accuracy'))
    """
    words = [word.lower() for word in _WORD.findall(name.replace("std_dev", "stddev"))]
    splits = [_SPLITS[word] for word in words if word in _SPLITS]
    base = " ".join(_SPELLINGS.get(word, word) for word in words if word not in _NOT_IN_BASE)
    return splits[0] if splits else "train", base or name


def higher_is_better(name: str, known: Mapping[str, str] = MappingProxyType({})) -> bool | None:
    """Whether a metric should rise. `None` where that would be a guess, so that it has no best.

    Args:
        name: Such as `val_loss` or `metrics/mAP50`.
        known: "min" or "max" for the names whose direction the run stated. Each also holds for the
            same metric on another data set, and wins over what a name suggests.
    """
    base = split_name(name)[1]
    # An element of a vector, such as `f1/0`, has the direction of the vector.
    bases = base, split_name(re.sub(r"/\d+$", "", name))[1]
    twins = (mode for other, mode in known.items() if split_name(other)[1] in bases)
    stated = known.get(name) or next(twins, "")
    return stated == "max" if stated else _suggested_by(base)


@lru_cache(maxsize=4096)
def _suggested_by(base: str) -> bool | None:
    # RLlib files all that it learns under `default_policy`, which says nothing of a metric.
    if SETTING.search(base) or _NO_BEST.search(base.replace("default policy", "")):
        return None
    if LOSS.search(base):  # `dice_loss` and `loss_iou` fall.
        return False
    # Keras puts an output's name first, so the last term decides: `reward_mae` falls.
    terms = list(_METRIC.finditer(base))
    return terms[-1]["falls"] is None if terms else None
