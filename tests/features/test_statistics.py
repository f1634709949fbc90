import numpy as np
import orjson
import pytest

from neuralcb.features.layout import MAX_WIDTH
from neuralcb.features.statistics import FeatureStatistics


def rng():
    return np.random.default_rng(0)


def surveyed(values, name="x"):
    survey = FeatureStatistics()
    values = values.tolist() if isinstance(values, np.ndarray) else list(values)
    for start in range(0, len(values), 8_192):
        survey.add([{name: value} for value in values[start : start + 8_192]])
    return survey


def type_of(values, name="x", **feature_types):
    return surveyed(values, name).encoder(feature_types).describe()[0]["type"]


def encoded(encoder, *values):
    return encoder.encode([{"x": value} for value in values])


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("x", [f"c-{number}" for number in range(30)]),
        ("x", [f"c-{number}" for number in range(20_000)]),
        ("x", np.arange(500)),
        ("x", np.flatnonzero(rng().random(500) > 0.15)),
        ("x", np.tile(np.arange(400), 5)),
        ("Unnamed: 0", np.tile(np.arange(50), 20)),
        ("user_id", rng().integers(10**9, size=500)),
        ("x", [f"2024-05-{1 + number % 28:02}" for number in range(500)]),
        ("x", [f"2024-05-01T10:{number % 60:02}:00Z" for number in range(500)]),
        ("x", 1_700_000_000 + rng().integers(10**6, size=500)),
        ("x", 1.7e12 + 1e9 * rng().random(500)),
        ("created_at", rng().integers(10**9, 18 * 10**8, size=500)),
    ],
)
def test_ids_row_numbers_and_times_are_ignored_unless_asked_for(name, values):
    assert type_of(values, name) == "ignore"
    assert type_of(values, name, **{name: "category"}) == "category"


@pytest.mark.parametrize(
    "values",
    [
        np.sort(rng().integers(18, 90, 500)),
        np.sort(rng().integers(10**6, size=500)),
        np.sort(rng().normal(size=500)),
        np.arange(500) % 24,
        np.arange(5),
        rng().integers(10**9, 2 * 10**9, size=500),
        [*rng().normal(size=500).tolist(), *["unknown"] * 100],
        [1, 2, 3] * 100 + ["?"],
        ["1", "2.5"] * 10,
    ],
)
def test_real_numbers_stay_numbers_when_sorted_cyclic_large_or_dirty(values):
    assert type_of(values) == "number"


def test_codes_are_categories():
    assert type_of(["02134", *["10001", 94110] * 10] * 10) == "category"
    assert type_of([1, 2, 3, "4+"] * 10) == "category"
    assert type_of(np.sort(rng().integers(5, size=100)), "store_id") == "category"
    assert type_of([[3, 17], [17], [3, 4, 5]] * 10) == "tags"


def test_a_number_can_be_made_a_category():
    encoder = surveyed([1, 1, 2.5] * 5).encoder({"X": "category"})
    assert encoded(encoder, "1", 1.0, 2.5).inputs.tolist() == [[1, 0], [1, 0], [0, 1]]


@pytest.mark.parametrize("absurd", [[1e300], [-1e300, 1e12], [999_999] * 20])
def test_absurd_values_do_not_set_the_scale(absurd):
    encoder = surveyed([*rng().normal(50, 10, 1_000).tolist(), *absurd]).encoder({})
    np.testing.assert_allclose(encoded(encoder, 40, 60, 1e300).inputs[:, 0], [-1, 1, 5], atol=0.1)


def test_a_rare_flag_survives_an_absurd_value():
    low, high = encoded(surveyed([0] * 990 + [1] * 9 + [1e300]).encoder({}), 0, 1).inputs[:, 0]
    assert high - low > 4


@pytest.mark.parametrize("zeros", [0, 48_000])
def test_heavy_tails_keep_small_and_large_values_apart(zeros):
    values = np.concatenate([rng().lognormal(0, 3, 2_000), np.zeros(zeros)])
    inputs = encoded(surveyed(values).encoder({}), 0, 10, 100, 1_000).inputs[:, 0]
    assert np.diff(inputs).min() > (0.03 if zeros == 0 else 0.2)


def test_a_large_offset_does_not_hide_small_differences():
    encoder = surveyed(5e10 + rng().normal(size=1_000)).encoder({})
    np.testing.assert_allclose(encoded(encoder, 5e10 - 1, 5e10 + 1).inputs[:, 0], [-1, 1], atol=0.1)


def test_a_rare_value_among_countless_ones_gets_its_own_column():
    values = [f"v{number}" for number in rng().integers(100_000, size=150_000)]
    values[2_999::3_000] = ["island"] * 50
    survey = surveyed(values)
    encoder = survey.encoder({})
    result = encoded(encoder, "island", values[0], "new")
    assert result.inputs.tolist() == [[1, 0], [0, 1], [0, 1]]
    assert result.warnings == [[], [], []]  # the survey cannot tell the new from the forgotten
    assert len(orjson.dumps(survey.to_json())) < 150_000


def test_a_value_seen_once_is_not_called_unseen():
    encoder = surveyed(["common"] * 100 + [f"v{number}" for number in range(200)]).encoder({})
    assert encoder.width == 2
    assert encoded(encoder, "common", "v7", "new").novelty.tolist() == [0, 0, 1]


def test_the_width_is_bounded_and_a_long_embedding_leaves_room_for_the_rest():
    survey = FeatureStatistics()
    vectors = rng().normal(size=(4, 4_200)).tolist()
    survey.add([{"long": vector, "n": number, "plan": "ab"[number % 2]} for number, vector in enumerate(vectors)])
    encoder = survey.encoder({})
    assert 3_000 < encoder.width <= MAX_WIDTH
    assert (len(encoder.columns["n"]), len(encoder.columns["plan"])) == (1, 2)


def test_later_records_only_append_columns():
    first = [{"spend": number % 5, "plan": "ab"[number % 2], "flag": 0} for number in range(50)]
    later = [{"spend": 100 + number % 5, "plan": "c", "flag": 1, "new": number % 2} for number in range(60)]
    survey = FeatureStatistics()
    survey.add(first)
    before = survey.encoder({})
    kept = before.to_json()
    survey.add(later)
    after = survey.encoder({}, previous=before)
    assert before.to_json() == kept
    np.testing.assert_array_equal(after.encode(first).inputs[:, :3], before.encode(first).inputs)
    assert {name: len(columns) for name, columns in after.columns.items()} == {
        "spend": 1,
        "plan": 3,
        "flag": 1,
        "new": 2,
    }
    assert not after.encode(first + later).novelty.any()
