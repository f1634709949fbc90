import asyncio
import inspect
import json
import pickle
import subprocess
import sys
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest

from neuralcb import AsyncClient, Client, ServiceError, TrainingError
from tests.client.flaky_proxy import relay, rewrite
from tests.support.records import PHONE, SHOP, repeated, two_places, with_ids


def test_importing_the_client_loads_nothing_heavy():
    code = "import sys, neuralcb; neuralcb.answers.Decision, neuralcb.Client; "
    code += "print(sorted({'app', 'torch', 'polars', 'pandas', 'numpy'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "[]\n"


def test_a_policy_from_its_first_file_to_its_deletion(client, name, tmp_path):
    file, sent, states = tmp_path / "log.csv", [], []
    rows = (f"{r['context']['place']},{r['action']},{r['reward']},9\n" for r in two_places(1000))
    file.write_text("place,offer,paid,spend\n" + "".join(rows))

    result = client.upload(
        name, file, action="offer", reward="paid", ignore=["spend"], on_progress=lambda *counts: sent.append(counts)
    )
    status = client.wait(name, on_progress=lambda status: states.append(status.training.state))

    assert (result.accepted, sent[-1]) == (1000, (file.stat().st_size,) * 2)
    assert (status.live_version, states[-1], status.settings.columns["ignore"]) == (1, "idle", ["spend"])
    assert client.model(name, 1).evaluation.gain.low > 0
    decision = client.decide(name, SHOP, top=2)
    assert [decision.action, *(each.action for each in decision.ranking)] == ["gift", "gift", "discount"]

    assert client.pin(name, 1).pinned
    client.train(name)
    assert "pinned" in client.wait(name).held_back
    assert [(model.version, model.live) for model in client.models(name)] == [(2, False), (1, True)]
    assert client.unpin(name).live_version == 2

    with pytest.raises(ServiceError) as repeat:
        client.upload(name, file)
    assert (repeat.value.status, repeat.value.upload_id) == (409, result.upload_id)
    second = client.upload(name, file, replaces=repeat.value.upload_id)
    assert [upload.upload_id for upload in client.uploads(name)] == [second.upload_id]
    client.take_back(name, second.upload_id)
    assert client.status(name).records == 0
    client.delete_policy(name)
    assert name not in [policy.name for policy in client.policies()]


def test_the_async_client_does_the_same(server, name, tmp_path):
    async def journey():
        async with AsyncClient(server.url, api_key="") as client:
            await client.upload(name, two_places())
            await client.wait(name)
            await client.export(name, tmp_path / "log.ndjson")
            with pytest.raises(ServiceError, match="no model version 9"):
                await client.model(name, 9)
            return await asyncio.gather(client.decide(name, SHOP), client.decide_batch(name, [PHONE]))

    one, [other] = asyncio.run(journey())
    assert (one.action, other.action) == ("gift", "discount")
    assert len((tmp_path / "log.ndjson").read_text().splitlines()) == 200
    assert inspect.iscoroutinefunction(AsyncClient.decide)
    assert not inspect.iscoroutinefunction(Client.decide)


def test_settings_are_replaced_or_changed(client, name):
    client.set_settings(name, beta=2, exploration=0.1)
    changed = client.update_settings(name, beta=None, features={"zip": "category"}).settings
    assert (changed.beta, changed.exploration, changed.features) == (1, 0.1, {"zip": "category"})
    assert client.set_settings(name, seed=3).settings.exploration == 0


@pytest.mark.parametrize("frame", [lambda data: pd.DataFrame(data, index=[70, 71]), pl.DataFrame], ids=["pd", "pl"])
def test_frames_upload_with_gaps_and_times_and_without_an_index(client, server, name, frame):
    times = [datetime(2024, 1, day, 9, tzinfo=UTC) for day in (1, 2)]
    data = {
        "orders": [4.0, float("nan")],
        "zip": ["02134", None],
        "action": [7, 8],
        "reward": [True, False],
        "at": times,
    }
    client.upload(name, frame(data), timestamp="at")
    assert server.policy(name).export() == [
        {"context": {"orders": 4, "zip": "02134"}, "action": "7", "reward": 1, "timestamp": "2024-01-01T09:00:00Z"},
        {"context": {}, "action": "8", "reward": 0, "timestamp": "2024-01-02T09:00:00Z"},
    ]


def test_frames_and_numpy_values_can_be_decided_on(client, trained):
    frame = pd.DataFrame([SHOP, PHONE], index=[5, 6])
    decisions = [
        *client.decide_batch(trained, frame),
        *client.decide_batch(trained, pl.DataFrame([SHOP, PHONE])),
        client.decide(trained, frame.iloc[0], top=np.int64(1)),
        client.decide(trained, {"place": np.str_("phone")}, actions=np.array(["gift", "discount"])),
    ]
    assert [(decision.action, decision.warnings) for decision in decisions] == [("gift", []), ("discount", [])] * 3


def test_an_error_carries_the_bad_records(client, name):
    log = [*repeated(1, "a", 1), *repeated(2, "a", "much")]
    with pytest.raises(ServiceError, match="2 records are bad") as raised:
        client.upload(name, log)
    error = pickle.loads(pickle.dumps(raised.value))
    assert (error.status, [(each.line, each.field) for each in error.errors]) == (422, [(2, "reward"), (3, "reward")])
    assert error.request_id
    assert (error.code, error.facts) == ("bad_records", {"count": 2, "options": {"on_error": "skip"}})
    preview = client.upload(name, log, on_error="skip", dry_run=True)
    assert (preview.upload_id, preview.accepted, preview.rejected) == (None, 1, 2)
    with pytest.raises(ValueError, match="Record 2: An infinite"):
        client.upload(name, [*repeated(1, "a", 1), *repeated(1, "a", float("inf"))])


