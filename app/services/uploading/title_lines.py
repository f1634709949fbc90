"""Telling a header from a title of several cells above it.

An upload finds the header by the names of the action and the reward. A preview comes before anyone has given them,
so it guesses, and offers the rows at the top of the file for the user to choose from.
"""

import contextlib
import csv
from itertools import islice
from pathlib import Path

from neuralcb.records.formats.table import Table
from neuralcb.records.values import read_text

_TOP_ROWS = 15


def top_rows(table: Table, text_file: Path | None) -> list[list[str]]:
    """Those that could be the header. JSON and Parquet have names of their own, and so no such rows."""
    if table.separator in (None, " "):
        return []
    if text_file is None:
        return [table.header, *table.first_rows(_TOP_ROWS)]
    rows: list[list[str]] = []
    with text_file.open(encoding="utf-8-sig") as file, contextlib.suppress(csv.Error):
        filled = filter(_names, csv.reader(file, delimiter=table.separator, skipinitialspace=True))
        rows.extend(islice(filled, _TOP_ROWS))
    return rows


def header_below(taken: list[str], rows: list[list[str]]) -> list[str] | None:
    """The names in the first row that is fuller than the one taken for the header, unless they look like values."""
    below = rows[rows.index(taken) + 1 :] if taken in rows else []
    fuller = next((row for row in below if len(_names(row)) > len(_names(taken))), None)
    if fuller is None:
        return None
    names = _names(fuller)
    later = {cell for row in below[below.index(fuller) + 1 :] for cell in _names(row)}
    are_words = all(isinstance(read_text(name), str) for name in names)
    return names if are_words and later and later.isdisjoint(names) and len(set(names)) == len(names) else None


def _names(row: list[str]) -> list[str]:
    return [cell.strip() for cell in row if cell.strip()]
