import gzip
from concurrent.futures import ThreadPoolExecutor

import pytest

from app.services.uploading import upload
from app.store import removal, tables
from neuralcb import limits
from neuralcb.errors import Conflict, Invalid, NotFound
from tests.support.direct import DirectPolicy, count_rows, execute
from tests.support.records import repeated, two_places, with_ids

EVENTS = with_ids(two_places(40))
MONDAY = b"visits,offer,paid,returned\n" + b"".join(b"%d,gift,1,0\n" % visits for visits in range(120))
NAMES = {"action": "offer", "reward": "paid", "ignore": ["returned"]}


def ids(records):
    return [record["event_id"] for record in records]


def before_commit(monkeypatch, step):
    """Run `step` once, when the next upload is staged but not yet part of the log."""
    commit = upload._UploadRun._commit

    def late(*arguments):
        monkeypatch.setattr(upload._UploadRun, "_commit", commit)
        step()
        return commit(*arguments)

    monkeypatch.setattr(upload._UploadRun, "_commit", late)


def test_an_export_is_whole_and_uploads_again(offers, database):
    record = {
        "context": {"name": 'Zoë "Z"\0\\', "home": {"zip": "02134"}, "tags": ["a", "b"], "taste": [0.5, -1e-7]},
        "action": 'say "hi"',
        "reward": -2.5e20,
        "propensity": 0.25,
        "event_id": "é/1",
        "timestamp": "2024-03-01T10:00:00.250Z",
        "action_features": {"pct": 15},
        "actions": ["none", {"id": 'say "hi"', "features": {"pct": 15}}],
    }
    offers.upload([record, {"context": [1_766_670_000_000_000, 2.5], "action": 7, "reward": True}])
    first, second = exported = offers.export()
    assert first == record
    assert second == {
        "context": [1_766_670_000_000_000, 2.5],
        "action": "7",
        "reward": 1,
        "timestamp": second["timestamp"],
    }
    copy = DirectPolicy(database, "copy")
    copy.upload(exported)
    assert copy.export() == exported


def test_a_bad_record_late_in_a_file_leaves_nothing(offers, database):
    with pytest.raises(Invalid, match="line 20002"):
        offers.upload(b"action,reward\n" + b"gift,1\n" * 20_000 + b"gift,much\n")
    assert [count_rows(database, table) for table in (tables.policies, tables.uploads, tables.chunks)] == [0, 0, 0]


def test_a_staged_upload_is_invisible_and_a_later_one_may_pass_it(offers, monkeypatch):
    def overtake():
        assert offers.export() == []
        offers.upload(repeated(2, "quick", 1))

    before_commit(monkeypatch, overtake)
    offers.upload(repeated(3, "slow", 1))
    assert [record["action"] for record in offers.export()] == ["quick"] * 2 + ["slow"] * 3


def test_a_stage_left_by_a_killed_process_is_swept(offers, database, monkeypatch):
    offers.upload(EVENTS[:5])
    before_commit(monkeypatch, lambda: (_ for _ in ()).throw(KeyboardInterrupt))
    with pytest.raises(KeyboardInterrupt):
        offers.upload(EVENTS[5:])
    removal.sweep(database)
    assert count_rows(database, tables.events) == 40  # it may still be under way
    execute(database, tables.uploads.update().values(touched_at=0))
    removal.sweep(database)
    assert (count_rows(database, tables.events), count_rows(database, tables.chunks)) == (5, 1)
    assert offers.upload(EVENTS).accepted == 35


def test_repeated_event_ids_are_stored_once(offers):
    offers.upload(EVENTS[:30])
    answer = offers.upload(EVENTS[20:] + EVENTS[35:])
    assert (answer.accepted, answer.duplicates) == (10, 15)
    assert offers.event_ids() == ids(EVENTS)


def test_an_event_is_the_same_in_any_format(offers):
    offers.upload([{"context": {"b": "x", "a": 4.0}, "action": 7, "reward": True, "event_id": 1}])
    assert offers.upload(b"A,b,action,reward,event_id\n4,x,7,1,1\n").duplicates == 1


def test_an_event_id_with_other_content_is_a_bad_record(offers):
    offers.upload(EVENTS[:2])
    changed = [EVENTS[2], EVENTS[1] | {"reward": 9}, EVENTS[2] | {"reward": 9}, EVENTS[0]]
    with pytest.raises(Invalid) as refused:
        offers.upload(changed)
    assert [(error["line"], error["field"]) for error in refused.value.members["errors"]] == [
        (2, "event_id"),
        (3, "event_id"),
    ]
    answer = offers.upload(changed, on_error="skip")
    assert (answer.accepted, answer.duplicates, answer.rejected) == (1, 1, 2)


def test_more_event_ids_than_a_statement_can_bind(offers):
    many = b"event_id,action,reward\n" + b"".join(b"%d,gift,1\n" % number for number in range(34_000))
    offers.upload(many)
    assert offers.upload(many).duplicates == 34_000


def test_uploads_that_race_with_the_same_events_store_each_once(offers, monkeypatch):
    before_commit(monkeypatch, lambda: offers.upload(EVENTS[:30]))
    answer = offers.upload(EVENTS[20:])
    assert (answer.accepted, answer.duplicates) == (10, 10)
    assert offers.event_ids() == ids(EVENTS)


