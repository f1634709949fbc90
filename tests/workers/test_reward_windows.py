import asyncio
import collections
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from app.services.serving.decisions import DecisionService
from app.services.serving.live import LiveState
from app.store import losses, removal, tables, tracking
from app.store.database import now
from neuralcb import limits
from neuralcb.errors import Conflict, TooLarge
from neuralcb.policy.requests import BatchRequest, DecideRequest
from tests.support.direct import DirectPolicy, count_rows, execute
from tests.support.records import PHONE, SHOP, repeated, with_ids
from workers import reward_windows
from workers.reward_windows import close_due_decisions, forget_old_decisions


def decisions_of(policy):
    service = DecisionService(policy.database, LiveState(policy.database), count=lambda *_: None)
    service._draw = random.Random(0)
    return service


def track(policy, *event_ids, context=SHOP, **options):
    requests = [{"context": context, "event_id": event_id} for event_id in event_ids]
    batch = BatchRequest(requests=requests, track=True, **options)
    return decisions_of(policy).decide_batch(policy.name, batch)["decisions"]


def report(policy, *rewards):
    return tracking.report_rewards(policy.database, policy.name, [tracking.Reward(*each) for each in rewards])


def close_windows(database, in_seconds=0.0):
    is_open = tables.decisions.c.state == "open"
    execute(
        database,
        tables.decisions.update().where(is_open).values(closes_at=now() + in_seconds, due_at=now() + in_seconds),
    )


@pytest.fixture
def offers(offers):
    return offers.set(baseline_action="gift")


def test_a_reward_makes_a_record_of_its_decision(offers, database):
    offers.set(columns={"ignore": ["Email"]})
    eligible = [{"id": "gift", "features": {"price": "5"}}, "none"]
    track(offers, "a", "b", context={"Orders": "4", "email": "x@example.com"}, actions=eligible)
    assert report(offers, ("a", 2), ("a", 2), ("a", 3), ("z", 1)) == ["accepted", "duplicate", "conflict", "unknown"]
    close_due_decisions(database)
    [record] = offers.export()
    assert record == {
        "context": {"orders": 4},
        "action": "gift",
        "reward": 2,
        "propensity": 1,
        "event_id": "a",
        "timestamp": record["timestamp"],
        "action_features": {"price": 5},
        "actions": [{"id": "gift", "features": {"price": 5}}, "none"],
        "reason": "baseline",
    }
    assert report(offers, ("a", 2), ("a", 3)) == ["duplicate", "conflict"]
    assert offers.upload([record]).duplicates == 1


def test_one_policy_cannot_hold_up_the_rewards_of_another(offers, database):
    other = DirectPolicy(database, "other").set(baseline_action="gift")
    for policy in (offers, other):
        track(policy, "a", context=[1_766_670_000_000_000, 2])
        report(policy, ("a", 1))
    execute(
        database, tables.decisions.update().where(tables.decisions.c.policy_id == offers.row().id).values(record={})
    )
    close_due_decisions(database)
    assert [record["context"] for record in other.export()] == [[1_766_670_000_000_000, 2]]


def test_large_decisions_are_bounded_when_stored_and_when_closed(offers, database, monkeypatch):
    monkeypatch.setattr(limits, "TRACKED_BYTES", 2_500)
    monkeypatch.setattr(reward_windows, "PART_BYTES", 500)
    with pytest.raises(TooLarge):
        track(offers, "a", "b", "c", context={"note": "x" * 1_000})
    track(offers, "a", "b", context={"note": "x" * 1_000})
    report(offers, ("a", 1), ("b", 1))
    assert [(close_due_decisions(database), offers.status().records) for _ in "ab"] == [(True, 1), (False, 2)]


def test_the_same_id_gets_the_same_answer(offers):
    offers.set(exploration=0.5)
    first = track(offers, *"abcdefgh", "a", actions=["gift", "x", "y"])
    assert first[0] == first[-1]
    assert track(offers, *"hgfedcba", actions=["gift", "x", "y"]) == first[-2::-1]


def test_an_id_that_the_log_has_is_refused(offers):
    offers.upload(with_ids(repeated(1, "gift", 1)))
    with pytest.raises(Conflict, match="e0"):
        track(offers, "fresh", "e0")
    assert count_rows(offers.database, tables.decisions) == 0


def test_with_a_default_reward_answers_wait_for_the_window(offers, database):
    offers.set(default_reward=0)
    track(offers, "clicked", "silent")
    report(offers, ("clicked", 1))
    close_due_decisions(database)
    assert offers.export() == []
    close_windows(database)
    assert report(offers, ("silent", 1)) == ["late"]
    close_due_decisions(database)
    assert {record["event_id"]: record["reward"] for record in offers.export()} == {"clicked": 1, "silent": 0}


