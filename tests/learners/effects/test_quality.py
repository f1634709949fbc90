"""Regret on small simulated logs, where 0 is the best policy and 1 chooses at random."""

from dataclasses import replace

import numpy as np

from neuralcb.learners.effects.learner import DefaultLearner
from neuralcb.learners.learner import Task
from neuralcb.records.log import MemoryLog, Records
from neuralcb.records.values import Offer

TESTED = 1_000  # the last contexts are not logged


def learn(points, actions, rewards, eligible=None):
    logged = np.arange(len(points) - TESTED)
    names = list(map(str, actions[logged]))
    records = Records.of(points[logged].tolist(), names, rewards[logged, actions[logged]], eligible=eligible)
    return DefaultLearner().fit(Task(MemoryLog(records), dict.fromkeys(map(str, range(rewards.shape[1]))))).model


def regret(model, points, means, greedy=False):
    scores = model.score(model.encoder.encode(points[-TESTED:].tolist()))
    chosen, means = (scores.expected if greedy else scores.lower).argmax(axis=1), means[-TESTED:]
    best = means.max(axis=1).mean()
    return (best - means[np.arange(TESTED), chosen].mean()) / (best - means.mean())


def test_products_of_features_are_learned_from_few_records():
    rng = np.random.default_rng(0)
    points = rng.standard_normal((700 + TESTED, 12))
    means = (points @ rng.standard_normal((12, 8))) * (points @ rng.standard_normal((12, 8))) / 12
    model = learn(points, rng.integers(8, size=len(points)), means + rng.normal(0, 0.1, means.shape))
    assert regret(model, points, means) < 0.08


def test_pessimism_rescues_a_log_without_exploration():
    """The rule eats what is safe and nothing else, so a greedy model believes that eating always pays."""
    points = np.random.default_rng(0).standard_normal((1_500 + TESTED, 4))
    safe = points[:, 0] > 0
    means = np.column_stack([np.zeros(len(points)), np.where(safe, 1.0, -3.0)])
    model = learn(points, safe.astype(int), means)
    assert regret(model, points, means, greedy=True) > 1
    scores = model.score(model.encoder.encode(points.tolist()))
    is_wrong = scores.lower.argmax(axis=1) != safe
    assert points[is_wrong, 0].min() > -0.5  # only just beyond the rule's edge
    assert not scores.supported[is_wrong & (points[:, 0] < -0.1), 1].any()


def test_a_logger_that_knows_more_than_the_context_is_followed():
    """It names the hidden answer, or now and then guesses the likeliest. So only the likeliest is seen to fail."""
    rng = np.random.default_rng(0)
    points = rng.standard_normal((2_500 + TESTED, 6))
    answers = (points + rng.gumbel(size=points.shape)).argmax(axis=1)
    odds = np.exp(points) / np.exp(points).sum(axis=1, keepdims=True)
    guesses = np.where(rng.random(len(points)) < 0.7, points.argmax(axis=1), rng.integers(6, size=len(points)))
    model = learn(points, np.where(rng.random(len(points)) < 0.85, answers, guesses), np.eye(6)[answers])
    without_overlap = replace(model.estimator, penalty=model.estimator.penalty._replace(overlap=0))
    assert regret(model, points, odds) < 0.7 * regret(replace(model, estimator=without_overlap), points, odds)


def test_noise_seldom_draws_choices_away_from_the_best_single_action():
    regrets = []
    for rng in map(np.random.default_rng, range(6)):
        points = rng.standard_normal((2_000 + TESTED, 10))
        means = np.array([0.2, 0.28, 0.22]) + 0.4 * (points[:, :1] > 0)  # the context matters, but not to the choice
        model = learn(points, rng.integers(3, size=len(points)), rng.random(means.shape) < means)
        regrets.append(regret(model, points, means))
    assert np.mean(regrets) < 0.2


def test_an_action_is_not_blamed_for_records_in_which_it_was_not_eligible():
    rng = np.random.default_rng(0)
    points = rng.standard_normal((2_000 + TESTED, 1))
    actions = rng.choice(4, len(points), p=[0.9, 0.04, 0.03, 0.03])
    rewards = rng.random((len(points), 4)) < [0.93, 0.93, 0.05, 0.05]
    offers = [Offer(str(action)) for action in range(4)]
    is_open = (actions == 1) | (rng.random(len(points)) < 0.05)
    eligible = [offers if is_listed else [offers[0], *offers[2:]] for is_listed in is_open[:-TESTED]]

    def penalty(model):
        scores = model.score(model.encoder.encode([[0.0]]))
        return (scores.expected - scores.lower)[0, 1]

    assert penalty(learn(points, actions, rewards, eligible)) < 0.6 * penalty(learn(points, actions, rewards))


def test_many_actions_share_the_classes_of_the_logger_model():
    rng, action_count = np.random.default_rng(0), 600
    points = rng.standard_normal((1_500 + TESTED, 2))
    actions = np.where(rng.random(len(points)) < 0.1, 7, rng.integers(action_count, size=len(points)))
    means = np.tile(np.arange(action_count) == 7, (len(points), 1)).astype(float)
    model = learn(points, actions, means + rng.normal(0, 0.5, means.shape))
    assert len(model.estimator.body.logger.network.heads) < action_count
    assert regret(model, points, means) < 0.05


def test_networks_that_add_nothing_are_left_out_of_the_model():
    """The logger draws at random, and product units explain the rewards whole."""
    dropped = 0
    for rng in map(np.random.default_rng, range(4)):
        points = rng.standard_normal((700 + TESTED, 12))
        means = (points @ rng.standard_normal((12, 8))) ** 2 / 12
        model = learn(points, rng.integers(8, size=len(points)), means + rng.normal(0, 0.1, means.shape))
        body = model.estimator.body
        assert all(network.heads.any() or not network.heads.size for network in (body.reward, body.logger.network))
        assert body.link.any() == bool(body.reward.heads.size)
        assert regret(model, points, means) < 0.05
        dropped += body.reward.heads.size == body.logger.network.heads.size == 0
    assert dropped