def test_a_duplicate_whose_original_is_taken_back_meanwhile_is_stored(offers, database, monkeypatch):
    first = offers.upload(EVENTS[:30])
    before_commit(monkeypatch, lambda: removal.take_back(database, offers.name, first.upload_id))
    assert offers.upload(EVENTS[20:]).accepted == 20
    assert offers.event_ids() == ids(EVENTS[20:])


def test_an_event_erased_during_its_replacement_can_still_be_found(offers, database, monkeypatch):
    first = offers.upload(EVENTS[:5])
    before_commit(monkeypatch, lambda: removal.erase(database, offers.name, event_ids=["e3"], before=None))
    offers.upload(EVENTS, replaces=first.upload_id)
    assert offers.upload(EVENTS).duplicates == 40


def test_a_retry_replays_the_first_answer(offers):
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda _: offers.upload(MONDAY, "once", **NAMES), range(4)))
    assert answers == [offers.upload(MONDAY, "once", **NAMES)] * 4
    assert offers.status().records == 120
    for body, options in ((MONDAY + b"1,gift,1,0\n", NAMES), (MONDAY, NAMES | {"repeat": True})):
        with pytest.raises(Invalid, match="Idempotency-Key"):
            offers.upload(body, "once", **options)


@pytest.mark.parametrize("again", [MONDAY, MONDAY.rstrip(), gzip.compress(MONDAY + b"7,none,0,0\n")], ids=len)
def test_a_repeated_or_grown_file_is_refused(offers, again):
    first = offers.upload(MONDAY, **NAMES)
    with pytest.raises(Conflict, match=f"replaces={first.upload_id}"):
        offers.upload(again)
    assert offers.upload(again, repeat=True).accepted >= 120


def test_a_grown_json_array_is_refused_but_a_small_repeat_is_not(offers):
    log = two_places(120)
    for records in (log[:99][::-1], log[:99][::-1], log[:100]):
        offers.upload(records)
    with pytest.raises(Conflict):
        offers.upload(log)


def test_the_same_file_sent_twice_at_once_counts_once(offers, monkeypatch):
    before_commit(monkeypatch, lambda: offers.upload(MONDAY, **NAMES))
    with pytest.raises(Conflict):
        offers.upload(MONDAY, **NAMES)
    assert (offers.status().records, count_rows(offers.database, tables.chunks)) == (120, 1)


def test_replacing_swaps_two_uploads(offers):
    first = offers.upload(MONDAY, **NAMES)
    offers.upload(MONDAY + b"7,none,0,0\n", replaces=first.upload_id)
    assert offers.status().records == len(offers.export()) == 121
    with pytest.raises(NotFound):
        offers.upload(MONDAY, replaces=first.upload_id)


def test_replacing_may_correct_events(offers):
    first = offers.upload(EVENTS)
    offers.upload([record | {"reward": 5} for record in EVENTS], replaces=first.upload_id)
    assert [record["reward"] for record in offers.export()] == [5] * 40


def test_column_names_are_remembered_and_new_columns_refused(offers):
    offers.upload(MONDAY, **NAMES)
    offers.upload(b"visits,offer,paid,returned\n3,none,0,1\n")
    assert offers.export()[-1]["context"] == {"visits": 3}
    leaking = b"visits,refund,offer,paid,returned\n3,9,none,0,1\n"
    with pytest.raises(Invalid, match="refund"):
        offers.upload(leaking)
    removal.take_back(offers.database, offers.name, offers.upload(leaking, new_columns=True).upload_id)
    with pytest.raises(Invalid, match="refund"):
        offers.upload(leaking)
    assert "visits" in " ".join(offers.upload(b"offer,paid,returned\nnone,0,1\n").warnings)


def test_a_shorter_list_of_ignored_columns_is_pointed_out(offers):
    offers.upload(MONDAY, **NAMES)
    assert "returned" in offers.upload(repeated(1, "gift", 1, {"name": "x"}), ignore=["name"]).warnings[-1]


def test_a_dry_run_stores_nothing(offers, database):
    answer = offers.upload(MONDAY, dry_run=True, **NAMES)
    roles = {column.name: column.role for column in answer.columns}
    assert roles == {"visits": "context", "offer": "action", "paid": "reward", "returned": "ignored"}
    assert (answer.accepted, count_rows(database, tables.policies)) == (120, 0)


def test_the_limit_on_actions_holds_over_all_uploads(offers):
    offers.upload(b"action,reward\n" + b"".join(b"a%d,1\n" % number for number in range(limits.ACTIONS)))
    with pytest.raises(Invalid, match="10,000 actions"):
        offers.upload(repeated(1, "one more", 1))


def test_an_ignored_name_with_commas_is_remembered_whole(offers):
    record = {"context": {"Basket (EUR, net)": 1, "a": 2, "b": 3, "x": 4}, "action": "a", "reward": 1}
    offers.upload(record, ignore=["Basket (EUR, net)", "a,b"])
    offers.upload(record | {"context": {"x": 5}}, ignore=["Basket (EUR, net)", "a,b"])
    offers.upload(record)
    assert offers.status().settings.columns.ignore == ["Basket (EUR, net)", "a", "b"]
    assert [each["context"] for each in offers.export()] == [{"x": 4}, {"x": 5}, {"x": 4}]


def test_a_retry_is_recognised_where_an_older_client_joined_the_ignored_names(offers):
    body = b"a,b,action,reward\n1,2,a,1\n"
    first = offers.upload(body, "once", ignore=["a,b"])
    assert offers.upload(body, "once", ignore=["a", "b"]).upload_id == first.upload_id
