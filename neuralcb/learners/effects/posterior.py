"""The Bayesian regression of the last layer. Its precision is Λ.

Λ has a block for each action's weights θ, bordered by the shared weights γ. Solving for γ first costs no more for
each action, however many there are.
"""

from typing import NamedTuple

import numpy as np

from neuralcb.learners.effects.priors import Mixtures, Sites
from neuralcb.learners.effects.regression import Regression
from neuralcb.learners.effects.sums import Sums
from neuralcb.learners.networks.network import Doubles

_ROUNDS = 12
_STARTING_PRECISION = 300.0
_CONTRAST_DEVIATION = 0.3
_CONTROL_DEVIATION = 0.3  # in deviations of the noise, for a control or a circumstance
_CERTAIN = 1e9
_LEAST_NOISE = 0.05  # a few records without noise are still no proof of all their neighbours
_BORROWED_RECORDS = 5  # of all actions, in each one's estimate of its noise


class Posterior(NamedTuple):
    own: Doubles  # (actions, features): θ
    shared: Doubles  # (columns,): γ, for φ, then the contrast, the controls and the circumstances
    own_covariances: Doubles  # (actions, features, features): of θ, if γ were known
    shifts: Doubles  # (actions, features, columns): how far θ falls when γ rises
    shared_covariance: Doubles  # (columns, columns)

    @classmethod
    def of(cls, grams: Doubles, own: Sites, shared: Sites) -> "Posterior":
        """`grams` are divided by the variance of each action's noise."""
        features, pooled = own.precisions.shape[1], grams.sum(axis=0)
        blocks = grams[:, :features, :features] + own.precisions[:, :, None] * np.eye(features)
        covariances = np.asarray(np.linalg.inv(blocks), np.float64)
        borders, moments = grams[:, :features, :-1], grams[:, :features, -1] + own.pulls
        shifts = covariances @ borders
        flat_shifts = shifts.reshape(-1, shifts.shape[2])
        precision = pooled[:-1, :-1] + np.diag(shared.precisions) - borders.reshape(flat_shifts.shape).T @ flat_shifts
        covariance = np.linalg.inv(precision)
        gamma = covariance @ (pooled[:-1, -1] + shared.pulls - moments.ravel() @ flat_shifts)
        return cls(
            (covariances @ moments[:, :, None])[:, :, 0] - shifts @ gamma, gamma, covariances, shifts, covariance
        )

    @property
    def own_variances(self) -> Doubles:
        through_shared = np.vecdot(self.shifts @ self.shared_covariance, self.shifts)
        variances: Doubles = np.diagonal(self.own_covariances, axis1=1, axis2=2) + through_shared
        return variances

    def squared_errors(self, grams: Doubles) -> Doubles:
        """Their sum for each action."""
        weights = np.tile(np.append(self.shared, -1), (len(grams), 1))
        weights[:, : self.own.shape[1]] += self.own
        squares: Doubles = np.vecdot(weights, (grams @ weights[:, :, None])[:, :, 0]).clip(min=0)
        return squares


class Solution(NamedTuple):
    grams: Doubles  # divided by `variances`, with one more action, which has no records
    variances: Doubles  # (actions + 1,): of each action's noise
    own: Sites
    shared: Sites


def solve(sums: Sums, regression: Regression) -> Solution:
    """Take turns at the weights, their priors and the noise."""
    grams = np.pad(sums.grams, ((0, 1), (0, 0), (0, 0)))
    actions, features, contrast = len(grams), sums.basis.size, sums.basis.size
    variances = _noise_variances(grams[:, -1, -1], grams[:, 0, 0], regression.kurtosis)
    own = Sites(np.full((actions, features), _STARTING_PRECISION), np.zeros((actions, features)))
    shared = Sites(np.full(grams.shape[1] - 1, _STARTING_PRECISION), np.zeros(grams.shape[1] - 1))
    own.precisions[:, 0], shared.precisions[0], shared.precisions[contrast] = 4, 1, _CONTRAST_DEVIATION**-2
    shared.pulls[contrast] = regression.trust * shared.precisions[contrast]
    slopes = Sites(shared.precisions[1:features], shared.pulls[1:features])  # a view
    mixtures = Mixtures.usual(actions, sums.basis.is_line[1:], sums.candidates)

    for step in range(_ROUNDS):
        typical = float(np.average(variances, weights=grams[:, 0, 0] + 1e-9))
        shared.precisions[contrast + 1 :] = 1 / (_CONTROL_DEVIATION**2 * typical)
        posterior = Posterior.of(grams / variances[:, None, None], own, shared)
        # A negative weight only means that θ explains the same, and networks leave out one fold's luck each.
        if step >= _ROUNDS // 2 and not 0 <= (weight := posterior.shared[contrast]) <= 1:
            shared.precisions[contrast], shared.pulls[contrast] = _CERTAIN, _CERTAIN * weight.clip(0, 1)
        doubts = np.outer(regression.luck / variances, np.arange(features) > 0)
        of_actions = own.refine(posterior.own, posterior.own_variances, mixtures.of_actions(), doubts)
        of_shared = slopes.refine(
            posterior.shared[1:features],
            posterior.shared_covariance.diagonal()[1:features],
            mixtures.of_shared(),
            regression.luck / typical,
        )
        mixtures.learn(of_actions, of_shared)
        variances = _noise_variances(posterior.squared_errors(grams), grams[:, 0, 0], regression.kurtosis)
    return Solution(grams / variances[:, None, None], variances, own, shared)


def _noise_variances(squares: Doubles, records: Doubles, kurtosis: float) -> Doubles:
    """An action with few records may not have met a rare large reward yet, so it is given one more."""
    pooled = (squares.sum() + 1) / (records.sum() + 1)
    variances: Doubles = (squares + (_BORROWED_RECORDS + kurtosis) * pooled) / (records + _BORROWED_RECORDS)
    return variances.clip(min=_LEAST_NOISE**2)
