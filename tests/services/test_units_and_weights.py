import json

import pytest

import neuralcb
from app.store import chunks, removal
from neuralcb.errors import Invalid
from neuralcb.records.chunked_log import split
from tests.support.direct import DirectPolicy

COUNTED = b"action,reward,count\na,1,100\na,0,9900\nb,1,500\nb,0,9500\n"
VISITS = b"event_id,customer,n,action,reward\ne1,007,3,a,1\ne2,,1,b,0\ne3,8,20,b,1\n"


def total_weight(policy):
    with policy.database.read() as connection:
        return split(chunks.as_log(policy.database, chunks.in_log(connection, policy.row().id)), 0)[0].total_weight


def test_an_export_uploads_again_to_the_same_records(offers, database):
    offers.upload([{"context": {}, "action": "a", "reward": 0, "event_id": "e0"}])
    offers.upload(VISITS, unit="customer", weight="n")
    exported = offers.export()
    assert [(each.get("unit"), each.get("weight")) for each in exported] == [
        (None, None),
        ("007", 3),
        (None, 1),
        ("8", 20),
    ]
    assert offers.upload(exported).duplicates == 4
    copy = DirectPolicy(database, "copy")
    copy.upload(exported)
    assert copy.export() == exported


def test_the_columns_are_remembered_and_count_as_content(offers):
    offers.upload(VISITS, unit="customer", weight="n")
    assert offers.upload(VISITS).duplicates == 3
    with pytest.raises(Invalid, match="other content"):
        offers.upload(VISITS.replace(b",20,", b",21,"))


def test_erasing_takes_a_rows_unit_and_weight_with_it(offers, database):
    offers.upload(VISITS, unit="customer", weight="n")
    assert total_weight(offers) == 24
    removal.erase(database, offers.name, event_ids=["e1"], before=None)
    assert total_weight(offers) == 21
    assert "007" not in json.dumps([each.get("unit") for each in offers.export()])


def test_a_unit_is_no_feature_of_earlier_records_either(offers):
    offers.upload(b"customer,action,reward\n" + b"x,a,1\ny,b,0\n" * 10)
    offers.learn(b"customer,action,reward\nx,a,1\n", unit="customer")
    assert [feature.type for feature in offers.models()[1].features] == ["ignore"]


def test_four_rows_that_stand_for_many_are_judged_and_reported(offers):
    status = offers.set(holdout=0.2).learn(COUNTED, weight="count")
    assert (status.records, status.trained_records) == (4, 4)
    for model in (offers.models()[1], neuralcb.fit(COUNTED, weight="count", holdout=0.2)):
        assert model.records == 4
        assert model.evaluation is not None
        assert {each.action: (each.records, each.mean_reward, each.logged_share) for each in model.actions} == {
            "a": (10_000, pytest.approx(0.01), 0.5),
            "b": (10_000, pytest.approx(0.05), 0.5),
        }
