"""Algorithm 1 against a literal version: the doubled input, every block of x_a, autograd, and a dense Λ."""

import math

import numpy as np
import pytest
import torch

from neuralcb.learners.learner import Task
from neuralcb.learners.paper.algorithm import Algorithm1, PaperSettings
from neuralcb.learners.paper.learner import PaperLearner
from neuralcb.learners.paper.network import at_places, evaluate, starting_layers, weight_numbers
from neuralcb.learners.paper.vectors import VectorLayout
from neuralcb.records.log import MemoryLog, Records

ACTIONS = ["a", "b", "c"]


class Literal:
    def __init__(self, settings, start):
        self.settings, self.steps = settings, 0
        first = torch.tensor(start[0].T[: settings.width // 2]) * math.sqrt(2)
        self.start = [torch.block_diag(first, first), *(torch.tensor(layer.T) for layer in start[1:])]
        self.weights = [layer.clone().requires_grad_() for layer in self.start]
        size = sum(layer.numel() for layer in self.start)
        self.covariance = settings.regularisation * torch.eye(size, dtype=torch.float64)

    def f(self, x):
        signal = torch.tensor(np.concatenate([x, x])) / math.sqrt(2)
        for layer in self.weights[:-1]:
            signal = torch.relu(layer @ signal)
        return math.sqrt(self.settings.width) * (self.weights[-1] @ signal)[0]

    def gradient(self, x):
        return torch.cat([part.ravel() for part in torch.autograd.grad(self.f(x), self.weights)])

    def width(self, x, is_whole):
        covariance, gradient = self.covariance if is_whole else self.covariance.diag().diag(), self.gradient(x)
        return math.sqrt(gradient @ torch.linalg.solve(covariance, gradient) / self.settings.width)

    def take_in(self, x, reward):
        m, gradient = self.settings.width, self.gradient(x)
        self.covariance += torch.outer(gradient, gradient) / m
        distance = sum(((layer - start) ** 2).sum() for layer, start in zip(self.weights, self.start, strict=True))
        loss = (self.f(x) - reward) ** 2 / 2 + m * self.settings.regularisation / 2 * distance
        slopes = torch.autograd.grad(loss, self.weights)
        with torch.no_grad():
            for layer, slope in zip(self.weights, slopes, strict=True):
                layer -= self.settings.step_size(self.steps) * slope
        self.steps += 1

    def folded(self, layers):
        """Matrices shaped like the paper's, in the shape that the service keeps."""
        left, right = layers[0].detach().chunk(2, dim=1)
        return [((left + right) / math.sqrt(2)).numpy().T, *(layer.detach().numpy().T for layer in layers[1:])]

    def folded_gradient(self, x):
        return np.concatenate([part.ravel() for part in self.folded(torch.autograd.grad(self.f(x), self.weights))])


def vector(context, action, features=()):
    block = np.concatenate([[1.0], context])
    blocks = np.zeros((len(ACTIONS), len(block)))
    blocks[action] = block
    x = np.concatenate([block, features, blocks.ravel()]) if len(features) else blocks.ravel()
    return x / np.linalg.norm(x)


def small(depth, whole_up_to_weights=1_000):
    return PaperSettings(8, depth, 0.02, 0.2, steady_records=10, beta=0.7, whole_up_to_weights=whole_up_to_weights)


@pytest.fixture
def log():
    rng = np.random.default_rng(0)
    return rng.normal(size=(40, 2)), rng.integers(3, size=40), rng.normal(size=40)


@pytest.mark.parametrize("depth", [2, 3, 4])
def test_the_network_starts_at_zero_with_gradients_that_do_not(depth):
    rng = np.random.default_rng(0)
    outputs, gradients = evaluate(starting_layers(5, 32, depth, rng), rng.normal(size=(20, 5)))
    assert np.abs(outputs).max() < 1e-12
    assert np.linalg.norm(gradients.flat(), axis=1).min() > 0.1


def test_the_starting_weights_have_the_papers_variances():
    first, hidden, last = starting_layers(50, 2_000, 3, np.random.default_rng(0))
    assert (first[:, :1_000] * math.sqrt(2)).var() == pytest.approx(4 / 2_000, rel=0.05)
    assert hidden[:1_000, :1_000].var() == pytest.approx(4 / 2_000, rel=0.05)
    assert not hidden[:1_000, 1_000:].any()
    assert last.var() == pytest.approx(2 / 2_000, rel=0.15)


@pytest.mark.parametrize("depth", [2, 3])
def test_steps_gradients_and_covariance_match_the_literal_algorithm(depth, log):
    contexts, actions, rewards = log
    layout = VectorLayout(3, 2, 0)
    algorithm = Algorithm1.begin(small(depth), layout, seed=0)
    literal = Literal(algorithm.settings, algorithm.start)
    entries = layout.entries(contexts, np.zeros(0))
    for rows in (slice(1), slice(1, 25), slice(25, 40)):
        algorithm.take_in(entries[rows], actions[rows], rewards[rows])
    seen = []
    for context, action, reward in zip(*log, strict=True):
        seen.append(literal.folded_gradient(vector(context, action)))
        literal.take_in(vector(context, action), reward)

    for ours, theirs in zip(algorithm.layers, literal.folded(literal.weights), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-10)
    gram = np.transpose(seen) @ np.array(seen) / 8
    np.testing.assert_allclose(algorithm.gram.whole, gram, atol=1e-10)
    diagonal = np.concatenate([layer.ravel() for layer in algorithm.gram.diagonal])
    np.testing.assert_allclose(diagonal, gram.diagonal(), atol=1e-10)

    places, gradient = layout.places(1), np.zeros(len(gram))
    _, gradients = evaluate(at_places(algorithm.layers, places), entries[:1])
    gradient[weight_numbers(algorithm.layers, places)] = gradients.flat()[0] * math.sqrt(8)
    np.testing.assert_allclose(gradient, literal.folded_gradient(vector(contexts[0], 1)), atol=1e-10)


@pytest.mark.parametrize("has_features", [False, True])
@pytest.mark.parametrize("is_whole", [False, True])
@pytest.mark.parametrize("depth", [2, 3])
def test_served_scores_match_the_literal_algorithm(depth, is_whole, has_features, log):
    numbers, actions, rewards = log
    contexts, rewards = numbers.tolist(), 100 + 7 * rewards
    described = {name: {"size": size} if has_features else None for size, name in enumerate(ACTIONS)}
    settings = small(depth, 1_000 if is_whole else 0)
    records = Records.of(contexts, [ACTIONS[action] for action in actions], rewards)
    model = PaperLearner(settings).fit(Task(MemoryLog(records), described, beta=2, seed=5)).model

    encoded = model.encoder.encode(contexts)
    features = model.feature_encoder.encode([features or {} for features in described.values()]).inputs
    literal = Literal(settings, Algorithm1.begin(settings, VectorLayout(3, 2, int(has_features)), seed=5).start)
    for inputs, action, reward in zip(encoded.inputs, actions, rewards, strict=True):
        literal.take_in(vector(inputs, action, features[action]), (reward - rewards.mean()) / rewards.std())

    scores = model.score(encoded)
    for row, action in np.ndindex(4, 3):
        x = vector(encoded.inputs[row], action, features[action])
        expected = rewards.mean() + rewards.std() * literal.f(x).item()
        assert scores.expected[row, action] == pytest.approx(expected, abs=1e-8)
        penalty = 2 * 0.7 * rewards.std() * literal.width(x, is_whole)
        assert expected - scores.lower[row, action] == pytest.approx(penalty, rel=1e-5)
    dimension = torch.logdet(literal.covariance / 0.02).item() / math.log(1 + 40 * 3 / 0.02)
    if is_whole:
        assert model.effective_dimension == pytest.approx(dimension)
    else:
        assert dimension < model.effective_dimension < 40


@pytest.mark.parametrize("limit", [1_000, 150], ids=["stays whole", "outgrows a whole matrix"])
def test_growing_equals_having_had_the_new_actions_and_inputs_all_along(limit, log):
    contexts, actions, rewards = log
    before, after = VectorLayout(3, 2, 1), VectorLayout(4, 3, 2)
    grown = Algorithm1.begin(small(2, limit), before, seed=0)
    grown.take_in(before.entries(contexts, actions[:, None]), actions, rewards)
    assert grown.gram.whole is not None
    grown = grown.grown(after, seed=0)

    all_along = Algorithm1.begin(small(2, limit), after, seed=0)
    all_along.start = grown.start
    zeros = np.zeros((40, 1))
    all_along.take_in(after.entries(np.c_[contexts, zeros], np.c_[actions, zeros]), actions, rewards)
    for ours, theirs in zip(
        grown.layers + grown.gram.diagonal, all_along.layers + all_along.gram.diagonal, strict=True
    ):
        np.testing.assert_allclose(ours, theirs, atol=1e-10)
    if limit == 150:
        assert grown.gram.whole is None
    else:
        np.testing.assert_allclose(grown.gram.whole, all_along.gram.whole, atol=1e-10)
