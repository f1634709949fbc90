"""Whether decisions earned what the model expected of them when it made them."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from neuralcb.answers import Interval
from neuralcb.evaluation.findings import Prediction
from neuralcb.evaluation.intervals import Mean
from neuralcb.evaluation.units import Units

_FEWEST = 30  # decisions, for an interval
_MOST_ACTIONS = 10
_BANDS = 5


class Outturn:
    """Decisions count as independent, since a closed one no longer knows its unit."""

    def __init__(self, actions: Sequence[str], expected: Sequence[float], rewards: Sequence[float]) -> None:
        self._actions, self._expected = np.array(actions, object), np.array(expected, np.float64)
        self._scale = float(np.abs([*rewards, *expected]).max()) or 1.0  # so that no sum overflows
        self._rewards = np.array(rewards, np.float64) / self._scale

    def overall(self) -> Prediction:
        return self._of(np.arange(len(self._rewards)))

    def by_action(self) -> dict[str, Prediction]:
        most_taken = Counter(self._actions.tolist()).most_common(_MOST_ACTIONS)
        return {action: self._of(np.flatnonzero(self._actions == action)) for action, _ in most_taken}

    def by_expectation(self) -> list[Prediction]:
        """In about equal bands. Decisions of which the same was expected share one, so there may be fewer."""
        edges = np.quantile(self._expected, np.linspace(0, 1, _BANDS + 1)[1:-1], method="lower")
        bands = np.searchsorted(edges, self._expected)
        return [self._of(np.flatnonzero(bands == band)) for band in np.unique(bands)]

    def _of(self, rows: NDArray[np.intp]) -> Prediction:
        expected = float((self._expected[rows] / self._scale).mean()) * self._scale
        lowest, highest = float(self._rewards.min()), float(self._rewards.max())
        if len(rows) < _FEWEST or lowest == highest:  # rewards that never varied do not show how far they might
            return Prediction(len(rows), expected, float(self._rewards[rows].mean()) * self._scale, None)
        mean = Mean(self._rewards[rows], Units.alone(len(rows)), lowest, highest)
        interval = Interval(
            estimate=mean.estimate, low=min(mean.low, mean.estimate), high=max(mean.high, mean.estimate)
        )
        return Prediction(len(rows), expected, mean.estimate * self._scale, interval.times(self._scale))
