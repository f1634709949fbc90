"""What a model chooses in logged contexts, and which features make it choose so."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from neuralcb.answers import FeatureImportance
from neuralcb.evaluation.replay import Replay
from neuralcb.learners.scorer import Scorer
from neuralcb.policy.rules import Baseline
from neuralcb.records.context_columns import Rows
from neuralcb.records.log import Records

_SPLIT = 4
_MOST_OPEN_ACTIONS = 50
_LEAST_ROWS, _MOST_ROWS = 40, 1_000
_MOST_PERMUTED = 1_000_000  # records; among more, hardly any is drawn twice


@dataclass(frozen=True)
class _Effort:
    share_rows: int
    share_scores: int  # rows times actions
    shuffled_rows: int  # over all shuffles
    groups: int  # of features, shuffled in one round


_FULL = _Effort(share_rows=5_000, share_scores=1_000_000, shuffled_rows=20_000, groups=48)
_QUICK = _Effort(share_rows=1_000, share_scores=200_000, shuffled_rows=4_000, groups=24)


@dataclass(frozen=True)
class Behaviour:
    model_shares: dict[str, float]  # of the actions that were chosen at all, the baseline among them
    importances: list[FeatureImportance]  # the highest first; of many features, only the leading ones


def describe_choices(
    model: Scorer, records: Records, *, baseline_action: Baseline, seed: int, quick: bool
) -> Behaviour:
    """Replay a bounded sample of the records. Rewards play no part, so the model may have learned from them."""
    if not len(records):
        return Behaviour({}, [])
    effort = _QUICK if quick else _FULL
    count = min(effort.share_rows, max(_LEAST_ROWS, effort.share_scores // len(model.actions)))
    sample = records.take(drawn_rows(records, count, np.random.default_rng(seed)))
    [served] = Replay(model, sample, baseline_action).run(model.encoder.encode(sample.contexts, warn=False))
    counts = Counter(served.actions.tolist()).most_common()
    shares = {action: chosen / len(sample) for action, chosen in counts}
    return Behaviour(shares, _importances(model, sample, baseline_action, list(shares), effort))


def drawn_rows(records: Records, count: int, random: np.random.Generator) -> Rows:
    """A row for each of `count` records in random order, as if every row were written out as often as it counts."""
    total = round(records.counts.sum())
    places = random.permutation(total)[:count] if total <= _MOST_PERMUTED else random.uniform(0, total, count)
    return np.searchsorted(records.counts.cumsum()[:-1], places, side="right")


def _importances(
    model: Scorer, sample: Records, baseline_action: Baseline, favourites: list[str], effort: _Effort
) -> list[FeatureImportance]:
    """The share of decisions that change when a record gets another record's value of a feature."""
    columns = {name: places for name, places in model.encoder.columns.items() if places}
    if not columns:
        return []
    rounds = 1 + max(0, math.ceil(math.log(len(columns) / effort.groups, _SPLIT)))
    count = effort.shuffled_rows // (rounds * min(len(columns), effort.groups))
    records = sample.take(np.arange(min(len(sample), max(_LEAST_ROWS, min(count, _MOST_ROWS)))))
    encoded = model.encoder.encode(records.contexts, warn=False)
    # Of very many actions, those that the model favours show well enough whether a decision changes.
    open_actions = favourites[:_MOST_OPEN_ACTIONS] if len(model.actions) > _MOST_OPEN_ACTIONS else None
    replay = Replay(model, records, baseline_action, open_actions)
    [before] = replay.run(encoded)

    def changed_share(names: list[str]) -> float:
        places = [place for name in names for place in columns[name]]
        inputs = encoded.inputs.copy()
        inputs[:, places] = np.roll(inputs[:, places], 1, axis=0)  # the sample is in random order already
        [after] = replay.run(replace(encoded, inputs=inputs))
        return float((after.actions != before.actions).mean())

    return _leading_features(list(columns), changed_share, effort.groups)


def _leading_features(
    names: list[str], changed_share: Callable[[list[str]], float], most_groups: int
) -> list[FeatureImportance]:
    """Shuffle features in groups, and split the groups that matter most, so the cost grows as their logarithm."""
    groups = _split(names, most_groups)
    while True:
        ranked = sorted(((changed_share(group), group) for group in groups), key=lambda pair: -pair[0])
        if all(len(group) == 1 for group in groups):
            return [FeatureImportance(name=group[0], importance=share) for share, group in ranked]
        groups = [part for _, group in ranked[: most_groups // _SPLIT] for part in _split(group, _SPLIT)]


def _split(names: list[str], parts: int) -> list[list[str]]:
    return [names[start::parts] for start in range(min(parts, len(names)))]
