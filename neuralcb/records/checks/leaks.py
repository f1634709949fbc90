"""Notice context columns that hold the outcome or the action, and so were not known when the action was chosen.

An honest feature, however strong, says which action will work. It does not make every action work without fail.
"""

import math
import operator
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from neuralcb.records.context_columns import Rows
from neuralcb.records.formats.table import quoted
from neuralcb.records.sample import Sample

_CHANCE = 1e-6  # that some honest column of a file shows the pattern by luck
_FEWEST_RECORDS = 30
_OUTCOME_NAME = re.compile(r"(is_|has_|did_)?(click|visit|open|conver|purchas|bought|revenue|spend|outcome)[a-z]{0,5}")

Mask = NDArray[np.bool_]


def leak_warnings(sample: Sample) -> Iterator[str]:
    if len(sample.contexts) < _FEWEST_RECORDS:
        return
    rewards = sample.records["reward"].to_numpy()
    actions = sample.records["action"].rank("dense").to_numpy()
    rewarded = rewards != 0
    witnesses = _witnesses(sample.records)
    names = list(dict.fromkeys(key for keys in dict.fromkeys(map(tuple, sample.contexts)) for key in keys))
    log_chance = math.log(_CHANCE / max(1, len(names)))
    for name in names[: 2_000_000 // len(rewards)]:
        values = [context.get(name) for context in sample.contexts]
        if _follows_from_action(values, actions, witnesses, log_chance):
            yield (
                f"Column {quoted(name)} restates the action: the action alone tells its value, or whether it has one. "
                "If it was not known before the action was chosen, put it in ignore, or the model will keep giving "
                f"everyone the action that they had. If it describes the action, call it {quoted('action.' + name)}."
            )
            continue
        if rewards.min() == rewards.max():
            continue
        column = _as_numbers([0 if value is None else value for value in values])
        if _is_copy(column, rewards, actions):
            sign = "repeats the reward"
        elif _only_together(column != 0, rewarded, actions, witnesses, log_chance):
            sign = "is set only where there was a reward, whatever the action"
        elif _OUTCOME_NAME.fullmatch(name) and _only_together(rewarded, column != 0, actions, witnesses, log_chance):
            sign = "is set wherever there was a reward, whatever the action"
        else:
            continue
        yield (
            f"Column {quoted(name)} looks like an outcome: it {sign}. If it was not known when the action was chosen, "
            "put it in ignore or outcomes, which also keeps the model from using it in the records already stored."
        )


def _witnesses(records: pl.DataFrame) -> Rows:
    """A number for each record. One unit's records under one action share it, as they agree without any leak."""
    numbered = records.with_columns(row=pl.int_range(pl.len()))
    first = pl.when(pl.col("unit").is_null()).then("row").otherwise(pl.col("row").min().over("unit", "action"))
    return numbered.select(first).to_series().to_numpy()


def _follows_from_action(values: list[Any], actions: NDArray[np.uint32], witnesses: Rows, log_chance: float) -> bool:
    """Whether the value, or else its presence, is the same throughout each action and differs between them."""
    _, first_rows, groups = np.unique(actions, return_index=True, return_inverse=True)
    firsts = [values[row] for row in first_rows.tolist()]
    expected = map(firsts.__getitem__, groups.tolist())
    if all(map(operator.eq, values, expected)):
        labels = np.unique(list(map(repr, firsts)), return_inverse=True)[1]
    else:
        is_set = np.array([value is not None for value in values])
        labels = is_set[first_rows].astype(np.intp)
        if (is_set != labels[groups]).any():
            return False
    # The chance that every later record of an action would agree with its first by luck.
    sizes = np.bincount(groups[np.unique(witnesses)])
    shares = np.bincount(labels, sizes)[labels] / sizes.sum()
    return bool((sizes - 1) @ np.log(shares) < log_chance)


def _as_numbers(values: list[Any]) -> NDArray[np.float64]:
    """Text counts as set. Where it is one of two words, such as yes and no, only the rarer does."""
    kinds = set(map(type, values))
    if kinds <= {int, float, bool}:
        return np.array(values, np.float64)
    words = Counter(values).most_common(3) if kinds == {str} else []
    unset = words[0][0] if len(words) == 2 else 0
    return np.array([value != unset for value in values], np.float64)


def _is_copy(column: NDArray[np.float64], rewards: NDArray[np.float64], actions: NDArray[np.uint32]) -> bool:
    with np.errstate(all="ignore"):
        if not abs(np.corrcoef(column, rewards)[0, 1]) > 1 - 1e-6:
            return False
    high = rewards > rewards.min()
    return len(np.intersect1d(actions[high], actions[~high])) > 1 or len(np.unique(rewards)) > 10


def _only_together(first: Mask, second: Mask, actions: NDArray[np.uint32], witnesses: Rows, log_chance: float) -> bool:
    """Whether `first` never holds without `second`, under several actions for which `second` is rare."""
    if not first.any() or (first & ~second).any():
        return False
    rates = np.bincount(actions, second) / np.maximum(1, np.bincount(actions))
    counts = np.bincount(actions[np.unique(witnesses[first])], minlength=len(rates))
    telling = (counts > 0) & (rates < 0.5)
    return bool(telling.sum() > 1 and counts[telling] @ np.log(rates[telling]) < log_chance)
