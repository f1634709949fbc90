import pytest

from app.api.problems import problem_for
from tests.support.processes import refusal
from tests.support.records import SHOP, repeated, two_places, with_ids


def facts(response, status):
    refusal(response, status)
    return {name: value for name, value in response.json().items() if name not in ("type", "title", "status", "detail")}


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "expected"),
    [
        ("GET", "/nothing", None, 404, {"code": "unknown_route"}),
        ("POST", "/ui/policies/nobody/decide", b'{"context": {}}', 404, {"code": "unknown_route"}),
        ("POST", "/ui/policies/nobody/decide/batch", b'{"requests": []}', 404, {"code": "unknown_route"}),
        ("PUT", "/healthz", None, 405, {"code": "method_not_allowed"}),
        ("GET", "/policies/nobody", None, 404, {"code": "unknown_policy", "policy": "nobody"}),
        ("GET", "/policies?limit=0", None, 422, {"code": "invalid_request"}),
        ("GET", "/policies?lmit=1", None, 422, {"code": "unknown_parameter", "parameters": ["cursor", "limit"]}),
        ("POST", "/policies/Bad/decide", b"{}", 422, {"code": "bad_policy_name"}),
        ("POST", "/decide", b"{\n!", 422, {"code": "not_json", "line": 2}),
    ],
)
def test_a_problem_has_its_code_and_facts(server, method, path, body, status, expected):
    assert facts(server.http.request(method, path, content=body), status).items() >= expected.items()


def test_an_unforeseen_error_has_a_code_too():
    assert b'"code":"internal_error"' in problem_for(ZeroDivisionError()).body


def test_each_option_that_a_refusal_names_cures_it(server):
    policy, log = server.policy(), two_places()
    policy.upload(log)
    for again, status, code in (log, 409, "repeated_upload"), ([*log[:2], *repeated(1, "a", "x")], 422, "bad_records"):
        found = facts(policy.send(again), status)
        assert (found["code"], bool(found["options"])) == (code, True)
        for option, value in found["options"].items():
            assert policy.send(again, dry_run=True, **{option: value}).status_code == 200


def test_only_an_item_of_a_batch_has_an_index(server):
    policy = server.policy(baseline_action="gift")
    policy.upload(with_ids(repeated(1, "gift", 1, SHOP)))
    good, taken = {"context": SHOP}, {"context": SHOP, "track": True, "event_id": "e0"}

    def index(route, body, status):
        return facts(policy.post(route, json=body), status).get("index")

    assert index("/decide/batch", {"requests": [good, good, good | {"top": 0}]}, 422) == 2
    assert index("/decide/batch", {"requests": [good, taken, good | {"track": True}]}, 409) == 1
    assert index("/rewards", [{"event_id": "a", "reward": 1}, {"event_id": "b"}], 422) == 1
    assert index("/decide/batch", {"requests": [good], "actions": ["a", []]}, 422) is None
    assert index("/decide", taken, 409) is None
