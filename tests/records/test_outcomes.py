import numpy as np
import polars as pl
import pytest

from neuralcb import limits
from neuralcb.records.log import Records
from tests.records.reader import contexts, ndjson, read, refusal

RECORD = {"action": "a", "reward": 1}


def test_records_keep_their_outcomes_when_joined_and_taken():
    some = Records.of([{}, {}], ["a", "b"], [1, 0], outcomes={"Spend": [5, 0]})
    others = Records.of([{}], ["a"], [1])
    assert others.outcomes == {}
    taken = Records.joined([others, some]).take(np.array([1, 0]))
    np.testing.assert_equal(taken.outcomes, {"spend": np.array([5, np.nan])})


def test_in_a_flat_file_they_are_features_until_they_are_named():
    body = "outcomes,Spend,action,reward\ngood,5,a,1\n"
    plain, named = read(body), read(body, outcomes=["SPEND ", "spend"])
    assert (plain.contexts, plain.outcomes) == ([{"outcomes": "good", "spend": 5}], [{}])
    assert (named.contexts, named.outcomes, named.warnings) == ([{"outcomes": "good"}], [{"spend": 5}], "")
    assert named.log.preview[1] == {"name": "Spend", "role": "outcome", "type": "number", "examples": [5]}


def test_learners_get_them_apart_from_the_context():
    [part] = read("x,spend,unseen,action,reward\n1,5,,a,1\n2,,,b,0\n", outcomes=["spend,unseen"]).parts
    records = Records.from_table(part.with_row_index("sequence", 1))
    np.testing.assert_equal(records.outcomes, {"spend": np.array([5, np.nan])})
    assert list(records.contexts.columns) == ["x"]


def test_values_are_read_as_rewards_are_in_every_format():
    values = {"$1,200.50": 1200.5, "(4.50)": -4.5, "yes": 1, "N": 0, "TRUE": 1, "05": 5, "": None, "N/A": None}
    rows = [{"spend": cell, "rate": "12%"} | RECORD for cell in values]
    nested = ndjson(*({"context": {}, "outcomes": {"Spend": cell, "rate": "12%"}} | RECORD for cell in values))
    flat = (pl.DataFrame(rows), pl.DataFrame(rows).write_csv(), ndjson(*rows))
    for result in (*(read(body, outcomes=["spend,rate"]) for body in flat), read(nested)):
        assert [each.get("spend") for each in result.outcomes] == list(values.values())
        assert {each["rate"] for each in result.outcomes} == {0.12}


def test_an_outcome_may_show_the_decimal_mark_but_json_keeps_its_point():
    assert read("spend;action;reward\n2,5;a;1.200\n", outcomes=["spend"])["reward"] == [1200]
    result = read('context;outcomes;action;reward\n{};"{""spend"": 1.234}";a;2,5\n')
    assert (result.outcomes, result["reward"]) == ([{"spend": 1.234}], [2.5])


def test_unreadable_text_is_a_bad_record_that_names_the_column():
    result = read("Spend,action,reward\nlots,a,1\n3,b,1\n", outcomes=["spend"], skip=True)
    assert (result.errors, result.outcomes, result.log.skipped) == ([(2, "Spend")], [{"spend": 3}], {"a": 1})


@pytest.mark.parametrize(
    ("outcomes", "field"),
    [
        ({"spend": "lots"}, "outcomes.spend"),
        ({"spend": [1]}, "outcomes.spend"),
        ({"spend": 1, "Spend": 2}, "outcomes"),
        ({" ": 1}, "outcomes"),
        ({"x" * 300: 1}, "outcomes"),
        ([1, 2], "outcomes"),
        (5, "outcomes"),
    ],
)
def test_a_bad_object_is_a_bad_record(outcomes, field):
    assert read(ndjson({"context": {}, "outcomes": outcomes} | RECORD), skip=True).errors == [(1, field)]


def test_one_outcome_has_one_unit():
    assert read("a,b,action,reward\n$5,5 €,a,12%\n", outcomes=["a,b"]).outcomes == [{"a": 5, "b": 5}]
    assert refusal("a,action,reward\n$5,a,1\n5 €,a,1\n", outcomes=["a"]).code == "mixed_units"


