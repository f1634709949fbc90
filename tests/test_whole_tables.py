"""Any ordinary table goes the whole way: reading, storing, training, the report, the model file and a decision."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from app.services.models import ModelService
from neuralcb import Model
from neuralcb.features.encoder import Encoder
from neuralcb.features.statistics import FeatureStatistics
from neuralcb.records.context_columns import ContextColumns
from tests.records.reader import read
from tests.support.direct import DirectPolicy
from tests.support.searching import examples
from tests.support.tables import COLUMNS, FORMATS, Table, as_csv, context_of, successors, tables

EVERY_KIND = Table({kind: (kind, 0.1) for kind in COLUMNS}, "ledger", ["a", "b"], is_timed=True, rows=800, seed=0)
_names = (f"table-{number}" for number in itertools.count())


@examples(8, shrink=False)
@given(tables(rows=(1, 30)))
@example(EVERY_KIND)
def test_every_format_gives_the_same_records(table):
    records = table.records()
    expected = read(as_csv(records)).stored
    assert len(expected) == table.rows
    for save in FORMATS[1:]:
        assert read(save(records)).stored == expected, save.__name__


@examples(60)
@given(tables())
@example(EVERY_KIND)
def test_a_request_gives_the_same_inputs_as_its_record(table):
    records = table.records()
    [part] = read(as_csv(records)).parts
    statistics, logged = FeatureStatistics(), ContextColumns.from_table(part)
    statistics.add(logged)
    encoder = Encoder.from_json(statistics.encoder({}).to_json())
    times = [record["timestamp"].timestamp() for record in records] if table.is_timed else None
    from_log, from_requests = encoder.encode(logged), encoder.encode(list(map(context_of, records)), times=times)
    assert np.isfinite(from_log.inputs).all()
    assert np.array_equal(from_log.inputs, from_requests.inputs)
    assert np.array_equal(from_log.novelty, from_requests.novelty)


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
@pytest.mark.parametrize("algorithm", ["neuralcb", "neuralcb_paper"])
@examples(10, shrink=False)
@given(
    uploads=tables(rows=(1, 30, 300, 800)).flatmap(lambda first: st.tuples(st.just(first), successors(first))),
    save=st.sampled_from(FORMATS),
)
@example(uploads=[EVERY_KIND], save=as_csv)
def test_any_table_trains_and_decides(database, algorithm, uploads, save):
    policy, actions = DirectPolicy(database, next(_names)).set(algorithm=algorithm), set()
    for version, table in enumerate(uploads, 1):
        records = table.records()
        actions |= {str(record["action"]) for record in records}
        status = policy.learn(save(records), new_columns=True)
        assert (status.latest_version, status.trained_records) == (version, status.records)

        model = Model(ModelService(database).file(policy.name, version))
        assert not [warning for warning in model.warnings if "could not be" in warning]
        assert (model.evaluation is not None) == (status.records >= (100 if algorithm == "neuralcb" else 800))
        assert math.isclose(sum(action.model_share for action in model.actions), 1)
        for decision in model.decide_batch([{}, *map(context_of, records[:20])], top=9):
            assert {ranked.action for ranked in decision.ranking} == actions
            assert decision.lower_bound <= decision.expected_reward
