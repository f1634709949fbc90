import gzip

import pytest

from neuralcb.records.formats import text_blocks
from tests.records.reader import read, refusal

CLEAN = "city,spend,action,reward\nKöln,1.5,a,0.5\nZürich,12.25,b,2\nMünchen,,a,1\n"
SAVED = {
    "clean": CLEAN,
    "no final line break": CLEAN.rstrip(),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "european": "\ufeff" + CLEAN.replace(",", ";").replace(".", ",").replace("\n", "\r\n"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "title and blank rows": f"Campaign export\n\n{CLEAN}\n,,,\n",
    "padded title": f"Exported,2024-01-31,,\n,,,\n{CLEAN}",
    "title in brackets": f"[Export]\n{CLEAN}",
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "header case": CLEAN.replace("city,spend,action,reward", "City, SPEND ,Action,REWARD"),
    "all quoted": '"' + CLEAN.rstrip().replace(",", '","').replace("\n", '"\n"') + '"\n',
    "spaces before quotes": CLEAN.replace(",a,", ', "a",'),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators in rows alone": CLEAN.replace("\n", ",\n").replace("reward,", "reward"),
    "row index": "".join(f"{number or ''},{line}\n" for number, line in enumerate(CLEAN.splitlines())),
    "decomposed letters": CLEAN.replace("ö", "o\u0308"),
    "totals": CLEAN + "Total,13.75,,3.5\n",
    "totals under the actions": CLEAN + ",13.75,TOTAL,3.5\n\n",
    "joined files": CLEAN.replace("München", "\ufeffcity,spend,action,reward\nMünchen"),
    "gzip": gzip.compress(CLEAN.encode()),
    "gzip in two members": gzip.compress(CLEAN[:30].encode()) + gzip.compress(CLEAN[30:].encode()),
}


@pytest.mark.parametrize("body", SAVED.values(), ids=SAVED)
def test_a_file_gives_the_same_records_however_it_was_saved(body):
    result = read(body)
    assert result["context"] == ['{"city":"Köln","spend":1.5}', '{"city":"Zürich","spend":12.25}', '{"city":"München"}']
    assert (result["action"], result["reward"]) == (["a", "b", "a"], [0.5, 2, 1])


@pytest.mark.parametrize(
    ("name", "warning"),
    [
        ("title and blank rows", "Campaign export"),
        ("row index", "Column 1 has no name"),
        ("totals", "Line 5 holds totals"),
        ("joined files", "Line 4 repeats the header"),
    ],
)
def test_what_is_left_out_is_told(name, warning):
    assert warning in read(SAVED[name]).warnings
    assert not read(CLEAN).warnings


def test_a_brand_called_total_is_no_row_of_totals():
    assert read("brand,action,reward\nTotal,a,1\nShell,a,2\nTotal,b,3\n").log.records == 3


def test_subtotals_that_pass_for_actions_are_warned_of():
    assert "'a Total' was read as an action" in read("action,reward\na,1\na Total,1\nb,2\n").warnings


@pytest.mark.parametrize("block_bytes", [1, 7, 20, 2**20])
def test_lines_are_those_of_the_file_wherever_a_block_ends(monkeypatch, block_bytes):
    monkeypatch.setattr(text_blocks, "TABLE_BYTES", block_bytes)
    body = 'Title\n\nnote,action,reward\n\n"one\r\n\ntwo",a,1\n5" tall,a,2\n,,\n"x,""y""",a,lots\nz,a,3\n'
    result = read(body, skip=True)
    assert result["line"] == [5, 8, 11]
    assert [context["note"] for context in result.contexts] == ["one\n\ntwo", '5" tall', "z"]
    assert result.errors == [(10, "reward")]


def test_ragged_rows_are_bad_records():
    result = read('action,reward,x\na,1,2\na,1\na,1,2,5\n"",",",1,2\n"a"b,1,2\na,1,3\n', skip=True)
    assert (result["line"], result.errors) == ([2, 7], [(3, None), (4, None), (5, None), (6, None)])
    assert "2 cells, but the header has 3" in result.log.errors[0].message


def test_a_row_of_units_is_a_bad_record():
    assert "line 2" in (detail := refusal("spend,action,reward\nEUR,,EUR\n1,a,2\n").detail)
    assert "units" in detail


def test_an_open_quote_never_swallows_rows():
    assert "Line 2: a quote that opens here" in refusal('x,action,reward\n"a,a,1\nb,a,1\nc,a,1\n', skip=True).detail


@pytest.mark.parametrize(
    ("body", "cure"),
    [
        (CLEAN.encode("cp1252"), "UTF-8"),
        (CLEAN.encode("utf-16"), "UTF-8"),
        (CLEAN.encode("utf-16-le"), "UTF-8"),
        (b"PK\x03\x04sheet", "Excel"),
        (CLEAN.replace("\n", ""), "--data-binary"),
        (CLEAN.replace("\n", "") * 2_000, "--data-binary"),
        (gzip.compress(CLEAN.encode())[:-9], "cut short"),
        ("action,reward\n\n", "no row"),
        (" \n", "empty"),
        ("x,X,action,reward\n1,2,a,1\n", "Rename"),
    ],
    ids=lambda value: value if len(value) < 14 and isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_read_gets_its_cure(body, cure):
    refused = refusal(body)
    assert cure in refused.detail
    assert refused.code != "refused"
