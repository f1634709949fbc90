"""The first pass over a log: what it holds, before anything is encoded."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from neuralcb.features.statistics import FeatureStatistics
from neuralcb.learners.reward_tails import RewardTails
from neuralcb.records.log import Records


@dataclass
class LogProfile:
    contexts: FeatureStatistics = field(default_factory=FeatureStatistics)
    action_features: FeatureStatistics = field(default_factory=FeatureStatistics)
    unrestricted: int = 0  # records in which every action was eligible
    offered: Counter[str] = field(default_factory=Counter)  # how often each action was eligible in the others
    rewards: RewardTails = field(default_factory=RewardTails)
    rows: int = 0  # which may each stand for many records

    def add(self, records: Records) -> None:
        self.contexts.add(records.contexts, records.counts)
        if described := [features for features in records.action_features if features]:
            self.action_features.add(described)
        restricted = [row for row, offers in enumerate(records.eligible) if offers is not None]
        self.rows += len(records)
        self.unrestricted += round(records.counts.sum() - records.counts[restricted].sum())
        for row, count in zip(restricted, records.counts[restricted].astype(int).tolist(), strict=True):
            ids = [offer.id for offer in records.eligible[row] or ()]
            self.offered.update(ids if count == 1 else dict.fromkeys(ids, count))
        self.rewards = self.rewards.added(records.rewards, records.counts)

    def times_eligible(self, actions: list[str]) -> NDArray[np.int64]:
        return np.array([self.unrestricted + self.offered[action] for action in actions])

    def restricted(self, actions: list[str], most: int) -> list[str]:
        """Those whose eligibility divides the log most evenly."""
        imbalance = np.abs(self.times_eligible(actions) / max(self.rewards.records, 1) - 0.5)
        return [actions[place] for place in np.argsort(imbalance, kind="stable")[:most] if imbalance[place] < 0.49]
