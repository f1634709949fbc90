import json

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from neuralcb.records.checks import whole_contexts
from neuralcb.records.checks.whole_contexts import read_whole_contexts
from neuralcb.records.record_table import context_json
from tests.support.searching import examples

VALUES = st.sampled_from([None, True, 1, 1.0, -0.0, 2.5, 10**16, 1e16, "1", "TRUE", " a", "n/a", "$5", "007", [1], {}])
CONTEXTS = st.dictionaries(st.sampled_from(["a", "b", "B ", "id", "", "long" * 70]), VALUES, max_size=3)


@examples(150)
@given(st.lists(CONTEXTS.map(json.dumps) | st.sampled_from([None, "[1]", "{", "7"]), min_size=1, max_size=4))
def test_contexts_are_read_alike_together_and_one_by_one(cells):
    def read():
        table, messages = read_whole_contexts(pl.Series(cells, dtype=pl.String), {"id"})
        return context_json(table).to_list(), table.schema, messages.to_list()

    together = read()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(whole_contexts, "_by_feature", lambda *_: None)
        assert read() == together
