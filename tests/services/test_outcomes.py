import polars as pl
import pytest

import neuralcb
from app.services.models import ModelService
from app.store import chunks, removal, tables
from neuralcb.errors import Invalid
from neuralcb.records.chunked_log import split
from tests.support.direct import DirectPolicy

SALES = b"event_id,plan,Spend,left,action,reward\ne1,x,$12.50,no,a,1\ne2,y,,,b,0\ne3,x,1e20,yes,b,1\n"
PLAIN = b"event_id,plan,action,reward\ne0,x,a,0\n"


def stored_outcomes(policy):
    with policy.database.read() as connection:
        listed = chunks.in_log(connection, policy.row().id)
    records = split(chunks.as_log(policy.database, listed), 0)[0].sample(100, seed=0)
    return {name: pl.Series(values).fill_nan(None).to_list() for name, values in records.outcomes.items()}


def test_an_export_uploads_again_to_the_same_records(offers, database):
    offers.upload(PLAIN)
    offers.upload(SALES, outcomes=["spend,left"])
    exported = offers.export()
    expected = [None, {"left": 0, "spend": 12.5}, None, {"left": 1, "spend": 1e20}]
    assert [each.get("outcomes") for each in exported] == expected
    assert offers.upload(exported).duplicates == 4
    copy = DirectPolicy(database, "copy")
    copy.upload(exported)
    assert copy.export() == exported
    assert stored_outcomes(copy) == {"left": [None, 0, None, 1], "spend": [None, 12.5, None, 1e20]}


def test_they_are_remembered_until_an_empty_value_forgets_them(offers):
    offers.upload(SALES, outcomes=["spend", "left"])
    assert offers.upload(SALES).duplicates == 3
    with pytest.raises(Invalid, match="other content"):
        offers.upload(SALES.replace(b"12.50", b"13"))
    assert "also had 'spend', 'left'" in offers.upload(PLAIN, outcomes=[""]).warnings[-1]
    assert offers.status().settings.columns.outcomes == []


def test_a_column_moves_between_ignore_and_outcomes(offers):
    def lists_after(**named):
        assert not offers.upload(b"a,b,action,reward\n1,2,a,1\n", **named).warnings
        columns = offers.status().settings.columns
        return columns.ignore, columns.outcomes, offers.export()[-1].get("outcomes")

    assert lists_after(ignore=["A,b"]) == (["A", "b"], [], None)
    assert lists_after(outcomes=["a"]) == (["b"], ["a"], {"a": 1})
    assert lists_after(ignore=["a,b"]) == (["a", "b"], [], None)


def test_erasing_takes_a_records_outcomes_with_it(offers, database):
    offers.upload(SALES, outcomes=["spend,left"])
    removal.erase(database, offers.name, event_ids=["e3"], before=None)
    assert stored_outcomes(offers) == {"left": [0, None], "spend": [12.5, None]}
    removal.erase(database, offers.name, event_ids=["e1"], before=None)
    assert stored_outcomes(offers) == {}


def test_a_log_without_outcomes_stores_nothing_for_them(offers, database):
    offers.upload(PLAIN)
    with database.read() as connection:
        [file] = connection.execute(tables.chunk_files.select())
    assert b"outcome" not in file.content


def test_an_outcome_is_no_feature_of_earlier_records_either(offers):
    offers.learn(b"spend,action,reward\n" + b"5,a,1\n0,b,0\n" * 10)
    offers.learn(b"spend,action,reward\n5,a,1\n", outcomes=["Spend"])
    assert {version: model.features[0].type for version, model in offers.models().items()} == {1: "number", 2: "ignore"}
    model = neuralcb.Model(ModelService(offers.database).file(offers.name, 2))
    assert model.decide({"spend": 900}) == model.decide({})
    assert not model.decide({"spend": 900}).warnings


def test_the_library_takes_them_too():
    assert [feature.name for feature in neuralcb.fit(SALES, outcomes="spend,left").features] == ["plan"]
