"""Each baseline against its textbook form, on whole vectors x_a."""

import math

import numpy as np
import pytest
import torch

from benchmarks.baselines.kernels import RadialKernel, TangentKernel
from benchmarks.baselines.learner import BaselineLearner, BaselineScorer
from benchmarks.baselines.linear import Linear
from neuralcb.learners.learner import Task
from neuralcb.learners.packing import pack, unpack
from neuralcb.learners.paper.learner import PaperLearner
from neuralcb.learners.paper.network import starting_layers
from neuralcb.records.log import MemoryLog, Records
from neuralcb.records.values import Offer

ACTIONS = ["a", "b", "c"]
BETA, REGULARISATION, SEED = 0.7, 0.3, 4
RNG = np.random.default_rng(0)
CONTEXTS, REQUESTS = RNG.normal(size=(50, 2)).tolist(), RNG.normal(size=(6, 2)).tolist()
LOGGED, REWARDS = RNG.integers(3, size=50), RNG.normal(20, 3, size=50)
TARGETS = (REWARDS - REWARDS.mean()) / REWARDS.std()


def fitted(learner, beta=BETA):
    records = Records.of(CONTEXTS, [ACTIONS[action] for action in LOGGED], REWARDS)
    return learner.fit(Task(MemoryLog(records), dict.fromkeys(ACTIONS), beta, SEED)).model


def whole_vectors(model):
    """Those of the log, and those of every action in each request."""

    def vector(context, action):
        block = np.r_[1, model.encoder.encode([context]).inputs[0].astype(float)]
        return np.kron(np.eye(3)[action], block / np.linalg.norm(block))

    logged = [vector(context, action) for context, action in zip(CONTEXTS, LOGGED, strict=True)]
    return np.array(logged), np.array([vector(context, action) for context in REQUESTS for action in range(3)])


def ridge(logged, asked):
    covariance = logged.T @ logged + REGULARISATION * np.eye(logged.shape[1])
    means = asked @ np.linalg.solve(covariance, logged.T @ TARGETS)
    return means, np.sqrt(np.diag(asked @ np.linalg.solve(covariance, asked.T))), logged @ logged.T


def assert_scores(model, means, widths, kernel):
    scores = model.score(model.encoder.encode(REQUESTS))
    np.testing.assert_allclose(scores.expected.ravel(), REWARDS.mean() + REWARDS.std() * means)
    np.testing.assert_allclose((scores.expected - scores.lower).ravel(), BETA * REWARDS.std() * widths)
    log_determinant = np.linalg.slogdet(np.eye(50) + kernel / REGULARISATION).logabsdet
    assert model.effective_dimension == pytest.approx(log_determinant / math.log(1 + 50 * 3 / REGULARISATION))


def test_linlcb_is_ridge_regression():
    model = fitted(BaselineLearner(Linear(REGULARISATION)))
    assert_scores(model, *ridge(*whole_vectors(model)))


def test_kernlcb_is_kernel_ridge_regression():
    def radial(left, right):
        return np.exp(-((left[:, None] - right) ** 2).sum(axis=2) / (2 * 0.8**2))

    model = fitted(BaselineLearner(RadialKernel(REGULARISATION, bandwidth=0.8)))
    logged, asked = whole_vectors(model)
    solved = np.linalg.solve(radial(logged, logged) + REGULARISATION * np.eye(50), radial(logged, asked)).T
    variances = 1 - (solved * radial(asked, logged)).sum(axis=1)
    assert_scores(model, solved @ TARGETS, np.sqrt(variances / REGULARISATION), radial(logged, logged))


def test_neurallinlcb_is_ridge_regression_on_the_starting_gradients():
    layers = [
        torch.tensor(layer, requires_grad=True) for layer in starting_layers(9, 8, 2, np.random.default_rng(SEED))
    ]

    def features(x):
        output = math.sqrt(8) * torch.relu(torch.tensor(x) @ layers[0]) @ layers[1]
        return torch.cat([part.ravel() for part in torch.autograd.grad(output, layers)]).numpy() / math.sqrt(8)

    model = fitted(BaselineLearner(TangentKernel(REGULARISATION, width=8)))
    assert_scores(model, *ridge(*(np.array([features(x) for x in vectors]) for vectors in whole_vectors(model))))


@pytest.mark.parametrize("learner", [BaselineLearner(TangentKernel()), PaperLearner()])
def test_a_greedy_baseline_ranks_by_the_means_of_its_pessimistic_twin(learner):
    greedy, twin = fitted(learner, beta=0), fitted(learner)
    encoded = twin.encoder.encode(REQUESTS)
    np.testing.assert_array_equal(greedy.score(encoded).lower, twin.score(encoded).expected)


@pytest.mark.parametrize("regression", [Linear(), RadialKernel(), TangentKernel()])
def test_a_stored_baseline_scores_alike_and_puts_an_unlogged_action_last(regression):
    model = fitted(BaselineLearner(regression), beta=0)
    restored = BaselineScorer.from_parts(*unpack(pack(*model.to_parts())))
    encoded, offers = model.encoder.encode(REQUESTS), [Offer("new"), *map(Offer, ACTIONS)]
    lower = restored.score(encoded, offers).lower
    np.testing.assert_allclose(lower, model.score(encoded, offers).lower)
    assert not lower.argmin(axis=1).any()
