"""Priors that the data set: most weights are 0, and the log says how many are not, and how large they are.

A prior is a mixture of normal distributions of many widths. Expectation propagation (Minka 2001) replaces it, for each
weight, by the one normal "site" that has the same effect beside what the records and the other weights say.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from neuralcb.learners.networks.network import Doubles

# In standard deviations of the reward. The first stands for 0.
_WIDTHS = np.append(1e-3, 0.02 * 2.0 ** np.arange(10))
_DAMPING = 0.5
_USUAL_SLOPE, _USUAL_MEAN, _SPREAD_OF_LOGS = 0.15, 0.2, 0.7
_USUAL_CHANCE = 0.04  # that a feature matters to an action
_USUAL_SHARED_CHANCE = 0.1  # that it corrects the level
_LINE_ODDS = 3.0  # how much likelier a line is than each of its trait's many steps
_HYPERPRIOR_WEIGHTS = 5  # how many weights it takes to outvote the usual widths
_HYPERPRIOR_FEATURES = 150  # likewise for the usual chance
_HYPERPRIOR_ACTIONS = 2.0  # how many other actions it takes to show that a feature matters


def _widths_around(usual: float) -> Doubles:
    """Shares of all widths but the first, with tails as heavy as Student's."""
    shares: Doubles = 1 / (1 + (np.log(_WIDTHS[1:] / usual) / _SPREAD_OF_LOGS) ** 2 / 3) ** 2
    shares /= shares.sum()
    return shares


class Sites(NamedTuple):
    """A normal prior for each weight. Their precisions are the diagonal that Λ starts from."""

    precisions: Doubles
    pulls: Doubles  # precision times mean

    def refine(self, means: Doubles, variances: Doubles, mixtures: Doubles, doubt: Doubles | float) -> Doubles:
        """Move the sites towards the `mixtures` (..., widths), given the posterior. Return each width's chance.

        `doubt` is the information that one extreme record could feign, by which the evidence is discounted.
        """
        information = np.maximum(1 / variances - self.precisions, 1e-6)
        score = means / variances - self.pulls
        belief = (information / (information + doubt))[..., None]
        growths, believed = 1 + belief * information[..., None] * _WIDTHS**2, belief * score[..., None]
        spreads = _WIDTHS**2 / growths
        logs = np.log(mixtures) + (believed**2 * spreads - np.log(growths)) / 2
        chances: Doubles = np.exp(logs - logs.max(axis=-1, keepdims=True))
        chances /= chances.sum(axis=-1, keepdims=True)

        spread, believed = np.vecdot(chances, spreads), believed[..., 0]
        variance = spread + believed**2 * np.maximum(np.vecdot(chances, spreads**2) - spread**2, 0)
        # A weight that may or may not be 0 asks for a negative precision. The floor keeps Λ invertible.
        precisions = np.maximum(1 / variance - information, 0.1 * (1 / spread - belief[..., 0] * information))
        precisions = np.maximum(precisions, 1 / _WIDTHS[-1] ** 2)
        self.pulls[:] += _DAMPING * (believed * spread * (information + precisions) - score - self.pulls)
        self.precisions[:] += _DAMPING * (precisions - self.precisions)
        return chances


@dataclass
class Mixtures:
    """The priors of all weights, learned by expectation and maximisation."""

    odds: Doubles  # (features but the constant,): how likely each is to matter, beside the others
    candidates: int  # the features that were not picked count as features that do not matter
    chances: Doubles  # (actions, features but the constant)
    shared_chance: float
    slope_widths: Doubles
    mean_widths: Doubles

    @classmethod
    def usual(cls, actions: int, is_line: NDArray[np.bool_], candidates: int) -> "Mixtures":
        odds = np.where(is_line, _LINE_ODDS, 1.0)
        chances, widths = np.tile(_USUAL_CHANCE * odds, (actions, 1)), map(_widths_around, (_USUAL_SLOPE, _USUAL_MEAN))
        return cls(odds, candidates, chances, _USUAL_SHARED_CHANCE, *widths)

    def of_actions(self) -> Doubles:
        """(actions, features, widths). An action's mean is never taken to be exactly 0."""
        slopes = np.concatenate([1 - self.chances[..., None], self.chances[..., None] * self.slope_widths], axis=2)
        return np.insert(slopes, 0, np.append(1e-12, self.mean_widths), axis=1)

    def of_shared(self) -> Doubles:
        return np.append(1 - self.shared_chance, self.shared_chance * _widths_around(_USUAL_SLOPE))

    def learn(self, of_actions: Doubles, of_shared: Doubles) -> None:
        """From the chance of each width, for each weight."""
        actions, matters = len(of_actions), 1 - of_actions[:, 1:, 0]
        tried = actions * (self.odds.sum() + max(0, self.candidates - len(self.odds) - 1))
        chance = (matters.sum() + _HYPERPRIOR_FEATURES * _USUAL_CHANCE) / (tried + _HYPERPRIOR_FEATURES)
        # What matters to one action is likely to matter to the others.
        votes = matters.sum(axis=0) - matters + _HYPERPRIOR_ACTIONS * np.minimum(chance * self.odds, 0.5)
        self.chances = votes / (actions - 1 + _HYPERPRIOR_ACTIONS)
        self.shared_chance = ((1 - of_shared[:, 0]).sum() + 10 * _USUAL_SHARED_CHANCE) / (len(of_shared) + 10)
        self.slope_widths = _learned(of_actions[:, 1:, 1:].sum(axis=(0, 1)), _USUAL_SLOPE)
        self.mean_widths = _learned(of_actions[:, 0, 1:].sum(axis=0), _USUAL_MEAN)


def _learned(counts: Doubles, usual: float) -> Doubles:
    counts = counts + _HYPERPRIOR_WEIGHTS * _widths_around(usual)
    counts /= counts.sum()
    return counts
