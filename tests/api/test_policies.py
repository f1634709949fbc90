import gzip

import pytest

from tests.support.processes import ok, refusal
from tests.support.records import PHONE, SHOP, repeated, two_places, with_ids

CSV = b"place,offer,paid,refund\nshop,gift,1,0\nphone,gift,0,0\n"
NAMES = {"action": "offer", "reward": "paid", "ignore": "refund"}


def pages(http, path, **params):
    page = ok(http.get(path, params=params))
    return [page["items"], *(pages(http, path, **params | {"cursor": page["next"]}) if page["next"] else ())]


def test_put_replaces_and_patch_merges(server):
    policy = server.policy()
    refusal(policy.request("PATCH", json={}), 404)
    assert policy.request("PUT", json={"beta": 2, "features": {"zip": "category"}}).status_code == 201
    policy.upload(CSV, **NAMES)
    changes = {"features": {"zip": None, "age": "number"}, "columns": {"cost": "fee"}, "seed": 4, "beta": None}
    settings = ok(policy.request("PATCH", json=changes))["settings"]
    assert (settings["features"], settings["seed"], settings["beta"]) == ({"age": "number"}, 4, 1)
    assert (settings["columns"]["cost"], settings["columns"]["action"]) == ("fee", "offer")

    replaced = policy.request("PUT", json={"holdout": 0.2})
    assert replaced.status_code == 200
    assert (replaced.json()["settings"]["seed"], replaced.json()["settings"]["columns"]) == (0, settings["columns"])
    assert ok(policy.request("PUT", json=settings))["settings"] == settings


@pytest.mark.parametrize("method", ["PUT", "PATCH"])
@pytest.mark.parametrize(
    "settings",
    [
        {"bata": 1},
        {"bata": None},
        {"beta": -1},
        {"holdout": 1},
        {"judge_on": "some"},
        {"algorithm": "magic"},
        {"columns": {"acton": "a"}},
        [],
    ],
    ids=str,
)
def test_bad_settings_are_refused(server, method, settings):
    policy = server.policy(seed=3)
    refusal(policy.request(method, json=settings), 422)
    assert policy.status()["settings"]["seed"] == 3


def test_a_file_may_come_raw_or_in_a_form(server):
    policy = server.policy()
    raw = policy.send(CSV, headers={"Content-Type": "application/x-www-form-urlencoded"}, **NAMES)
    assert (raw.status_code, raw.json()["accepted"]) == (201, 2)
    ok(policy.post("/logs", files={"file": ("log.csv.gz", gzip.compress(CSV))}))
    assert [record["context"] for record in policy.export()] == [SHOP, PHONE, SHOP, PHONE]
    assert "field `file`" in refusal(policy.post("/logs", files={"log": CSV}), 422)
    assert "URL" in refusal(policy.post("/logs", files={"file": CSV}, data={"action": "offer"}), 422)
    refusal(policy.send(b"junk", headers={"Content-Type": "multipart/form-data; boundary=x"}), 422)


def test_upload_refusals_are_problems(server):
    policy = server.policy()
    bad = policy.send(b"action,reward\ngift,1\ngift,much\n")
    assert "on_error=skip" in refusal(bad, 422)
    assert [(error["line"], error["field"]) for error in bad.json()["errors"]] == [(3, "reward")]
    assert "'rewards' is unknown" in refusal(policy.send(CSV, rewards="paid"), 422)
    assert policy.send(CSV, dry_run=True, **NAMES).status_code == 200
    refusal(policy.request("GET"), 404)


def test_the_idempotency_key_is_a_header(server):
    policy = server.policy()
    answers = [policy.upload(CSV, headers={"Idempotency-Key": "k"}, **NAMES) for _ in range(2)]
    assert (answers[0], policy.status()["records"]) == (answers[1], 2)


def test_uploads_are_listed_taken_back_and_erased(server):
    policy = server.policy()
    uploads = [policy.upload(with_ids(repeated(count, "gift", 1), f"{count}-"))["upload_id"] for count in (1, 2, 3)]
    listed = pages(server.http, policy.path + "/uploads", limit=2)
    assert [[upload["accepted"] for upload in page] for page in listed] == [[1, 2], [3]]
    assert policy.request("DELETE", f"/uploads/{uploads[1]}").status_code == 204
    for gone in (uploads[1], "x", "9" * 30):
        refusal(policy.request("DELETE", f"/uploads/{gone}"), 404)
    for vague in ("20250131000000", "2025", "2025-13-01", "0001-01-01T00:00+05:00"):
        assert "2025-01-31" in refusal(policy.request("DELETE", "/logs", params={"before": vague}), 422)
    assert "either" in refusal(policy.request("DELETE", "/logs"), 422)
    assert ok(policy.request("DELETE", "/logs", params={"event_id": ["3-0", "3-2"]})) == {"deleted": 2}
    assert ok(policy.request("DELETE", "/logs", params={"before": "2001-01-01"})) == {"deleted": 0}
    assert [record["event_id"] for record in policy.export()] == ["1-0", "3-1"]


