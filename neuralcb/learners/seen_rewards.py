"""A log's rewards in bounded memory, for setting their scale once it is known which are errors."""

import numpy as np
from numpy.typing import NDArray

from neuralcb.learners.reward_scale import LARGEST_REWARD
from neuralcb.learners.reward_tails import KEPT_VALUES, RewardTails

_MOST_ROWS = 1_000_000

_Rewards = NDArray[np.float64]  # (2, rows): each reward, and how many records have it


class SeenRewards:
    def __init__(self) -> None:
        self._parts: list[_Rewards] = [np.zeros((2, 0))]
        self._rows = 0

    def add(self, rewards: NDArray[np.float64], counts: NDArray[np.float64]) -> None:
        if self._rows > _MOST_ROWS:
            self._parts, self._rows = [_condensed(np.hstack(self._parts))], 0
        self._parts.append(np.array([rewards, counts]))
        self._rows += len(rewards)

    def sound(self, tails: RewardTails) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Values and counts with the mean, the variance and the range of the rewards that are no errors."""
        rewards, counts = np.hstack(self._parts)
        is_sound = ~tails.is_error(rewards)
        return rewards[is_sound], counts[is_sound]


def _condensed(seen: _Rewards) -> _Rewards:
    """Only the values at either end can turn out to be errors. Two values stand in for all those between."""
    values, places = np.unique(seen[0], return_inverse=True)
    distinct, middle = np.array([values, np.bincount(places, seen[1])]), slice(KEPT_VALUES, -KEPT_VALUES)
    values, counts = distinct[0, middle].clip(-LARGEST_REWARD, LARGEST_REWARD), distinct[1, middle]
    if len(values) <= 2 or values[0] == values[-1]:
        return distinct
    # The lowest of them, and the one above it that keeps their mean and variance.
    span, total = values[-1] - values[0], counts.sum()
    offsets = (values - values[0]) / span
    mean, mean_square = offsets @ counts / total, offsets**2 @ counts / total
    upper_count = total * mean**2 / mean_square
    pair = [[values[0], values[0] + span * mean_square / mean], [total - upper_count, upper_count]]
    return np.hstack([np.delete(distinct, middle, axis=1), pair])
