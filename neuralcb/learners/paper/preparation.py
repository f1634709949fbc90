"""What Algorithm 1 takes as given: unit vectors for contexts and actions, and rewards of about unit size."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuralcb.features.encoder import Encoder
from neuralcb.features.statistics import FeatureStatistics
from neuralcb.learners.learner import OutdatedCheckpoint, Task
from neuralcb.learners.paper.vectors import Floats, VectorLayout
from neuralcb.learners.reward_tails import RewardTails
from neuralcb.records.log import Records
from neuralcb.records.values import Features

_LARGEST_REWARD = 5  # after scaling: the paper's rewards are bounded, and plain SGD needs them to be
_LARGEST_LATER_REWARD = 10


@dataclass(frozen=True)
class Preparation:
    statistics: FeatureStatistics
    feature_statistics: FeatureStatistics
    encoder: Encoder
    feature_encoder: Encoder
    actions: dict[str, Features | None]  # in the order of their blocks
    reward_centre: float
    reward_scale: float
    tails: RewardTails

    @classmethod
    def of(
        cls,
        task: Task,
        earlier: "Preparation | None" = None,
        after: int = 0,
        on_batch: Callable[[int], None] = lambda records: None,
    ) -> "Preparation":
        """Summarise the records numbered above `after`. It takes over `earlier`, whose columns and scales stay."""
        statistics, feature_statistics = (
            (earlier.statistics, earlier.feature_statistics) if earlier else (FeatureStatistics(), FeatureStatistics())
        )
        actions = (earlier.actions if earlier else {}) | dict(task.actions)
        has_features = any(actions.values())
        tails, rewards = earlier.tails if earlier else RewardTails(), _RewardMoments()
        for records in task.log.batches(after):
            statistics.add(records.contexts, records.counts)
            if has_features:
                feature_statistics.add(_features_of(records, actions))
            tails = tails.added(records.rewards)
            rewards.add(records.rewards)
            on_batch(len(records))
        if tails.errors and not earlier:  # they are known only now, and must not set the scale
            rewards = _RewardMoments()
            for records in task.log.batches():
                rewards.add(tails.without_errors(records).rewards)
                on_batch(0)
        encoder = statistics.encoder(task.feature_types, earlier.encoder if earlier else None)
        feature_encoder = feature_statistics.encoder({}, earlier.feature_encoder if earlier else None)
        centre, scale = (earlier.reward_centre, earlier.reward_scale) if earlier else rewards.centre_and_scale()
        if earlier and feature_encoder.width and not earlier.feature_encoder.width:
            raise OutdatedCheckpoint("actions have gained features, which changes every vector")
        if earlier and not tails.agrees_with(earlier.tails):
            raise OutdatedCheckpoint("the new rewards change which of the old ones are errors")
        if earlier and max(abs(end - centre) for end in tails.range) > _LARGEST_LATER_REWARD * scale:
            raise OutdatedCheckpoint("the new rewards are of another size")
        return cls(statistics, feature_statistics, encoder, feature_encoder, actions, centre, scale, tails)

    @property
    def layout(self) -> VectorLayout:
        return VectorLayout(len(self.actions), self.encoder.width, self.feature_encoder.width)

    def arrays(self, records: Records) -> tuple[Floats, NDArray[np.intp], Floats]:
        """The entries of each logged action's vector (records, places), the number of its block, and its reward."""
        contexts = self.encoder.encode(records.contexts, warn=False).inputs
        features = self.feature_encoder.encode(_features_of(records, self.actions), warn=False).inputs
        blocks = {action: block for block, action in enumerate(self.actions)}
        return (
            self.layout.entries(contexts, features),
            np.array([blocks[action] for action in records.actions], np.intp),
            records.rewards / self.reward_scale - self.reward_centre / self.reward_scale,
        )

    def to_json(self) -> dict[str, Any]:
        return {
            "statistics": [self.statistics.to_json(), self.feature_statistics.to_json()],
            "encoders": [self.encoder.to_json(), self.feature_encoder.to_json()],
            "actions": list(self.actions.items()),
            "rewards": [self.reward_centre, self.reward_scale],
            "tails": self.tails.to_json(),
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Preparation":
        statistics, feature_statistics = map(FeatureStatistics.from_json, stored["statistics"])
        encoder, feature_encoder = map(Encoder.from_json, stored["encoders"])
        (centre, scale), tails = stored["rewards"], RewardTails.from_json(stored["tails"])
        return cls(
            statistics, feature_statistics, encoder, feature_encoder, dict(stored["actions"]), centre, scale, tails
        )


def _features_of(records: Records, latest: dict[str, Features | None]) -> list[Features]:
    pairs = zip(records.actions, records.action_features, strict=True)
    return [features or latest[action] or {} for action, features in pairs]


class _RewardMoments:
    """Running moments. They are kept as a mean and a deviation, since the square of a reward may overflow."""

    def __init__(self) -> None:
        self._count, self._mean, self._deviation = 0, 0.0, 0.0
        self._low, self._high = math.inf, -math.inf

    def add(self, rewards: Floats) -> None:
        if not len(rewards):
            return
        unit = float(np.abs(rewards).max()) or 1.0
        mean, deviation = unit * float((rewards / unit).mean()), unit * float((rewards / unit).std())
        self._count += len(rewards)
        new = len(rewards) / self._count
        between = math.sqrt(new * (1 - new)) * mean - math.sqrt(new * (1 - new)) * self._mean
        self._deviation = math.hypot(math.sqrt(1 - new) * self._deviation, math.sqrt(new) * deviation, between)
        self._mean = (1 - new) * self._mean + new * mean
        self._low, self._high = min(self._low, float(rewards.min())), max(self._high, float(rewards.max()))

    def centre_and_scale(self) -> tuple[float, float]:
        if self._low == self._high:
            return self._low, abs(self._low) or 1.0
        reach = max(self._high / _LARGEST_REWARD - self._mean / _LARGEST_REWARD, 0.0)
        depth = max(self._mean / _LARGEST_REWARD - self._low / _LARGEST_REWARD, 0.0)
        return self._mean, max(self._deviation, reach, depth) or 1.0