def test_versions_are_listed_asked_and_pinned(server):
    policy = server.policy(seed=0)
    assert "no records" in refusal(policy.post("/train"), 409)
    policy.learn(two_places(1000)).learn(repeated(250, "call", 5, PHONE) + repeated(250, "call", 0, SHOP))
    assert policy.post("/train").status_code == 202
    assert policy.wait()["verdict"] == "better"
    listed = pages(server.http, policy.path + "/models", limit=2)
    assert [[(model["version"], model["live"]) for model in page] for page in listed] == [
        [(3, True), (2, False)],
        [(1, False)],
    ]
    first = policy.get("/models/1")
    assert first["evaluation"]["policy_value"]["estimate"] == pytest.approx(1, abs=0.1)
    assert (first["importances"][0]["name"], first["effective_dimension"] > 0) == ("place", True)

    assert [policy.decide(PHONE, **asked)["action"] for asked in ({}, {"model_version": 1})] == ["call", "discount"]
    assert ok(policy.request("PUT", "/pin", json={"version": 1}))["pinned"]
    assert policy.decide(PHONE)["model_version"] == 1
    assert ok(policy.request("DELETE", "/pin"))["live_version"] == policy.decide(PHONE)["model_version"] == 3


def test_a_deleted_name_comes_back_without_its_model(server):
    policy = server.policy().learn(two_places())
    assert policy.request("DELETE").status_code == 204
    refusal(policy.post("/decide", json={"context": SHOP}), 404)
    assert policy.learn(repeated(5, "other", 1)).decide({})["action"] == "other"


def test_policies_are_paged_by_name(server):
    mine = {server.policy(seed=0).name for _ in range(3)}
    names = [status["name"] for page in pages(server.http, "/policies", limit=2) for status in page]
    assert len(names) == len(set(names))
    assert mine <= set(names)


def test_wrong_routes_are_problems(server):
    refusal(server.http.get("/nowhere"), 404)
    refusal(server.http.get("/policies/x/decide"), 405)
    assert "escaped" in refusal(server.http.delete(f"/policies/{server.policy(seed=0).name}%2Fpin"), 422)
    assert "takes cursor, limit" in refusal(server.http.get("/policies?page=2"), 422)


@pytest.mark.parametrize(
    ("before", "method", "sent", "after"),
    [
        ({"holdout": 0.3}, "PUT", {}, ("all", 0.15)),
        ({}, "PUT", {"holdout": 0.15}, ("holdout", 0.15)),
        ({}, "PUT", {"holdout": 0.15, "judge_on": "all"}, ("all", 0.15)),
        ({}, "PUT", {"holdout": 0, "judge_on": "all"}, ("holdout", 0)),
        ({}, "PATCH", {"seed": 1}, ("all", 0.15)),
        ({}, "PATCH", {"holdout": "0.15"}, ("holdout", 0.15)),
        ({}, "PATCH", {"judge_on": "holdout"}, ("holdout", 0.15)),
        ({"holdout": 0.15}, "PATCH", {"seed": 1}, ("holdout", 0.15)),
        ({"holdout": 0.3}, "PATCH", {"judge_on": "holdout"}, ("holdout", 0.3)),
        ({"holdout": 0.3}, "PATCH", {"holdout": None}, ("all", 0.15)),
        ({"holdout": 0.3}, "PATCH", {"holdout": None, "judge_on": "holdout"}, ("holdout", 0.15)),
        ({"holdout": 0.3}, "PATCH", {"judge_on": "all"}, ("all", 0.15)),
        ({"holdout": 0.3}, "PATCH", {"judge_on": None}, ("all", 0.15)),
    ],
    ids=str,
)
def test_setting_a_holdout_chooses_how_models_are_judged(server, before, method, sent, after):
    settings = ok(server.policy(seed=0, **before).request(method, json=sent))["settings"]
    assert (settings["judge_on"], settings["holdout"]) == after
