from collections import Counter

import pytest

import neuralcb
from tests.support.processes import ok
from tests.support.records import PHONE, SHOP, two_places
from tests.support.waiting import eventually


@pytest.fixture(scope="module")
def places(server):
    """A gift is right in the shop, and a discount on the phone."""
    return server.policy().learn(two_places())


def tracked(ids, **limits):
    return {"requests": [{"context": SHOP, "event_id": id} for id in ids], "track": True, **limits}


def test_a_batch_keeps_to_its_budget_and_tells_its_totals(places):
    body = {"requests": [{"context": PHONE}] * 2 + [{"context": SHOP}] * 5, "costs": {"gift": 0.1}, "budget": 0.3}
    answer = ok(places.post("/decide/batch", json=body))
    assert answer["totals"] == {"cost": 0.3, "actions": {"gift": 3, "discount": 4}}
    assert [each["reason"] for each in answer["decisions"]] == ["lower_bound"] * 5 + ["budget"] * 2
    assert ok(places.post("/decide/batch", json=body | {"budget": None}))["totals"]["cost"] == 0.5
    assert ok(places.post("/decide/batch", json=body | {"requests": []}))["totals"] == {"cost": 0, "actions": {}}


@pytest.mark.parametrize(
    ("body", "code", "words"),
    [
        ({"budget": 5}, "invalid_request", "budget needs `costs`"),
        ({"costs": {"gift": -1}, "budget": 5}, "invalid_request", "costs.gift"),
        ({"caps": {"gfit": 1}}, "invalid_request", "'gfit'"),
        ({"actions": ["gift"], "caps": {"gift": 1}}, "impossible_limits", "'gift'"),
        ({"costs": {"gift": 2, "discount": 1}, "budget": 1}, "impossible_limits", "costs 2 in all"),
        (tracked(["twice"] * 2, caps={"gift": 1}), "invalid_request", "requests.1.event_id"),
    ],
)
def test_a_refusal_names_its_cause(places, body, code, words):
    reply = places.post("/decide/batch", json={"requests": [{"context": SHOP}] * 2} | body)
    assert (reply.status_code, reply.json()["code"]) == (422, code)
    assert words in reply.json()["detail"]


def test_decisions_tracked_earlier_are_repeated_and_count_against_the_limits(places):
    ok(places.post("/decide/batch", json=tracked("cd", caps={"gift": 2})))
    answer = ok(places.post("/decide/batch", json=tracked("abcd", caps={"gift": 3})))
    assert [each["action"] for each in answer["decisions"]] == ["gift", "discount", "gift", "gift"]
    reply = places.post("/decide/batch", json=tracked("abcd", caps={"gift": 2}))
    assert (reply.status_code, "decided earlier" in reply.json()["detail"]) == (422, True)


def test_a_retry_gets_the_same_explored_answers(server):
    policy = server.policy()
    ok(policy.request("PUT", json={"baseline_action": "gift", "exploration": 0.5}))
    body = tracked(map(str, range(100)), actions=["gift", "none", "call"], caps={"gift": 40, "call": 10})
    first = ok(policy.post("/decide/batch", json=body))
    assert first == ok(policy.post("/decide/batch", json=body))
    assert first["totals"]["actions"] == Counter(each["action"] for each in first["decisions"])
    assert (first["totals"]["actions"]["gift"] <= 40, first["totals"]["actions"]["call"] <= 10) == (True, True)
    assert all(0 < each["probability"] < 1 for each in first["decisions"])


def test_a_tracked_decision_s_record_has_the_probability_that_it_had_under_the_cap(server):
    """Of 100 alike, the first 20 are allocated the gift. Half of all explore, which shares 10 gifts among 50."""
    policy = server.policy()
    ok(policy.request("PUT", json={"baseline_action": "gift", "exploration": 0.5}))
    ids = [str(place) for place in range(100)]
    answer = ok(policy.post("/decide/batch", json=tracked(ids, actions=["gift", "none"], caps={"gift": 20})))
    assert answer["totals"]["actions"] == {"gift": 20, "none": 80}
    ok(policy.post("/rewards", json=[{"event_id": id, "reward": 1} for id in ids]))
    eventually(lambda: policy.status()["records"] == 100)
    records = {record["event_id"]: record for record in policy.export()}
    for id, decision in zip(ids, answer["decisions"], strict=True):
        of_gift = 0.5 * (int(id) < 20) + 0.5 * 10 / 50
        assert records[id]["action"] == decision["action"]
        assert records[id]["propensity"] == pytest.approx(of_gift if decision["action"] == "gift" else 1 - of_gift)


def test_the_client_never_splits_a_limited_list_and_the_library_takes_any(server, places):
    limits = {"costs": {"gift": 2}, "budget": 3000}
    with neuralcb.Client(server.url, api_key="") as client:
        model = client.download(places.name)
        served = client.decide_batch(places.name, [PHONE] * 1000 + [SHOP] * 1600, **limits)
        assert served.totals == model.decide_batch([PHONE] * 1000 + [SHOP] * 1600, **limits).totals
        assert (served.totals.cost, client.decide_batch(places.name, [SHOP]).totals) == (3000, None)
        with pytest.raises(neuralcb.ServiceError, match="download"):
            client.decide_batch(places.name, [SHOP] * 10_001, **limits)
    long = model.decide_batch((context for context in [PHONE] * 6000 + [SHOP] * 6000), **limits)
    assert long.totals.actions == {"discount": 10_500, "gift": 1500}
    with pytest.raises(neuralcb.ServiceError, match=r"requests\.5001\.top"):
        model.decide_batch([SHOP] * 5001 + [{"context": SHOP, "top": 0}], **limits)
    with pytest.raises(ValueError, match="nan"):
        model.decide_batch([SHOP], costs={"gift": 1}, budget=float("nan"))
