from concurrent.futures import ThreadPoolExecutor

import pytest

import neuralcb
from neuralcb import limits
from tests.support.campaign import CALL_ON_TICKETS, COSTS, campaign
from tests.support.processes import Server, ok, refusal

LOG = campaign(1500).assign(event_id=range(1500)).to_csv(index=False).encode()


@pytest.fixture(scope="module")
def trained(server):
    return server.policy().learn(LOG, outcomes="left")


@pytest.mark.parametrize(
    "question",
    [
        {"rule": CALL_ON_TICKETS, "by": "usage", "outcome": "left"},
        {"against": "none", "costs": COSTS, "budget": 90, "caps": {"call": 5}, "list_size": 100},
    ],
)
def test_the_service_answers_as_the_library_does(server, trained, question):
    with neuralcb.Client(server.url, api_key="") as client:
        answer, downloaded = client.compare(trained.name, **question), client.download(trained.name)
    assert answer.model_version == 1
    assert answer.gain is not None
    assert downloaded.compare(LOG, **question).model_dump(exclude={"warnings"}) == answer.model_dump(
        exclude={"warnings"}
    )


def test_a_refusal_crosses_from_the_child(server, trained):
    assert "'cal'" in refusal(trained.post("/compare", json={"rule": "cal"}), 422)
    assert "version 9" in refusal(trained.post("/compare", json={"model_version": 9}), 404)
    assert "no policy" in refusal(server.policy().post("/compare"), 404)
    assert "no model yet" in refusal(server.policy(beta=1).post("/compare"), 409)


def test_a_long_queue_is_refused(trained):
    with ThreadPoolExecutor(3 * limits.WAITING_COMPARISONS) as threads:
        replies = list(threads.map(lambda _: trained.post("/compare"), range(3 * limits.WAITING_COMPARISONS)))
    assert {reply.json().get("code") for reply in replies} == {None, "too_many_comparisons"}
    assert ok(trained.post("/compare"))["verdict"] == "better"


def test_an_erased_record_is_in_no_later_comparison(database_url, tmp_path):
    with Server(tmp_path, database_url=database_url) as server:
        policy = server.policy().learn(LOG, outcomes="left")
        assert ok(policy.post("/compare"))["records"] == 1500
        ok(policy.request("DELETE", "/logs", params={"event_id": "7"}))
        assert ok(policy.post("/compare"))["records"] == 1499
