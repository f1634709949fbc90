import collections
import json
import math
from concurrent.futures import ThreadPoolExecutor

import pytest

from neuralcb import limits
from neuralcb.answers import Decision
from tests.support.processes import ok, refusal
from tests.support.records import PHONE, SHOP, mixed, repeated, two_places
from tests.support.waiting import eventually


@pytest.fixture(scope="module")
def places(server):
    return server.policy().learn(two_places() + repeated(60, "letter", 0.5, SHOP))


def test_a_decision_has_the_documented_shape(places):
    answer = places.decide(SHOP, top=2, event_id=17)
    assert answer == Decision.model_validate(answer, extra="forbid").model_dump(exclude_unset=True)
    assert (answer["action"], answer["reason"], answer["probability"]) == ("gift", "lower_bound", 1)
    assert (answer["event_id"], answer["model_version"], answer["warnings"]) == ("17", 1, [])
    assert [ranked["action"] for ranked in answer["ranking"]] == ["gift", "letter"]
    assert 0.5 < answer["lower_bound"] < answer["expected_reward"] < 1.2
    assert places.decide(PHONE)["action"] == "discount"


def test_only_eligible_actions_are_chosen(places):
    assert places.decide(SHOP, actions=["discount", {"id": "letter"}])["action"] == "letter"
    assert places.decide(SHOP, actions=["never logged", "discount"])["action"] == "discount"
    alone = places.decide(SHOP, actions=["never logged"])
    assert (alone["action"], alone["supported"]) == ("never logged", False)


def test_numbers_and_text_name_one_action_but_zeros_matter(server):
    log = repeated(30, 12, 1) + repeated(30, "12", 1) + repeated(60, "012", 3)
    policy = server.policy().learn(mixed(log))
    assert [ranked["action"] for ranked in policy.decide({}, top=9)["ranking"]] == ["012", "12"]
    assert policy.decide({}, actions=[12])["action"] == "12"


def test_warnings_name_what_the_log_never_saw(places):
    answer = places.decide({"place": "fair", "mood": 3})
    assert "fair" in " ".join(answer["warnings"])
    assert "mood" in " ".join(answer["warnings"])
    assert answer["lower_bound"] < places.decide(SHOP)["lower_bound"]


def test_a_batch_keeps_its_order_and_shares_its_options(places):
    requests = [{"context": SHOP, "event_id": "x"}, {"context": PHONE}, {"context": SHOP, "actions": ["gift"]}]
    body = {"requests": requests, "actions": ["discount", "letter"], "top": 1}
    decisions = ok(places.post("/decide/batch", json=body))["decisions"]
    assert [(made["action"], made["event_id"]) for made in decisions] == [
        ("letter", "x"),
        ("discount", None),
        ("gift", None),
    ]
    assert math.isclose(decisions[2]["ranking"][0]["lower_bound"], places.decide(SHOP)["lower_bound"], abs_tol=1e-4)
    assert ok(places.post("/decide/batch", json={"requests": []})) == {"decisions": []}


def test_requests_scored_together_get_their_own_answers(places):
    cases = [(SHOP, None, "gift"), (PHONE, None, "discount"), (SHOP, ["letter", "discount"], "letter")] * 100
    with ThreadPoolExecutor(12) as pool:
        answers = pool.map(lambda case: places.decide(case[0], actions=case[1])["action"], cases)
    assert list(answers) == [action for *_, action in cases]


