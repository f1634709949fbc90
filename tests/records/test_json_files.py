import json

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from neuralcb.records.formats import json_files, text_blocks
from neuralcb.records.formats.table import as_cell, as_cells
from tests.records.reader import ndjson, read, refusal
from tests.support.searching import examples

RECORD = {"context": {"plan": "plus", "note": 'a "b" ] }, 😀'}, "action": "off10", "reward": 12.5}
PRETTY = json.dumps(RECORD, indent=2)


@pytest.mark.parametrize("block_bytes", [3, 2**20])
@pytest.mark.parametrize(
    ("body", "lines"),
    [
        (json.dumps(RECORD), [1]),
        (PRETTY, [1]),
        ("\ufeff\n" + PRETTY + "\n" + PRETTY, [2, 10]),
        (json.dumps(RECORD) * 2, [1, 1]),
        (json.dumps([RECORD] * 3, indent=1), [1, 2, 3]),
        ("\n" + ndjson(RECORD) + "\r\n" + ndjson(RECORD), [2, 4]),
    ],
    ids=["one", "pretty", "two pretty", "curl -d", "array", "NDJSON"],
)
def test_every_json_shape_is_read(monkeypatch, block_bytes, body, lines):
    monkeypatch.setattr(json_files, "TABLE_BYTES", block_bytes)
    result = read(body)
    assert (result["line"], result.contexts) == (lines, [RECORD["context"]] * len(lines))
    assert result.log.flat_columns is None


def test_a_context_is_stored_in_one_spelling():
    context = {
        "Orders ": "4",
        "whole": 4.0,
        "member": "TRUE",
        "zip": "02134",
        "long": 12345678901234567,
        "city": " Ko\u0308ln ",
        "gone": None,
        "word": "n/a",
        "user": {"Age": 30, "empty": {"a": None}},
        "tags": [" b", None, "a"],
        "embedding": ["0.5", None, 2.0],
    }
    assert read(ndjson(RECORD | {"context": context}))["context"] == [
        '{"city":"Köln","embedding":[0.5,null,2],"long":"12345678901234567","member":true,"orders":4,'
        '"tags":["b","a"],"user":{"age":30},"whole":4,"zip":"02134"}'
    ]


def test_a_context_may_be_an_array_or_empty():
    records = [RECORD | {"context": context} for context in ([1.0, "2.5"], {}, None)]
    assert read(ndjson(*records))["context"] == ["[1,2.5]", "{}", "{}"]


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"reward": "lots"}, "reward"),
        ({"reward": None}, "reward"),
        ({"reward": [1]}, "reward"),
        ({"propensity": 0}, "propensity"),
        ({"propensity": 1.01}, "propensity"),
        ({"action": ["a"]}, "action"),
        ({"action": " "}, "action"),
        ({"action": "a" * 257}, "action"),
        ({"event_id": 10**25}, "event_id"),
        ({"event_id": "a\0"}, "event_id"),
        ({"timestamp": "yesterday"}, "timestamp"),
        ({"context": "plus"}, "context"),
        ({"context": ["plus"]}, "context"),
        ({"context": {"a": 1, "A": 2}}, "context"),
        ({"context": {"a": [[1]]}}, "context"),
        ({"context": {"n" * 257: 1}}, "context"),
        ({"action_features": [1]}, "action_features"),
        ({"actions": []}, "actions"),
        ({"actions": ["none"]}, "actions"),
        ({"actions": ["off10", "off10"]}, "actions"),
        ({"actions": [{"id": "off10", "feature": {}}]}, "actions"),
        ({"propensty": 0.5}, "propensty"),
        ({"Reward": 1}, "reward"),
        ({"reward": float("nan")}, None),
        ({"context": {"a": "\ud800"}}, None),
    ],
    ids=str,
)
def test_a_bad_record_names_its_line_and_field_and_spoils_no_other(change, field):
    records = [RECORD, RECORD | change, RECORD]
    for body in (ndjson(*records), json.dumps(records)):
        result = read(body, skip=True)
        assert (result["line"], result.errors, result.log.rejected) == ([1, 3], [(2, field)], 1)


