"""The bounded sample of a log that the networks are trained on."""

from collections.abc import Iterable

import numpy as np

from neuralcb.learners.effects.examples import Examples
from neuralcb.learners.networks.network import Doubles

_RARE_SHARE = 0.02  # a category below this share of the records is sampled more often
_HIGHEST_KEY = 4.0  # so of records that count for under a quarter, only some are kept, and count for more


def sample(batches: Iterable[Examples], capacity: int, action_count: int, rng: np.random.Generator) -> Examples:
    """At most `capacity` examples, weighted so that they stand for all.

    This is priority sampling: each example draws a random key below its commonness, and the lowest keys are kept.
    So it holds what a uniform sample would miss: rare categories, rare actions and unusual rewards.
    """
    tally = _Frequencies(action_count)
    kept: list[Examples] = []
    keys: list[Doubles] = []  # (2, examples): each one's key, and its commonness
    threshold = _HIGHEST_KEY
    for batch in batches:
        commonness = tally.add(batch)
        drawn = rng.random(batch.size) * commonness / batch.weights
        kept.append(batch.take(drawn < threshold))
        keys.append(np.array([drawn, commonness])[:, drawn < threshold])
        if sum(part.size for part in kept) > 1.5 * capacity:
            kept, keys, threshold = _lowest(kept, keys, capacity, threshold)
    [examples], [(_, commonness)], threshold = _lowest(kept, keys, capacity, threshold)
    weights = np.maximum(examples.weights, commonness / threshold)  # the weight over the chance of being kept
    return examples._replace(weights=weights).take(rng.permutation(examples.size))


def _lowest(
    parts: list[Examples], keys: list[Doubles], capacity: int, threshold: float
) -> tuple[list[Examples], list[Doubles], float]:
    joined = np.hstack(keys)
    if joined.shape[1] > capacity:
        threshold = float(np.partition(joined[0], capacity)[capacity])
    parts = [part.take(own[0] < threshold) for part, own in zip(parts, keys, strict=True)]
    return [Examples.joined(parts)], [joined[:, joined[0] < threshold]], threshold


class _Frequencies:
    """How often each action and input column has occurred so far."""

    def __init__(self, action_count: int) -> None:
        self._actions = np.zeros(action_count)
        self._columns: Doubles = np.zeros(1)

    def add(self, batch: Examples) -> Doubles:
        """Each example's commonness, in (0, 1]: that of the rarest thing about it."""
        present = batch.inputs != 0
        self._columns = self._columns + batch.counts.astype(np.float32) @ present
        self._actions += np.bincount(batch.actions, batch.counts, len(self._actions))
        columns = self._columns / (self._actions.sum() * _RARE_SHARE)
        rarest_column = np.where(present[:, columns < 1], columns[columns < 1], 1.0).min(axis=1, initial=1.0)
        action = self._actions[batch.actions] / self._actions.mean()
        commonness: Doubles = np.minimum(np.minimum(rarest_column, action), 1 / np.maximum(np.abs(batch.rewards), 1))
        return commonness
