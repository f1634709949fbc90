"""A regression with a lower bound, behind the learner's interface. It sees the same x_a and rewards as Algorithm 1."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np

from benchmarks.baselines.kernels import RadialKernel, TangentKernel
from benchmarks.baselines.linear import Linear
from neuralcb.features.encoder import Encoded, Encoder
from neuralcb.learners.learner import Fitted, OutdatedCheckpoint, Task
from neuralcb.learners.paper.preparation import Preparation
from neuralcb.learners.paper.vectors import VectorLayout
from neuralcb.learners.scorer import Arrays, Scores
from neuralcb.records.log import Records
from neuralcb.records.values import Offer

# `fit` gives arrays and log det(Λ/λ). From those arrays, `predict` gives one action's means and widths.
Regression = Linear | RadialKernel | TangentKernel


@dataclass(frozen=True)
class BaselineLearner:
    """It holds the whole log in memory, and does not use the features of actions. The task's `beta` is β itself."""

    regression: Regression

    def fit(self, task: Task) -> Fitted:
        preparation = Preparation.of(replace(task, actions=dict.fromkeys(task.actions)))
        arrays = preparation.arrays(Records.joined(list(task.log.batches())))
        fitted, log_determinant = self.regression.fit(preparation.layout, *arrays, task.seed)
        dimension = log_determinant / math.log1p(len(task.log) * len(task.actions) / self.regression.regularisation)
        rewards = preparation.reward_centre, preparation.reward_scale
        model = BaselineScorer(
            self.regression, fitted, preparation.encoder, list(preparation.actions), task.beta, *rewards, dimension
        )
        return Fitted(model, checkpoint=b"")

    def update(self, task: Task, checkpoint: bytes, after: int) -> Fitted:
        raise OutdatedCheckpoint("the baselines are always fitted from scratch")


@dataclass(frozen=True)
class BaselineScorer:
    regression: Regression
    fitted: Arrays
    encoder: Encoder
    actions: list[str]
    beta: float
    reward_centre: float
    reward_scale: float
    effective_dimension: float
    reward_range: tuple[float, float] | None = None

    twins = ()

    @property
    def kind(self) -> str:
        return type(self.regression).__name__

    def score(self, encoded: Encoded, offers: Sequence[Offer] | None = None) -> Scores:
        ids = self.actions if offers is None else [offer.id for offer in offers]
        entries = VectorLayout(len(self.actions), self.encoder.width, 0).entries(encoded.inputs, np.zeros(0))
        is_logged = np.isin(ids, self.actions)
        means, widths = np.zeros((2, len(entries), len(ids)))
        for column in np.flatnonzero(is_logged):
            action = self.actions.index(ids[column])
            means[:, column], widths[:, column] = self.regression.predict(self.fitted, action, entries)
        lower = means - self.beta * widths
        lower[:, ~is_logged] = lower.min(axis=1, keepdims=True) - 1
        expected, lower = (self.reward_centre + self.reward_scale * figures for figures in (means, lower))
        return Scores(expected, lower, np.broadcast_to(is_logged, means.shape))

    def effect_errors(self, encoded: Encoded, offers: Sequence[Offer] | None, versus: int) -> None:
        return None

    def to_parts(self) -> tuple[dict[str, Any], Arrays]:
        description = {
            "regression": [self.kind, asdict(self.regression)],
            "encoder": self.encoder.to_json(),
            "actions": self.actions,
            "figures": [self.beta, self.reward_centre, self.reward_scale, self.effective_dimension],
        }
        return description, self.fitted

    @classmethod
    def from_parts(cls, description: dict[str, Any], arrays: Arrays) -> Self:
        kind, settings = description["regression"]
        regression = {known.__name__: known for known in (Linear, RadialKernel, TangentKernel)}[kind](**settings)
        encoder = Encoder.from_json(description["encoder"])
        return cls(regression, arrays, encoder, description["actions"], *description["figures"])
