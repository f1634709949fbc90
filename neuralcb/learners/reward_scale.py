"""Rewards in the user's units, and in the standard units that the learner works in."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

LARGEST_REWARD = 1e150  # squares of rewards must stay finite


@dataclass(frozen=True)
class RewardScale:
    """A shift and a factor, so every mean survives the way there and back."""

    mean: float
    spread: float
    lowest: float  # of the rewards that set the scale; later ones may lie beyond
    highest: float

    @classmethod
    def of(cls, rewards: NDArray[np.float64], counts: NDArray[np.float64]) -> "RewardScale":
        rewards = rewards.clip(-LARGEST_REWARD, LARGEST_REWARD)
        usual = float(np.quantile(rewards, 0.5, method="lower"))
        offsets = rewards - usual
        mean = float(offsets @ (counts / counts.sum()))
        deviation = float(np.sqrt((offsets - mean) ** 2 @ (counts / counts.sum())))
        # The floor keeps penalties from being lost in the rounding of rewards that are all alike.
        spread = max(deviation, 1e-9 * abs(usual)) if deviation else max(1.0, abs(usual))
        return cls(usual + mean, spread, float(rewards.min()), float(rewards.max()))

    def standardise(self, rewards: NDArray[np.float64]) -> NDArray[np.float32]:
        return np.asarray(self._offsets(rewards) / self.spread, np.float32)

    def suits(self, later: NDArray[np.float64], counts: NDArray[np.float64], records: int) -> bool:
        """Whether the spread of all `records`, with these later rewards among them, stays within about double."""
        if self.lowest == self.highest:  # the spread was a guess
            return not self._offsets(later).any()
        length = np.hypot.reduce(self._offsets(later) * np.sqrt(counts), initial=0.0)
        return bool(length <= self.spread * np.sqrt(3 * records))

    def _offsets(self, rewards: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.asarray(rewards.clip(-LARGEST_REWARD, LARGEST_REWARD) - self.mean, np.float64)
