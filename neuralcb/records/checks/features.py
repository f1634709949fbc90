"""Turn the feature columns of flat rows into typed columns, a table at a time."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from neuralcb.records.amounts import AMOUNT, CURRENCY
from neuralcb.records.checks.cells import cell_value
from neuralcb.records.checks.distinct import CELL, QUICK_NUMBER, Distinct, RowErrors
from neuralcb.records.checks.local_amounts import UNIT
from neuralcb.records.checks.local_numbers import NumberStyle
from neuralcb.records.checks.units import Units
from neuralcb.records.contexts import to_json
from neuralcb.records.formats.table import Findings, Table, quoted
from neuralcb.records.record_table import CONTEXT_JSON, DTYPES, VALUE_TYPES, ValueType, column_name, nulls
from neuralcb.records.values import MISSING_WORDS, SPREADSHEET_ERRORS

_TRIMMED_ASCII = r"^[!-Z^-z](?:[ -~]*[!-~])?$"  # that is no array or object
_WORD = "(?i)^(?:" + "|".join(sorted(MISSING_WORDS | {"true", "false"})) + ")$"
_NUMBER_LIKE = r"^[-+]?[0-9.]+(?:[eE][-+]?[0-9]+)?$"
_CODE = r"^[-+]?[0-9]+$"
# Text that looks like a number: in a style that is left open, or in an unknown unit, as R 1.50 and 12 kg are.
_UNIT_OR_OTHER = rf"(?:{CURRENCY}|[-%)]|\p{{L}}{{1,4}}\.?)"
_UNREAD_AMOUNT = (
    rf"^[-+(]?(?:{CURRENCY})? ?-?[.,]?\d[\d,．]*(?:\.\d+)?(?:,\d+)?\s?(?:[-%)]|{CURRENCY})?$"
    rf"|^(?:{CURRENCY}|\p{{L}}{{1,4}}\.? )?-?\d[\d,]*[.,]\d+\s?{_UNIT_OR_OTHER}?$|^\d+ {_UNIT_OR_OTHER}$"
)


def typed_values(cells: pl.Series) -> tuple[dict[ValueType, pl.Series], pl.Series | None]:
    """What `cell_value` makes of each cell, under its type, and each cell's error if there is any.

    Plain numbers and plain text are read all at once, and only the rest one by one.
    """
    numbers = cells.to_frame("cell").select(QUICK_NUMBER).to_series()
    values = {value_type: nulls(len(cells), dtype) for value_type, dtype in DTYPES.items()}
    values["number"] = numbers
    others = pl.DataFrame({"cell": cells}).with_row_index("place").filter(numbers.is_null() & CELL.is_not_null())
    needs_reading = CELL.str.contains(f"{_WORD}|{_NUMBER_LIKE}") | CELL.str.contains(f"^{AMOUNT}$")
    needs_reading |= CELL.is_in(list(SPREADSHEET_ERRORS))
    others = others.with_columns(is_text=CELL.str.contains(_TRIMMED_ASCII) & ~needs_reading)
    texts = others.filter("is_text")
    values["text"].scatter(texts["place"], texts["cell"])

    read: dict[ValueType, dict[int, Any]] = {value_type: {} for value_type in DTYPES}
    errors: dict[int, str] = {}
    for place, cell, _ in others.filter(~pl.col("is_text")).iter_rows():
        try:
            if (value := cell_value(cell)) is not None:
                value_type = VALUE_TYPES[type(value)]
                read[value_type][place] = to_json(value) if value_type == "json" else value
        except ValueError as error:
            errors[place] = str(error)
    for value_type, found in read.items():
        if found:
            values[value_type].scatter(list(found), pl.Series(list(found.values()), dtype=DTYPES[value_type]))
    return values, nulls(len(cells), pl.String()).scatter(list(errors), list(errors.values())) if errors else None


class FeatureReader:
    """Reads the feature columns of one file, and remembers what is odd in them."""

    def __init__(self, numbers: NumberStyle, findings: Findings) -> None:
        self._numbers = numbers
        self._findings = findings
        self.units = Units()
        self._counts: Counter[tuple[str, str]] = Counter()  # by column and kind
        self._first: dict[tuple[str, str], tuple[int, str]] = {}  # the line and text of the first such cell

    def read(self, table: Table, features: Mapping[str, int], cells: Distinct, errors: RowErrors) -> pl.DataFrame:
        """The typed columns of the features at these places. `cells` are theirs, end to end."""
        rows, places = len(table), list(features.values())
        columns = [nulls(rows, pl.String()).alias(CONTEXT_JSON)]
        if not features:
            return pl.DataFrame(columns)
        plain = self._numbers.plain(cells.cells, table.separator)
        values, messages = typed_values(plain)
        of_cell = cells.places.to_numpy().reshape(len(places), rows)
        if messages is not None:
            for place, own in zip(places, of_cell, strict=True):
                errors.add(table.header[place], messages.gather(own))
        names = list(features)
        for value_type, typed in values.items():
            if typed.null_count() < len(typed):
                holding = np.flatnonzero(typed.is_not_null().to_numpy()[of_cell].any(axis=1)).tolist()
                stacked = typed.gather(of_cell[holding].ravel())
                for order, number in enumerate(holding):
                    columns.append(stacked.slice(order * rows, rows).alias(column_name(names[number], value_type)))
        self._count_kinds(table, places, values, of_cell)
        has_unit = (values["number"].is_not_null() & plain.str.contains(UNIT)).fill_null(False).to_numpy()
        for number in np.flatnonzero(has_unit[of_cell].any(axis=1)).tolist() if has_unit.any() else ():
            self.units.note(table.header[places[number]], table.columns[places[number]])
        return pl.DataFrame(columns)

    def _count_kinds(
        self, table: Table, places: list[int], values: dict[ValueType, pl.Series], of_cell: NDArray[np.uint32]
    ) -> None:
        is_amount, is_code = (values["text"].str.contains(pattern) for pattern in (_UNREAD_AMOUNT, _CODE))
        kinds = {
            "number": values["number"].is_not_null(),
            "amount": is_amount & ~is_code,
            "text": ~is_amount & ~is_code,
        }
        for kind, is_of_kind in kinds.items():
            matches = is_of_kind.fill_null(False).to_numpy()[of_cell]  # (columns, rows)
            counts = np.count_nonzero(matches, axis=1)
            for number in np.flatnonzero(counts).tolist():
                key = table.header[places[number]], kind
                self._counts[key] += int(counts[number])
                if kind != "number" and key not in self._first:
                    row = int(matches[number].argmax())
                    self._first[key] = table.lines[row], table.columns[places[number]][row]

    def warn_of_odd_columns(self) -> None:
        for column, mixture in self.units.mixtures().items():
            self._findings.warn(
                f"Column {quoted(column)} {mixture}, and nothing is converted. "
                "Write all its values in one unit, or put it in ignore."
            )
        for column in dict.fromkeys(column for column, _ in self._first):
            numbers, amounts, texts = (self._counts[column, kind] for kind in ("number", "amount", "text"))
            if numbers >= amounts + texts:
                line, cell = min(self._first[column, kind] for kind in ("amount", "text") if self._counts[column, kind])
                self._findings.warn(dirty_column(column, line, cell))
            elif amounts > texts:
                line, cell = self._first[column, "amount"]
                self._findings.warn(
                    f"Column {quoted(column)} holds values such as {quoted(cell)} (line {line}), which are read as "
                    "text. If they are amounts, write them as 1234.5, or say which mark they use with decimal."
                )


def dirty_column(column: str, line: int, cell: str) -> str:
    return (
        f"Column {quoted(column)} holds mostly numbers, but also text, first {quoted(cell)} at line {line}. "
        "Unless it is a category, write numbers there or leave those cells empty."
    )
