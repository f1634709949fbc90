"""What serving relies on."""

import subprocess
import sys

import numpy as np
import pytest

from neuralcb.learners.effects.learner import DefaultLearner
from neuralcb.learners.effects.scorer import EffectScorer
from neuralcb.learners.learner import Task
from neuralcb.learners.packing import pack, unpack
from neuralcb.records.folds import FOLDS
from neuralcb.records.log import MemoryLog, Records
from neuralcb.records.values import Offer

CONTEXTS = [{"x": 0.5, "y": -1.0}, {"x": -0.2}, {}]
OFFERS = [Offer("2"), Offer("new", {"price": 1.5}), Offer("0", {"price": 3}), Offer("blank")]


def fit(seed=0):
    rng = np.random.default_rng(0)
    points, prices = rng.standard_normal((300, 2)), rng.integers(4, size=300).tolist()
    contexts, features = [{"x": x, "y": y} for x, y in points.tolist()], [{"price": price} for price in prices]
    rewards = points.prod(axis=1) * prices + rng.normal(0, 0.1, 300)
    records = Records.of(contexts, list(map(str, prices)), rewards, action_features=features)
    actions = dict(zip(records.actions, features, strict=True))
    return DefaultLearner().fit(Task(MemoryLog(records), actions, seed=seed, wants_twins=True))


@pytest.fixture(scope="module")
def model():
    return fit().model


def figures(model, contexts, offers=None):
    scores = model.score(model.encoder.encode(contexts), offers)
    return np.stack([scores.expected, scores.lower, scores.supported])


@pytest.mark.parametrize("offers", [None, OFFERS])
def test_a_stored_model_scores_exactly_as_before(model, offers):
    stored = EffectScorer.from_parts(*unpack(pack(*model.to_parts())))
    assert len(stored.twins) == FOLDS
    for after, before in zip([stored, *stored.twins], [model, *model.twins], strict=True):
        np.testing.assert_array_equal(figures(after, CONTEXTS, offers), figures(before, CONTEXTS, offers))


def test_the_same_seed_gives_the_same_model(model):
    assert pack(*fit().model.to_parts()) == pack(*model.to_parts()) != pack(*fit(seed=-1).model.to_parts())


def test_a_score_does_not_depend_on_the_other_contexts_or_offers(model):
    together = figures(model, CONTEXTS * 3_000)
    alone = figures(model, CONTEXTS[2:], [Offer(model.actions[1])])
    np.testing.assert_allclose(together[:, -1, 1], alone[:, 0, 0], atol=1e-4)


def test_the_error_of_an_effect_is_the_same_in_both_directions_and_larger_for_a_guess(model):
    encoded = model.encoder.encode(CONTEXTS)
    errors = np.array([model.effect_errors(encoded, OFFERS, versus) for versus in range(4)])
    np.testing.assert_allclose(errors, errors.transpose(2, 1, 0), rtol=1e-3)
    as_logged = model.effect_errors(encoded, [Offer("2"), Offer("0")], 0)[0, 1]
    assert errors[0, 0, 2:].min() > 3 * as_logged > 0


def test_no_contexts_give_no_scores(model):
    assert figures(model, [], OFFERS).shape == (3, 0, 4)
    assert model.effect_errors(model.encoder.encode([]), OFFERS, 0).shape == (0, 4)


def test_scoring_does_not_import_torch():
    scorers = "neuralcb.learners.effects.scorer, neuralcb.learners.format_1.scorer"
    code = f"import sys, {scorers}; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
