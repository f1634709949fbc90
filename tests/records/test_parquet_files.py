from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import polars as pl

from neuralcb import limits
from neuralcb.errors import TooLarge
from tests.records.reader import as_bytes, read, refusal


def test_every_type_is_read_as_its_value():
    frame = pl.DataFrame(
        {
            "price": [Decimal("1.50"), Decimal("2.00")],
            "short": pl.Series([0.1, float("nan")], dtype=pl.Float32),
            "day": [date(2024, 1, 31), None],
            "wait": [timedelta(seconds=90), None],
            "plan": pl.Series(["plus", "4"], dtype=pl.Categorical),
            "member": [True, None],
            "key": [b"\xff\x01", None],
            "user": [{"Age": 30, "since": date(2020, 5, 1), "debt": Decimal("0.10")}, None],
            "embedding": pl.Series([[0.1, 2], [float("nan"), 1]], dtype=pl.Array(pl.Float32, 2)),
            "tags": [["a", "b"], []],
            "action": [7.0, 7.5],
            "reward": [True, False],
            "timestamp": pl.Series([datetime(2024, 1, 31, 10), None]).dt.replace_time_zone("Europe/Berlin"),
            "actions": [["7", "b"], None],
        }
    )
    result = read(frame)
    assert result.contexts == [
        {"price": 1.5, "short": 0.1, "day": "2024-01-31", "wait": 90, "plan": "plus", "member": True, "key": "ff01"}
        | {"user": {"age": 30, "since": "2020-05-01", "debt": 0.1}, "embedding": [0.1, 2], "tags": ["a", "b"]},
        {"price": 2, "plan": 4, "embedding": [None, 1], "tags": []},
    ]
    assert (result["action"], result["reward"], result["actions"]) == (["7", "7.5"], [1, 0], ['["7","b"]', None])
    assert result["timestamp"] == [datetime(2024, 1, 31, 9, tzinfo=UTC), None]


def test_a_context_column_may_be_a_struct():
    frame = pl.DataFrame({"context": [{"a": 1, "b": None}, {"a": 2, "b": "x"}], "action": "a", "reward": [1, None]})
    result = read(frame, skip=True)
    assert (result.contexts, result.errors) == ([{"a": 1}], [(2, "reward")])


def test_a_grown_file_begins_with_the_rows_of_the_earlier_one():
    frame = pl.DataFrame({"x": range(60_000), "action": "a", "reward": 1})
    earlier, grown = read(frame.head(200)), read(frame)
    assert grown.comparable.startswith(earlier.comparable)
    assert earlier.comparable.endswith(b"\n199,a,1\n")
    assert grown["line"] == list(range(1, 60_001))


def test_a_damaged_file_is_refused():
    whole = as_bytes(pl.DataFrame({"action": ["a"] * 100, "reward": range(100)}))
    for body in (whole[:-20], whole[:10] + b"\xff" * 200 + whole[210:]):
        assert "damaged" in refusal(body).detail


def test_a_small_file_of_huge_rows_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "SMALL_UNPACKED_BYTES", 2**20)
    frame = pl.select(x=pl.repeat("x" * 2**16, 200), action=pl.lit("a"), reward=1)
    refused = refusal(frame, TooLarge)
    assert "unpacks to more than" in refused.detail
    assert (refused.code, refused.members["limit_bytes"] >= 2**20) == ("unpacks_too_large", True)