def test_curl_needs_no_headers(places):
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    assert ok(places.post("/decide", content=json.dumps({"context": SHOP}), headers=form))["action"] == "gift"
    assert (
        ok(places.request("PATCH", content=b'{"reward_window_seconds": 9}', headers=form))["settings"][
            "reward_window_seconds"
        ]
        == 9
    )


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"", "not JSON"),
        (b"\xff\xfe{\0}\0", "UTF-8"),
        (b'{"context": {"n": NaN}}', "finite"),
        (b'{"context": {"n": -1e400}}', "finite"),
        (b'{"context": {"n": "\\ud800"}}', "not JSON"),
        (b"[" * 100_000, "not JSON"),
        (b"[]", "JSON object"),
        (b'{"contexts": {}}', "contexts: this field is unknown"),
        (b'{"context": 4}', "object of named values"),
        (b'{"context": ' + b'{"a":' * 20 + b"1" + b"}" * 21, "nested more than 16"),
        (b'{"context": {"a": [[1]]}}', "array of numbers or of text"),
        (b'{"context": {}, "actions": []}', "at least 1"),
        (b'{"context": {}, "actions": [7, "7"]}', "listed twice"),
        (b'{"context": {}, "actions": [{"name": "a"}]}', '"id"'),
        (b'{"context": {}, "top": 0}', "top"),
        (b'{"context": {}, "model_version": 99999999999999999999}', "model_version"),
        (b'{"context": {}, "track": true, "event_id": "a\\u0000"}', "control characters"),
        (b'{"context": {"a": 1, "A": 2}, "track": true}', "cannot be tracked"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_bad_request_is_told_its_cause(places, body, cause):
    assert cause in refusal(places.post("/decide", content=body), 422)


def test_other_refusals(server, places):
    assert "Upload a log" in refusal(server.policy().post("/decide", json={"context": {}}), 404)
    assert "baseline_action" in refusal(server.policy(seed=0).post("/decide", json={"context": {}}), 409)
    assert "'top' is unknown" in refusal(places.post("/decide?top=2", json={"context": {}}), 422)
    assert "no model version 9" in refusal(places.post("/decide", json={"context": {}, "model_version": 9}), 404)
    assert "a-z" in refusal(server.policy("Capital").post("/decide", json={"context": {}}), 422)
    two_versions = [{"context": {}, "model_version": version} for version in (1, 2)]
    assert "one model version" in refusal(places.post("/decide/batch", json={"requests": two_versions}), 422)
    ranking_all = {"requests": [{"context": {}}] * 1_000, "actions": list(range(600)), "top": 600}
    assert "lower `top`" in refusal(places.post("/decide/batch", json=ranking_all), 422)
    too_many = [{"context": {}}] * (limits.BATCH_ITEMS + 1)
    assert "10,000" in refusal(places.post("/decide/batch", json={"requests": too_many}), 422)


def test_the_baseline_stands_in_where_there_is_no_evidence(server):
    policy = server.policy(baseline_action="wait")
    first = policy.decide(SHOP)
    assert (first["action"], first["reason"], first["model_version"]) == ("wait", "baseline", None)
    refusal(policy.post("/decide", json={"context": SHOP, "actions": ["gift"]}), 409)

    policy.learn(mixed(repeated(250, "gift", 1, SHOP) + repeated(250, "discount", 0, PHONE)))
    answers = [
        policy.decide(SHOP),
        policy.decide(PHONE, actions=["gift", "wait"]),
        policy.decide(PHONE, actions=["gift", "wait", "ask"], baseline_action="ask"),
        policy.decide(PHONE, actions=["gift"]),
    ]
    assert [(answer["action"], answer["reason"]) for answer in answers] == [
        ("gift", "lower_bound"),
        ("wait", "baseline"),
        ("ask", "baseline"),
        ("gift", "lower_bound"),
    ]


def test_exploration_states_its_true_odds(server):
    policy = server.policy(exploration=0.3).learn(two_places())
    body = {"requests": [{"context": SHOP}] * 10_000, "actions": ["discount", "gift", "new"]}
    decisions = ok(policy.post("/decide/batch", json=body))["decisions"]
    counts = collections.Counter((made["action"], made["reason"], made["probability"]) for made in decisions)
    expected = {
        ("gift", "lower_bound", 0.7): 7000,
        ("discount", "exploration", 0.15): 1500,
        ("new", "exploration", 0.15): 1500,
    }
    assert counts == pytest.approx(expected, abs=350)  # over seven standard deviations
    assert policy.decide(SHOP, actions=["gift"])["probability"] == 1


def test_a_tracked_decision_and_its_reward_become_a_record(server):
    policy = server.policy().learn(two_places())
    event_id = policy.decide(SHOP, track=True)["event_id"]
    one = {"event_id": event_id, "reward": True}
    assert ok(policy.post("/rewards", json=one)) == {"items": [{"event_id": event_id, "status": "accepted"}]}
    again = ok(policy.post("/rewards", json=[one, {"event_id": 5, "reward": 1}]))["items"]
    assert [item["status"] for item in again] == ["duplicate", "unknown"]
    assert "finite number" in refusal(policy.post("/rewards", json=one | {"reward": "lots"}), 422)
    eventually(lambda: policy.status()["records"] == 201)
    record = policy.export()[-1]
    assert (record["event_id"], record["action"], sorted(record["actions"])) == (event_id, "gift", ["discount", "gift"])


def test_the_root_routes_are_the_default_policy(server):
    ok(server.http.post("/logs", json=two_places()))
    server.policy("default").wait()
    event_id = ok(server.http.post("/decide", json={"context": SHOP, "track": True}))["event_id"]
    assert (
        ok(server.http.post("/decide/batch", json={"requests": [{"context": SHOP}]}))["decisions"][0]["action"]
        == "gift"
    )
    assert len(server.http.get("/logs", params={"limit": 3}).text.splitlines()) == 3
    assert (
        ok(server.http.post("/rewards", json={"event_id": event_id, "reward": 1}))["items"][0]["status"] == "accepted"
    )


def test_a_model_without_effects_refuses_versus_and_no_other_request(server):
    policy = server.policy(algorithm="neuralcb_paper").learn(two_places(40))
    bodies = [{"context": SHOP, "versus": "gift"}, {"context": SHOP}] * 10
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda body: policy.post("/decide", json=body), bodies))
    assert [reply.json().get("code") for reply in replies] == ["no_effects", None] * 10
    assert "versus" in refusal(policy.post("/decide/batch", json={"requests": bodies[1:2], "versus": "gift"}), 422)
