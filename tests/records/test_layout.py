import json

import pytest

from tests.records.reader import ndjson, read, refusal

DAILY = "spend,offer,bought,refunded,p\n3,a,1,0,0.5\n"
REMEMBERED = {"action": "offer", "reward": "Bought", "propensity": "p", "ignore": ["refunded"]}
EXPORT = {
    "context": {"offer": 1, "spend": 3},
    "action": "7.0",
    "reward": 2.5,
    "propensity": 0.5,
    "event_id": "null",
    "timestamp": "2024-01-31T09:30:00.000123+00:00",
    "action_features": {"pct": 15},
    "actions": ["7.0", {"features": {"pct": 5}, "id": "a|b"}],
}


def test_columns_take_the_roles_that_they_are_named_for():
    result = read(
        "row,sent,offer,bought,price,p,allowed,refunded,spend,Action.Pct,action\n"
        "e1,2024-01-31,a,5,1.5,0.5,b | a,0,3,10,x\n",
        **REMEMBERED,
        cost="price",
        event_id="row",
        timestamp="sent",
        actions="allowed",
    )
    *fields, timestamp, action_features, actions, _unit, _weight, _reason, _version, _outcomes, digest = result.stored[
        0
    ]
    assert fields == ['{"action":"x","spend":3}', "a", 3.5, 0.5, "e1"]
    assert (timestamp.isoformat(), action_features, actions) == ("2024-01-31T00:00:00+00:00", '{"pct":10}', '["b","a"]')
    assert digest is not None
    assert result.log.has_event_ids
    assert result.log.flat_columns == ["spend", "action", "action.pct"]


def test_a_cost_alone_is_a_negative_reward():
    assert read("action,minutes\na,3\n", cost="minutes")["reward"] == [-3]
    assert read("action,reward\na,3\n", cost="reward")["reward"] == [-3]
    assert "'bought'" in refusal("action,minutes\na,3\n", remembered={"reward": "bought", "cost": "minutes"}).detail


def test_a_column_called_cost_is_context_unless_it_is_named():
    assert read("cost,action,reward\n2,a,3\n").stored[0][:3] == ('{"cost":2}', "a", 3)


@pytest.mark.parametrize("separator", ",;\t")
def test_a_missing_action_column_comes_with_the_header_and_first_rows(separator):
    refused = refusal(("Title\n" + DAILY + "4,b,0,,1\n" * 9).replace(",", separator))
    assert refused.members["header"] == ["spend", "offer", "bought", "refunded", "p"]
    assert refused.members["rows"] == [["3", "a", "1", "0", "0.5"]] + [["4", "b", "0", "", "1"]] * 4


@pytest.mark.parametrize("typo", [{"reward": "bougt"}, {"cost": "bougt"}, {"ignore": ["refunded", "bougt"]}])
def test_a_typo_never_passes(typo):
    flat_json = ndjson({"spend": 3, "offer": "a", "bought": 1, "refunded": 0, "reward": 1})
    for body in (DAILY, flat_json):
        assert "Did you mean 'bought'" in refusal(body, remembered=REMEMBERED, **typo).detail


def test_a_refusal_holds_the_facts_of_its_cure():
    typo = refusal(DAILY, action="ofer", reward="bought")
    assert (typo.code, typo.members["column"], typo.members["options"]) == (
        "unknown_column",
        "ofer",
        {"action": "offer"},
    )
    new = refusal(DAILY, remembered=REMEMBERED, known=["paid"])
    assert new.code == "new_columns"
    assert new.members == {
        "columns": ["spend"],
        "lacking": ["paid"],
        "options": {"new_columns": True, "rename": "spend:paid"},
    }


def test_a_standard_name_written_as_words_is_warned_of():
    body = "Event ID,action,reward\ne1,a,1\n"
    assert "add event_id=event id" in read(body).warnings
    assert not read(body, event_id="event id").warnings


def test_one_column_has_one_role():
    assert "once" in refusal(DAILY, action="offer", reward="bought", cost="bought").detail
    assert "both" in refusal(DAILY, action="offer", reward="bought", ignore=["bought"]).detail


def test_a_new_column_needs_leave_and_a_missing_one_warns():
    renamed, daily = DAILY.replace("spend", "spend_usd"), {"remembered": REMEMBERED, "known": ["spend"]}
    assert not read(DAILY, **daily).warnings
    detail = refusal(renamed, **daily).detail
    assert "'spend_usd'" in detail
    assert "new_columns=true" in detail
    assert "lacks: 'spend'" in read(renamed, new_columns=True, **daily).warnings
    assert "'p' for propensity" in read("spend,offer,bought\n3,a,1\n", **daily).warnings


def test_remembered_names_fall_back_on_the_standard_ones():
    assert read("spend,action,reward\n3,a,1\n", remembered=REMEMBERED).stored[0][:3] == ('{"spend":3}', "a", 1)


@pytest.mark.parametrize(
    "remembered",
    [REMEMBERED, {"cost": "reward"}, {"event_id": "timestamp", "action": "actions"}, {"ignore": ["propensity"]}],
)
def test_an_export_uploads_again_whatever_is_remembered(remembered):
    result = read(ndjson(EXPORT), remembered=remembered, known=["other"])
    again = {name: result[name][0] for name in EXPORT}
    again |= {name: json.loads(again[name]) for name in ("context", "action_features", "actions")}
    assert again | {"timestamp": again["timestamp"].isoformat()} == EXPORT
    assert not result.warnings


def test_ignore_reaches_into_a_context():
    result = read(ndjson(EXPORT | {"note": "x"}), ignore=["SPEND", "note", "spnd"])
    assert result.contexts == [{"offer": 1}]
    assert result.log.warnings == ["ignore=spnd had no effect, as no record holds that name."]


def test_the_preview_shows_how_each_column_is_read():
    body = 'Spend,vip,tags,e,user,gap,note,action.pct,action,reward\n3,TRUE,"[""a""]",[1],"{""a"":1}",,hi,5,7,1\n'
    preview = read(body, ignore=["note"]).log.preview
    assert [tuple(entry.values()) for entry in preview] == [
        ("Spend", "context", "number", [3]),
        ("vip", "context", "boolean", [True]),
        ("tags", "context", "tags", [["a"]]),
        ("e", "context", "embedding", [[1]]),
        ("user", "context", "object", [{"a": 1}]),
        ("gap", "context", "empty", []),
        ("note", "ignored", "category", ["hi"]),
        ("action.pct", "action_feature", "number", [5]),
        ("action", "action", "category", ["7"]),
        ("reward", "reward", "number", [1]),
    ]
    nested = {entry["name"]: entry["role"] for entry in read(ndjson(EXPORT)).log.preview}
    assert (nested["spend"], nested["action.pct"], nested["actions"]) == ("context", "action_feature", "actions")
