"""Amounts such as 1.200 €, whose mark may group thousands or begin the decimals."""

import re

import polars as pl

from neuralcb.errors import Invalid
from neuralcb.records.amounts import CURRENCY, read_amount
from neuralcb.records.checks.distinct import CELL
from neuralcb.records.formats.table import Findings, quoted

UNIT = f"({CURRENCY}|%)"
MARK_NAMES = {".": "point", ",": "comma"}

_OPEN = r"^[^0-9]*[1-9][0-9]{0,2}[.,][0-9]{3}[^0-9]*$"
_MARK_AND_DIGITS = re.compile(r"([.,])([0-9]{3})")


def _telling(mark: str) -> str:
    """Matches an amount that shows this decimal mark, as 12,50 €, 0,125 € and 1.200.000 € show a comma."""
    other = "," if mark == "." else "."
    whole = rf"(?:[0-9]+|[0-9]{{1,3}}(?:[^0-9{mark}][0-9]{{3}})+)"
    forms = rf"{whole}[{mark}](?:[0-9]{{1,2}}|[0-9]{{4,}})|0[{mark}][0-9]+|[0-9]{{1,3}}(?:[{other}][0-9]{{3}}){{2,}}"
    return rf"^[^0-9]*(?:{forms})[^0-9]*$"


class AmountStyle:
    """The decimal mark of each unit in one file, which may well hold both $1,200 and 12,50 €."""

    def __init__(self, given_mark: str | None, findings: Findings) -> None:
        self._given_mark, self._findings = given_mark, findings
        self._shown: dict[str, str] = {}
        self._assumed: dict[str, tuple[str, str]] = {}  # with the first cell that was read so

    @property
    def only_mark(self) -> str | None:
        marks = set(self._shown.values())
        return marks.pop() if len(marks) == 1 else None

    def settle(self, cells: pl.Series) -> None:
        """Learn from a table's distinct cells. Raises Invalid if they show that earlier ones were misread."""
        amounts = cells.filter(cells.str.contains(UNIT))
        for mark in () if self._given_mark or amounts.is_empty() else ".,":
            telling = amounts.filter(amounts.str.contains(_telling(mark))).to_frame("cell")
            for unit, example in telling.group_by(unit=CELL.str.extract(UNIT)).agg(CELL.min()).iter_rows():
                if unit in self._shown or not read_amount(example.strip()):
                    continue
                assumed, earlier = self._assumed.get(unit, (mark, ""))
                if assumed != mark:
                    raise Invalid(
                        f"The file has {quoted(example)}, and long before it {quoted(earlier)}, which may be read in "
                        f"two ways. Add decimal={MARK_NAMES[mark]} if both have that decimal mark.",
                        code="ambiguous_decimal_mark",
                        options={"decimal": MARK_NAMES[mark]},
                    )
                self._shown[unit] = mark

    def plain(self, cells: pl.Series, mark_of_numbers: str | None) -> pl.Series:
        """The cells, spelled so that they mean the same without their file."""
        places = cells.str.contains(UNIT).arg_true()
        places = places.filter(cells.gather(places).str.contains(_OPEN))
        doubtful, respelled = cells.gather(places), {}
        for place, cell, unit in zip(places, doubtful, doubtful.str.extract(UNIT), strict=True):
            if amount := read_amount(cell.strip()):
                # 1,459 € becomes 1,4590 € or 1459 €, neither of which leaves a doubt.
                spellings = {mark: _MARK_AND_DIGITS.sub(r"\1\g<2>0" if mark in cell else r"\2", cell) for mark in ".,"}
                usual = next((mark for mark in ".," if read_amount(spellings[mark].strip()) == amount), None)
                mark = self._given_mark or self._shown.get(unit) or self._assume(cell, unit, usual, mark_of_numbers)
                if mark and mark != usual:
                    respelled[place] = spellings[mark]
        return cells.clone().scatter(list(respelled), list(respelled.values())) if respelled else cells

    def _assume(self, cell: str, unit: str, usual: str | None, mark_of_numbers: str | None) -> str | None:
        """Amounts are often typed by other hands than a file's plain numbers, so their own habit goes first."""
        if not (mark := usual or mark_of_numbers):
            return None
        self._assumed.setdefault(unit, (mark, cell))
        is_beyond_doubt = usual == "." and mark_of_numbers != "," and ("," in cell or unit == "%")  # $1,200 or 1.125%
        if not is_beyond_doubt:
            other = MARK_NAMES["," if mark == "." else "."]
            meaning = "begin the decimals" if mark in cell else "group thousands"
            self._findings.warn(
                f"The mark in amounts such as {quoted(cell)} was taken to {meaning}. If not, add decimal={other}.",
                subject=("amounts", unit),
            )
        return mark
