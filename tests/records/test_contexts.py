import polars as pl
import pytest

from neuralcb.errors import Invalid
from tests.records.reader import contexts, ndjson


def test_kept_columns_leave_the_context_and_stay_as_written():
    rows = contexts("Customers\n\nID;spend;actions\n007;1,5;a|b\n1,50;;\n", keep=["id"])
    assert [row[:4] for row in rows] == [(4, {"spend": 1.5}, ["a", "b"], {"id": "007"}), (5, {}, None, {"id": "1,50"})]


def test_a_single_column_is_a_table():
    assert [row.context for row in contexts("city\nNew York\nKöln\n")] == [{"city": "New York"}, {"city": "Köln"}]


@pytest.mark.parametrize("body", ["spend\n1,5\n2,5\n", "city\nParis, TX\nAustin, TX\n"])
def test_a_single_header_is_not_taken_for_a_title(body):
    with pytest.raises(Invalid, match="quotes"):
        contexts(body)


def test_what_may_be_a_title_above_a_single_column_is_told():
    heard = []
    contexts("Report\n\ncity\nKöln\n", on_warning=heard.append)
    assert "'Report' was read as the name" in heard[0]
    assert [row.context for row in contexts("# exported today\ncity\nKöln\n")] == [{"city": "Köln"}]


def test_nested_and_flat_rows_keep_their_order():
    offers = ["a", {"id": "b", "features": {"pct": 5}}]
    body = ndjson({"id": 1, "x": "4"}, {"id": 2, "context": [1.5], "actions": offers}, {"context": {"ID": "1.0"}})
    assert [row[:4] for row in contexts(body, keep=["id"])] == [
        (1, {"x": 4}, None, {"id": "1"}),
        (2, [1.5], offers, {"id": "2"}),
        (3, {}, None, {"id": "1.0"}),
    ]


def test_a_log_is_decided_on_without_its_outcomes():
    frame = pl.DataFrame({"x": range(2_500), "action": "a", "reward": 1})
    assert [row.context for row in contexts(frame)] == [{"x": number} for number in range(2_500)]


def test_rows_that_are_left_out_are_told():
    heard = []
    assert len(contexts("name,spend\nx,1\ny,2\nTotal,3\n", on_warning=heard.append)) == 2
    assert "Line 4" in heard[0]


@pytest.mark.parametrize(
    ("body", "keep", "words"),
    [("a,b\n1,2\n3,4\n5\n", [], "Line 4"), ("a,b\n1,2\n", ["id"], "no column 'id'"), ('{"context": 5}', [], "Line 1")],
)
def test_a_bad_file_is_refused(body, keep, words):
    with pytest.raises(Invalid, match=words):
        contexts(body, keep=keep)


@pytest.mark.parametrize("choice", [{"keep": ["k"]}, {"time": "k"}])
def test_a_named_member_that_is_nested_too_deep_is_refused(choice):
    with pytest.raises(Invalid, match="Line 2: objects are nested more than"):
        contexts('context,action\n"{""k"":' + "[" * 300 + "]" * 300 + '}",1\n', **choice)


def test_a_cell_too_deep_for_any_parser_does_not_stop_the_search_for_the_separator():
    rows = contexts('x\n"' + '{""a"":' * 1_100 + "1" + "}" * 1_100 + '"\n2\n', keep=["x"])
    assert [row.kept["x"][0] for row in rows] == ["{", "2"]
