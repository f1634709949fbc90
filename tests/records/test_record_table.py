import json
from datetime import datetime

import numpy as np
import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from neuralcb.records.context_columns import ContextColumns
from neuralcb.records.contexts import read_context, to_json
from neuralcb.records.record_table import CONTEXT_JSON, concat, context_json, context_table
from tests.support.searching import examples

scalars = st.none() | st.booleans() | st.integers(-(10**17), 10**17) | st.floats(allow_nan=False, allow_infinity=False)
scalars |= st.text(st.characters(codec="utf-8"), max_size=4)
names = st.sampled_from(["a", "b", "a.b", "^a.*$", "*", "é", "", "number:a", "𝒳", "\uffee"])
values = scalars | st.lists(scalars, max_size=3) | st.dictionaries(names, scalars, max_size=2)
contexts = st.dictionaries(names, values, max_size=4).map(read_context)


def columns_of(table):
    return ContextColumns.from_table(table.with_columns(timestamp=pl.lit(None, pl.Datetime("us", "UTC"))))


def listed(contexts):
    return {name: (rows.tolist(), values.tolist()) for name, (rows, values) in contexts.columns.items()}


@examples(100)
@given(st.lists(st.lists(contexts, min_size=1, max_size=4), min_size=1, max_size=3))
def test_contexts_come_back_from_their_columns_to_the_byte(parts):
    table, whole = concat(list(map(context_table, parts))), [context for part in parts for context in part]
    assert context_json(table).to_list() == list(map(to_json, whole))
    assert listed(columns_of(table)) == listed(ContextColumns.of(json.loads(to_json(whole))))


@examples(60)
@given(st.lists(contexts, min_size=6, max_size=6), st.lists(st.integers(0, 5), max_size=9))
def test_taking_and_joining_rows_is_as_for_a_list(some, rows):
    columns = ContextColumns.of(some)
    assert listed(columns.take(np.array(rows, np.intp))) == listed(ContextColumns.of([some[row] for row in rows]))
    assert listed(ContextColumns.joined([columns, columns])) == listed(ContextColumns.of(some + some))


def test_features_that_few_records_share_get_no_columns():
    """Or memory would grow with the square of the log."""
    sparse = [{f"word{number}": 1} for number in range(500)]
    for table in (context_table(sparse), concat([context_table([context]) for context in sparse])):
        assert table.columns == [CONTEXT_JSON]
        assert listed(columns_of(table))["word7"] == ([7], [1])


def test_a_record_reaches_the_learner_with_its_time():
    table = context_table([{"x": 1}, {"x": 2}]).with_columns(timestamp=pl.Series([datetime(1970, 1, 2), None]))
    assert np.array_equal(ContextColumns.from_table(table).times, [86_400, np.nan], equal_nan=True)
