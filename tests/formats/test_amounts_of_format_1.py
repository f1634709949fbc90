"""Values that are read differently now: what was stored stays as it is, and what is learned next gains."""

import contextlib
import gzip
import json

import polars as pl
import pytest

from app.services.models import ModelService
from app.store import removal
from app.store.database import Database
from app.store.migrate import migrate
from neuralcb import Model
from neuralcb.errors import Invalid
from tests.formats.make_amounts_fixture import CONTEXTS, FOLDER, UUIDS, fees, with_ids
from tests.formats.test_stored_formats import holds
from tests.records.reader import as_bytes
from tests.support.direct import DirectPolicy

EXPECTED = json.loads(gzip.decompress((FOLDER / "amounts.json.gz").read_bytes()))


@pytest.fixture
def database(tmp_path):
    (tmp_path / "old.db").write_bytes(gzip.decompress((FOLDER / "amounts.db.gz").read_bytes()))
    with contextlib.closing(Database(f"sqlite:///{tmp_path}/old.db")) as opened:
        migrate(opened)
        yield opened


def test_the_records_and_the_decisions_stay(database):
    assert {name: DirectPolicy(database, name).export() for name in EXPECTED["records"]} == EXPECTED["records"]
    decisions = Model(ModelService(database).file("timed", 1)).decide_batch(CONTEXTS, top=2)
    for now, then in zip(decisions, EXPECTED["decisions"], strict=True):
        assert holds(now.model_dump(), then)


@pytest.mark.parametrize(("name", "joined"), [("timed", "date"), ("untimed", "ignore")])
def test_the_next_run_reads_them_anew(database, name, joined):
    policy = DirectPolicy(database, name)
    status = policy.learn([{"context": {"fee": "$90"}, "action": "a", "reward": 1}])
    types = {feature.name: feature.type for feature in policy.models()[status.latest_version].features}
    assert types == {"fee": "number", "seats": "number", "tariff": "category", "joined": joined}
    assert policy.export()[:-1] == EXPECTED["records"][name]
    context = {"seats": 3, "tariff": 4_000_000_000_000_001}
    assert [policy.best_action(context | {"fee": fee}) for fee in (90, "$13.73")] == ["a", "b"]


def test_the_same_file_is_still_a_duplicate_and_another_still_a_conflict(database):
    policy = DirectPolicy(database, "timed")
    assert policy.upload(fees(is_timed=True)).duplicates == 300
    with pytest.raises(Invalid, match="stored with other content"):
        policy.upload(fees(is_timed=True).replace(b"$20.00", b"$21.00"))


@pytest.mark.parametrize(("name", "event_id"), [("uuids", str(UUIDS[0])), ("decimals", str(10**17))])
def test_an_id_from_parquet_is_found_as_it_is_written(database, name, event_id):
    policy = DirectPolicy(database, name)
    assert policy.upload(with_ids(name)).duplicates == 3
    removal.take_back(database, name, policy.upload(with_ids(name)).upload_id)
    assert removal.erase(database, name, event_ids=[event_id], before=None) == 1
    assert policy.export() == EXPECTED["records"][name][1:]


def test_an_export_does_not_turn_the_time_of_arrival_into_that_of_the_decision(database):
    exported, copy = EXPECTED["records"]["untimed"], DirectPolicy(database, "copy")
    assert {each.name: each.type for each in copy.upload(exported, dry_run=True).features}["joined"] == "ignore"
    copy.upload(exported)
    assert copy.export()[0]["timestamp"] == exported[0]["timestamp"]


def test_an_action_that_was_stored_without_its_hyphens_is_pointed_out(database):
    policy = DirectPolicy(database, "actions")
    policy.upload([{"action": UUIDS[0].hex, "reward": 1}])
    [warning] = policy.upload(as_bytes(pl.DataFrame({"action": [str(UUIDS[0])], "reward": 1}))).warnings
    assert "another spelling" in warning