def test_a_file_has_a_limited_number_of_outcomes():
    records = [{"context": {}, "outcomes": {f"o{place}": 1}} | RECORD for place in range(limits.OUTCOMES + 1)]
    assert read(ndjson(*records[1:])).log.records == limits.OUTCOMES
    assert refusal(ndjson(*records)).code == "too_many_columns"


def test_beside_a_context_they_are_an_optional_object():
    given = [{"Spend": 5, "left": False}, {"spend": None}, {}, None]
    body = ndjson(*({"context": {"spend": 1}, "outcomes": each} | RECORD for each in given))
    for options in ({}, {"outcomes": ["spend"]}, {"remembered": {"outcomes": ["reward"], "ignore": ["outcomes"]}}):
        result = read(body, **options)
        assert (result.outcomes, result.warnings) == ([{"left": 0, "spend": 5}, {}, {}, {}], "")
    assert (result.log.preview[1]["role"], result.log.preview[1]["type"]) == ("outcome", "object")
    assert contexts(body)[0].context == {"spend": 1}
    struct = pl.DataFrame([{"context": {"x": 1}, "outcomes": {"spend": spend}} | RECORD for spend in (2.5, np.nan)])
    assert read(struct).outcomes == [{"spend": 2.5}, {}]


def test_a_field_beside_a_context_may_be_named_but_a_key_within_it_may_not():
    beside = ndjson({"context": {}, "spend": 5, "outcomes": {"spend": 1, "left": 1}} | RECORD)
    assert read(beside, outcomes=["spend"]).outcomes == [{"left": 1, "spend": 5}]
    assert "had no effect" in read(ndjson({"context": {"spend": 5}} | RECORD), outcomes=["spend"]).warnings


def test_a_name_with_commas_stays_whole():
    result = read('"Net (EUR, net)",a,b,action,reward\n1,2,3,a,1\n', outcomes=["Net (EUR, net)", "a,b"])
    assert result.log.columns.outcomes == ["Net (EUR, net)", "a", "b"]
    assert result.outcomes == [{"a": 2, "b": 3, "net (eur, net)": 1}]


def test_only_an_outcome_that_is_named_now_must_be_there():
    body = "spent,action,reward\n5,a,1\n"
    refused = refusal(body, outcomes=["spend"])
    assert (refused.code, refused.members["role"]) == ("unknown_column", "outcomes")
    assert "Did you mean 'spent'? Correct the name in outcomes." in str(refused)
    assert "'spend' for outcomes" in read(body, remembered={"outcomes": ["spend"]}).warnings


def test_the_reward_and_the_cost_may_be_outcomes_too():
    result = read("paid,fee,action\n5,2,a\n", reward="paid", cost="fee", outcomes=["paid,fee"])
    assert (result["reward"], result.outcomes) == ([3], [{"fee": 2, "paid": 5}])


@pytest.mark.parametrize("other", [{"ignore": ["N"]}, {"weight": "n"}, {"remembered": {"unit": "n"}}])
def test_a_column_with_any_other_role_is_refused(other):
    assert refusal("n,action,reward\n5,a,1\n", outcomes=["n"], **other).code == "column_named_twice"


def test_a_name_goes_before_a_standard_name_and_a_remembered_outcome():
    assert read("actions,action,reward\n5,a,1\n", outcomes=["actions"]).outcomes == [{"actions": 5}]
    result = read("n,action,reward\n5,a,1\n", remembered={"outcomes": ["n"]}, weight="n")
    assert (result["weight"], result.outcomes) == ([5], [{}])


def test_they_count_as_content_only_where_a_record_has_one():
    body = "event_id,spend,action,reward\ne,,a,1\ne,0,a,1\ne,1,a,1\n"
    digests = read(body, outcomes=["spend"])["digest"]
    assert len(set(digests)) == 3
    assert digests[0] == read(body, ignore=["spend"])["digest"][0]
