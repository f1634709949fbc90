"""Mistakes in an upload are pointed out, can be found later, and can be undone."""

import random

import pytest

from app.services.logs import LogService
from app.store import removal, sketches, tables
from neuralcb.errors import Conflict
from tests.services.test_uploads import before_commit
from tests.support.direct import count_rows, execute

on_sqlite = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


def day(number, rows=30, **fields):
    draw = random.Random(number)
    return [
        {"basket": draw.randrange(10**6), "action": draw.choice("ab"), "visit": draw.randrange(2), "spend": 9} | fields
        for _ in range(rows)
    ]


FIRST = {"reward": "visit", "ignore": ["spend"]}
WRONG = {"reward": "spend", "ignore": ["visit", "basket"]}


def columns(policy):
    return policy.status().settings.columns.model_dump(exclude_defaults=True)


def take_back(policy, answer):
    removal.take_back(policy.database, policy.name, answer.upload_id)


def listed(policy):
    return LogService(policy.database).uploads(policy.name, after=None, limit=100).items


def overlapped(answer):
    return [(overlap.upload_id, overlap.share) for overlap in answer.overlaps]


def test_an_overlap_is_stored_with_a_warning_or_refused_on_request(offers):
    first, second = offers.upload(day(0), **FIRST), offers.upload(day(1))
    again = day(2, 10) + day(1, 10) + day(0)
    assert second.overlaps == second.warnings == []
    with pytest.raises(Conflict) as refused:
        offers.upload(again, "key", on_doubt="fail")
    assert refused.value.members["options"] == {"replaces": first.upload_id, "repeat": True}
    assert overlapped(offers.upload(again, dry_run=True, replaces=first.upload_id)) == [(second.upload_id, 0.2)]
    answer = offers.upload(again, "key")
    assert overlapped(answer) == [(first.upload_id, 0.6), (second.upload_id, 0.2)]
    assert f"Upload {first.upload_id} already holds 60%" in answer.warnings[0]
    assert offers.upload(again, "key", on_doubt="fail") == answer
    assert offers.status().records == 110


@on_sqlite
@pytest.mark.parametrize(("shared", "is_offered"), [(10, False), (25, True)])
def test_a_replacement_is_offered_with_its_cost_and_never_for_an_excerpt(offers, shared, is_offered):
    offers.upload(day(0), **FIRST)
    moved_on = day(0)[-shared:] + day(1, 5)
    with pytest.raises(Conflict, match=f"lacks about {30 - shared} of the 30 records") as refused:
        offers.upload(moved_on, on_doubt="fail")
    assert refused.value.members["lacking_records"] == 30 - shared
    assert ("replaces" in refused.value.members["options"]) == is_offered
    assert ("replaces=" in offers.upload(moved_on, dry_run=True).warnings[0]) == is_offered
    assert ("one of the uploads" in offers.upload(moved_on).warnings[0]) == is_offered


def test_an_overlap_with_an_upload_that_got_in_first_is_seen(offers, monkeypatch):
    before_commit(monkeypatch, lambda: offers.upload(day(0), **FIRST))
    with pytest.raises(Conflict, match="100%"):
        offers.upload(day(0)[::-1], on_doubt="fail", **FIRST)
    assert offers.status().records == 30


def test_an_upload_that_was_taken_back_meanwhile_is_no_overlap(offers, monkeypatch):
    first = offers.upload(day(0), **FIRST)
    before_commit(monkeypatch, lambda: take_back(offers, first))
    answer = offers.upload(day(0)[::-1], **FIRST)
    assert (answer.accepted, answer.overlaps, answer.warnings) == (30, [], [])


@on_sqlite
def test_event_ids_decide_between_uploads_that_both_have_them(offers):
    def with_ids(prefix):
        return [record | {"event_id": f"{prefix}{place}"} for place, record in enumerate(day(0))]

    first = offers.upload(with_ids("a"), **FIRST)
    assert offers.upload(with_ids("a")).overlaps == offers.upload(with_ids("b"), dry_run=True).overlaps == []
    assert overlapped(offers.upload(day(0))) == [(first.upload_id, 1)]


