import itertools
from datetime import UTC, datetime

import pytest

from app.store import chunks, events, removal, tables, versions
from neuralcb import limits
from neuralcb.errors import Invalid, NotFound
from neuralcb.records import parts
from tests.support.direct import DirectPolicy, count_rows
from tests.support.records import SHOP, repeated, two_places, with_ids

EVENTS = with_ids(two_places(12))


def take_back(policy, answer):
    removal.take_back(policy.database, policy.name, answer.upload_id)


def erase(policy, *event_ids, before=None):
    return removal.erase(policy.database, policy.name, event_ids=event_ids, before=before)


@pytest.mark.parametrize("joined_below", [0, 1_000])
def test_a_record_stays_while_any_upload_holds_it(database, monkeypatch, joined_below):
    monkeypatch.setattr(chunks, "_SMALL_RECORDS", joined_below)
    spans = [range(0, 6), range(4, 10), range(2, 12)]
    for order in itertools.permutations(range(3)):
        policy = DirectPolicy(database, "p" + "".join(map(str, order)))
        answers = [policy.upload([EVENTS[place] for place in span]) for span in spans]
        for step, gone in enumerate(order, 1):
            take_back(policy, answers[gone])
            held = sorted({place for upload in order[step:] for place in spans[upload]})
            assert policy.event_ids() == [f"e{place}" for place in held]
            assert policy.status().records == len(held)
    assert [count_rows(database, table) for table in (tables.chunks, tables.events, tables.uploads)] == [0, 0, 0]


def test_records_without_ids_go_with_their_upload(offers):
    first = offers.upload([*repeated(2, "gift", 1), EVENTS[0]])
    offers.upload([EVENTS[0]])
    take_back(offers, first)
    assert offers.event_ids() == ["e0"]


def test_small_uploads_share_a_chunk_and_still_go_one_by_one(offers, database):
    answers = [offers.upload(repeated(2, action, 1)) for action in "abcd"]
    assert count_rows(database, tables.chunks) == 1
    take_back(offers, answers[0])
    take_back(offers, answers[2])
    offers.upload(repeated(1, "e", 1))
    assert [record["action"] for record in offers.export()] == list("bbdde")
    assert offers.train().trained_records == offers.status().records == 5


def test_another_policy_cannot_take_an_upload_back(offers, database):
    answer = offers.upload(EVENTS)
    with pytest.raises(NotFound):
        take_back(DirectPolicy(database, "other").set(), answer)


def test_taking_an_upload_back_refits_without_it(offers):
    offers.learn(two_places())
    mistake = offers.upload(repeated(150, "typo", 50, SHOP))
    offers.train()
    assert offers.best_action(SHOP) == "typo"
    take_back(offers, mistake)
    assert "since been removed" in offers.status().warnings[0]
    status = offers.train()
    assert (offers.best_action(SHOP), status.trained_records, status.warnings) == ("gift", 200, [])
    assert [model.learned_from_removed_records for model in offers.models().values()] == [False, True, False]


def test_erasing_by_id_and_by_age(offers):
    days = [record | {"timestamp": f"2024-01-{day:02}"} for day, record in enumerate(EVENTS, 1)]
    offers.upload(days[:8])
    offers.upload(days[4:])
    assert erase(offers, "e5", "e11", "never stored") == 2
    assert erase(offers, before=datetime(2024, 1, 4, tzinfo=UTC)) == 3
    assert offers.event_ids() == ["e3", "e4", "e6", "e7", "e8", "e9", "e10"]
    assert offers.train().trained_records == offers.status().records == 7
    assert offers.upload(days).accepted == 5


def test_versions_that_saw_erased_records_are_purged_once_replaced(offers, database):
    offers.learn(two_places())
    offers.learn(EVENTS)
    offers.learn(repeated(3, "gift", 1, SHOP))
    versions.pin(database, offers.name, 2)
    erase(offers, "e0")
    assert count_rows(database, tables.checkpoints) == 0
    offers.train()
    assert set(offers.models()) == {1, 2, 4}
    versions.unpin(database, offers.name)
    assert set(offers.models()) == {1, 4}


def test_erasing_reaches_versions_from_before_a_replacement(offers):
    first = offers.upload(EVENTS[:8])
    offers.train()
    offers.learn(EVENTS, replaces=first.upload_id)
    erase(offers, "e3")
    offers.train()
    assert set(offers.models()) == {3}


def test_erasing_clears_the_messages_that_quote_a_file(offers):
    body = b"event_id,action,reward\na,gift,1\nb,gift,call Ann\n"
    assert "Ann" in offers.upload(body, "key", on_error="skip").errors[0].message
    erase(offers, "b")
    replayed = offers.upload(body, "key", on_error="skip")
    assert (replayed.rejected, replayed.errors) == (1, [])


def test_removed_actions_stop_counting_against_the_limit(offers, monkeypatch):
    monkeypatch.setattr(limits, "ACTIONS", 3)
    offers.upload(with_ids([*repeated(1, "a", 1), *repeated(1, "b", 1), *repeated(1, "c", 1)]))
    erase(offers, "e0")
    offers.upload(repeated(1, "d", 1))
    with pytest.raises(Invalid, match="3 actions"):
        offers.upload(repeated(1, "a", 1))


def test_erasing_everything_leaves_no_model(offers):
    offers.learn(EVENTS)
    erase(offers, before=datetime(2200, 1, 1, tzinfo=UTC))
    status = offers.train()
    assert (status.live_version, status.training.state, offers.models()) == (None, "idle", {})
    assert offers.learn(EVENTS).live_version == 2


def test_deleting_a_policy_leaves_no_row_and_its_name_starts_afresh(offers, database):
    offers.learn(EVENTS)
    old_id = offers.row().id
    removal.delete_policy(database, offers.name)
    assert {count_rows(database, table) for table in tables.metadata.sorted_tables} == {0}
    assert offers.learn(EVENTS).live_version == 1
    assert offers.row().id != old_id


def test_a_deletion_that_was_cut_short_is_finished(offers, database):
    offers.upload(EVENTS)
    offers.change(name=None)
    removal.sweep(database)
    assert {count_rows(database, table) for table in tables.metadata.sorted_tables} == {0}


def test_only_the_chunks_that_a_later_upload_shares_outlast_their_own(offers, database, monkeypatch):
    monkeypatch.setattr(parts, "PART_RECORDS", 2)
    monkeypatch.setattr(chunks, "_SMALL_RECORDS", 0)
    first = offers.upload(EVENTS)
    offers.upload([EVENTS[3]])
    last = offers.upload([EVENTS[8]])
    assert count_rows(database, tables.chunks) == 6
    with database.read() as connection:
        written = [chunk.id for chunk in chunks.in_log(connection, offers.row().id)]
        assert events.chunks_held_later(connection, offers.row().id, 1, written) == {written[1], written[4]}
    take_back(offers, first)
    assert (offers.event_ids(), count_rows(database, tables.chunks)) == (["e3", "e8"], 2)
    take_back(offers, last)
    assert offers.event_ids() == ["e3"]