def test_records_are_erased_by_odd_ids_by_many_ids_and_by_age(client, name, tmp_path):
    odd = "a&b=c/#?% é"
    old = repeated(2, "a", 1, timestamp="2020-01-01")
    client.upload(name, [*with_ids(repeated(600, "a", 1), odd), *old, *repeated(1, "kept", 1)])
    assert client.erase(name, event_ids=f"{odd}0") == 1
    assert client.erase(name, event_ids=[f"{odd}{place}" for place in range(2000)]) == 599
    assert client.erase(name, before=datetime(2021, 1, 1, tzinfo=UTC)) == 2
    client.export(name, tmp_path / "left")
    assert json.loads((tmp_path / "left").read_text())["action"] == "kept"


def test_a_name_cannot_reach_another_route(client, trained):
    for upload_id in ("..", "", "1/../.."):
        with pytest.raises(ValueError, match="cannot be the name"):
            client.take_back(trained, upload_id)
    with pytest.raises(ServiceError, match="escaped character"):
        client.delete_policy(f"{trained}?#")
    assert client.status(trained).records == 200


def test_tracked_decisions_take_rewards(client, name):
    client.set_settings(name, baseline_action="none")
    first, second = client.decide_batch(name, [SHOP, {"context": PHONE, "event_id": 7}], track=True)
    assert second.event_id == "7"
    assert client.reward(name, first.event_id, np.float32(2)).status == "accepted"
    outcomes = client.reward_batch(name, {first.event_id: 3, 7: True, "other": 1})
    assert [outcome.status for outcome in outcomes] == ["conflict", "accepted", "unknown"]


def test_a_long_batch_keeps_its_order_and_its_version(server, proxy, name):
    policy = server.policy(name).learn(two_places())
    policy.post("/train")
    assert policy.wait()["live_version"] == 2
    proxy.faults = [rewrite(lambda _: policy.request("PUT", "/pin", json={"version": 1}))]
    decisions = Client(proxy.url, api_key="").decide_batch(name, [SHOP, PHONE, PHONE] * 700)
    assert [decision.action for decision in decisions] == ["gift", "discount", "discount"] * 700
    assert (len(proxy.requests), {decision.model_version for decision in decisions}) == (3, {2})
    assert policy.status()["live_version"] == 1


def test_an_error_in_a_long_batch_names_the_place_in_the_whole(client, trained):
    with pytest.raises(ServiceError, match=r"^requests\.1500\.actions") as raised:
        client.decide_batch(trained, [SHOP] * 1500 + [{"context": SHOP, "actions": []}])
    assert raised.value.errors[0].field == "requests.1500.actions"
    assert (raised.value.code, raised.value.facts["index"]) == ("invalid_request", 1500)
    with pytest.raises(ServiceError, match=r"^1001\.reward"):
        client.reward_batch(trained, [("e", 1)] * 1001 + [("e", "much")])


def test_pages_are_hidden(server, proxy, name):
    for _ in range(3):
        server.policy(name).upload(repeated(1, "a", 1))

    def shorten_the_page(handler):
        handler.path += "?limit=2"
        relay(handler)

    proxy.faults = [shorten_the_page]
    assert len({upload.upload_id for upload in Client(proxy.url, api_key="").uploads(name)}) == 3
    assert len(proxy.requests) == 2


def test_answers_of_a_newer_service_are_understood(proxy, trained):
    proxy.faults = [rewrite(lambda answer: answer.update(reason="hunch", mood="calm"))]
    decision = Client(proxy.url, api_key="").decide(trained, SHOP)
    assert (decision.action, decision.reason, decision.mood) == ("gift", "hunch", "calm")


@pytest.mark.parametrize(
    ("training", "error", "words"),
    [
        ({"state": "failed", "error": "it diverged"}, TrainingError, "it diverged"),
        ({"state": "queued"}, TimeoutError, "worker is running"),
    ],
)
def test_waiting_ends_with_the_reason(proxy, trained, training, error, words):
    proxy.faults = [relay, rewrite(lambda status: status["training"].update(training))]
    with pytest.raises(error, match=words):
        Client(proxy.url, api_key="").wait(trained, timeout=0)


def test_an_export_to_an_open_file_adds_to_it(client, trained, tmp_path):
    with (tmp_path / "all.ndjson").open("ab", buffering=0) as file:
        file.write(b"earlier\n")
        client.export(trained, f"/dev/fd/{file.fileno()}", limit=1)
    earlier, record = (tmp_path / "all.ndjson").read_text().splitlines()
    assert (earlier, json.loads(record)["context"].keys()) == ("earlier", {"place"})


def test_waiting_takes_in_rewards_with_their_costs_and_outcomes(client, name, tmp_path):
    client.set_settings(name, baseline_action="gift", control_share=0.5)
    first, second = client.decide_batch(name, [SHOP, PHONE], track=True)
    client.reward(name, first.event_id, 5, cost=2, outcomes={"Spend": 30})
    client.reward_batch(name, {second.event_id: {"cost": 4}})
    assert client.wait(name, timeout=120).trained_records == 2
    client.export(name, tmp_path / "log")
    records = {each["event_id"]: each for each in map(json.loads, (tmp_path / "log").read_text().splitlines())}
    assert [records[each.event_id]["reward"] for each in (first, second)] == [3, -4]
    assert records[first.event_id]["outcomes"] == {"spend": 30}
    assert client.trial(name).verdict == "unclear"
