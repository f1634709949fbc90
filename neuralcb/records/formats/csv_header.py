"""Find a table's separator and its header, which may stand below a title."""

import contextlib
import csv
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace

from neuralcb.errors import Invalid
from neuralcb.records.formats.table import check_width, quoted, refusal_at
from neuralcb.records.values import feature_name, read_text

SEPARATORS = ",;\t|"
SEARCHED_LINES = 50
_SNIFFED_CHARACTERS = 20_000
_COLUMNS_OF_NUMBERS = 6  # more than the groups of digits in a telephone number


@dataclass(frozen=True)
class Header:
    names: list[str]
    separator: str
    first_line: int
    last_line: int  # a name may hold a line break


def find_header(lines: list[str], expected: Collection[str]) -> Header:
    """The row with most of the `expected` names. Without any, it is the first row as wide as the table."""
    if len(lines) == 1 and not lines[0].endswith("\n") and lines[0].strip():
        raise refusal_at(
            1,
            None,
            "the body is one line, and is not JSON. A table needs a header line and rows below it. "
            "`curl -d @FILE` drops a file's line breaks; use `curl --data-binary @FILE`",
            code="no_line_breaks",
        )
    candidates = [row for separator in SEPARATORS for row in _rows(lines, separator) if len(row.names) > 1]
    best = _best_named(candidates, expected) or _named_by_spaces(lines, expected) or _first_full_row(lines, expected)
    if len(best.names) == 1:
        best = _split_by_spaces(best, lines, expected) or best
    check_width(len(best.names))
    return best


def header_among(rows: list[Header], expected: Collection[str]) -> Header:
    """The same for a sheet, whose rows are already split. None of them is blank."""
    filled = [sum(map(bool, row.names)) for row in rows]
    # A note beside the table widens the sheet, so the table's width is that of its fullest row.
    return _best_named(rows, expected) or _first_as_wide(rows, max(filled), expected)


def _best_named(rows: list[Header], expected: Collection[str]) -> Header | None:
    best = max(rows, key=lambda row: (_count_expected(row, expected), -row.first_line), default=None)
    return best if best and _count_expected(best, expected) >= 2 else None


def _first_as_wide(rows: list[Header], width: int, expected: Collection[str]) -> Header:
    # A spreadsheet pads a title to the table's width, so it is filled cells that count.
    full = [row for row in rows if sum(map(bool, row.names)) >= max(min(width, 2), width // 2 + 1)]
    if width == 1:
        full = [row for row in full if not row.names[0].startswith(("# ", "```"))]
    return next((row for row in full if _count_expected(row, expected)), full[0] if full else rows[0])


def spaced_cells(line: str, width: int) -> list[str]:
    """A run of spaces pads a column, unless the row fits only where each space ends a cell, some of them empty."""
    padded = next(csv.reader([line.strip(" \n")], delimiter=" ", skipinitialspace=True))
    return exact if len(padded) < width and len(exact := next(csv.reader([line], delimiter=" "))) == width else padded


def _named_by_spaces(lines: list[str], expected: Collection[str]) -> Header | None:
    """A title may hold the expected words too, so most rows below must fit."""
    rows = _spaced_rows(lines)
    fitted = (_fitted(row, rows, lines, share=0.5) for row in rows if _count_expected(row, expected) >= 2)
    return _best_named(list(filter(None, fitted)), expected)


def _split_by_spaces(only_column: Header, lines: list[str], expected: Collection[str]) -> Header | None:
    """Names and values hold spaces all the time, so this takes a sign that one column cannot be what is meant."""
    rows = _spaced_rows(lines)
    first = next((row for row in rows if row.first_line == only_column.first_line), None)
    header = first and _fitted(first, rows, lines, share=0.9)
    if header is None or len(header.names) < 2 or _count_expected(only_column, expected):
        return None
    is_log = "action" in expected
    has_named_column = _count_expected(header, set(expected) - {"context", "actions"}) > 0
    cells = [cell for row in rows if row.first_line > header.last_line for cell in row.names]
    numbers = sum(isinstance(read_text(cell), int | float) for cell in cells)
    holds_numbers = len(header.names) >= _COLUMNS_OF_NUMBERS and numbers > len(cells) / 2
    return header if is_log or has_named_column or holds_numbers else None


def _spaced_rows(lines: list[str]) -> list[Header]:
    try:
        return _rows([line.strip(" \n") + "\n" for line in lines], " ")
    except Invalid:
        return []  # so many words are text, and no columns


def _fitted(header: Header, rows: list[Header], lines: list[str], share: float) -> Header | None:
    """The header, if that share of the rows below it have its width."""
    below, width = [row for row in rows if row.first_line > header.last_line], len(header.names)
    if not below or set("".join(header.names)) & set(SEPARATORS) - {","}:
        return None
    # R and pandas put the row's number in front, and give it no name.
    numbers = {row.names[0] for row in below if len(row.names) == width + 1 and row.names[0].isdigit()}
    if len(numbers) == len(below) > 1:
        return replace(header, names=["", *header.names])
    fitting = sum(len(spaced_cells(lines[row.first_line - 1], width)) == width for row in below)
    return header if fitting >= share * len(below) else None


def _count_expected(row: Header, expected: Collection[str]) -> int:
    return len({feature_name(name) for name in row.names}.intersection(expected))


def _rows(lines: list[str], separator: str) -> list[Header]:
    """The rows that are not blank, up to the first that cannot be read with this separator."""
    reader, line = csv.reader(lines, delimiter=separator, skipinitialspace=True), 1
    rows: list[Header] = []
    with contextlib.suppress(csv.Error):
        for cells in reader:
            if any(map(str.strip, cells)):
                if not rows:
                    check_width(len(cells))  # before any time goes into so many names
                rows.append(Header(cells, separator, line, reader.line_num))
            line = reader.line_num + 1
    return rows


def _first_full_row(lines: list[str], expected: Collection[str]) -> Header:
    separator = _sniff_separator(lines)
    rows = [row for row in _rows(lines, separator) if not row.names[0].lower().startswith("sep=")]
    if not rows:
        raise Invalid("The file is empty. Send a header line and rows, or JSON records.", code="empty_file")
    usual_width = Counter(len(row.names) for row in reversed(rows)).most_common(1)[0][0]
    header = _first_as_wide(rows, usual_width, expected)
    is_below_one_name = header is not rows[0] and len(rows[0].names) == 1
    if is_below_one_name and not _count_expected(header, expected) and _looks_like_values(header, rows):
        raise refusal_at(
            header.first_line,
            None,
            f"this row has more cells than the header {quoted(rows[0].names[0])}; "
            "name every column, and put values that hold the separator in quotes",
            code="short_header",
        )
    return header


def _looks_like_values(header: Header, rows: list[Header]) -> bool:
    """If so, the line above is no title, but the header of a single column whose values hold the separator."""
    others = {cell for row in rows if row.names != header.names for cell in row.names}
    return any(isinstance(read_text(name), int | float) or (name and name in others) for name in header.names)


def _sniff_separator(lines: list[str]) -> str:
    import clevercsv  # slow to import, and a header with the expected names does without it

    sample = "".join(line for line in lines if line.strip())[:_SNIFFED_CHARACTERS].replace("\0", "")
    try:
        dialect = clevercsv.Sniffer().sniff(sample[: sample.rfind("\n") + 1] or sample, delimiters=list(SEPARATORS))
    except (clevercsv.Error, RecursionError):  # it parses cells that look like JSON, however deep
        return ","
    return dialect.delimiter if dialect and dialect.delimiter and dialect.delimiter in SEPARATORS else ","