def test_an_erasure_takes_the_sketch_and_the_name_of_the_files_that_it_touches(offers, database):
    for number in range(3):
        records = [*day(number), day(9)[0] | {"event_id": f"e{number}"}, {"action": "a", "visit": "call Ann"}]
        offers.upload(records, file_name=f"{number}.json", on_error="skip", **FIRST)
    removal.erase(database, offers.name, event_ids=["e0", "e2"], before=None)
    assert [(each.file_name, each.skipped_lines, each.errors) for each in listed(offers)] == [
        (name, [32], []) for name in (None, "1.json", None)
    ]
    assert [bool(offers.upload(day(number), dry_run=True).overlaps) for number in range(3)] == [False, True, False]
    take_back(offers, listed(offers)[1])
    assert count_rows(database, tables.sketches) == 0


@pytest.mark.parametrize("bound", [("MOST_SKETCHES", 2), ("MOST_BYTES", 1000)])
def test_only_the_newest_sketches_are_kept(offers, database, monkeypatch, bound):
    monkeypatch.setattr(sketches, *bound)
    answers = [offers.upload(day(number), **FIRST) for number in range(4)]
    assert count_rows(database, tables.sketches) == 2
    assert overlapped(offers.upload(day(2))) == [(answers[2].upload_id, 1)]


@on_sqlite
def test_another_reward_is_pointed_out_however_it_was_chosen(offers, database):
    first = offers.upload(day(0), **FIRST)
    assert (
        "'spend', but that of earlier uploads was 'visit'" in offers.upload(day(1), dry_run=True, **WRONG).warnings[0]
    )
    assert "'visit' less 'spend'" in offers.upload(day(1), dry_run=True, cost="spend", ignore=[]).warnings[0]
    assert "reward is" not in " ".join(offers.upload(day(1), dry_run=True, replaces=first.upload_id, **WRONG).warnings)
    renamed = b"basket,action,came\n1,a,1\n"
    assert offers.upload(renamed, dry_run=True, rename=["came:visit"]).warnings == []
    assert offers.upload(offers.export()[:1], dry_run=True).warnings == []
    offers.set(columns=WRONG)
    with pytest.raises(Conflict, match="on_doubt=warn"):
        offers.upload(day(1), on_doubt="fail")
    execute(database, tables.uploads.update().values(columns=None))  # as format 1 stored it
    assert "was 'spend'" in offers.upload(day(1), **FIRST).warnings[0]


def test_taking_back_restores_the_columns_from_the_middle_too(offers):
    before = FIRST | {"ignore": ["spend", "Note", "late"]}
    offers.upload(day(0, note=1, late=1), **before)
    wrong = offers.upload(
        day(1, late=1, code=1),
        reward="spend",
        ignore=["late", "visit", "basket"],
        rename=["code:basket2"],
        new_columns=True,
    )
    offers.upload(day(2))
    take_back(offers, wrong)
    assert columns(offers) == before
    assert [(each.columns["reward"], each.columns["ignore"][0]) for each in listed(offers)] == [
        ("visit", "spend"),
        ("spend", "late"),
    ]


@on_sqlite
def test_a_choice_that_was_made_again_stays(offers):
    offers.upload(day(0), **FIRST)
    wrong, repeated = offers.upload(day(1), **WRONG), offers.upload(day(2), reward="spend")
    offers.set(columns={"ignore": ["basket", "visit", "note"]})
    take_back(offers, wrong)
    assert columns(offers) == {"reward": "spend", "ignore": ["spend", "note"]}
    take_back(offers, repeated)
    assert columns(offers)["reward"] == "visit"

    wrong = offers.upload(day(1), **WRONG)
    offers.set(columns={"reward": "margin"})
    take_back(offers, wrong)
    assert columns(offers)["reward"] == "margin"


@on_sqlite
def test_the_first_uploads_choices_stay_while_later_ones_rely_on_them(offers):
    first, second = offers.upload(day(0), **FIRST), offers.upload(day(1))
    take_back(offers, first)
    replacement = offers.upload(day(2), replaces=second.upload_id)
    assert (columns(offers), replacement.warnings) == (FIRST, [])
    take_back(offers, replacement)
    assert columns(offers) == {}


@on_sqlite
def test_a_replacement_inherits_only_the_choices_that_it_uses_and_says_so(offers):
    offers.upload(b"basket,action,reward\n1,a,1\n")
    wrong = offers.upload(b"basket,action,clicks\n1,a,1\n", reward="clicks", ignore=["basket"])
    replacement = offers.upload(b"basket,action,reward\n2,a,1\n", replaces=wrong.upload_id)
    assert columns(offers) == {"ignore": ["basket"]}
    assert f"Upload {wrong.upload_id} changed ignore" in replacement.warnings[0]
    take_back(offers, replacement)
    assert columns(offers) == {}
