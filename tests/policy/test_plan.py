"""A list under limits, with a model whose scores are known."""

import random
from collections import Counter

import numpy as np
import pytest

from neuralcb.errors import Invalid
from neuralcb.policy.decider import Policy, decide
from neuralcb.policy.exploration import explore_within
from neuralcb.policy.plan import Plan
from neuralcb.policy.requests import RequestList
from neuralcb.settings import PolicySettings
from tests.policy.test_effects import MODEL

INF = np.inf
COSTS = {"letter": 1, "call": 5}
LOW, HIGH = {"context": {"x": -1}}, {"context": {"x": 1}}  # a letter gains 1 and a call 3, and twice that if high


def planned(requests, model=MODEL, settings=None, settled=None, at_a_time=2, **shared):
    batch = RequestList.model_validate({"requests": requests, **shared})
    plan = Plan(Policy(PolicySettings(**settings or {}), model and 1, model), batch, random.Random(0))
    for start in range(0, len(requests), at_a_time):
        plan.add(batch.spelled_out()[start : start + at_a_time])
    return [answer for part in plan.answers(settled) for answer in part]


def actions(answers):
    return [answer["action"] for answer in answers]


def test_limits_hold_across_parts_and_each_answer_describes_its_own_action():
    answers = planned([LOW, LOW, LOW, HIGH], costs=COSTS, budget=8, versus="none")
    assert actions(answers) == ["letter", "letter", "letter", "call"]
    assert [answer["reason"] for answer in answers] == ["budget"] * 3 + ["lower_bound"]
    assert [answer["effect"]["estimate"] for answer in answers] == pytest.approx([1, 1, 1, 6])
    assert [answer["expected_reward"] for answer in answers] == pytest.approx([2, 2, 2, 8])


def test_limits_that_do_not_bind_give_the_usual_answers():
    requests = [
        LOW | {"top": 2},
        HIGH | {"actions": ["letter", "new"], "versus": "call"},
        LOW | {"baseline_action": "x"},
    ]
    usual = decide(Policy(PolicySettings(), 1, MODEL), RequestList(requests=requests).spelled_out(), random.Random(0))
    assert planned(requests, costs=COSTS | {"new": 1}, budget=100, caps={"call": 3}) == usual


def test_a_request_keeps_to_its_own_actions_and_not_to_versus():
    requests = [HIGH, LOW | {"actions": ["call"]}, HIGH | {"actions": ["call", "none"], "versus": "letter"}]
    assert actions(planned(requests, caps={"call": 1})) == ["letter", "call", "none"]


def test_actions_given_earlier_count():
    assert actions(planned([HIGH, LOW, HIGH], caps={"call": 2}, settled={1: "call"})) == ["call", "call", "letter"]


def test_without_a_model_as_many_as_can_keep_the_baseline():
    without = {"model": None, "settings": {"baseline_action": "call"}}
    answers = planned([LOW] * 3, **without, actions=["call", "none"], caps={"call": 2})
    assert [(each["action"], each["reason"]) for each in answers] == [("call", "baseline")] * 2 + [("none", "budget")]
    assert actions(planned([LOW], **without, costs=COSTS, budget=5)) == ["call"]
    with pytest.raises(Invalid, match="can only take 'call'"):
        planned([LOW] * 3, **without, caps={"call": 2})


@pytest.mark.parametrize("field", ["costs", "caps"])
def test_a_misspelt_action_is_refused(field):
    with pytest.raises(Invalid, match=f"{field}: there is no action 'cal'. Did you mean 'call'"):
        planned([LOW], **{field: {"cal": 1}})


def test_exploration_reaches_an_action_that_nobody_was_allocated():
    answers = planned([HIGH] * 200, settings={"exploration": 0.2}, at_a_time=64, costs=COSTS, budget=200)
    taken = Counter(actions(answers))
    assert (len(taken), taken["letter"] + 5 * taken["call"] <= 200) == (3, True)
    assert {each["reason"] for each in answers if each["action"] != "letter"} == {"exploration"}


@pytest.mark.parametrize(
    ("allocated", "budget", "caps"),
    [
        ([0] * 9 + [1] * 20 + [2], 2.5, [INF] * 3),
        ([0] * 20 + [2] * 10, INF, [INF, 3, 10]),
        ([0, 1, 2, 2, 0], INF, [2, 1, 2]),
        ([0, 2, 1], 100, [INF] * 3),
        ([0, 0, 0, 0], 0, [INF] * 3),
    ],
    ids=["budget", "caps", "no room", "cannot bind", "nothing to spend"],
)
def test_exploration_stays_within_the_limits_and_its_probabilities_are_true(allocated, budget, caps):
    allocated, costs, caps, runs = np.array(allocated), np.array([0, 0.1, 0.5]), np.array(caps), 2000
    allowed, rows, draw = np.ones((len(allocated), 3), bool), np.arange(len(allocated)), random.Random(0)
    allowed[:2, 1] = allocated[:2] == 1
    seen, stated = np.zeros(allowed.shape), np.zeros(allowed.shape)
    for _ in range(runs):
        chosen, chances = explore_within(allocated, allowed, (costs, budget, caps), 0.3, draw)
        taken = np.bincount(chosen, minlength=3)
        assert round(taken @ costs, 9) <= budget
        assert (taken <= caps).all()
        assert ((stated[rows, chosen] == 0) | (stated[rows, chosen] == chances)).all()
        seen[rows, chosen] += 1 / runs
        stated[rows, chosen] = chances
    assert not seen[~allowed].any()
    assert stated.sum(axis=1) == pytest.approx(1)
    assert (abs(seen - stated) <= 4.5 * np.sqrt(stated * (1 - stated) / runs) + 1e-9).all()
    assert stated[rows, allocated].min() >= 0.7 - 1e-9