@pytest.mark.parametrize("line", ['{"context": ', "[1]", '{"action": "a", "reward": 1, "reward": 2}', '{"a": 1e999}'])
def test_a_broken_line_spoils_no_other(line):
    result = read(ndjson(RECORD) + line + "\n" + ndjson(RECORD), skip=True)
    assert (result["line"], result.errors) == ([1, 3], [(2, None)])


def test_a_record_without_a_reward_is_refused_by_field():
    errors = refusal('{"context": {}, "action": "a"}').members["errors"]
    assert [(error["line"], error["field"]) for error in errors] == [(1, "reward")]


def test_flat_and_nested_rows_keep_their_order():
    flat = {"action": "b", "reward": 0}
    result = read(ndjson(flat | {"Plan": "a"}, RECORD, flat | {"plan": "b", "tags": ["x"], "action.pct": 5}))
    assert result.contexts == [{"plan": "a"}, RECORD["context"], {"plan": "b", "tags": ["x"]}]
    assert result["action_features"] == [None, None, '{"pct":5}']
    assert result.log.flat_columns == ["plan", "tags", "action.pct"]


def test_text_among_the_numbers_of_a_key_is_warned_of():
    records = [RECORD | {"context": {"spend": spend}} for spend in (1, 2, "about 3")]
    assert "'about 3' at line 3" in read(ndjson(*records)).warnings


@pytest.mark.parametrize(
    ("body", "cure"),
    [
        (json.dumps([RECORD] * 2)[:-1], "cut short"),
        (json.dumps([RECORD] * 2)[:-9], "not valid JSON"),
        (json.dumps([RECORD]) * 2, "one array"),
        (json.dumps({"records": [RECORD]}), "that array alone"),
        (str(RECORD), "not valid JSON"),
        ("// export\n" + PRETTY, "comments"),
        ("[]", "no records"),
    ],
    ids=lambda value: value[-12:],
)
def test_json_that_cannot_be_read_gets_its_cure(body, cure):
    assert cure in refusal(body, skip=True).detail


NUMBERS = (
    st.none() | st.booleans() | st.integers(-(2**63), 2**64 - 1) | st.floats(allow_nan=False, allow_infinity=False)
)


@examples(200)
@given(st.lists(NUMBERS) | st.lists(NUMBERS | st.sampled_from(["null", "4.0", [1.0], {}])))
@example([-0.0, 10.0, -10.0, 1e14, 999999999999999.0, 1e15, -1e15, 1e16, 0.05, 1e-7, None])
def test_a_column_has_the_cells_that_its_values_have_alone(values):
    assert as_cells(values).to_list() == list(map(as_cell, values))


def test_an_escaped_colon_does_not_hide_a_repeated_key_on_another_line():
    body = '{"action": "a\\u003ab", "reward": 1}\n{"action": "a", "reward": 1, "reward": 0}\n'
    assert "line 2: a key appears twice" in refusal(body).detail


@pytest.mark.parametrize("block_bytes", [1, 100, 300])
def test_where_blocks_end_changes_nothing(monkeypatch, block_bytes):
    flat = [{"action": "a", "reward": place, "x": place / 2} for place in range(12)]
    others = [{"reward": 1, "x": 2, "action": "b"}, {"action": "a", "reward": 0, "y": "z"}, RECORD, 7, {"action": "a"}]
    body = ndjson(*flat, *others, *flat) + "\n{broken\n" + ndjson(*flat)
    whole = read(body, skip=True)
    monkeypatch.setattr(text_blocks, "TABLE_BYTES", block_bytes)
    cut = read(body, skip=True)
    assert (cut["line"], cut["reward"], cut.contexts) == (whole["line"], whole["reward"], whole.contexts)
    assert [error.line for error in cut.log.errors] == [16, 17, 31]


@pytest.mark.parametrize("line", ["{}", '{"action": "a", "reward": NaN}\n{"action": "a", "reward": 1}'])
def test_a_long_file_of_bad_records_is_refused_at_its_beginning(monkeypatch, line):
    monkeypatch.setattr(json_files, "_MOST_RECORDS", 500)
    parse, parsed = json_files._parse_all, []
    monkeypatch.setattr(json_files, "_parse_all", lambda *block: parsed.append(1) or parse(*block))
    assert refusal(f"{line}\n" * 20_000).code in ("bad_records", "unknown_column")
    assert len(parsed) <= 2
