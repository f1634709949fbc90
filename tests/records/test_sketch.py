import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from neuralcb.records import sketch
from neuralcb.records.contexts import read_context, to_json
from neuralcb.records.record_table import CONTEXT_JSON, FIELDS, context_table
from neuralcb.records.row_hashes import row_hashes
from neuralcb.records.sketch import Sketch
from tests.records.reader import read


def log(customers, seed, actions=2, buying=0.3, **fields):
    """One record for each of these customers, who have a number as their only feature."""
    random, rows = np.random.default_rng(seed), len(customers)
    columns = {
        "number:x": np.asarray(customers, float),
        "action": random.integers(actions, size=rows).astype(str),
        "reward": (random.random(rows) < buying).astype(float),
    }
    return pl.concat(
        [pl.DataFrame(schema={**FIELDS, CONTEXT_JSON: pl.String}), pl.DataFrame(columns | fields)], how="diagonal"
    )


def share(new, earlier):
    stored = Sketch.of(earlier.iter_slices(8192)).to_bytes()
    return Sketch.of(new.iter_slices(8192)).shared_share(Sketch.from_bytes(stored))


def test_parts_of_a_large_log_are_found_either_way_round():
    large = log(np.arange(100_000), 0)
    assert len(Sketch.of([large]).to_bytes()) < 2 * len(large)
    assert [share(large[start : start + 50], large) for start in (0, 31_000, 99_950)] == [1, 1, 1]
    assert share(large, large[500:550]) == pytest.approx(50 / 100_000)
    assert share(large[:40_000], large[30_000:]) == pytest.approx(0.25, abs=0.02)
    assert share(large[:50_100], large[50_000:]) == 0  # a sliver of each


def test_memory_is_bounded_and_a_small_log_is_still_found(monkeypatch):
    monkeypatch.setattr(sketch, "_MOST_IN_MEMORY", 5_000)
    large = log(np.arange(50_000), 0)
    assert len(Sketch.of(large.iter_slices(1000)).entries) <= 7_500
    assert share(large, large[:500]) == pytest.approx(0.01)


@pytest.mark.parametrize(("rows", "kinds"), [(8, 10**6), (60, 300), (2_000, 1_000), (2_000, 10**6)])
def test_a_copy_is_found_though_some_rows_recur(rows, kinds):
    first = log(np.random.default_rng(1).integers(kinds, size=rows), 0)
    assert share(first.reverse(), first) == 1


@pytest.mark.parametrize("rows", [10, 50, 300, 5_000])
@pytest.mark.parametrize("kinds", [2, 10, 100, 3_000])
def test_rows_that_recur_by_chance_are_no_overlap(rows, kinds):
    random = np.random.default_rng(0)
    days = [log(random.zipf(1.3, size) % kinds, seed) for seed, size in enumerate([rows, rows, rows, 2_000])]
    assert not any(share(new, earlier) for new in days for earlier in days if new is not earlier)


@pytest.mark.parametrize(("actions", "buying"), [(2, 0.01), (1, 0.01), (1, 0.5), (2, 0.0)])
@pytest.mark.parametrize("visits", [1, 3])
def test_the_same_customers_on_another_day_are_no_overlap(actions, buying, visits):
    monday, tuesday = (log(np.arange(2_000).repeat(visits), seed, actions, buying) for seed in (0, 1))
    assert share(tuesday, monday) == 0


def test_a_few_stores_that_fare_alike_on_two_days_are_no_overlap():
    days = [Sketch.of([log(np.arange(10), seed, buying=0.1)]) for seed in range(60)]
    assert sum(any(map(day.shared_share, days[:number])) for number, day in enumerate(days)) <= 1


def test_rewards_that_came_late_do_not_hide_a_copy():
    early = log(np.arange(2_000), 0, buying=0.02)
    assert share(log(np.arange(2_000), 0, buying=0.04), early) == pytest.approx(0.98, abs=0.01)


def test_summaries_overlap_only_if_nearly_equal():
    def summary(seed):
        weights = np.random.default_rng(seed).geometric(0.6, 400)
        return log(np.arange(400) // 2, 0, buying=0, action=["a", "b"] * 200, weight=weights)

    assert (share(summary(1), summary(0)), share(summary(0).reverse(), summary(0))) == (0, 1)


def test_the_format_and_the_digits_that_it_prints_do_not_matter():
    random = np.random.default_rng(0)
    frame = pl.DataFrame(
        {"x": random.random(200), "Plan": ["a", None] * 100, "action": 7, "reward": random.random(200)}
    )
    first, *others = (
        read(body).parts[0]
        for body in (
            frame.write_csv(),
            frame.cast({"x": pl.Float32}),
            frame[:, ::-1].with_columns(pl.col("x").round(10)).write_ndjson(),
        )
    )
    assert [share(other, first) for other in others] == pytest.approx([1, 1], abs=0.1)


@pytest.mark.parametrize(
    ("written", "step_ms"), [("%F", 86_400_000), ("%F %T", 61_000), ("%FT%T%.3fZ", 61_007), ("%F %T+00:00", 61_000)]
)
def test_the_spelling_of_a_date_in_the_context_does_not_matter(written, step_ms):
    times = np.datetime64("2025-01-01") + np.arange(50) * np.timedelta64(step_ms, "ms")
    frame = pl.DataFrame({"joined": times.astype("M8[us]"), "action": "a", "reward": 1})
    as_text = frame.with_columns(pl.col("joined").dt.to_string(written)).write_csv()
    assert share(read(frame).parts[0], read(as_text).parts[0]) == 1


_SCALARS = st.none() | st.booleans() | st.integers(-5, 10**12) | st.floats(-9, 9) | st.text("aé 1", max_size=2)
_VALUES = _SCALARS | st.lists(_SCALARS, max_size=2) | st.dictionaries(st.sampled_from("pq"), _SCALARS)


@given(st.lists(st.dictionaries(st.sampled_from("abc"), _VALUES).map(read_context), min_size=1, max_size=4))
def test_a_row_has_one_hash_however_its_context_is_stored(contexts):
    fields = log(np.zeros(len(contexts)), 0).select(FIELDS.names())
    whole = fields.with_columns(pl.Series(CONTEXT_JSON, map(to_json, contexts)))
    assert np.array_equal(row_hashes(fields.hstack(context_table(contexts))), row_hashes(whole))
