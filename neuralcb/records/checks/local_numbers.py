"""Numbers as spreadsheets write them: 1.234,5 or 1,234.5 or 1 234,5."""

from collections.abc import Callable

import polars as pl

from neuralcb.options import DecimalMark
from neuralcb.records.amounts import SPACERS
from neuralcb.records.checks.distinct import CELL
from neuralcb.records.checks.local_amounts import MARK_NAMES, AmountStyle
from neuralcb.records.formats.table import Findings, quoted, refusal_at

_SIGN = r"^\s*[-+−]?"
_EITHER = rf"{_SIGN}[1-9][0-9]{{0,2}}[{{mark}}][0-9]{{3}}\s*$"

Locate = Callable[[str], tuple[int, str]]  # the line and column where a cell first appears


def _number(decimal_mark: str, needs_fraction: bool = False) -> str:
    spacers = SPACERS + ("," if decimal_mark == "." else ".")
    whole = "|".join(["0|[1-9][0-9]*", *(rf"[1-9][0-9]{{0,2}}(?:[{spacer}][0-9]{{3}})+" for spacer in spacers)])
    fraction = rf"(?:[{decimal_mark}][0-9]+)" + ("" if needs_fraction else "?")
    return rf"{_SIGN}(?:{whole}){fraction}(?:[eE][-+]?[0-9]+)?\s*$"


def _either_way(mark: str) -> pl.Expr:
    """Whether the mark in a cell such as 1.234 could as well group thousands as begin the decimals."""
    return CELL.str.contains(_EITHER.replace("{mark}", mark))


class NumberStyle:
    """The decimal mark of one file: as the caller gave it, or as the first numbers that leave no doubt show it."""

    def __init__(self, decimal: DecimalMark | None, findings: Findings) -> None:
        self._mark = {None: None, "point": ".", "comma": ","}[decimal]
        self._is_point_given = decimal == "point"
        self.amounts = AmountStyle(self._mark, findings)
        self._findings = findings

    def settle(self, cells: pl.Series, separator: str | None, locate: Locate) -> None:
        """Learn the mark from a table's distinct cells. Raises Invalid if one needs it and none shows it."""
        self.amounts.settle(cells)
        if self._mark is not None or not separator:
            return
        frame = cells.to_frame("cell").filter(CELL.str.contains(r"^[^a-df-zA-DF-Z]*[0-9][.,][0-9]"))
        if frame.is_empty():
            return
        shown = {
            mark: frame.filter(CELL.str.contains(_number(mark, needs_fraction=True)) & ~_either_way(mark))["cell"]
            for mark in (",." if separator == ";" else ".,")
        }
        self._mark = next((mark for mark, examples in shown.items() if len(examples)), None)
        if self._mark == "," and separator != ";":
            self._findings.warn(
                f"Values such as {quoted(shown[','].sort()[0])} were read as numbers with a decimal comma. "
                "If they are text, add decimal=point."
            )
        if self._mark is not None and not (separator == ";" and all(map(len, shown.values()))):
            return
        # A semicolon suggests a decimal comma, and any other separator a point.
        doubtful = frame.filter(_either_way(",") | (_either_way(".") & (separator == ";")))["cell"]
        if len(doubtful) and self._mark is None and self.amounts.only_mark:
            self._mark = self.amounts.only_mark
        elif len(doubtful):
            cell = doubtful.sort()[0]
            mark = "," if "," in cell else "."
            other = "." if mark == "," else ","
            raise refusal_at(
                *locate(cell),
                f"{quoted(cell)} may be {cell.strip().replace(',', '.')} or {cell.strip().replace(mark, '')}; "
                f"add decimal={MARK_NAMES[mark]} for the first, or decimal={MARK_NAMES[other]} for the second",
                code="ambiguous_decimal_mark",
                options={"decimal": MARK_NAMES[mark]},
            )
        if self._mark is None and len(frame.filter(_either_way("."))):
            self._mark = "."  # they are read so now, and the rest of the file must agree

    def plain(self, cells: pl.Series, separator: str | None) -> pl.Series:
        """The cells, spelled so that they mean the same without their file."""
        # A typed file's own numbers have a point, so its text can be read by no other mark.
        has_local_numbers = separator or self._is_point_given
        return self.amounts.plain(self._plain_numbers(cells) if has_local_numbers else cells, self._mark)

    def _plain_numbers(self, cells: pl.Series) -> pl.Series:
        mark = self._mark or "."
        local = f"[0-9][,{SPACERS}{'.' if mark == ',' else ''}][0-9]|−"
        places = cells.str.contains(local).arg_true()
        if places.is_empty():
            return cells
        spacers = SPACERS + ("," if mark == "." else ".")
        plain = CELL.str.replace_all(f"[{spacers}]", "").str.replace(",", ".").str.replace("−", "-")
        numbers = pl.DataFrame({"place": places, "cell": cells.gather(places)}).filter(CELL.str.contains(_number(mark)))
        if numbers.is_empty():
            return cells
        numbers = numbers.with_columns(plain=plain.str.strip_chars())
        grouped = numbers.filter(CELL.str.contains(f"[0-9][{spacers}][0-9]")).sort("cell")
        if len(grouped):  # it might have been a list or a telephone number
            message = f"Values such as {quoted(grouped['cell'][0])} were read as numbers ({grouped['plain'][0]})."
            self._findings.warn(message, subject="thousands")
        return cells.clone().scatter(numbers["place"], numbers["plain"])
