"""The first records of a large file as a small one, which a page can have checked after every choice.

An excerpt is read as the file is, and its records keep their line numbers.
"""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

import orjson

from neuralcb.records.formats.csv_header import SEARCHED_LINES
from neuralcb.records.formats.table import Table

_BYTES = 512 * 2**10


def of_csv(file: Path, first: Table) -> str:
    """It ends before a line on which the reader found a record to begin, and so never within quotes."""
    lines = first.lines[min(_rows_that_fit(first), len(first) - 1)] - 1 if len(first) > 1 else SEARCHED_LINES
    with file.open(encoding="utf-8-sig") as text:
        return "".join(islice(text, lines))


def of_cells(tables: Sequence[Table]) -> str:
    """A sheet as CSV, and JSON or Parquet as NDJSON."""
    if tables[0].separator:
        [sheet] = tables
        # A line break in a cell would shift the numbers of the rows below it.
        rows = ((line, [cell and cell.replace("\n", " ") for cell in row]) for line, row in _first_rows(sheet))
        return _on_their_lines([(1, _csv_row(sheet.header)), *((line, _csv_row(row)) for line, row in rows)])
    return _on_their_lines(
        (line, orjson.dumps(dict(zip(table.header, row, strict=True))).decode())
        for table in tables
        for line, row in _first_rows(table)
    )


def _rows_that_fit(table: Table) -> int:
    sizes = table.row_bytes() + sum(map(len, table.header)) * (table.separator is None)  # JSON repeats the names
    return max(1, int((sizes.cum_sum() <= _BYTES).sum()))


def _first_rows(table: Table) -> Iterator[tuple[int, Sequence[str | None]]]:
    first = table.slice(0, _rows_that_fit(table))
    return zip(first.lines, first.frame().iter_rows(), strict=False)


def _csv_row(cells: Sequence[str | None]) -> str:
    csv.writer(text := io.StringIO()).writerow(cells)
    return text.getvalue().removesuffix("\r\n")


def _on_their_lines(texts: Iterable[tuple[int, str]]) -> str:
    lines: list[str] = []
    for line, text in sorted(texts, key=lambda numbered: numbered[0]):
        lines += [""] * (line - 1 - len(lines)) + [text]
    return "\n".join(lines) + "\n"
