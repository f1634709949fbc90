"""Parquet as pandas, DuckDB and Arrow write it."""

import io
import uuid
from datetime import UTC, datetime, time
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.records.reader import contexts, read, refusal

ID = uuid.UUID("f81d4fae-7dec-11d0-a765-00a0c91e6bf6")


def from_arrow(table):
    pq.write_table(table, file := io.BytesIO())
    return file.getvalue()


@pytest.fixture
def from_duckdb(tmp_path):
    def written(columns, options=""):
        file = tmp_path / "log.parquet"
        duckdb.connect().sql(
            f"copy (select {columns}, 'a' as action, 1 as reward) to '{file}' (format parquet{options})"
        )
        return file.read_bytes()

    return written


def first_row(body, names):
    return contexts(body, keep=list(names))[0].kept


def test_periods_and_intervals_are_read_as_pandas_prints_them():
    frequencies = ("Y", "Q", "Q-MAR", "M", "2M", "W", "W-TUE", "W-SAT", "D", "h", "min")
    days = pd.to_datetime(["2024-02-29 10:30", "1969-07-20 20:17", None])
    frame = pd.DataFrame({frequency: days.to_period(frequency) for frequency in frequencies})
    frame["band"] = pd.arrays.IntervalArray.from_tuples([(0, 1.5), (1.5, 3), None])
    frame["ages"] = pd.interval_range(18, 21, closed="left")
    rows = [row.kept for row in contexts(frame.to_parquet(), keep=list(frame))]
    assert rows == pd.read_csv(io.StringIO(frame.to_csv(index=False)), dtype=str).fillna("").to_dict("records")


def test_a_zone_may_be_an_offset():
    times = pd.to_datetime(["2024-01-01T10:00:00+05:30"])
    body = pd.DataFrame({"timestamp": times, "action": "a", "reward": 1}).to_parquet()
    assert read(body)["timestamp"] == [datetime(2024, 1, 1, 4, 30, tzinfo=UTC)]
    assert first_row(body, ["timestamp"]) == {"timestamp": "2024-01-01T10:00:00.000000+05:30"}


def test_the_index_of_a_frame_counts_if_it_has_a_name():
    frame = pd.DataFrame({"plan": pd.Categorical(["plus"]), "action": "a", "reward": 1}, index=pd.Index(["e1"]))
    assert read(frame.to_parquet()).contexts == [{"plan": "plus"}]
    assert read(frame.rename_axis("event_id").to_parquet())["event_id"] == ["e1"]


def test_the_types_of_arrow():
    columns = {
        "id": (pa.array([ID.bytes], pa.uuid()), str(ID)),
        "id like text": (pa.array([b"0123456789abcdef"], pa.uuid()), "30313233-3435-3637-3839-616263646566"),
        "hash": (pa.array([ID.bytes], pa.binary(16)), ID.hex),
        "json": (pa.array(['{"a": 1}'], pa.json_()), '{"a": 1}'),
        "map": (pa.array([[("a", 1)]], pa.map_(pa.string(), pa.int64())), '{"a":1}'),
        "time": (pa.array([time(10, 30)]), "10:30:00"),
        "half": (pa.array(np.array([0.5], "float16")), "0.5"),
        "flag": (pa.array([1], pa.int8()).cast(pa.bool8()), "true"),
        "tensor": (pa.FixedShapeTensorArray.from_numpy_ndarray(np.array([[0.1, 2]], "float32")), "[0.1,2.0]"),
        "dictionary": (pa.array(["plus"]).dictionary_encode(), "plus"),
        "largest": (pa.array([2**64 - 1], pa.uint64()), str(2**64 - 1)),
        "nothing": (pa.nulls(1), ""),
    }
    body = from_arrow(pa.table({name: array for name, (array, _) in columns.items()}))
    assert first_row(body, columns) == {name: text for name, (_, text) in columns.items()}


@pytest.mark.parametrize("options", ["", ", field_ids 'auto'"], ids=["plain", "with field ids"])
def test_the_types_of_duckdb(from_duckdb, options):
    columns = {
        "id": (f"'{ID}'::uuid", str(ID)),
        "ids": (f"['{ID}'::uuid]", f'["{ID}"]'),
        "long": ("12345678901234567::decimal(38,9)", "12345678901234567"),
        "total": ("sum(21) * 2", "42"),
        "json": ("""'{"a":1}'::json""", '{"a":1}'),
        "member": ("""{'json': '[1]'::json, 'debt': 1.50}""", '{"json":"[1]","debt":1.5}'),
        "prices": ("map{'a': 1}", '{"a":1}'),
        "plan": ("'plus'::enum('plus')", "plus"),
        "ends": ("'infinity'::timestamp", ""),
        "began": ("'-infinity'::date", ""),
    }
    body = from_duckdb(", ".join(f'{sql} as "{name}"' for name, (sql, _) in columns.items()), options)
    assert first_row(body, columns) == {name: text for name, (_, text) in columns.items()}


def test_a_type_that_cannot_be_used_is_named_and_may_be_ignored(from_duckdb):
    rest = {"x": [1], "action": ["a"], "reward": [1]}
    bodies = {
        "INTERVAL": from_duckdb("interval 3 day as Odd, 1 as x"),
        "Decimal": from_arrow(pa.table({"Odd": pa.array([Decimal(5)], pa.decimal256(50, 2)), **rest})),
        "pandas.period": pd.DataFrame({"Odd": pd.period_range("2024", periods=1, freq="ms"), **rest}).to_parquet(),
    }
    for name, body in bodies.items():
        refused = refusal(body)
        assert (refused.code, refused.members["column"]) == ("unusable_column", "Odd")
        assert f"'Odd' has a type that cannot be used: {name}" in refused.detail
        assert read(body, ignore=["odd"]).contexts == [{"x": 1}]


def test_a_variant_is_named(from_duckdb):
    assert "'payload' is a VARIANT" in refusal(from_duckdb("{'a': 1}::variant as payload")).detail
