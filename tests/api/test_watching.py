import httpx
from prometheus_client.parser import text_string_to_metric_families

from app.store.database import Database
from tests.support.direct import DirectPolicy
from tests.support.processes import Server, ok
from tests.support.records import SHOP, two_places
from tests.support.waiting import eventually


def total(text, name, **labels):
    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
    return sum(sample.value for sample in samples if sample.name == name and labels.items() <= sample.labels.items())


def test_metrics_add_up_over_processes(tmp_path):
    with Server(tmp_path, "--no-worker", "--processes", "2", log_level="debug") as server:
        DirectPolicy(Database(server.database_url), "mail").learn(two_places())
        policy = server.policy("mail")
        answered = []

        def decide_on_a_new_connection():
            body = {"context": {"place": "fair"}, "actions": ["new"]}
            if httpx.post(f"{server.url}{policy.path}/decide", json=body, trust_env=False).is_success:
                answered.append(True)
            lines = [
                line for line in server.events("request") if line["route"].endswith("/decide") and line["status"] == 200
            ]
            return len({line["process"] for line in lines}) == 2

        eventually(decide_on_a_new_connection)
        ok(policy.post("/decide/batch", json={"requests": [{"context": SHOP}] * 5}))
        text = server.http.get("/metrics").text
    singles = len(answered)
    assert total(text, "neuralcb_request_seconds_count", route="/policies/{name}/decide", status="200") == singles
    assert total(text, "neuralcb_decisions_total", policy="mail", reason="lower_bound") == singles + 5
    assert (
        total(text, "neuralcb_unsupported_decisions_total") == total(text, "neuralcb_warned_decisions_total") == singles
    )
    facts = ("database_up", "records", "model_version", "training_lag_records", "training_failures_total")
    assert [total(text, f"neuralcb_{name}") for name in facts] == [1, 200, 1, 0, 0]
    assert total(text, "neuralcb_model_age_seconds") > 0


def test_log_lines_carry_the_request_id_and_no_data(server):
    policy = server.policy()
    policy.learn([{"context": {"illness": "very-private"}, "action": "a", "reward": 1, "event_id": "private-id"}])
    policy.post("/decide", json={"context": {"illness": ["very-private", {}]}}, headers={"X-Request-Id": "trace-1"})
    erased = policy.request("DELETE", "/logs?event_id=private-id", headers={"Authorization": "Bearer private-key"})
    ids = ("trace-1", erased.headers["x-request-id"])
    eventually(lambda: any(line["request_id"] == ids[1] for line in server.events("request")))
    lines = [line for line in server.events("request") if line["request_id"] in ids]
    assert [(line["route"], line["policy"], line["status"]) for line in lines] == [
        ("/policies/{name}/decide", policy.name, 422),
        ("/policies/{name}/logs", policy.name, 200),
    ]
    assert "private" not in server.log_file.read_text()
