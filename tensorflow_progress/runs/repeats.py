"""Averages a ranking over the runs that repeat one setting: folds, seeds or executions."""

import json
import re
from collections.abc import Sequence
from statistics import fmean, stdev

from ..core.listing import listed
from .ranking import Entry, Ranking, differing, in_order

_USUAL_WORDS = ("fold", "seed", "execution")


def repeated_over(ranking: Ranking) -> list[str]:
    """What the runs seem to repeat over, for a hint. KerasTuner calls its repeats executions."""
    found = [name for name in differing(ranking.entries) if name.lower().endswith(_USUAL_WORDS)]
    names = [entry.name for entry in ranking.entries]
    in_names = (
        word
        for word in _USUAL_WORDS
        if len({_without(name, [word]) for name in names}) < len(names)
    )
    return found or list(in_names)


def averaged(ranking: Ranking, over: Sequence[str]) -> Ranking:
    """An entry for each group of runs that differ only in `over`.

    Each of `over` is a hyperparameter, or a word before a number in the runs' names, as `fold` is
    in `resnet/fold3`.

    Raises:
        ValueError: If one of `over` is neither.
    """
    entries = ranking.entries
    for word in over:
        if not any(
            word in one.hparams or _without(one.name, [word]) != one.name for one in entries
        ):
            names = listed(list(dict.fromkeys(name for one in entries for name in one.hparams)))
            raise ValueError(
                f"No run has the hyperparameter {word!r}, or a name with {word + '0'!r} or the "
                f"like in it. The hyperparameters are: {names}"
            )
    alike: dict[str, list[Entry]] = {}
    for entry in entries:
        rest = {name: value for name, value in entry.hparams.items() if name not in over}
        # 1 and 1.0 are one setting, as they are to TensorBoard.
        key = json.dumps(json.loads(json.dumps(rest), parse_int=float), sort_keys=True)
        alike.setdefault(key, []).append(entry)
    groups = [group for some in alike.values() for group in _by_name(some, over)]
    return ranking._replace(entries=in_order((_mean(one, over) for one in groups), ranking.mode))


def _by_name(entries: list[Entry], over: Sequence[str]) -> list[list[Entry]]:
    """Runs with equal settings are one group, unless a seed recurs: then their names tell more."""
    repeats = {json.dumps([entry.hparams.get(word) for word in over]) for entry in entries}
    if len(repeats) == len(entries) and all(set(over) & set(one.hparams) for one in entries):
        return [entries]
    groups: dict[str, list[Entry]] = {}
    for entry in entries:
        name = _without(entry.name, over)
        if name == entry.name and set(over) & set(entry.hparams):
            name = re.sub(r"(^|/)[^/#]*$|#\d+$", "", name)  # Its parent folder.
        groups.setdefault(name, []).append(entry)
    return list(groups.values())


def _without(name: str, words: Sequence[str]) -> str:
    """A run's name with `*` for the number after each of `words`."""
    for word in words:
        pattern = rf"(?<![^\W\d_])({re.escape(word)}[-_= ]?)\d+"
        name = re.sub(pattern, r"\1*", name, flags=re.IGNORECASE)
    return name


def _mean(group: list[Entry], over: Sequence[str]) -> Entry:
    values = [entry.value for entry in group if entry.value is not None]
    names = {_without(entry.name, over) for entry in group}
    return Entry(
        name=names.pop() if len(names) == 1 else listed([entry.name for entry in group], 3),
        value=fmean(values) if values else None,
        hparams={name: value for name, value in group[0].hparams.items() if name not in over},
        runs=tuple(one.runs[0] for one in group if one.value is not None or not values),
        std=stdev(values) if len(values) > 1 else None,
    )
