import gzip
import io
import zipfile
from datetime import UTC, date, datetime, time, timedelta

import openpyxl
import pytest
from openpyxl.chart import BarChart, Reference

from neuralcb import limits
from neuralcb.errors import TooLarge
from tests.records.reader import contexts, read, refusal
from tests.support.workbooks import saved, workbook

HEADER = ["zip", "spend", "action", "reward"]
ROWS = [["01067", 1.5, "a", 0.5], [80331, None, 7, True], ["NA", 12.25, "a", 2]]
CSV = "zip,spend,action,reward\n01067,1.5,a,0.5\n80331,,7,TRUE\nNA,12.25,a,2\n"
TABLE = [HEADER, *ROWS]


def cells_as_read(*cells):
    return [row.kept["x"] for row in contexts(workbook([["x", "y"], *([cell, 1] for cell in cells)]), keep=["x"])]


def with_sheet_edited(body, old, new):
    source, edited = zipfile.ZipFile(io.BytesIO(body)), io.BytesIO()
    assert old in source.read("xl/worksheets/sheet1.xml")
    with zipfile.ZipFile(edited, "w", zipfile.ZIP_DEFLATED) as target:
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(old, new))
    return edited.getvalue()


def test_a_sheet_gives_the_records_of_the_same_table_in_csv():
    for body in (workbook(TABLE), gzip.compress(workbook(TABLE))):
        result, csv = read(body), read(CSV)
        assert (result.stored, result["line"], result.warnings) == (csv.stored, csv["line"], csv.warnings)


def test_what_surrounds_the_table_is_left_out_and_lines_are_the_rows():
    table = [HEADER, ROWS[0], [], ROWS[1], HEADER, ROWS[2], ["x", 1, "a", "lots"], ["Total", 13.75, None, 3.5]]
    body = workbook([[], [None, "Spring campaign"], [], *([None] * 3 + row for row in table)])
    result = read(body, skip=True)
    assert (result.stored, result["line"], result.errors) == (read(CSV).stored, [5, 7, 9], [(10, "reward")])
    assert result.log.warnings == [
        "The header is at line 4. Left out above it: 'Spring campaign'.",
        "Line 8 repeats the header, and was left out.",
        "Line 11 holds totals ('Total'), and was left out.",
    ]


def test_a_header_without_known_names_is_found_below_a_title():
    refused = refusal(workbook([["Exported", date(2024, 1, 31)], [], ["zip", 2024, "offer", "paid"], *ROWS]))
    assert refused.members["columns"] == ["zip", "2024", "offer", "paid"]


def test_numbers_keep_their_digits_and_text_stays_as_written():
    numbers = [0.1234567890123456, 1.5e-12, 29.02, -3, 4_000_000_000_000_001]
    texts = ["01067", "123456789012345678901", "1.50", "3+", "None", "nan", "2024-01-31 00:00:00", "two\nlines"]
    assert cells_as_read(*numbers, *texts, False) == [*map(repr, numbers), *texts, "false"]


def test_an_id_that_lost_digits_as_a_number_is_refused():
    body = workbook([["event_id", "action", "reward"], [123456789012345678, "a", 1]])
    assert "lost digits" in refusal(body).detail


def test_dates_and_times_are_iso_8601():
    cells = [date(2024, 1, 31), datetime(2024, 1, 31, 10, 30, 5, 120000), time(9, 5), "unknown", date(1900, 1, 1)]
    assert cells_as_read(*cells) == ["2024-01-31", "2024-01-31T10:30:05.120", "09:05:00", "unknown", "1900-01-01"]
    assert cells_as_read(timedelta(hours=30, seconds=1), timedelta(days=1)) == ["30:00:01", "24:00:00"]


def test_dates_may_count_from_1904():
    book = openpyxl.Workbook()
    book.epoch = openpyxl.utils.datetime.CALENDAR_MAC_1904
    for row in (["timestamp", "action", "reward"], [datetime(2024, 1, 31, 10), "a", 1]):
        book.active.append(row)
    assert read(saved(book))["timestamp"] == [datetime(2024, 1, 31, 10, tzinfo=UTC)]


def test_an_error_is_a_missing_value():
    body = workbook([HEADER, ["#N/A", "#DIV/0!", "a", 1], [1, 2, "a", "#REF!"]])
    result = read(body, skip=True)
    assert (result.contexts, result.errors) == ([{}], [(3, "reward")])


