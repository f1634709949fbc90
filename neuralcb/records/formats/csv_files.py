"""Files separated by commas, tabs, spaces and the like, with the true line of every row.

Polars reads a block in which every line is one well-formed row. It pads short rows and counts no lines,
so any other block goes through the `csv` module.
"""

import csv
import re
from collections.abc import Collection, Iterator
from itertools import chain, islice
from typing import TextIO

import polars as pl

from neuralcb import limits
from neuralcb.errors import RecordError
from neuralcb.records.formats.csv_header import SEARCHED_LINES, Header, find_header, spaced_cells
from neuralcb.records.formats.table import (
    TABLE_BYTES,
    TOTAL_LABEL,
    Findings,
    Table,
    quoted,
    record_too_large,
    refusal_at,
)
from neuralcb.records.formats.text_blocks import bounded_lines, read_block

csv.field_size_limit(max(csv.field_size_limit(), 2 * limits.RECORD_BYTES))


def csv_tables(file: TextIO, header_names: Collection[str], findings: Findings) -> Iterator[Table]:
    header = find_header(_first_lines(file), header_names)
    file.seek(0)
    above = list(islice(bounded_lines(file, 1), header.last_line))[: header.first_line - 1]
    if titles := [line.strip() for line in above if line.strip(f' \n"{header.separator}')]:
        findings.warn(f"The header is at line {header.first_line}. Left out above it: {quoted(titles[0])}.")
    line, is_empty = header.last_line + 1, True
    block = read_block(file, line)
    if len(header.names) == 1 and "\n\n" in "\n" + block[:200].rstrip():  # a title would look just the same
        findings.warn(
            f"{quoted(header.names[0])} was read as the name of the only column. If it is a title, delete it."
        )
    while block:
        table, line_count = _regular_table(block, line, header) or _any_table(block, line, header, file, findings)
        line += line_count
        block = read_block(file, line)
        is_empty = is_empty and not len(table)
        yield table if block.strip(f' \n"{header.separator}') else without_totals(table, findings)
    if is_empty and not findings.rejected:
        raise refusal_at(
            header.first_line, None, "there is a header, but no row below it; send at least one", code="empty_file"
        )


def _first_lines(file: TextIO) -> list[str]:
    lines, size = [], 0
    for line in islice(bounded_lines(file, 1), 20 * SEARCHED_LINES):
        lines.append(line)
        size += len(line)
        if size > TABLE_BYTES or (len(lines) >= SEARCHED_LINES and line.strip()):
            break
    return lines


def _regular_table(block: str, first_line: int, header: Header) -> tuple[Table, int] | None:
    separator, width = header.separator, len(header.names)
    lines = pl.Series([block.removesuffix("\n")]).str.split("\n").explode()
    blank = lines.str.contains(rf"^[\s{separator}]*$")
    numbers = (~blank).arg_true().cast(pl.Int64) + first_line
    rows = bare = lines.filter(~blank)
    if rows.is_empty():
        return Table(header.names, [rows] * width, numbers, separator), len(lines)
    if '"' in block:
        cell = f'(?:"(?:[^"]|"")*"|[^"{separator}]*)'
        if not rows.str.contains(f"^{cell}(?:[{separator}]{cell})*$").all():
            return None
        bare = rows.str.replace_all('"[^"]*"', "")
        if rows.str.contains(rf'^[\s{separator}"]*$').any():
            return None
    if (bare.str.count_matches(separator, literal=True) != width - 1).any():
        return None
    if len(rows) < len(lines):
        block = rows.str.join("\n").item()
    schema = {str(place): pl.String for place in range(width)}
    # With a header of our own in front, no cell can pass for the first bytes of a compressed file.
    frame = pl.read_csv(f"{separator.join(schema)}\n{block}".encode(), separator=separator, schema=schema)
    if (frame[:, -1] == header.names[-1]).any() and (frame[:, 0].str.strip_prefix("\ufeff") == header.names[0]).any():
        return None  # the header may be repeated, as where files were joined
    return Table(header.names, frame.get_columns(), numbers, separator), len(lines)


def _any_table(block: str, first_line: int, header: Header, file: TextIO, findings: Findings) -> tuple[Table, int]:
    lines = [line + "\n" for line in block.removesuffix("\n").split("\n")]
    rest = _rest_of_record(file, first_line + len(lines))
    reader = csv.reader(chain(lines, rest), delimiter=header.separator, skipinitialspace=True, strict=True)
    width, rows, numbers = len(header.names), [], []
    named_width = max(place for place, name in enumerate(header.names, 1) if name.strip())
    while reader.line_num < len(lines):
        line = first_line + reader.line_num
        try:
            cells = next(reader)
        except csv.Error as error:
            cure = 'put the whole cell in quotes, and double any quote inside it, as in "5"" screen"'
            if first_line + reader.line_num > line + 1:
                raise refusal_at(
                    line, None, f"a quote that opens here is not closed properly; {cure}", code="unclosed_quote"
                ) from error
            findings.reject_one(RecordError(line, None, f"a quote is out of place; {cure}"))
            continue
        if header.separator == " " and first_line + reader.line_num == line + 1:
            cells = spaced_cells(lines[line - first_line], width)
        if not any(map(str.strip, cells)):
            continue
        if len(cells) < named_width or any(map(str.strip, cells[width:])):
            findings.reject_one(RecordError(line, None, _ragged(len(cells), header)))
        elif cells[-1] == header.names[-1] and [cell.lstrip("\ufeff") for cell in cells] == header.names:
            findings.warn(f"Line {line} repeats the header, and was left out.", subject="repeated header")
        else:
            rows.append(cells if len(cells) == width else (cells + [""] * width)[:width])
            numbers.append(line)
    columns = [pl.Series(column, dtype=pl.String) for column in (zip(*rows, strict=True) if rows else [()] * width)]
    return Table(header.names, columns, pl.Series(numbers, dtype=pl.Int64), header.separator), reader.line_num


def _rest_of_record(file: TextIO, first_line: int) -> Iterator[str]:
    """The lines after a block that ends inside quotes."""
    size = 0
    for line in bounded_lines(file, first_line):
        size += len(line)
        if size > limits.RECORD_BYTES:
            raise record_too_large(first_line - 1, "look there and above for a quote that is never closed")
        yield line


def _ragged(cells: int, header: Header) -> str:
    cure = (
        f"put values that hold {header.separator!r} in quotes"
        if cells > len(header.names)
        else "fill the row up, or delete it if it is a note or was cut short"
    )
    return f"the row has {cells} {'cell' if cells == 1 else 'cells'}, but the header has {len(header.names)}; {cure}"


def without_totals(table: Table, findings: Findings) -> Table:
    """A last row that is labelled "Total" would pass for a record with a huge reward."""
    if not len(table) or len(table.columns) == 1:
        return table
    with_words = (column for column in table.columns if re.search(r"[^\W\d]", column[-1] or ""))
    labels = next(with_words, None)
    if labels is None or not re.fullmatch(f"(?i){TOTAL_LABEL}", labels[-1].strip()) or (labels == labels[-1]).sum() > 1:
        return table
    findings.warn(f"Line {table.lines[-1]} holds totals ({quoted(labels[-1])}), and was left out.")
    return table.slice(0, len(table) - 1)
