"""A value of a list option is a column's name, or else names separated by commas."""

import json

import pytest

from neuralcb.records.formats import json_files
from tests.records.reader import contexts, ndjson, read, refusal

CONTEXT = {"Größe (cm, netto)": 1, "red": 2, "blue": 3, "red,blue": 4, "x": 5}
RECORD = {"context": CONTEXT, "action": "a", "reward": 1}
FLAT = ";".join([*CONTEXT, "action", "reward"]) + "\n1;2;3;4;5;a;1\n"
BODIES = {
    "CSV": FLAT,
    "flat JSON": ndjson(CONTEXT | {"action": "a", "reward": 1}),
    "JSON with a context": ndjson(RECORD),
    "CSV with a context": f"context\taction\treward\n{json.dumps(CONTEXT)}\ta\t1\n",
}


@pytest.mark.parametrize("body", BODIES.values(), ids=BODIES)
@pytest.mark.parametrize(
    ("values", "names"),
    [
        (["Größe (CM, netto)", "x, red"], ["Größe (CM, netto)", "x", "red"]),
        (["red,blue"], ["red,blue"]),
        (["blue,red"], ["blue", "red"]),
    ],
)
def test_a_value_is_split_unless_it_is_a_name(body, values, names):
    result = read(body, ignore=values)
    assert (result.log.columns.ignore, result.warnings) == (names, "")
    assert set(result.contexts[0]) == {key.lower() for key in CONTEXT} - {name.lower() for name in names}


def test_a_remembered_name_is_never_split():
    result = read("red,blue,action,reward\n1,2,a,1\n", remembered={"ignore": ["red,blue"]})
    assert (result.contexts, result.log.columns.ignore) == ([{"red": 1, "blue": 2}], ["red,blue"])


def test_text_in_a_context_is_no_name():
    record = RECORD | {"context": {"red": 1, "blue": 2, "x": {"red,blue": "red,blue"}}}
    assert read(ndjson(record), ignore=["red,blue"]).log.columns.ignore == ["red", "blue"]


def test_a_name_may_first_appear_late(monkeypatch):
    monkeypatch.setattr(json_files, "_MOST_RECORDS", 1)
    monkeypatch.setattr(json_files, "TABLE_BYTES", 1)
    result = read(ndjson(RECORD | {"context": {"red": 1}}, RECORD), ignore=["red,blue"])
    assert result.log.columns.ignore == ["red,blue"]
    assert "red,blue" not in result.contexts[1]
    assert "ignore stood for 'red'" in result.warnings


def test_a_misspelt_name_with_commas_is_quoted_whole():
    detail = refusal(FLAT, ignore=["Größe (cm, neto)"]).detail
    assert "no column 'größe (cm, neto)'" in detail
    assert "Did you mean 'größe (cm, netto)'" in detail


def test_kept_columns_are_listed_alike():
    assert contexts(FLAT, keep=["red,blue", "x,red"])[0].kept == {"red,blue": "4", "x": "5", "red": "2"}