def test_a_formula_gives_its_stored_result():
    never_calculated = workbook([HEADER, ["a", "=1+1", "a", 1]])
    assert "'spend' has no values. If it holds formulas" in read(never_calculated).warnings
    calculated = read(with_sheet_edited(never_calculated, b"<v />", b"<v>2</v>"))
    assert (calculated.contexts, calculated.warnings) == ([{"zip": "a", "spend": 2}], "")


@pytest.mark.parametrize(("text", "number"), [("12,5", 12.5), ("12", 12)])
def test_a_decimal_comma_is_for_text_and_never_changes_a_number(text, number):
    body = workbook([["action", "reward"], ["a", 1.234], ["a", text]])
    assert read(body, decimal="comma")["reward"] == [1.234, number]


def test_the_first_sheet_that_shows_data_is_read_unless_another_is_named():
    book = openpyxl.load_workbook(io.BytesIO(workbook([], Hidden=[["x"]], January=TABLE, February=TABLE[:2])))
    book["Hidden"].sheet_state = "hidden"
    (chart := BarChart()).add_data(Reference(book["January"], 2, 1, 2, 4))
    book.create_chartsheet("Chart", 0).add_chart(chart)
    first, named = read(saved(book)), read(saved(book), sheet="february")
    assert (first.log.records, named.log.records, named.warnings) == (3, 1, "")
    assert "Only the sheet 'January' was read. There is also data in 'February';" in first.warnings


def test_an_unknown_sheet_lists_the_sheets():
    refused = refusal(workbook(TABLE, Notes=[["x"]]), sheet="Log")
    assert (refused.code, refused.members["sheets"]) == ("unknown_sheet", ["Sheet", "Notes"])
    assert "'Sheet', 'Notes'" in refused.detail
    assert "no workbook" in read(CSV, sheet="Log").warnings


@pytest.mark.parametrize("cover", [[["Read me"]], [["Read me"], ["The log is on the next sheet."]]], ids=len)
def test_a_cover_sheet_points_to_the_others(cover):
    refused = refusal(workbook(cover, Log=TABLE))
    assert "also data in 'Log'" in refused.detail
    assert refused.members["sheets"] == ["Log"]


def test_a_grown_workbook_begins_with_the_rows_of_the_earlier_one():
    earlier, grown = (read(workbook([*rows, ["Total", 9, None, 9]])).comparable for rows in (TABLE[:3], TABLE))
    assert grown.startswith(earlier)
    assert len(grown) > len(earlier) > 0


def test_an_opendocument_sheet_is_read_alike():
    def row(*cells):
        return "<table:table-row>" + "".join(f"<table:table-cell {cell}/>" for cell in cells) + "</table:table-row>"

    header = row(*(f'office:value-type="string" office:string-value="{name}"' for name in ("day", "action", "reward")))
    values = row('office:date-value="2024-01-31"', 'office:string-value="007"', 'office:value="0.1234567890123"')
    with zipfile.ZipFile(body := io.BytesIO(), "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f'<table:table table:name="Log">{header}{values}</table:table>')
    assert read(body.getvalue()).stored == read("day,action,reward\n2024-01-31,007,0.1234567890123\n").stored


def test_a_workbook_that_unpacks_past_the_limit_is_refused_unread(monkeypatch):
    monkeypatch.setattr(limits, "WORKBOOK_BYTES", 2**20)
    body = with_sheet_edited(workbook(TABLE), b"<sheetData>", b"<sheetData>" + b" " * 2**21)
    assert len(body) < 10_000
    assert refusal(body, TooLarge).code == "unpacks_too_large"


def test_a_far_stray_cell_costs_only_the_upload():
    book = openpyxl.load_workbook(io.BytesIO(workbook(TABLE)))
    book.active["XFD1048576"] = 1
    assert "stray cell" in refusal(saved(book)).detail


def test_what_is_no_whole_workbook_gets_its_cure():
    with zipfile.ZipFile(zipped := io.BytesIO(), "w") as archive:
        archive.writestr("log.csv", CSV)
    assert "Unzip" in refusal(zipped.getvalue()).detail
    assert refusal(workbook(TABLE)[:-100]).code == "damaged_file"
    assert refusal(workbook([])).code == "empty_file"
