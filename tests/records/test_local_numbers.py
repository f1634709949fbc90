import pytest

from neuralcb.records.formats import text_blocks
from tests.records.reader import read, refusal


def table(separator, *cells):
    return f"x{separator}action{separator}reward\n" + "".join(f'"{cell}"{separator}a{separator}1\n' for cell in cells)


@pytest.mark.parametrize(
    ("separator", "cells", "values"),
    [
        (";", ["1.234,5", "1.234", "0,125", "1,234"], [1234.5, 1234, 0.125, 1.234]),
        (";", ["1.5", "1.234"], [1.5, 1.234]),
        (";", ["1\u00a0234,5", "−3"], [1234.5, -3]),
        (";", ["1'234.5"], [1234.5]),
        (",", ["1,234.5", "1,234"], [1234.5, 1234]),
        (",", ["1,234,567"], [1234567]),
        (",", ["1.234"], [1.234]),
        (",", ["1.5", "1,2"], [1.5, "1,2"]),
        ("\t", ["1,5", "2"], [1.5, 2]),
        (";", ["1,5", "31.01.2024", "10.0.0.1", "007"], [1.5, "31.01.2024", "10.0.0.1", "007"]),
    ],
)
def test_the_decimal_mark_is_the_one_that_the_file_shows(separator, cells, values):
    assert [context["x"] for context in read(table(separator, *cells)).contexts] == values


@pytest.mark.parametrize(
    ("separator", "cell", "point", "comma"), [(";", "1.234", 1.234, 1234), (",", "1,234", 1234, 1.234)]
)
def test_an_ambiguous_number_asks_for_the_decimal_mark(separator, cell, point, comma):
    body = table(separator, "7", cell)
    refused = refusal(body, skip=True)
    assert all(words in refused.detail for words in ("Line 3", cell, "decimal=point", "decimal=comma"))
    assert [read(body, decimal=mark).contexts[1]["x"] for mark in ("point", "comma")] == [point, comma]


def test_the_reward_column_shows_and_follows_the_mark():
    result = read("x;action;reward\n1.234;a;0,5\n2;a;1.000\n")
    assert (result.contexts[0], result["reward"]) == ({"x": 1234}, [0.5, 1000])


def test_one_file_never_has_two_marks(monkeypatch):
    monkeypatch.setattr(text_blocks, "TABLE_BYTES", 1)
    assert [context["x"] for context in read(table(",", "1.234", "1,5", "1.234")).contexts] == [1.234, "1,5", 1.234]


@pytest.mark.parametrize(
    ("cells", "warning"),
    [
        (["1", "2", "unknown"], "'unknown' at line 4"),
        (["1,200 €", "3,400 €"], "'1,200 €' (line 2)"),
        (["1.200 €", "950 €"], "taken to group thousands. If not, add decimal=point"),
        (["$5", "€7.50"], "mixes currencies, as in '$5' and '€7.50'"),
        (["１２．５", "３"], "(line 2)"),
        (["1,5"], "decimal=point"),
        (["100,200,300"], "read as numbers (100200300)"),
    ],
)
def test_doubtful_numbers_are_warned_of(cells, warning):
    assert warning in read(table(",", *cells)).warnings


@pytest.mark.parametrize("cells", [["10001", "94110", "02134"], ["1", "N/A", ""], ["a", "b", "3"], ["2) $1 - $2"]])
def test_codes_gaps_and_categories_are_not_dirty(cells):
    assert not read(table(",", *cells)).warnings
