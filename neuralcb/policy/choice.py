"""From scores to an action. Serving and evaluation share this, so what is judged is what is served."""

import numpy as np
from numpy.typing import NDArray

from neuralcb.learners.scorer import Scores


def choose(
    scores: Scores, eligible: int, baseline: int | NDArray[np.intp] | None
) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
    """The column chosen in each context, and whether it was chosen as the baseline.

    The first `eligible` columns compete. `baseline` is the column to fall back on where the winner
    is unsupported; it lies past them when the request left the actions open and the log never took it.
    """
    best = scores.lower[:, :eligible].argmax(axis=1)
    if baseline is None:
        return best, np.zeros(len(best), np.bool_)
    falls_back = ~scores.supported[np.arange(len(best)), best]
    return np.where(falls_back, baseline, best), falls_back
