"""The catalogue, the old rule and the control group, with a model whose scores are known."""

import random
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from neuralcb.errors import Invalid
from neuralcb.policy.baselines import apply_settings, lot_of
from neuralcb.policy.decider import Policy, decide
from neuralcb.policy.requests import RequestList
from neuralcb.records.context_columns import ContextColumns
from neuralcb.records.contexts import read_context
from neuralcb.records.values import Offer
from neuralcb.settings import PolicySettings
from tests.policy.test_effects import MODEL
from tests.policy.test_plan import COSTS, HIGH, LOW, actions, planned

RULE = [{"when": {"x": {"from": 0}}, "action": "letter"}, {"action": "none"}]


def spelled_out(requests, **shared):
    return RequestList.model_validate({"requests": requests, **shared}).spelled_out()


def decided(requests, model=MODEL, name="offers", seed=0, **settings):
    policy = Policy(PolicySettings(**settings), model and 1, model, name=name)
    return decide(policy, spelled_out(requests), random.Random(seed))


def customers(count, request=HIGH):
    return [request | {"unit": number} for number in range(count)]


def control_of(answers):
    return {place for place, answer in enumerate(answers) if answer["reason"] == "control"}


def test_the_control_group_is_the_same_units_everywhere_and_grows_around_them():
    def control(share, requests=customers(2_000), **options):  # noqa: B008
        return control_of(decided(requests, baseline_action="none", control_share=share, **options))

    small = control(0.1)
    assert 160 < len(small) < 240
    assert small == control(0.1, seed=1) == control(0.1, model=None) < control(0.3)
    assert small == control(0.1, [{"context": {"Who": n}} for n in range(2_000)], columns={"unit": "who"})
    assert len(small & control(0.1, name="another")) < 40
    assert lot_of("offers", "17") == 0.6359792510705796


@pytest.mark.parametrize("baseline", ["none", "call"])
@pytest.mark.parametrize(
    "limits", [None, {"costs": COSTS}, {"caps": {"call": 2_000}}, {"costs": COSTS, "budget": 14_000}]
)
def test_probabilities_are_the_shares_that_actions_get_over_both_groups(baseline, limits):
    settings = {"baseline_action": baseline, "control_share": 0.25, "exploration": 0.2}
    requests = customers(4_000)
    answers = (
        planned(requests, settings=settings, at_a_time=4_000, **limits) if limits else decided(requests, **settings)
    )
    assert {answers[place]["action"] for place in control_of(answers)} == {baseline}
    for action in MODEL.actions:
        weights = [1 / answer["probability"] for answer in answers if answer["action"] == action]
        assert sum(weights) == pytest.approx(len(answers), rel=0.12)


def test_the_first_eligible_baseline_holds_and_a_request_without_one_is_in_no_group():
    requests = [
        HIGH | {"baseline_action": "call"},
        HIGH | {"baseline_action": "call", "actions": ["letter", "none"]},
        LOW,
        HIGH | {"actions": ["call", "none"]},
        HIGH | {"actions": ["call", "wait"]},
        HIGH | {"actions": ["call"]},
    ]
    answers = decided(requests, baseline_rule=RULE, baseline_action="wait", control_share=1)
    assert actions(answers) == ["call", "letter", "none", "none", "wait", "call"]
    assert control_of(answers) == set(range(5))
    assert {answer["probability"] for answer in answers} == {1}


def test_a_control_answer_describes_its_own_action_and_ranks_as_the_model_does():
    [answer] = decided([HIGH | {"top": 1, "versus": "none"}], baseline_rule=RULE, control_share=1)
    assert (answer["action"], answer["effect"]["estimate"]) == ("letter", pytest.approx(2))
    assert answer["ranking"][0]["action"] == "call"


VALUES = st.none() | st.booleans() | st.integers(-2, 2) | st.sampled_from(["1", "$2", "A", 10**16, ["A"], [], {"y": 1}])


@given(st.lists(st.dictionaries(st.sampled_from(["X", "z"]), VALUES), min_size=1, max_size=4))
def test_a_rule_decides_for_a_request_as_for_its_record(contexts):
    conditions = [{"x": ["A", "10000000000000000"]}, {"x": {"from": 2}}, {"x.y": 1}, {"z": True}, {"x": None}, {}]
    settings = PolicySettings(baseline_rule=[{"when": when, "action": n} for n, when in enumerate(conditions)])
    requests = spelled_out([{"context": context} for context in contexts])
    apply_settings(settings, requests)
    logged = ContextColumns.of([read_context(context) for context in contexts])
    expected = settings.baseline_rule.decide_among(logged, [None] * len(contexts))
    assert [request.baseline_action for request in requests] == expected.tolist()


def test_the_catalogue_withdraws_an_action_even_as_the_baseline():
    answers = decided(
        [HIGH, HIGH | {"actions": ["call"]}], actions=["none", "letter"], baseline_action="call", control_share=1
    )
    assert [(answer["action"], answer["reason"]) for answer in answers] == [
        ("letter", "lower_bound"),
        ("call", "control"),
    ]


def test_a_bare_id_gets_the_catalogues_features():
    requests = spelled_out([LOW | {"actions": ["a", "b"]}, LOW | {"actions": [{"id": "a", "features": {"pct": 1}}]}])
    apply_settings(PolicySettings(actions=[{"id": "a", "features": {"pct": 5}}]), requests)
    assert [request.actions for request in requests] == [[Offer("a", {"pct": 5}), Offer("b")], [Offer("a", {"pct": 1})]]


def test_a_budget_takes_the_catalogues_costs_unless_the_batch_has_its_own():
    settings = {"actions": ["none", {"id": "letter", "cost": 1}, {"id": "call", "cost": 5}]}
    assert actions(planned([LOW, HIGH], settings=settings, budget=6)) == ["letter", "call"]
    assert actions(planned([LOW, HIGH], settings=settings, budget=6, costs={"call": 3})) == ["call", "call"]


def test_the_control_group_counts_against_the_limits():
    settings = {"baseline_action": "call", "control_share": 0.5}
    answers = planned(customers(100), settings=settings, caps={"call": 70})
    assert Counter(actions(answers))["call"] == 70
    assert np.all([answers[place]["action"] == "call" for place in control_of(answers)])
    with pytest.raises(Invalid, match="control group keeps its baseline"):
        planned(customers(100), settings=settings, caps={"call": 10})


@pytest.mark.parametrize(
    "catalogue", [[], ["a", "a"], [None], "a", [{"id": "a", "cost": -1}], [{"id": "a", "features": {"x": 1, "X": 2}}]]
)
def test_a_mistaken_catalogue_is_refused(catalogue):
    with pytest.raises(ValidationError):
        PolicySettings(actions=catalogue)


def test_the_new_settings_are_stored_as_written_and_need_no_refit():
    given = {"actions": ["a", {"id": "b", "features": {"pct": 5}, "cost": 2}], "baseline_rule": RULE}
    settings = PolicySettings().patched(given)
    assert settings.model_dump(include=set(given)) == given
    assert settings.learns_like(PolicySettings())
    assert PolicySettings(actions=["a"], control_share=0.5).is_judged_like(PolicySettings())
