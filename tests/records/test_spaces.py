"""Files whose columns are separated by spaces."""

import pandas as pd
import pytest

from tests.records.reader import contexts, read, refusal

FRAME = pd.DataFrame({"city": ["Köln", "Bern", "Wien"], "spend": [1.5, 12.25, 3], "arm": [1, 2, 1], "paid": [0, 2, 1]})
NAMES = {"action": "arm", "reward": "paid"}
PLAIN = FRAME.to_csv(sep=" ", index=False)
SAVED = {
    "single": PLAIN,
    "aligned": FRAME.to_string(index=False),
    "aligned with row numbers": FRAME.to_string(),
    "trailing spaces": PLAIN.replace("\n", "  \r\n"),
    "title": "Trial of arm and paid\n\n" + PLAIN,
    "decimal comma": PLAIN.replace(".", ","),
    "R": '"city" "spend" "arm" "paid"\n"1" "Köln" 1.5 1 0\n"2" "Bern" 12.25 2 2\n"3" "Wien" 3 1 1\n',
}


@pytest.mark.parametrize("body", SAVED.values(), ids=SAVED)
def test_the_named_columns_show_the_spaces(body):
    assert read(body, **NAMES).stored == read(FRAME.to_csv(index=False), **NAMES).stored


def test_cells_may_be_quoted_or_empty():
    frame = FRAME.assign(city=["New  York", None, 'a "b"'], spend=[None, 1, None])
    assert read(frame.to_csv(sep=" ", index=False), **NAMES).stored == read(frame.to_csv(index=False), **NAMES).stored


def test_a_row_that_does_not_fit_is_a_bad_record():
    body = "city  spend arm paid\nKöln    1.5   1    0\nBern          2    2 \nNew York  3   1    1\nWien  3  1  1\n"
    result = read(body, skip=True, **NAMES)
    assert (result["line"], result.errors) == ([2, 5], [(3, None), (4, None)])


def test_a_log_whose_columns_are_not_yet_named_lists_them():
    assert refusal(PLAIN).members["columns"] == list(FRAME)


def test_contexts_are_split_where_a_kept_column_or_many_numbers_show_it():
    assert contexts(PLAIN, keep=["city"])[0].context == {"spend": 1.5, "arm": 1, "paid": 0}
    assert contexts("a b c d e f\n1 2 3 4 5 x\n")[0].context == dict(zip("abcdef", [1, 2, 3, 4, 5, "x"], strict=True))


@pytest.mark.parametrize(
    ("name", "value"),
    [("full name", "Ann Lee"), ("page context", "front page"), ("mobile phone number", "555 123 45x")],
)
def test_one_column_with_spaces_stays_one(name, value):
    body = f"{name}\n{value}\n{value}\n"
    assert contexts(body)[0].context == {name: value}
    assert contexts(body, keep=[name])[0].kept == {name: value}


def test_commas_go_before_spaces():
    body = "action reward log\nhome city,last action taken,paid\nNew York,big red button,1\n"
    assert read(body, action="last action taken", reward="paid").contexts == [{"home city": "New York"}]
    assert refusal(body).members["columns"] == ["home city", "last action taken", "paid"]
