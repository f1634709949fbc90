import random

import numpy as np
import polars as pl
import pytest

from neuralcb.features.preview import preview_features
from neuralcb.records.chunked_log import Chunk, is_held_out, split
from neuralcb.records.log import Records, unit_hashes
from neuralcb.records.record_table import extra_weight
from neuralcb.records.tally import Tally
from tests.records.reader import contexts, ndjson, read, refusal

RECORD = {"action": "a", "reward": 1}
COUNTED = "action,reward,n\na,1,100\na,0,9900\nb,1,500\nb,0,9500\n"


def chunks_of(body, **named):
    table = pl.concat(read(body, **named).parts).with_columns(sequence=pl.int_range(1, pl.len() + 1))
    return [Chunk(1, len(table), len(table), lambda: table, extra_weight(table), table["unit"].count() > 0)]


def whole(side):
    return Records.joined(list(side.batches()))


def test_in_a_flat_file_they_are_features_until_they_are_named():
    body = "unit,weight,action,reward\nkg,70,a,1\n"
    plain, named = read(body), read(body, unit="Unit", weight="weight")
    assert (plain.contexts, plain["unit"], plain["weight"]) == ([{"unit": "kg", "weight": 70}], [None], [None])
    assert (named.contexts, named["unit"], named["weight"]) == ([{}], ["kg"], [70])
    assert [column["role"] for column in named.log.preview] == ["unit", "weight", "action", "reward"]
    assert contexts(body)[0].context == {"unit": "kg", "weight": 70}


def test_beside_a_context_they_are_optional_fields():
    body = ndjson({"context": {"weight": 70}, "unit": 7, "weight": 3} | RECORD, {"context": {}} | RECORD)
    for remembered in ({}, {"unit": "id", "weight": "n", "ignore": ["weight"]}, {"weight": "weight"}):
        result = read(body, remembered=remembered)
        assert (result["unit"], result["weight"]) == (["7", None], [3, None])
    assert contexts(body)[0].context == {"weight": 70}


def test_a_policy_that_used_the_words_for_something_else_goes_on_doing_so():
    body = ndjson({"context": {}, "action": "a", "weight": 2.5, "unit": "kg"})
    result = read(body, remembered={"reward": "weight", "ignore": ["unit"]})
    assert (result["reward"], result["weight"], result["unit"]) == ([2.5], [None], [None])


def test_a_unit_means_the_same_in_every_format():
    cells, units = ["7.0", "7.00", " 007", "Zoë", "", "NULL", "#REF!"], ["7", "7", "007", "Zoë", None, None, None]
    rows = [{"id": cell} | RECORD for cell in cells]
    for body in (pl.DataFrame(rows), pl.DataFrame(rows).write_csv(), ndjson(*rows)):
        assert read(body, unit="id")["unit"] == units
    assert read(pl.DataFrame([{"id": 7.0} | RECORD, {"id": np.nan} | RECORD]), unit="id")["unit"] == ["7", None]


def test_a_weight_is_read_like_other_numbers():
    assert read('n,action,reward\n"1,200",a,1.5\n3.0,a,1\n1e3,a,0\n', weight="n")["weight"] == [1200, 3, 1000]


@pytest.mark.parametrize(
    ("cell", "cause"),
    [("2.5", "fraction"), ("-1", "negative"), ("", "missing"), ("1e300", "limit"), ("many", "not a finite number")],
)
def test_a_bad_weight_is_named_with_its_cause(cell, cause):
    [error] = refusal(f"n,action,reward\n1,a,1\n{cell},a,1\n", weight="n").members["errors"]
    assert (error["line"], error["field"]) == (3, "n")
    assert cause in error["message"]


@pytest.mark.parametrize("weight", ["NaN", False])
def test_a_weight_that_is_no_count_is_bad_even_where_it_is_optional(weight):
    [error] = refusal(ndjson({"context": {}, "weight": weight} | RECORD)).members["errors"]
    assert "how many records" in error["message"]


def test_a_unit_inside_a_context_is_pointed_to_its_field():
    assert "a field `unit`" in read(ndjson({"context": {"id": 4}} | RECORD), unit="id").warnings


