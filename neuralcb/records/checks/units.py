"""Notice a column whose amounts are in several units. Only the numbers are stored, so no later step could."""

import polars as pl

from neuralcb.records.amounts import read_amount
from neuralcb.records.checks.distinct import CELL
from neuralcb.records.checks.local_amounts import UNIT
from neuralcb.records.formats.table import quoted

_BARE = ""  # a number above 1 without a unit, which beside 12% was surely meant as a percentage too


class Units:
    """The currencies, and the percent sign, that the columns of one file have shown so far."""

    def __init__(self) -> None:
        self._examples: dict[str, dict[str, str]] = {}  # by column and unit

    def note(self, column: str, cells: pl.Series) -> None:
        amounts = cells.filter(cells.str.contains(UNIT))
        # Cells that differ only in their digits have the same unit.
        for cell in amounts.filter(amounts.str.replace_all("[0-9]", "1").is_first_distinct()).str.strip_chars():
            if (amount := read_amount(cell)) and amount.unit and amount.number != 0:
                self._examples.setdefault(column, {}).setdefault(amount.unit, cell)
        if "%" in self._examples.get(column, ()):
            for cell in cells.to_frame("cell").filter(CELL.cast(pl.Float64, strict=False) > 1)["cell"].head(1):
                self._examples[column].setdefault(_BARE, cell)

    def mixtures(self) -> dict[str, str]:
        """For each column that mixes units, the words that say so."""
        return {
            column: f"mixes {'units' if '%' in examples else 'currencies'}, as in "
            + " and ".join(map(quoted, list(examples.values())[:2]))
            for column, examples in self._examples.items()
            if len(examples) > 1
        }
