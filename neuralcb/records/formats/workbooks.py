"""Excel and OpenDocument workbooks. A sheet is read by the rules of CSV, and its row numbers are the lines."""

import zipfile
from collections.abc import Collection, Iterator
from pathlib import Path

import fastexcel
import polars as pl

from neuralcb import limits
from neuralcb.errors import Invalid
from neuralcb.options import DecimalMark
from neuralcb.records.formats.csv_files import without_totals
from neuralcb.records.formats.csv_header import SEARCHED_LINES, Header, header_among
from neuralcb.records.formats.decoder import decoded_tables
from neuralcb.records.formats.table import Findings, Table, listed, quoted, refusal_at, sheet_cure, unpacks_too_large
from neuralcb.records.formats.workbook_cells import sheet_cells
from neuralcb.records.values import feature_name

_MAIN_PARTS = ("workbook.xml", "workbook.bin", "content.xml")  # of .xlsx, .xlsb and .ods
_DECODER_SECONDS = 300  # for an archive that understates its size
_UNREADABLE = (
    "The workbook is damaged, has a password, or has a sheet too large to decode, as when a stray cell lies far from "
    "the table. Copy the table to a new Excel workbook, or save it as CSV UTF-8."
)


def workbook_tables(
    workbook: Path,
    rows_as_text: Path,
    header_names: Collection[str],
    findings: Findings,
    sheet: str | None,
    decimal: DecimalMark | None,
) -> Iterator[Table]:
    """The named sheet, or else the first that is visible and not empty."""
    return decoded_tables(
        _decode,
        workbook,
        rows_as_text,
        findings,
        failure=Invalid(_UNREADABLE, code="damaged_file", format="workbook"),
        cpu_seconds=_DECODER_SECONDS,
        limit_bytes=limits.WORKBOOK_BYTES,
        header_names=list(header_names),
        sheet=sheet,
        decimal=decimal,
    )


def _unpacked_bytes(workbook: Path) -> int:
    """As the archive states it. An .xls is no archive."""
    with workbook.open("rb") as file:
        if file.read(2) != b"PK":
            return 0
        parts = zipfile.ZipFile(file).infolist()
    if not any(part.filename.lower().endswith(_MAIN_PARTS) for part in parts):
        raise Invalid("The file is a zip archive, and no Excel workbook. Unzip it.", code="unsupported_format")
    return sum(part.file_size for part in parts)


def _decode(
    file: Path,
    findings: Findings,
    limit_bytes: int,
    header_names: list[str],
    sheet: str | None,
    decimal: DecimalMark | None,
) -> Iterator[Table]:
    too_large = unpacks_too_large(limit_bytes, "a workbook", "Save the sheet as CSV UTF-8.")
    if file.stat().st_size > limit_bytes or _unpacked_bytes(file) > limit_bytes:
        raise too_large
    workbook = fastexcel.read_excel(file.read_bytes())  # given a path, it would go by the name's ending
    name, others = (_named_sheet(workbook, sheet), []) if sheet else _first_sheet(workbook)
    if others:
        findings.warn(f"Only the sheet {quoted(name)} was read. {sheet_cure(others)}")
    table = _table(sheet_cells(workbook, name, decimal), name, others, set(header_names), findings)
    if table.row_bytes().sum() > limit_bytes:  # a workbook stores repeated text once
        raise too_large
    yield table


def _named_sheet(workbook: fastexcel.ExcelReader, wanted: str) -> str:
    names = workbook.sheet_names
    if alike := [name for name in names if feature_name(name) == feature_name(wanted)]:
        return wanted if wanted in alike else alike[0]
    detail = f"There is no sheet {quoted(wanted)}. The sheets are {listed(names)}. Name one with sheet=NAME."
    raise Invalid(detail, code="unknown_sheet", sheet=wanted, sheets=names)


def _first_sheet(workbook: fastexcel.ExcelReader) -> tuple[str, list[str]]:
    """With the other sheets that hold data."""
    names = workbook.sheet_names
    if len(names) > 1:  # looking into a sheet takes as long as reading it
        names = [name for name in names if _shows_data(workbook, name)] or names[:1]
    return names[0], names[1:]


def _shows_data(workbook: fastexcel.ExcelReader, name: str) -> bool:
    sheet = workbook.load_sheet(name, header_row=None, dtypes="string")
    return sheet.visible == "visible" and sheet.height > 0


def _table(cells: pl.DataFrame, sheet: str, others: list[str], expected: set[str], findings: Findings) -> Table:
    is_filled = pl.all().str.contains(r"\S").fill_null(False)
    lines = pl.Series(dtype=pl.Int64)
    if cells.width:
        lines = cells.select(pl.any_horizontal(is_filled)).to_series().arg_true().cast(pl.Int64) + 1
        cells = cells[lines - 1]
    if lines.is_empty():
        raise Invalid(f"The sheet {quoted(sheet)} is empty. Send a header and rows.", code="empty_file")
    first_rows = zip(cells.head(SEARCHED_LINES).fill_null("").rows(), lines, strict=False)
    header = header_among([Header(list(row), ",", line, line) for row, line in first_rows], expected)
    if titles := [cell for row in cells.filter(lines < header.first_line).rows() for cell in row if cell]:
        findings.warn(f"The header is at line {header.first_line}. Left out above it: {quoted(titles[0])}.")
    is_record = lines > header.first_line
    if cells.width > 1:
        is_header = (pl.nth(place).fill_null("") == name for place, name in enumerate(header.names))
        repeats = is_record & cells.select(pl.all_horizontal(is_header)).to_series()
        if repeats.any():
            findings.warn(f"Line {lines.filter(repeats)[0]} repeats the header, and was left out.")
        is_record &= ~repeats
    if not is_record.any():
        cure = sheet_cure(others).removesuffix(".") if others else "Send at least one"
        message = f"the sheet {quoted(sheet)} has a header, but no row below it. {cure}"
        raise refusal_at(header.first_line, None, message, code="empty_file", sheets=others)
    names, columns = [], []
    for name, column in zip(header.names, cells.filter(is_record).get_columns(), strict=True):
        is_empty = column.null_count() == len(column)
        if is_empty and name.strip():
            findings.warn(
                f"Column {quoted(name)} has no values. If it holds formulas, mend their errors, or open the workbook "
                "and save it, so that their results are stored."
            )
        if name.strip() or not is_empty:
            names.append(name)
            columns.append(column)
    return without_totals(Table(names, columns, lines.filter(is_record), ",", other_sheets=others), findings)