def test_a_row_of_weight_zero_is_left_out_whatever_it_holds():
    result = read("n,action,reward\n2,a,1\n0,b,#DIV/0!\n0,c,1\n", weight="n")
    assert (result["action"], result.log.rejected, result.log.skipped) == (["a"], 0, {})
    assert "line 3" in result.warnings
    assert "weight 0" in refusal("n,action,reward\n0,a,1\n", weight="n").detail


def test_they_are_part_of_a_records_content():
    fields = [{}, {"weight": 1}, {"weight": 2}, {"unit": "u"}, {"unit": "v"}]
    digests = read(ndjson(*({"context": {}, "event_id": "e"} | RECORD | each for each in fields)))["digest"]
    assert digests[0] == digests[1]
    assert len(set(digests)) == 4


def test_the_hash_of_a_unit_never_changes():
    assert unit_hashes(pl.Series(["Zoë", None, "7", "Zoë"])).tolist() == [
        11135694976992124792,
        0,
        9407870976149377255,
        11135694976992124792,
    ]


def test_the_tally_counts_weights_and_rows():
    tally = Tally().extended(chunks_of(COUNTED, weight="n"), lambda: None)
    assert (tally.records, tally.rows, tally.actions["b"].records) == (20_000, 4, 10_000)
    assert tally.actions["b"].mean_reward == pytest.approx(0.05)


def test_a_row_that_stands_for_many_is_shared_between_the_sides():
    training, held_out = split(chunks_of(COUNTED, weight="n"), 0.2)
    assert (whole(training).counts + whole(held_out).counts).tolist() == [100, 9900, 500, 9500]
    assert held_out.total_weight == held_out.sample(10, 0).counts.sum() == pytest.approx(4_000, abs=250)
    assert training.total_weight == 20_000 - held_out.total_weight


def test_a_unit_falls_on_one_side_and_other_records_as_ever():
    rows = "".join(f"{row % 201 if row % 2 else ''},{row % 2 * 4 + 1},a,1\n" for row in range(2_000))
    sides = split(chunks_of("id,n,action,reward\n" + rows, unit="id", weight="n"), 0.3)
    training, held_out = map(whole, sides)
    assert set(training.units) & set(held_out.units) == {0}
    assert [len(training), len(held_out)] == list(map(len, sides))
    assert 40 < len(set(held_out.units)) < 80
    alone = np.arange(1, 2_001, 2)
    assert held_out.sequence[held_out.units == 0].tolist() == alone[is_held_out(alone, 0.3)].tolist()


def test_a_split_reads_nothing_that_it_can_tell_without():
    assert sum(map(len, split([Chunk(1, 50, 50, read=None)], 0.2))) == 50
    assert split([Chunk(1, 60, 50, read=None, extra_weight=7, has_units=True)], 0)[0].total_weight == 57


def test_what_a_few_units_share_is_no_leak():
    rows = "".join(f"{row % 4},{'north' if row % 2 else 'south'},{'ab'[row % 2]},{row % 3}\n" for row in range(200))
    assert "restates the action" in read("store,region,action,reward\n" + rows, ignore=["store"]).warnings
    assert not read("store,region,action,reward\n" + rows, unit="store").warnings


def test_a_leak_is_still_found_among_many_units():
    draw = random.Random(0)
    sales = [int(draw.random() < 0.2) for _ in range(900)]
    rows = "".join(
        f"{row % 99},{sale * draw.randint(1, 50)},{'ab'[row % 2]},{sale}\n" for row, sale in enumerate(sales)
    )
    assert "looks like an outcome" in read("id,spend,action,reward\n" + rows, unit="id").warnings


def test_the_values_of_counted_rows_are_neither_ids_nor_row_numbers(tmp_path):
    rows = "".join(f"town{row},{row},a,1,500\n" for row in range(200))
    read("town,age,action,reward,n\n" + rows, weight="n").parts[0].write_parquet(tmp_path / "part")
    features = preview_features([tmp_path / "part"], {})
    assert {feature.name: feature.type for feature in features} == {"town": "category", "age": "number"}
