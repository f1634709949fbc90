"""Writing decisions as CSV or NDJSON."""

import csv
import io
import json
import re
from collections.abc import Callable, Sequence
from typing import IO, Any

from neuralcb.answers import Decision
from neuralcb.options import split_names

DECISION_FIELDS = ("action", "expected_reward", "lower_bound", "supported", "reason", "probability", "model_version")

_EFFECT_COLUMNS = {"effect": "estimate", "effect_low": "low", "effect_high": "high"}  # in CSV
_NUMBER = re.compile(r"[+-]?[0-9]*\.?[0-9]+(?:[eE][+-]?[0-9]+)?")
# Where a spreadsheet may begin a cell, whichever separator its locale expects, followed by what begins a formula.
_FORMULA_START = re.compile(r"""(^|[;\t\r\n])(?=[ "]*+[=+\-@＝＋－＠])""")


class DecisionWriter:
    """The kept columns come first. One that has the name of a decision's field gets the prefix `input_`."""

    def __init__(
        self,
        file: IO[bytes],
        keep: Sequence[str],
        fields: Sequence[str],
        *,
        as_json: bool,
        shown: Callable[[str], str] = str,
    ):
        """`shown` makes a CSV's text fit for where it goes, such as a terminal."""
        self._file, self._as_json, self._shown = file, as_json, shown
        self._fields = [
            name for field in fields for name in (_EFFECT_COLUMNS if field == "effect" and not as_json else [field])
        ]
        self._asked_to_keep = keep
        self._keep: list[str] = []
        self._names: list[str] = []

    def _begin(self, first_kept: dict[str, str]) -> None:
        """Only the file tells whether `a,b` is one column or two."""
        self._keep = split_names(self._asked_to_keep, lambda value: value.strip() in first_kept)
        kept_names = (f"input_{name}" if name.lower() in self._fields else name for name in self._keep)
        self._names = [*kept_names, *self._fields]
        if not self._as_json:
            self._write_csv([self._names])

    def write(self, kept: Sequence[dict[str, str]], decisions: Sequence[Decision]) -> None:
        if not self._names:
            self._begin(kept[0])
        rows = []
        for cells, decision in zip(kept, decisions, strict=True):
            answer = decision.model_dump(exclude_unset=True)
            if decision.effect and not self._as_json:
                answer |= {column: getattr(decision.effect, part) for column, part in _EFFECT_COLUMNS.items()}
            rows.append([*(cells[name] for name in self._keep), *(answer.get(name) for name in self._fields)])
        if self._as_json:
            self._file.writelines(json.dumps(dict(zip(self._names, row, strict=True))).encode() + b"\n" for row in rows)
        else:
            self._write_csv(rows)

    def _write_csv(self, rows: Sequence[Sequence[Any]]) -> None:
        text = io.StringIO()
        csv.writer(text).writerows([self._cell(value) for value in row] for row in rows)
        self._file.write(text.getvalue().encode(errors="replace"))

    def _cell(self, value: Any) -> Any:
        if isinstance(value, bool):
            return str(value).lower()
        if isinstance(value, list):  # the warnings, or the ranking
            value = "|".join(item["action"] if isinstance(item, dict) else item for item in value)
        if isinstance(value, str):
            return as_spreadsheet_text(self._shown(value))
        return value


def as_spreadsheet_text(text: str) -> str:
    """An apostrophe keeps a spreadsheet from running text as a formula. A plain number is harmless, and stays."""
    return text if _NUMBER.fullmatch(text) else _FORMULA_START.sub(r"\1'", text)
