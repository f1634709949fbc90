"""What is taken off an expected reward to give its lower bound. docs/method.md gives the reason for each term.

In standard deviations of the reward, it is `beta` times the sum of:

    width      1.65 · noise · √(v + 0.2 S √v + 0.2 κ σ² h² + e²), where v = gᵀ Λ⁻¹ g
    overlap    (0.3 S + 0.7 i σ) · log(1 + ((5 + 500 i) / (N + 1))²)
    novelty    0.5 for each unseen category or far-out number

S is how far the actions' rewards differ in a typical context, σ the size of the noise and κ its excess kurtosis,
h = v / (v + σ²) the influence of one record, and e the error of the level. N estimates the action's records in such
contexts. The insight i, from 0 to 1, is high where the logger nearly always succeeds with choices that the contexts do
not predict. Such a logger knows more than the log holds, so departing from it takes more evidence.
"""

from typing import NamedTuple

import numpy as np

from neuralcb.learners.effects.last_layer import LastLayer
from neuralcb.learners.effects.regression import Regression
from neuralcb.learners.networks.network import Floats

_STANDARD_ERRORS = 1.65
_MISFIT = 0.2  # of the spread between actions
_OVERLAP = 0.3  # likewise
_AMPLE_RECORDS = 5.0
_INSIGHT_OVERLAP, _INSIGHT_RECORDS = 0.7, 500.0  # what a logger that knows everything adds to those two
_NOVELTY = 0.5


class Penalty(NamedTuple):
    """A stored model keeps all of these numbers. Only the first three are terms, which `beta` multiplies."""

    width: float  # in standard errors
    overlap: float  # in standard deviations of the reward
    novelty: float  # likewise
    level_error: float  # a standard error that all actions share
    misfit: float  # times a standard error, the variance of what φ cannot express
    noise_variance: float
    luck: float  # the variance that one extreme reward gives to an estimate that rests on it alone
    ample_records: float  # with more than this in such contexts, an action's rewards speak for themselves

    @classmethod
    def suiting(cls, last_layer: LastLayer, regression: Regression, beta: float) -> "Penalty":
        (spread, noise), insight = last_layer.deviations.tolist(), regression.insight
        return cls(
            width=beta * _STANDARD_ERRORS,
            overlap=beta * (_OVERLAP * spread + _INSIGHT_OVERLAP * insight * noise),
            novelty=beta * _NOVELTY,
            # As far as the networks' own guesses are used, the level drops out of the expected reward.
            level_error=regression.level_error * (1 - float(last_layer.shared_heads[0])),
            misfit=_MISFIT * spread,
            noise_variance=noise**2,
            luck=regression.luck * noise**2,
            ample_records=_AMPLE_RECORDS + _INSIGHT_RECORDS * insight,
        )

    def widened(self, variances: Floats) -> Floats:
        """Λ's variances, with what a normal regression overlooks: misfit in a large log, and luck in a small one."""
        influence = variances / (variances + self.noise_variance)  # of one record in such a context
        total: Floats = variances + self.misfit * np.sqrt(variances) + self.luck * influence**2
        return total

    def of(self, variances: Floats, noise: Floats, nearby: Floats, novelty: Floats) -> Floats:
        """`variances` are gᵀ Λ⁻¹ g, and `nearby` the action's records in such contexts. All are (contexts, offers)."""
        total: Floats = self.width * noise * np.sqrt(self.widened(variances) + self.level_error**2)
        total += self.overlap * np.log1p(np.square(self.ample_records / (nearby + 1)))
        total += self.novelty * novelty
        return total
