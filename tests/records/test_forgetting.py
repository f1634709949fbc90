from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest

from neuralcb.records.clock import Clock
from neuralcb.records.forgetting import Change, Forgetting

DAY = 86_400


def records(days, arrival_day=1_000, first=1, weight=1):
    def moment(day):
        return None if day is None else datetime.fromtimestamp(day * DAY, UTC)

    times = {"timestamp": list(map(moment, days)), "arrival": [moment(arrival_day)] * len(days)}
    table = pl.DataFrame(times, schema=dict.fromkeys(times, pl.Datetime("us", "UTC")))
    return table.with_columns(sequence=pl.int_range(first, first + len(days)), weight=weight)


def test_a_mistyped_year_does_not_make_the_other_records_ancient():
    assert Clock().extended(records([100] * 50 + [40_000])).newest == 100 * DAY


def test_a_few_rows_of_totals_are_enough_to_be_the_newest():
    assert Clock().extended(records([100] * 8 + [130] * 4 + [40_000], weight=500)).newest == 130 * DAY


def test_an_undated_record_is_as_old_as_those_that_came_with_it():
    some = records([10, 20, None, 30])
    assert Clock().extended(some).times(some)[2] == 20 * DAY


def test_an_undated_history_is_older_than_the_dated_records_that_follow_it():
    history, later = records([None] * 30), records([500] * 30, arrival_day=1_001, first=31)
    before = Clock().extended(history)
    clock = before.extended(later)
    assert clock.times(history).max() < clock.newest == 500 * DAY
    assert not clock.continues(before)


def test_discounts_multiply():
    forgetting = Forgetting(Clock().extended(records([100] * 20)), half_life_days=10, changes=[Change(85 * DAY, 0.1)])
    assert forgetting.discounts(np.array([80, 90, 100, 200.0]) * DAY) == pytest.approx([0.025, 0.5, 1, 1])
