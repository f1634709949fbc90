import random
import tracemalloc

import numpy as np
import pytest

import neuralcb
from neuralcb.policy.decider import Policy, decide
from neuralcb.policy.requests import DecideRequest
from neuralcb.settings import PolicySettings

TEN, TWENTY = ({"id": "off", "features": {"pct": pct}} for pct in (10, 20))


@pytest.fixture(scope="module")
def scorer():
    draw = random.Random(0)
    log = [
        {"plan": plan, "age": draw.randrange(80), "action": action, "action.pct": pct, "reward": draw.gauss(pct, 1)}
        for plan in ("free", "plus") * 50
        for action, pct in (("none", 0), ("off", 10), ("off", 20))
    ]
    return neuralcb.fit(log)._scorer


def answer(policy, request):
    return decide(policy, [DecideRequest.model_validate(request | {"top": 3})], random.Random(0))[0]


@pytest.mark.parametrize("settings", [{}, {"actions": ["none", TEN]}])
def test_what_was_asked_before_changes_no_answer(scorer, settings):
    contexts = [
        {"plan": "free", "age": 30},
        {"plan": "plus", "age": 30},
        {"age": 900},
        {"plan": "gold", "age": 901},
        {},
    ]
    options = [{}, {"versus": "none"}, {"baseline_action": "old"}]
    options += [{"actions": listed} for listed in (["off", "none"], ["none", "off"], ["none", TEN], ["none", TWENTY])]
    requests = [{"context": context} | option for context in contexts for option in options]
    settings = PolicySettings.model_validate(settings)
    used = Policy(settings, 1, scorer)
    for request in requests * 2:
        assert answer(used, request) == answer(Policy(settings, 1, scorer), request)


def test_a_context_that_comes_again_is_not_scored_again(scorer, monkeypatch):
    policy, request = Policy(PolicySettings(), 1, scorer), {"context": {"plan": "free", "age": 30}}
    first = answer(policy, request)
    monkeypatch.setattr(type(scorer), "score", None)
    assert answer(policy, request) == first


def test_memory_does_not_grow_with_the_contexts(scorer):
    policy = Policy(PolicySettings(), 1, scorer)
    tracemalloc.start()
    try:
        for age in np.linspace(0, 80, 2500).tolist():
            answer(policy, {"context": {"plan": "free", "age": age}})
        assert tracemalloc.get_traced_memory()[1] < 1.3 * 2**20
    finally:
        tracemalloc.stop()
