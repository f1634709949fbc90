import enum
import json
import uuid
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

from neuralcb.client.values import rows_of, to_json


class Plan(enum.StrEnum):
    plus = "plus"


@pytest.mark.parametrize(
    ("value", "sent"),
    [
        *((missing, None) for missing in (float("nan"), np.float32("nan"), pd.NA, pd.NaT, np.datetime64("NaT", "ns"))),
        (Decimal("NaN"), None),
        (np.int64(4), 4),
        (np.bool_(True), True),
        (np.float32(0.5), 0.5),
        (np.longdouble(0.5), 0.5),
        (np.str_("plus"), "plus"),
        (Plan.plus, "plus"),
        (np.array([1.0, np.nan]), [1.0, None]),
        (np.datetime64("2024-01-31T09:30", "ns"), "2024-01-31T09:30:00"),
        (pd.Timestamp("2024-01-31 09:30", tz="UTC"), "2024-01-31T09:30:00+00:00"),
        (datetime(2024, 1, 31, tzinfo=UTC), "2024-01-31T00:00:00+00:00"),
        (date(2024, 1, 31), "2024-01-31"),
        (timedelta(minutes=1), 60),
        (np.timedelta64(10**9, "ns"), 1),
        (Decimal("12.50"), 12.5),
        (Decimal(10**20 + 1), "100000000000000000001"),
        (uuid.UUID(int=0), "00000000-0000-0000-0000-000000000000"),
        ({"b", "a"}, ["a", "b"]),
        ({1: (np.int8(2),)}, {"1": [2]}),
        (pd.Series({"plan": "plus", "orders": np.nan}), {"plan": "plus", "orders": None}),
        (pl.DataFrame({"plan": ["plus"]}), {"plan": "plus"}),
        (pl.Series([1, 2]), [1, 2]),
    ],
    ids=lambda value: type(value).__name__,
)
def test_values_become_plain_json(value, sent):
    assert json.loads(to_json(value)) == sent


@pytest.mark.parametrize(
    ("value", "error", "words"),
    [
        (np.float32("inf"), ValueError, "infinite"),
        (object(), TypeError, "type object"),
        (pd.DataFrame({"a": [1, 2]}), ValueError, "one row, not 2"),
    ],
)
def test_what_has_no_meaning_is_refused(value, error, words):
    with pytest.raises(error, match=words):
        to_json(value)


def test_a_repeated_column_is_not_dropped_silently():
    with pytest.raises(ValueError, match="two columns called 'a'"):
        list(rows_of(pd.DataFrame([[1, 2]], columns=["a", "a"])))