def test_without_one_silence_makes_no_record_and_a_warning(offers, database):
    track(offers, *map(str, range(30)))
    close_windows(database)
    close_due_decisions(database)
    assert offers.export() == []
    assert "30 of the last 30" in offers.status().warnings[0]
    execute(database, tables.decisions.update().values(due_at=0))
    forget_old_decisions(database)
    assert report(offers, ("0", 1)) == ["unknown"]


def test_a_reward_that_races_the_window_counts_once(offers, database):
    offers.set(default_reward=0)
    ids = [str(number) for number in range(60)]
    track(offers, *ids)
    done = threading.Event()

    def keep_closing():
        while not done.wait(0.002):
            close_due_decisions(database)

    with ThreadPoolExecutor(6) as pool:
        closers = [pool.submit(keep_closing) for _ in range(2)]
        answers = [pool.submit(report, offers, (event_id, 1)) for event_id in ids]
        answers[20].result()
        close_windows(database)
        statuses = [answer.result()[0] for answer in answers]
        done.set()
        for closer in closers:
            closer.result()
    close_due_decisions(database)
    expected = [(event_id, int(status == "accepted")) for event_id, status in zip(ids, statuses, strict=True)]
    assert sorted((record["event_id"], record["reward"]) for record in offers.export()) == sorted(expected)


def test_tracked_records_share_a_chunk_and_are_trained_within_five_minutes(offers, database):
    for event_id in "abc":
        track(offers, event_id)
        report(offers, (event_id, 1))
        close_due_decisions(database)
    assert (offers.event_ids(), count_rows(database, tables.chunks)) == (["a", "b", "c"], 1)
    row = offers.row()
    assert row.now < row.due_at < row.now + 300
    assert offers.status().training.state == "queued"


def test_erasing_an_id_also_erases_its_open_decision(offers, database):
    track(offers, "a", "b")
    report(offers, ("a", 1))
    close_due_decisions(database)
    assert removal.erase(database, offers.name, event_ids=["a", "b"], before=None) == 1
    assert report(offers, ("a", 1), ("b", 1)) == ["unknown", "unknown"]


def test_the_loop_finds_a_better_action_that_the_log_never_tried(offers, database):
    world = random.Random(0)
    chance = {"gift": 0.3, "call": 0.7}
    offers.set(baseline_action=None, exploration=0.2)
    offers.learn([{"context": PHONE, "action": "gift", "reward": world.random() < chance["gift"]} for _ in range(500)])
    served = []
    for day in range(2):
        decisions = track(offers, *(f"{day}-{visit}" for visit in range(600)), context=PHONE, actions=["gift", "call"])
        report(offers, *((made["event_id"], float(world.random() < chance[made["action"]])) for made in decisions))
        close_due_decisions(database)
        offers.change(due_at=0)  # five minutes pass
        offers.train()
        served.append(collections.Counter(made["action"] for made in decisions).most_common(1)[0][0])
    assert served == ["gift", "call"]
    offers.set(exploration=0)
    assert asyncio.run(decisions_of(offers).decide(offers.name, DecideRequest(context=PHONE)))["action"] == "call"


@pytest.mark.parametrize("time", ["2020-02-03T04:05:06Z", "9999-12-31T23:59:59.999999Z"])
def test_a_record_keeps_its_requests_timestamp_and_the_window_runs_from_arrival(offers, database, time):
    track(offers, "a", context={"fee": "$5"}, timestamp=time)
    assert report(offers, ("a", 1)) == ["accepted"]
    close_due_decisions(database)
    assert [(record["timestamp"], record["context"]) for record in offers.export()] == [(time, {"fee": 5})]


def test_a_tracked_decisions_record_has_its_unit(offers, database):
    offers.set(columns={"unit": "customer"})
    track(offers, "known", context=SHOP | {"customer": 1}, unit=7.0)
    track(offers, "in the context", context=SHOP | {"Customer": "008"})
    track(offers, "unknown", unit="")
    report(offers, ("known", 1), ("in the context", 1), ("unknown", 0))
    close_due_decisions(database)
    exported = offers.export()
    assert {each["event_id"]: each.get("unit") for each in exported} == {
        "known": "7",
        "in the context": "008",
        "unknown": None,
    }
    assert [each["context"] for each in exported] == [SHOP] * 3
    assert offers.upload(exported).duplicates == 3


def test_unanswered_decisions_are_counted_by_action_until_they_are_erased(offers, database):
    def lost():
        close_windows(database)
        close_due_decisions(database)
        with database.read() as connection:
            return losses.by_action(connection, offers.row().id)

    track(offers, "answered", "silent")
    report(offers, ("answered", 1))
    assert lost() == {"gift": 1}
    track(offers, "another")
    track(offers, "call", baseline_action="call")
    track(offers.set(default_reward=0), "with a default")
    assert lost() == {"gift": 2, "call": 1}
    removal.erase(database, offers.name, event_ids=[], before=datetime.now(UTC) - timedelta(2))
    assert lost() == {"gift": 2, "call": 1}
    removal.erase(database, offers.name, event_ids=[], before=datetime.now(UTC) + timedelta(2))
    assert lost() == {}
