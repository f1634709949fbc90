"""Twins choose in a model's place, so what they earn is not quite what it would. Intervals allow for that.

A twin is a copy of the model that learned without one fold of the log, so it can be judged on that fold. Twins share a
few settings with the model, such as the scaling of inputs, but none of those says which action is better.
"""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from neuralcb.evaluation.replay import Choices

_COMPARED_RECORDS = 4_000
_FULL_DISAGREEMENT = 0.25  # of the decisions: so many differ where models have learned mostly noise


@dataclass(frozen=True)
class Departure:
    """How a model's choices depart from its twins'. By default they do not, as where it chose for itself."""

    disagreement: float = 0.0  # the share of decisions in which they differ
    lead: float = 0.0  # what it expects to earn over them, since they had fewer records
    shifts: Mapping[str, float] = field(default_factory=dict)  # each action's share under it, less that under them

    @classmethod
    def of(cls, own: Choices, theirs: Choices, counts: NDArray[np.float64]) -> "Departure":
        """Both hold the model's own expectations."""
        shares, differs, shifts = counts / counts.sum(), own.actions != theirs.actions, defaultdict[str, float](float)
        for row in np.flatnonzero(differs).tolist():
            shifts[own.actions[row]] += shares[row]
            shifts[theirs.actions[row]] -= shares[row]
        return cls(float(shares @ differs), max(0.0, float(shares @ (own.expected - theirs.expected))), shifts)

    def widening(self, contrast: float = _FULL_DISAGREEMENT) -> float:
        """Twins learn from each other's folds, so their luck is shared. At worst that doubles the variance.

        The added variance grows with the decisions that luck settles, and the usual one with the `contrast`: the share
        of decisions in which the model differs from the rule that it is set against.
        """
        return math.sqrt(1 + (self.disagreement and self.disagreement / max(contrast, self.disagreement)))


def compared_rows(count: int) -> NDArray[np.intp]:
    """Enough of so many records to measure a departure on."""
    return np.unique(np.linspace(0, count - 1, _COMPARED_RECORDS).astype(np.intp))
