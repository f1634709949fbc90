"""The usual ways to learn who should get which action from a noisy log. None of them sees a test reward."""

from functools import cached_property
from typing import Any

import lightgbm
import numpy as np
from econml.grf import CausalForest
from numpy.typing import NDArray
from sklearn.linear_model import RidgeCV
from sklearn.preprocessing import QuantileTransformer, StandardScaler

from benchmarks.peers.inputs import Floats, input_matrices
from benchmarks.problems import Problem

Choices = NDArray[np.intp]

# Small trees, and as many as a fifth of the records will bear: LightGBM's defaults overfit such logs badly.
_TREES = {"num_leaves": 7, "learning_rate": 0.1, "min_data_in_leaf": 30, "max_bin": 63, "num_threads": 1, "verbose": -1}
# Larger leaves than EconML's, for the same reason. The smaller samples of records and of inputs save time.
_FOREST = {"n_estimators": 100, "min_samples_leaf": 50, "max_samples": 0.3, "max_features": 0.3}
_FOLDS = 3
_LEAST_PROPENSITY = 0.02
_MOMENTS = (0.125, 0.375, 0.625, 0.875)  # of the log's period, over which a regression's predictions are averaged


class UpliftPeers:
    """All of them adjust for time. They share one set of cross-fitted models of the reward and of the logger."""

    def __init__(self, problem: Problem) -> None:
        self._inputs, self._tested = input_matrices(problem)
        times = problem.records.timestamps
        self._timed = np.column_stack([self._inputs, (times - times.min()) / np.ptp(times)])
        self._actions, self._rewards = problem.columns(problem.records.actions), problem.records.rewards
        self._taken = np.eye(len(problem.actions))[self._actions]

    def single_action(self) -> Choices:
        return np.full(len(self._tested), self._scores.mean(axis=0).argmax())

    def t_learner(self) -> Choices:
        """One regression for each action."""
        models = [_boosted(self._timed[own], self._rewards[own]) for own in self._taken.T.astype(bool)]
        return np.asarray(np.argmax([self._over_the_period(model, np.zeros(0)) for model in models], axis=0))

    def s_learner(self) -> Choices:
        """One regression, with the action among its inputs."""
        model = _boosted(np.hstack([self._timed, self._taken]), self._rewards)
        flags = np.eye(self._taken.shape[1])
        return np.asarray(np.argmax([self._over_the_period(model, action) for action in flags], axis=0))

    def doubly_robust_ridge(self) -> Choices:
        """On the ranks of the inputs, with the penalty that leaving one record out favours."""
        ranks = QuantileTransformer(n_quantiles=100, random_state=0).fit(self._inputs)
        scaler = StandardScaler().fit(ranks.transform(self._inputs))
        logged, tested = (scaler.transform(ranks.transform(inputs)) for inputs in (self._inputs, self._tested))
        advantages = self._scores - self._scores.mean(axis=1, keepdims=True)
        return np.asarray(RidgeCV(np.logspace(1, 7, 13)).fit(logged, advantages).predict(tested).argmax(axis=1))

    def causal_forest(self) -> tuple[Floats, Floats, Floats]:
        """Each action's effect against the first, and the ends of its 95% interval, as (test contexts, actions)."""
        predicted = self.forest.predict(self._tested, interval=True)
        estimate, low, high = (np.pad(part, ((0, 0), (1, 0))) for part in predicted)
        return estimate, low, high

    @cached_property
    def forest(self) -> Any:
        """Fitted to the residuals of the reward and of the action, as in EconML's `CausalForestDML`."""
        means, odds = self._cross_fitted
        forest = CausalForest(**_FOREST, n_jobs=1, random_state=0)
        return forest.fit(self._inputs, (self._taken - odds)[:, 1:], self._rewards - (means * odds).sum(axis=1))

    @cached_property
    def _cross_fitted(self) -> tuple[Floats, Floats]:
        """(records, actions) twice: each action's mean reward, and the logger's odds."""
        means, odds = np.zeros((2, *self._taken.shape))
        for fold in range(_FOLDS):
            out = np.arange(len(means)) % _FOLDS == fold
            known, unknown = self._timed[~out], self._timed[out]
            rewards = _boosted(np.hstack([known, self._taken[~out]]), self._rewards[~out])
            for action, flags in enumerate(np.eye(means.shape[1])):
                means[out, action] = rewards.predict(np.hstack([unknown, np.tile(flags, (len(unknown), 1))]))
            logger = _boosted(known, self._actions[~out], objective="multiclass", num_class=odds.shape[1])
            odds[out] = logger.predict(unknown)
        return means, odds

    @cached_property
    def _scores(self) -> Floats:
        """(records, actions): the doubly robust estimate of what each action would have paid."""
        means, odds = self._cross_fitted
        return np.asarray(means + self._taken / odds.clip(_LEAST_PROPENSITY) * (self._rewards[:, None] - means))

    def _over_the_period(self, model: Any, last_inputs: Floats) -> Floats:
        rests = (np.tile([moment, *last_inputs], (len(self._tested), 1)) for moment in _MOMENTS)
        return np.asarray(np.mean([model.predict(np.hstack([self._tested, rest])) for rest in rests], axis=0))


def _boosted(inputs: Floats, targets: NDArray[Any], **settings: Any) -> Any:
    is_held = np.arange(len(inputs)) % 5 == 0
    learned, held = (lightgbm.Dataset(inputs[rows], targets[rows]) for rows in (~is_held, is_held))
    stopping = lightgbm.early_stopping(15, verbose=False)
    return lightgbm.train(_TREES | settings, learned, 500, valid_sets=[held], callbacks=[stopping])
