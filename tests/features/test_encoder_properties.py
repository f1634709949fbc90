"""Whatever contexts pass the checks, the encoder keeps its promises."""

import numpy as np
import orjson
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from neuralcb.features.encoder import Encoder
from neuralcb.features.statistics import FeatureStatistics

numbers = st.floats(allow_nan=False, allow_infinity=False) | st.integers(-(2**63), 2**64 - 1) | st.integers(0, 3)
words = st.sampled_from(["x", " x", "4", "4.0", "02134", "TRUE", "", "nan", "inf", "1e999", "2024-05-01"])
scalars = numbers | words | st.text(max_size=3) | st.booleans() | st.none()
names = st.sampled_from(["a", "A ", "b", "a.b", "0", "id", ""])
values = st.recursive(
    scalars | st.lists(scalars, max_size=3) | st.lists(numbers, min_size=2, max_size=2),
    lambda inner: st.dictionaries(names, inner, max_size=2),
    max_leaves=2,
)
contexts = (
    st.dictionaries(names, values, max_size=3)
    | st.fixed_dictionaries({"a": values, "b": scalars})
    | st.lists(numbers | st.none(), max_size=3)
)
logs = st.lists(contexts, min_size=1, max_size=10)
feature_types = st.dictionaries(names, st.sampled_from(["number", "category", "ignore"]), max_size=2)
seeded = settings(
    derandomize=True, database=None, deadline=None, max_examples=80, suppress_health_check=list(HealthCheck)
)


def through_json(stored):
    return orjson.loads(orjson.dumps(stored))


def surveyed(log):
    survey = FeatureStatistics()
    survey.add(log)
    return survey


@seeded
@given(logs, logs, feature_types)
def test_inputs_are_bounded_and_the_same_alone_in_a_batch_and_after_storing(log, requests, types):
    encoder = surveyed(log).encoder(types)
    restored = Encoder.from_json(through_json(encoder.to_json()))
    assert restored.describe() == encoder.describe()
    with np.errstate(over="raise", invalid="raise", divide="raise"):
        batch = encoder.encode(log + requests)
    assert batch.inputs.shape == (len(log + requests), encoder.width)
    assert (np.abs(batch.inputs) <= 5).all()
    for row, context in enumerate(log + requests):
        alone = restored.encode([context])
        np.testing.assert_array_equal(alone.inputs[0], batch.inputs[row])
        assert (alone.novelty[0], alone.warnings[0]) == (batch.novelty[row], batch.warnings[row])


@seeded
@given(logs, logs, feature_types)
def test_a_stored_survey_continues_alike_and_earlier_columns_stay(log, later, types):
    survey = surveyed(log)
    before, restored = survey.encoder(types), FeatureStatistics.from_json(through_json(survey.to_json()))
    survey.add(later)
    restored.add(later)
    after = survey.encoder(types, before)
    assert restored.encoder(types, before).to_json() == after.to_json()
    assert sorted(column for columns in after.columns.values() for column in columns) == list(range(after.width))
    np.testing.assert_array_equal(after.encode(log).inputs[:, : before.width], before.encode(log).inputs)
