import gzip
import json

import polars as pl
import pytest

from neuralcb import limits
from neuralcb.errors import Invalid, TooLarge
from neuralcb.records import parts
from neuralcb.records.record_table import FIELDS, PART_RECORDS
from tests.records.reader import ndjson, read, refusal

RECORD = {"context": {}, "action": "a", "reward": 1}
LONG = "x" * (limits.RECORD_BYTES + 1)


def test_records_come_in_parts_of_bounded_size(monkeypatch):
    result = read("x,action,reward\n" + "".join(f"{number},a,1\n" for number in range(20_000)))
    assert [len(part) for part in result.parts] == [PART_RECORDS, PART_RECORDS, 20_000 - 2 * PART_RECORDS]
    assert dict(result.parts[0].drop("line", "digest").schema) == {
        **FIELDS,
        "context_json": pl.String,
        "number:x": pl.Float64,
    }
    assert [context["x"] for context in result.contexts] == list(range(20_000))
    monkeypatch.setattr(parts, "PART_BYTES", 2_500)
    assert [len(part) for part in read("x,action,reward\n" + f"{'x' * 1000},a,1\n" * 5).parts] == [2, 2, 1]


def test_reading_stops_at_a_hundred_errors_and_says_so():
    body = b"action,reward\n" + b"a,lots\n" * 1_000_000 + b"\xff"
    refused = refusal(body)
    assert "at least" in refused.detail
    assert [error["line"] for error in refused.members["errors"]] == list(range(2, 102))


def test_skipping_counts_every_bad_record():
    result = read("action,reward\n" + "a,lots\na\na,1\n" * 200, skip=True)
    assert (result.log.records, result.log.rejected) == (200, 400)
    assert [line for line, _ in result.errors] == [line for line in range(2, 152) if line % 3 != 1]


def test_a_gzip_bomb_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "SMALL_UNPACKED_BYTES", 2**20)
    assert "unpacks" in refusal(gzip.compress(b"a,1\n" * 2**20), TooLarge).detail


@pytest.mark.parametrize(
    "make",
    [
        lambda: LONG,
        lambda: "action,reward\n" + "a,1\n" * 100 + LONG + "\n",
        lambda: 'action,reward\n"' + f"{'a' * 999},1\n" * 7_000,
        lambda: ndjson(RECORD, RECORD | {"context": {"x": LONG}}),
        lambda: json.dumps([RECORD, RECORD | {"context": {"x": LONG}}]),
        lambda: '[{"x": "' + 2 * LONG,
    ],
    ids=["one line", "CSV", "open quote", "NDJSON", "array", "open string"],
)
def test_a_huge_record_is_refused(make):
    assert "MiB" in refusal(make(), TooLarge, skip=True).detail


@pytest.mark.parametrize("depth", [limits.NESTING + 1, 300, 5_000])
def test_deep_nesting_is_refused(depth):
    record = '{"action": "a", "reward": 1, "context": ' + '{"a":' * depth + "1" + "}" * (depth + 1)
    for body in (f"[{record}]", f"{record}\n{record}\n"):
        assert "nested" in refusal(body).detail


def test_too_many_columns_are_refused():
    row = {f"x{number}": 1 for number in range(limits.FEATURES + 1)}
    table = ",".join(row) + ",action,reward\n" + "1," * len(row) + "a,1\n"
    for body in (table, ndjson(row | {"action": "a", "reward": 1}), ndjson(RECORD | {"context": row})):
        assert "more than 5,000" in refusal(body, Invalid).detail
