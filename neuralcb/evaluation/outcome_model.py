"""What to expect of an outcome that the learner never saw, such as spend beside visits.

The weights carry a comparison, and this only takes out the part that who a person is explains. So a ridge regression
is enough. Each panel's figures come from a regression on the other panels.
"""

from collections import Counter
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from neuralcb.errors import Invalid
from neuralcb.evaluation.hearing import Hearing
from neuralcb.evaluation.replay import Choices, numbered
from neuralcb.evaluation.times import time_groupings
from neuralcb.evaluation.twins import Departure
from neuralcb.records.log import Records
from neuralcb.records.values import feature_name
from neuralcb.wording import listed, quoted, suggestion

_REWARD = "reward"  # which changes places with the outcome
_MOST_INPUTS = 48
_MOST_ACTIONS = 24  # the rarer ones share an intercept
_ROUNDING = 1e-20
_RIDGE = 10.0  # in records
_LEVEL_RIDGE = 1.0  # for actions and times, since what is taken from a season would go to the action of that season


def with_outcome(records: Records, name: str) -> Records:
    """The records that have the outcome, with it in the place of the reward. Raises Invalid if none has."""
    known = [each for each, values in records.outcomes.items() if not np.isnan(values).all()]
    if feature_name(name) not in known:
        cure = "Name its column in `outcomes` when you upload."
        if known:
            cure = suggestion(name, known).strip() or f"The log has {listed(list(map(quoted, known)), 'and')}."
        raise Invalid(f"No record has the outcome {quoted(name)}. {cure}", code="unknown_outcome", outcomes=known)
    values = records.outcomes[feature_name(name)]
    return replace(records, rewards=values, outcomes={_REWARD: records.rewards}).take(np.flatnonzero(~np.isnan(values)))


class OutcomeModel:
    """Of a hearing whose records hold the outcome in the place of the reward."""

    def __init__(self, hearing: Hearing) -> None:
        records = hearing.records
        common = Counter(records.actions).most_common(_MOST_ACTIONS)
        self._places = {action: place for place, (action, _) in enumerate(common)}
        self._folds = np.repeat(np.arange(len(hearing.parts)), [len(part.rows) for part in hearing.parts])
        self._levels = np.zeros(len(records))
        self._effects = np.zeros((len(hearing.parts), len(common) + 1))

        size = np.abs(records.rewards).max() or 1.0
        self._per_reward = _slope(records.rewards, records.outcomes[_REWARD], records.counts)
        taken = self._numbered(hearing.logged.actions)[:, None] == np.arange(len(common) + 1)
        times = [places[:, None] == np.unique(places) for places in time_groupings(records, records.counts)]
        always = np.hstack([taken, *times])
        # The reward that the model expects often says more of another outcome than any one input does.
        expected = hearing.served.expected - hearing.seasons
        inputs = np.column_stack([hearing.encoded.inputs, _standardised(expected)]).astype(np.float32)
        for fold in range(len(hearing.parts)):
            own, shares = self._folds == fold, records.counts * (self._folds != fold)
            if not shares.any():
                continue
            mean = np.average(records.rewards / size, weights=shares)
            weighted = shares * (records.rewards / size - mean)
            telling = np.argsort(-np.abs(weighted @ inputs))[:_MOST_INPUTS]
            columns = np.hstack([always, inputs[:, telling]])
            ridges = np.repeat([_LEVEL_RIDGE, _RIDGE], [always.shape[1], len(telling)])
            gram = (columns.T * shares) @ columns + np.diag(ridges)
            self._effects[fold], slopes = np.split(np.linalg.solve(gram, weighted @ columns) * size, [taken.shape[1]])
            self._levels[own] = mean * size + columns[own, taken.shape[1] :] @ slopes

    def applied_to(self, choices: Choices) -> Choices:
        return replace(choices, expected=self._levels + self._effects[self._folds, self._numbered(choices.actions)])

    def lead(self, departure: Departure) -> float:
        """What the model would add to the outcome over its twins: by its mix of actions, and by a higher reward."""
        effects = self._effects.mean(axis=0)[self._numbered(np.array(list(departure.shifts), object))]
        return float(effects @ list(departure.shifts.values())) + self._per_reward * departure.lead

    def _numbered(self, actions: NDArray[np.object_]) -> NDArray[np.intp]:
        return numbered(actions.tolist(), self._places, len(self._places))


def _slope(outcomes: NDArray[np.float64], rewards: NDArray[np.float64], counts: NDArray[np.float64]) -> float:
    """Both are scaled first, so that no square overflows."""
    sizes = [float(np.abs(values).max()) or 1.0 for values in (outcomes, rewards)]
    _, (covariance, variance) = np.cov(outcomes / sizes[0], rewards / sizes[1], aweights=counts, ddof=0)
    return float(covariance / variance * sizes[0] / sizes[1]) if variance > _ROUNDING else 0.0


def _standardised(values: NDArray[np.float64]) -> NDArray[np.float64]:
    scaled = values / (np.abs(values).max() or 1.0)
    standard: NDArray[np.float64] = (scaled - scaled.mean()) / (scaled.std() or 1.0)
    return standard
