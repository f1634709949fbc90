"""Logs whose newest records differ from the others, given whole to `fit`."""

import polars as pl
import pytest

import neuralcb
from tests.support.seasons import OLD, YOUNG, start_of, weeks

pytestmark = pytest.mark.filterwarnings("ignore:The records from before")


def fit(*logs, **options):
    return neuralcb.fit(pl.concat(logs), progress=False, **options)


def choices(model):
    return model.decide(YOUNG).action + model.decide(OLD).action


@pytest.mark.parametrize(("first", "factor"), [(7, 0.0), (5, 0.2)])
def test_rewards_that_all_shrink_or_grow_cost_nothing_that_was_learned(first, factor):
    scale = pl.when(pl.col("timestamp") < start_of(first)).then(1).otherwise(factor)
    model = fit(weeks(0, 8).with_columns(pl.col("reward") * scale))
    assert (choices(model), model.evaluation.records, model.warnings) == ("ab", 4_000, [])


def test_after_a_change_a_log_without_timestamps_is_compared_whole():
    model, later = fit(weeks(0, 6), weeks(6, 8, flipped=True)), weeks(8, 10, flipped=True)
    assert model.compare(against="a", log=pl.concat([weeks(0, 2), later])).records == 1_000
    compared = model.compare(against="a", log=later.drop("timestamp"))
    assert (compared.records, compared.verdict) == (1_000, "better")
    assert "has no timestamps" in compared.warnings[-1]


def test_a_half_life_without_timestamps_is_pointed_out():
    with pytest.warns(UserWarning, match="`half_life_days` has no effect"):
        fit(weeks(0, 1).drop("timestamp"), half_life_days=3)
