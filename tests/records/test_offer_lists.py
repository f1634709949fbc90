import json
import random
import tracemalloc

import polars as pl
import pytest

from neuralcb.records import chunked_log
from neuralcb.records.chunked_log import Chunk, split
from neuralcb.records.log import Records
from tests.records.reader import ndjson, read

RECORDS, OFFERS = 1_000, 20


def table_of(prices, weight=1):
    def record(number):
        offers = [{"id": f"a{place}", "features": {"price": price}} for place, price in enumerate(prices(number))]
        return {"context": {}, "actions": offers, "action": "a3", "reward": 1, "weight": weight}

    [table] = read(ndjson(*map(record, range(RECORDS)))).parts
    return table.with_columns(sequence=pl.int_range(1, RECORDS + 1))


def changing(number):
    draw = random.Random(number)
    return [draw.randrange(10**6) for _ in range(OFFERS)]


def log_of(table, weight=1):
    parts = list(table.iter_slices(100))
    chunks = [Chunk(part["sequence"][0], 100, 100, lambda part=part: part, 100 * (weight - 1)) for part in parts]
    return split(chunks, 0)[0]


def test_changing_features_take_little_memory_and_are_all_there():
    table = table_of(changing)
    tracemalloc.start()
    try:
        records = Records.from_table(table)
        assert tracemalloc.get_traced_memory()[0] < 50 * RECORDS * OFFERS
    finally:
        tracemalloc.stop()
    for row in (0, RECORDS - 1):
        assert [offer.id for offer in records.eligible[row]] == [f"a{place}" for place in range(OFFERS)]
        assert [json.loads(features)["price"] for _, features in records.offers[row].described()] == changing(row)
        assert records.action_features[row] == {"price": changing(row)[3]}


@pytest.mark.parametrize("weight", [1, 3])
def test_a_sample_of_long_lists_is_smaller_and_still_even(monkeypatch, weight):
    monkeypatch.setattr(chunked_log, "_MOST_LIST_BYTES", 150_000)
    monkeypatch.setattr(chunked_log, "PART_RECORDS", 200)
    log = log_of(table_of(changing, weight), weight)
    for sequence in (log.sample(900, 0).sequence, log.favouring(pl.lit(1), 900, 0)["sequence"].to_numpy()):
        assert 100 < len(sequence) < 450
        assert 0.4 < (sequence <= RECORDS / 2).mean() < 0.6


def test_a_list_that_records_share_does_not_shrink_a_sample(monkeypatch):
    monkeypatch.setattr(chunked_log, "_MOST_LIST_BYTES", 150_000)
    log = log_of(table_of(lambda _: range(OFFERS)))
    assert len(log.sample(RECORDS, 0)) == len(log.favouring(pl.lit(1), RECORDS, 0)) == RECORDS
