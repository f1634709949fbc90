import random
from dataclasses import replace

import numpy as np
import pytest

from neuralcb.errors import Invalid
from neuralcb.policy.decider import Policy, decide
from neuralcb.policy.requests import RequestList
from neuralcb.settings import PolicySettings
from tests.evaluation.handmade import RuleModel, encoder_for

REWARDS = {"none": 1.0, "letter": 2.0, "call": 4.0}
ERRORS = {"none": 0.3, "letter": 0.4, "call": 0.0}


class WithErrors(RuleModel):
    """Each action's reward has an independent error."""

    def effect_errors(self, encoded, offers, versus):
        errors = np.array([ERRORS.get(id, 1) for id in ([offer.id for offer in offers] if offers else self.actions)])
        return np.tile(np.hypot(errors, errors[versus]), (len(encoded.inputs), 1))


MODEL = WithErrors(
    encoder_for([{"x": -1}, {"x": 1}]),
    list(REWARDS),
    lambda inputs, offer: REWARDS.get(offer.id, 0.0) * np.where(inputs[:, 0] > 0, 2, 1),
)


def decided(*requests, model=MODEL, settings=None, **shared):
    batch = RequestList.model_validate({"requests": [{"context": {"x": -1}} | each for each in requests], **shared})
    return decide(Policy(PolicySettings(**settings or {}), 1, model), batch.spelled_out(), random.Random(0))


def interval(estimate, error):
    return pytest.approx({"estimate": estimate, "low": estimate - 1.96 * error, "high": estimate + 1.96 * error})


def test_the_decision_and_each_ranked_action_have_an_effect():
    (answer,) = decided({"versus": "none", "top": 3})
    assert answer["effect"] == interval(3, 0.3)
    assert [each["effect"] for each in answer["ranking"]] == [interval(3, 0.3), interval(1, 0.5), interval(0, 0)]


def test_a_request_s_own_versus_wins_over_that_of_its_batch():
    answers = decided({}, {"context": {"x": 1}}, {"versus": "letter"}, versus="none")
    assert [answer["effect"] for answer in answers] == [interval(3, 0.3), interval(6, 0.3), interval(2, 0.4)]


def test_versus_changes_nothing_else_and_is_never_served_unless_it_is_eligible():
    options = {"actions": ["none", "letter"], "top": 3, "settings": {"exploration": 0.5}}
    plain, answers = decided(*[{}] * 50, **options), decided(*[{}] * 50, versus="call", **options)
    assert {answer["action"] for answer in answers} == {"none", "letter"}
    for answer in answers:
        for each in (answer, *answer["ranking"]):
            assert each.pop("effect") == interval(REWARDS[each["action"]] - 4, ERRORS[each["action"]])
    assert answers == plain


def test_an_action_that_was_never_logged_needs_features_to_be_measured_against():
    with pytest.raises(Invalid) as refused:
        decided({}, {"versus": "visit"})
    assert (refused.value.code, refused.value.members) == ("unknown_versus", {"action": "visit", "index": 1})
    (answer,) = decided({"versus": "visit", "actions": ["call", {"id": "visit", "features": {"cost": 9}}]})
    assert answer["effect"] == interval(4, 1)


def test_without_a_model_the_effect_is_null():
    assert decided({"versus": "none", "baseline_action": "letter"}, model=None)[0]["effect"] is None


def test_an_effect_between_the_largest_rewards_is_finite():
    model = replace(MODEL, rule=lambda inputs, offer: 1.7e308 if offer.id == "call" else -1.7e308)
    assert np.isfinite(list(decided({"versus": "none"}, model=model)[0]["effect"].values())).all()
