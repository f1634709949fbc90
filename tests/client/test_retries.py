import asyncio
import json

import pytest

from neuralcb import AsyncClient, Client, ServiceError, UnreachableError
from neuralcb.client.steps import Pause
from tests.client.flaky_proxy import cut_the_answer, lose_the_answer, refuse, relay
from tests.support.records import SHOP, repeated, with_ids
from tests.support.waiting import free_port


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    """The pauses that the blocking client asks for, which it then skips."""
    asked = []
    monkeypatch.setattr(Pause, "run", lambda pause, _: asked.append(pause.seconds))
    return asked


@pytest.fixture
def flaky(proxy):
    with Client(proxy.url, api_key="") as client:
        yield client


def test_an_upload_whose_answer_is_lost_is_stored_once(flaky, proxy, name):
    proxy.faults = [lose_the_answer, refuse(502), cut_the_answer]
    assert flaky.upload(name, iter(repeated(3, "a", 1))).accepted == 3
    assert (len(proxy.requests), flaky.status(name).records) == (4, 3)


def test_the_async_client_retries_alike(flaky, proxy, name):
    async def upload():
        async with AsyncClient(proxy.url, api_key="") as client:
            return await client.upload(name, repeated(3, "a", 1))

    proxy.faults = [lose_the_answer]
    assert (asyncio.run(upload()).accepted, flaky.status(name).records) == (3, 3)


def test_a_file_that_grows_between_tries_is_sent_as_it_was(flaky, proxy, name, tmp_path):
    file = tmp_path / "log.csv"
    file.write_text("action,reward\na,1\n")

    def grow(handler):
        lose_the_answer(handler)
        with file.open("a") as log:
            log.write("b,0\n")

    proxy.faults = [grow]
    assert flaky.upload(name, file).accepted == 1


def test_a_key_of_ones_own_covers_a_rerun(flaky, name):
    first, again, other = (flaky.upload(name, repeated(1, "a", 1), idempotency_key=key) for key in ("k", "k", None))
    assert first.upload_id == again.upload_id != other.upload_id


@pytest.mark.parametrize("batch", [False, True])
def test_a_tracked_decision_whose_answer_is_lost_is_stored_once(flaky, proxy, name, batch):
    flaky.set_settings(name, baseline_action="none")
    lost = []
    proxy.faults = [lambda handler: lost.append(handler.forward().text)]
    decision = flaky.decide_batch(name, [SHOP], track=True)[0] if batch else flaky.decide(name, SHOP, track=True)
    assert decision.event_id in lost[0]


def test_retry_after_is_obeyed_within_reason(flaky, proxy, trained, pauses):
    proxy.faults = [refuse(429, "7"), refuse(503, "86400"), refuse(503, "soon")]
    assert flaky.decide(trained, SHOP).action == "gift"
    assert pauses == pytest.approx([7 * 1.125, 60 * 1.125, 1.125], rel=0.12)


def test_retries_end(flaky, proxy, trained):
    proxy.faults = [refuse(503)] * 9
    with pytest.raises(ServiceError, match="503 Service Unavailable") as raised:
        flaky.status(trained)
    assert (raised.value.status, len(proxy.requests)) == (503, 4)


@pytest.mark.parametrize("fault", [lose_the_answer, refuse(503)], ids=["lost", "503"])
@pytest.mark.parametrize(
    "act",
    [
        lambda client, name: client.delete_policy(name),
        lambda client, name: client.take_back(name, "1"),
        lambda client, name: client.erase(name, before="2020-01-01T00:00:00Z"),
        lambda client, name: client.train(name),
    ],
    ids=["delete", "take back", "erase", "train"],
)
def test_what_may_have_happened_is_not_repeated(flaky, proxy, name, act, fault):
    proxy.faults = [refuse(429), fault]
    with pytest.raises((UnreachableError, ServiceError), match=r"may or may not have taken effect|503"):
        act(flaky, name)
    assert len(proxy.requests) == 2


def test_a_refusal_is_not_repeated(flaky, proxy, name):
    with pytest.raises(ServiceError, match="There is no policy"):
        flaky.status(name)
    assert len(proxy.requests) == 1


def test_a_broken_export_starts_again_or_leaves_the_old_file(flaky, proxy, name, tmp_path):
    flaky.upload(name, with_ids(repeated(3, "a", 1)))
    file = tmp_path / "log.ndjson"
    proxy.faults = [cut_the_answer]
    flaky.export(name, file, limit=2)
    proxy.faults = [cut_the_answer] * 4
    with pytest.raises(UnreachableError):
        flaky.export(name, file)
    assert [json.loads(line)["event_id"] for line in file.read_text().splitlines()] == ["e0", "e1"]
    assert list(tmp_path.iterdir()) == [file]


def test_a_large_log_is_not_sent_with_a_wrong_key(flaky, proxy, name):
    proxy.faults, sent = [refuse(401)], []
    with pytest.raises(ServiceError, match="401"):
        flaky.upload(name, bytes(5 * 2**20), on_progress=lambda *counts: sent.append(counts))
    assert sent == []


def test_a_refusal_that_comes_before_the_body_is_read_is_heard(flaky, proxy, name):
    proxy.faults = [relay, refuse(429, read_body=False), *[refuse(413, read_body=False)] * 3]
    with pytest.raises(ServiceError) as raised:
        flaky.upload(name, bytes(20 * 2**20))
    assert raised.value.status == 413


def test_the_address_comes_from_the_environment_and_keeps_its_password(monkeypatch, pauses):
    port = free_port()
    monkeypatch.setenv("NEURALCB_URL", f"http://me:secret@127.0.0.1:{port}")
    with pytest.raises(UnreachableError, match=f"at http://127.0.0.1:{port} .*neuralcb serve"):
        Client().delete_policy("p")
    assert len(pauses) == 3
    with pytest.raises(ValueError, match="must look like"):
        Client("localhost:8000")
