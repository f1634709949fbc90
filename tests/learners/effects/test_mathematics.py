"""The closed forms and the numpy networks, against plain versions."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.linalg import block_diag

from neuralcb.learners.effects.examples import Examples
from neuralcb.learners.effects.learner import DefaultLearner
from neuralcb.learners.effects.posterior import Posterior
from neuralcb.learners.effects.priors import Sites
from neuralcb.learners.effects.quadratics import fit_forms
from neuralcb.learners.effects.reward_network import RewardObjective
from neuralcb.learners.effects.sampling import sample
from neuralcb.learners.learner import CannotLearn, Task
from neuralcb.learners.networks.descent import MEMBERS, TEAMS, Ensemble, Objective, Schedule, train
from neuralcb.records.log import MemoryLog, Records


def random_examples(count=40, columns=5, actions=3, action_columns=0):
    rng = np.random.default_rng(0)
    return Examples(
        inputs=rng.standard_normal((count, columns), np.float32),
        actions=rng.integers(actions, size=count),
        action_inputs=rng.standard_normal((count, action_columns), np.float32),
        rewards=rng.standard_normal(count, np.float32),
        counts=np.ones(count),
        weights=np.ones(count),
        folds=np.arange(count) % MEMBERS,
        units=np.zeros(count, np.uint64),
        times=np.full(count, np.nan),
        propensities=np.full(count, np.nan),
        eligible=np.ones((count, 0), bool),
    )


def scrambled(module):
    generator = torch.Generator().manual_seed(1)
    for parameter in module.parameters():
        parameter.data = 0.2 * torch.randn(parameter.shape, generator=generator)
    return module.eval()


@pytest.mark.parametrize("members", TEAMS[:2])
def test_a_numpy_network_is_the_mean_of_its_torch_members(members):
    inputs, ensemble = random_examples().inputs, scrambled(Ensemble(5, (8, 4), 3, torch.Generator()))
    outputs = ensemble.forward(torch.from_numpy(inputs).expand(MEMBERS, -1, -1))[members].mean(0).detach()
    np.testing.assert_allclose(ensemble.averaged(members).outputs(inputs), outputs, atol=1e-5)


@pytest.mark.parametrize("action_columns", [0, 2])
def test_the_numpy_reward_network_has_the_errors_that_torch_trained_on(action_columns):
    examples = random_examples(action_columns=action_columns)
    objective = scrambled(RewardObjective(examples, 3, torch.Generator()))
    losses = objective.losses(torch.arange(examples.size).repeat(MEMBERS, 1)).detach()
    network, describer = objective.network([2]), objective.action_network([2])
    heads = np.column_stack([network.heads, network.head_biases])[examples.actions]
    heads += describer.outputs(examples.action_inputs) if describer else 0
    outputs = np.vecdot(network.hidden(examples.inputs), heads[:, :-1]) + heads[:, -1]
    np.testing.assert_allclose((outputs - examples.rewards) ** 2, losses[2], atol=1e-4)


def test_the_posterior_is_that_of_one_regression_with_the_whole_of_lambda():
    rng, actions, features, columns = np.random.default_rng(0), 3, 4, 7
    rows = rng.standard_normal((actions, 30, columns + 1))  # φ, three more shared columns, and the target
    own = Sites(rng.uniform(1, 9, (actions, features)), rng.standard_normal((actions, features)))
    shared = Sites(rng.uniform(1, 9, columns), rng.standard_normal(columns))
    posterior = Posterior.of(rows.mT @ rows, own, shared)

    gradients, targets = np.hstack([block_diag(*rows[:, :, :features]), np.vstack(rows)[:, :-1]]), rows[:, :, -1]
    precision = np.diag(np.append(own.precisions, shared.precisions)) + gradients.T @ gradients
    weights = np.linalg.solve(precision, np.append(own.pulls, shared.pulls) + gradients.T @ targets.ravel())
    variances = np.append(posterior.own_variances, posterior.shared_covariance.diagonal())
    errors = (gradients @ weights).reshape(targets.shape) - targets
    np.testing.assert_allclose(np.append(posterior.own, posterior.shared), weights)
    np.testing.assert_allclose(variances, np.linalg.inv(precision).diagonal())
    np.testing.assert_allclose(posterior.squared_errors(rows.mT @ rows), (errors**2).sum(axis=1))


def test_without_a_context_the_width_is_the_standard_error_of_a_mean():
    rng, counts = np.random.default_rng(0), np.array([400, 6_400])
    records = Records.of([{}] * counts.sum(), np.repeat(["a", "b"], counts).tolist(), rng.normal(5, 2, counts.sum()))
    model = DefaultLearner().fit(Task(MemoryLog(records), {"a": None, "b": None})).model
    only_width = model.estimator.penalty._replace(width=1, overlap=0, misfit=0)
    scores = replace(model, estimator=replace(model.estimator, penalty=only_width)).score(model.encoder.encode([{}]))
    np.testing.assert_allclose((scores.expected - scores.lower)[0], 2 / np.sqrt(counts), rtol=0.15)
    assert model.effective_dimension == pytest.approx(np.log1p(counts).sum() / np.log1p(2 * counts.sum()), rel=1e-3)


def test_product_units_recover_a_form_of_low_rank_from_fewer_examples_than_weights():
    examples = random_examples(count=60, columns=12, actions=1)  # a form of 12 inputs has 91 weights
    direction = np.append(0.5, np.random.default_rng(1).standard_normal(12) / 3)
    examples = examples._replace(rewards=np.float32((direction[0] + examples.inputs @ direction[1:]) ** 2))
    form, truth = fit_forms(examples, 1, lambda share: None)[0], np.outer(direction, direction)
    assert np.linalg.norm(form - truth) < 0.1 * np.linalg.norm(truth)


def test_each_member_trains_on_every_fold_but_its_own():
    class Spy(Objective):
        def __init__(self):
            super().__init__()
            self.weights, self.seen = torch.nn.Parameter(torch.ones(MEMBERS, 1)), torch.zeros(MEMBERS, 103)

        def losses(self, rows):
            if self.training:
                self.seen.scatter_(1, rows, 1.0)
            return self.weights.square().expand(rows.shape)

    spy, examples = Spy(), random_examples(count=103)
    train(spy, examples.folds, examples.weights, Schedule(20, 0.01), torch.Generator(), lambda share: None)
    np.testing.assert_array_equal(spy.seen, examples.folds != np.arange(MEMBERS)[:, None])


def test_divergence_is_reported():
    examples = random_examples()
    objective = RewardObjective(examples, 3, torch.Generator())
    with pytest.raises(CannotLearn, match="diverged"):
        train(objective, examples.folds, examples.weights, Schedule(50, 1e20), torch.Generator(), lambda share: None)


def test_the_weighted_sample_stands_for_the_whole_log():
    examples = random_examples(count=50_000, actions=200)
    examples = examples._replace(actions=np.int64(examples.actions == 0), rewards=np.exp(examples.rewards))
    batches = [examples.take(slice(start, start + 1_000)) for start in range(0, examples.size, 1_000)]
    kept = sample(batches, 4_000, 2, np.random.default_rng(1))
    assert kept.size == 4_000
    assert kept.actions.sum() > 0.9 * examples.actions.sum()
    assert np.average(kept.actions, weights=kept.weights) == pytest.approx(examples.actions.mean(), rel=0.1)
    assert np.average(kept.rewards, weights=kept.weights) == pytest.approx(examples.rewards.mean(), rel=0.05)
