import numpy as np
import orjson
import pytest

from neuralcb.features.encoder import Encoder
from neuralcb.features.statistics import FeatureStatistics
from neuralcb.features.surprises import MAX_WARNINGS

LOG = [
    {
        "Spend": 10 + number % 7,
        "plan": ["free", "free", "plus"][number % 3],
        "vip": number % 4 == 0,
        "address": {"floor": number % 5},
        "tags": [["a", "b"], ["b"], []][number % 3],
        "taste": [number % 3 / 2, number % 5 / 4],
        "age": None if number % 2 else 30 + number % 9,
    }
    for number in range(120)
]
USUAL = LOG[0]


def encoder_of(contexts, **feature_types):
    survey = FeatureStatistics()
    survey.add(contexts)
    return survey.encoder(feature_types)


@pytest.fixture(scope="module")
def encoder():
    return encoder_of(LOG)


def inputs_of(encoder, context, name):
    return encoder.encode([context]).inputs[0, encoder.columns[name]].tolist()


def test_each_sort_of_value_is_recognised(encoder):
    assert {feature["name"]: (feature["type"], feature["categories"]) for feature in encoder.describe()} == {
        "spend": ("number", None),
        "plan": ("category", ["free", "plus"]),
        "vip": ("boolean", None),
        "address.floor": ("number", None),
        "tags": ("tags", ["b", "a"]),
        "taste": ("embedding", None),
        "age": ("number", None),
    }


def test_the_log_itself_is_standardised_and_familiar(encoder):
    encoded = encoder.encode(LOG)
    numbers = encoded.inputs[:, encoder.columns["spend"] + encoder.columns["taste"]]
    np.testing.assert_allclose(numbers.mean(axis=0), 0, atol=1e-6)
    np.testing.assert_allclose(numbers.std(axis=0), 1, atol=1e-6)
    assert not encoded.novelty.any()
    assert not any(encoded.warnings)


def test_categories_and_tags_are_ones_and_zeros(encoder):
    assert inputs_of(encoder, {"plan": "plus"}, "plan") == [0, 1]
    assert inputs_of(encoder, {"tags": ["a", "b", "a"]}, "tags") == [1, 1]
    assert inputs_of(encoder, {"tags": "a"}, "tags") == [0, 1]


@pytest.mark.parametrize(
    "change",
    [{"Spend": "10"}, {"Spend": 10.0}, {"vip": "TRUE"}, {"plan": " free "}, {"taste": ["0", 0]}, {"age": "30"}],
)
def test_spelling_of_a_value_does_not_matter(encoder, change):
    encoded = encoder.encode([USUAL, USUAL | change])
    np.testing.assert_array_equal(*encoded.inputs)
    assert encoded.warnings == [[], []]


def test_spelling_order_and_nesting_of_names_do_not_matter(encoder):
    respelled = {key.upper(): value for key, value in reversed(USUAL.items()) if key != "address"}
    encoded = encoder.encode([USUAL, respelled | {"Address.Floor": 0}])
    np.testing.assert_array_equal(*encoded.inputs)
    assert encoded.warnings == [[], []]


def test_missing_is_not_zero(encoder):
    for context in ({}, {"age": None}, {"age": "n/a"}):
        assert inputs_of(encoder, context, "age") == [0, 1]
    assert inputs_of(encoder, {"age": 0}, "age") == [-5, 0]


@pytest.mark.parametrize(
    ("change", "novelty", "warning"),
    [
        ({"plan": "gold"}, 1, "'plan' is 'gold', which the log never had."),
        ({"tags": ["a", "z"]}, 1, "'tags' is 'z', which the log never had."),
        ({"Spend": 1e300}, 1, "'spend' is 1e+100, far outside the log's range of 10 to 16."),
        ({"Spend": None}, 1, "'spend' is missing."),
        ({"Spend": "lots"}, 1, "'spend' should be a number, so it counts as missing."),
        ({"plan": ["free"]}, 1, "'plan' should be a single value, so it counts as missing."),
        ({"taste": [1]}, 1, "'taste' should be an array of 2 numbers, so it counts as missing."),
        ({"taste": [9, 9]}, 1, "'taste' holds 9, far outside the log's range of 0 to 1."),
        ({"colour": "red"}, 0, "'colour' is not a feature of this model, and was left out."),
        ({"Spend": 17}, 0, None),
        ({"age": None}, 0, None),
    ],
)
def test_what_is_unfamiliar_is_named(encoder, change, novelty, warning):
    encoded, quiet = encoder.encode([USUAL, USUAL | change]), encoder.encode([USUAL, USUAL | change], warn=False)
    assert encoded.warnings == [[], [warning] if warning else []]
    assert encoded.novelty.tolist() == quiet.novelty.tolist() == [0, novelty]
    assert quiet.warnings == [[], []]


def test_warnings_are_few_and_short(encoder):
    [warnings] = encoder.encode([{f"{number}{'x' * 999}": 1 for number in range(500)}]).warnings
    assert len(warnings) == MAX_WARNINGS
    assert max(map(len, warnings)) < 200


def test_an_ignored_feature_has_no_inputs_and_no_warnings():
    encoder = encoder_of(LOG, PLAN="ignore")
    assert encoder.columns["plan"] == []
    absent = {key: value for key, value in USUAL.items() if key != "plan"}
    assert encoder.encode([USUAL | {"plan": "gold"}, absent]).warnings == [[], []]


def test_arrays_are_features_named_by_place():
    encoder = encoder_of([[1, 10], [3, 30]])
    assert encoder.encode([[3, 10], {"0": 3, "1": 10}]).inputs.tolist() == [[1, -1], [1, -1]]


def test_empty_contexts_and_empty_batches_have_empty_inputs(encoder):
    assert encoder_of([{}, {}]).encode([{}, {"new": 1}, []]).inputs.shape == (3, 0)
    assert encoder.encode([]).inputs.shape == (0, encoder.width)


def test_an_encoder_stored_by_the_first_release_still_loads():
    stored = b"""{"width": 5, "features": [
        {"name": "spend", "key": "Spend", "type": "number", "note": "", "scales": [[0, 10.0, 0.5, 0.0, 4.0, 16.0]],
         "categories": [], "rare": [], "knows_every_value": true, "other_column": null, "missing_column": 1,
         "missing_share": 0.5},
        {"name": "plan", "key": "plan", "type": "category", "note": "", "scales": [],
         "categories": [["free", 2], [7, 3]], "rare": ["gold"], "knows_every_value": true, "other_column": 4,
         "missing_column": null, "missing_share": 0.0}]}"""
    encoded = Encoder.from_json(orjson.loads(stored)).encode([{"Spend": 14, "plan": "7"}, {"plan": "gold"}])
    assert encoded.inputs.tolist() == [[2, 0, 0, 1, 0], [0, 1, 0, 0, 1]]


def test_categories_are_described_as_text():
    log = [{"store": store, "vip": vip} for store, vip in ((11, True), (2.5, False), ("3+", "unknown"))] * 30
    described = encoder_of(log, store="category", vip="category").describe()
    assert [sorted(feature["categories"]) for feature in described] == [
        ["11", "2.5", "3+"],
        ["false", "true", "unknown"],
    ]
