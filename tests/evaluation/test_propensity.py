import numpy as np
import pytest

from neuralcb.evaluation.propensity import Propensities
from neuralcb.evaluation.unseen import twin_panels
from neuralcb.learners.effects.learner import DefaultLearner
from neuralcb.learners.learner import Task
from neuralcb.panels import learned_odds
from neuralcb.records.log import MemoryLog, Records
from neuralcb.records.values import Offer


def checkerboard(count, seed):
    """The logger takes `a` with chance 0.9 where both inputs have one sign, and 0.1 elsewhere."""
    random = np.random.default_rng(seed)
    inputs = random.normal(size=(count, 2))
    chance = np.where(inputs[:, 0] * inputs[:, 1] > 0, 0.9, 0.1)
    actions = np.where(random.random(count) < chance, "a", "b").tolist()
    return Records.of(inputs.tolist(), actions, np.zeros(count)), chance


def fit(records):
    return DefaultLearner().fit(Task(MemoryLog(records), {"a": None, "b": None}, wants_twins=True)).model


def test_the_model_of_the_logger_learns_a_rule_that_is_not_linear():
    (records, _), (others, chance) = checkerboard(4_000, seed=1), checkerboard(1_000, seed=0)
    model = fit(records)
    for odds in model.logger_odds, learned_odds(model, MemoryLog(records), seed=0):
        guesses = odds(model.encoder.encode(others.contexts))[:, 0]
        assert np.abs(guesses - chance).mean() < 0.12  # a constant is off by 0.4


def test_no_record_is_ranked_by_a_model_that_learned_from_it():
    random = np.random.default_rng(0)
    inputs = random.normal(size=(400, 200))  # wide enough to learn every record by heart
    records = Records.of(inputs.tolist(), random.choice(["a", "b"], 400).tolist(), np.zeros(400))
    model, guesses = fit(records), []
    for panel in twin_panels(model, records, None, 0):
        odds = panel.logger_odds(model.encoder.encode(panel.records.contexts))
        guesses += Propensities(panel.records, "ab", odds).of(np.arange(len(odds)), panel.records.actions).tolist()
    assert np.mean(guesses) == pytest.approx(0.5, abs=0.03)


def test_chances_are_shared_among_the_eligible_actions():
    lists = [[Offer("a"), Offer("b")], [Offer("a"), Offer("b")], [Offer("a")], [Offer("a")]] * 200
    records = Records.of([{}] * 800, ["a", "b", "a", "a"] * 200, np.zeros(800), eligible=lists)
    logger = Propensities(records, "ab", np.full((800, 2), 0.5, np.float32))
    assert logger.of(np.array([0, 2, 2]), ["a", "a", "b"]) == pytest.approx([0.5, 1, 0], abs=1e-6)


def test_chances_follow_a_rollout():
    chance = np.linspace(0.05, 0.95, 12_000)
    actions = np.where(np.random.default_rng(0).random(12_000) < chance, "a", "b").tolist()
    records = Records.of([{}] * 12_000, actions, np.zeros(12_000), timestamps=3_600.0 * np.arange(12_000))
    logger = Propensities(records, "ab", np.full((12_000, 2), 0.5, np.float32))
    assert np.abs(logger.of(np.arange(12_000), ["a"] * 12_000) - chance).mean() < 0.03
