"""The one shape that every format is brought to, so that all of them are read by the same rules."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import orjson
import polars as pl

from neuralcb import limits
from neuralcb.errors import Invalid, RecordError, TooLarge
from neuralcb.records.contexts import TOO_DEEP
from neuralcb.records.values import feature_name, plain_number

# Begins a cell that was an array or object in a typed file, which tells it from text that only looks like one.
# It is the mark of JSON text sequences (RFC 7464), and `str.strip` takes it for white space.
JSON_MARK = "\x1e"
TOTAL_LABEL = r"(?:(?:grand |sub-?)?totals?|sum|summe|gesamt)(?: *\(.*\))?:?"
TABLE_CELLS = 1_000_000
TABLE_BYTES = 2 * 2**20
REPORTED_WARNINGS = 20

_WHOLE_FLOAT = re.compile(r"\.0,(?<![0-9]{16}\.0,)")


@dataclass(frozen=True)
class Table:
    """Some rows of a file, as text."""

    header: list[str]  # as written
    columns: list[pl.Series]  # of String, one for each name in the header; null where a cell is empty
    lines: pl.Series  # of Int64
    separator: str | None = None  # None for JSON and Parquet, where numbers have one spelling
    unusable: dict[str, str] = field(default_factory=dict)  # the types that have no spelling as text, by header
    other_sheets: list[str] = field(default_factory=list)  # of a workbook, if they hold data and none was named

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def names(self) -> list[str]:
        return [feature_name(name) for name in self.header]

    def slice(self, offset: int, length: int) -> "Table":
        columns = [column.slice(offset, length) for column in self.columns]
        return replace(self, columns=columns, lines=self.lines.slice(offset, length))

    def joined(self, later: "Table") -> "Table":
        """Both have the same header."""
        columns = [pl.concat(pair) for pair in zip(self.columns, later.columns, strict=True)]
        return replace(self, columns=columns, lines=pl.concat([self.lines, later.lines]))

    def frame(self) -> pl.DataFrame:
        """The columns, named by their places, since a header may repeat a name."""
        return pl.DataFrame({str(place): column for place, column in enumerate(self.columns)})

    def row_bytes(self) -> pl.Series:
        return self.frame().select(pl.sum_horizontal(pl.all().str.len_bytes().cast(pl.Int64))).to_series()

    def first_rows(self, count: int) -> list[list[str]]:
        columns = [column.head(count).fill_null("").to_list() for column in self.columns]
        return [[cell.removeprefix(JSON_MARK)[:200] for cell in row] for row in zip(*columns, strict=True)]


@dataclass
class Findings:
    """What is wrong or doubtful in a file."""

    rejected: int = 0
    errors: list[RecordError] = field(default_factory=list)  # those of the earliest lines
    skipped: Counter[str] = field(default_factory=Counter)  # bad records by action, where that was readable
    _warnings: dict[object, str] = field(default_factory=dict)

    def reject(self, errors: list[RecordError], count: int) -> None:
        """Note `count` bad records, of which `errors` are the first."""
        self.rejected += count
        self.errors = sorted(self.errors + errors, key=lambda error: error.line)[: limits.REPORTED_ERRORS]

    def reject_one(self, error: RecordError) -> None:
        is_reported = len(self.errors) < limits.REPORTED_ERRORS or error.line < self.errors[-1].line
        self.rejected += 1
        if is_reported:
            self.reject([error], count=0)

    def count_skipped(self, by_action: Mapping[str, int]) -> None:
        self.skipped.update(by_action)
        if len(self.skipped) > limits.ACTIONS:  # more than a policy may have, so the rarest are no actions
            self.skipped = Counter(dict(self.skipped.most_common(limits.ACTIONS)))

    def warn(self, message: str, subject: object = None) -> None:
        """Only the first warning on a subject is kept."""
        self._warnings.setdefault(subject or message, message)

    @property
    def warnings(self) -> list[str]:
        messages = list(self._warnings.values())
        more = len(messages) - REPORTED_WARNINGS
        return messages[:REPORTED_WARNINGS] + ([f"There are {more:,} more warnings."] if more > 0 else [])


def as_cell(value: Any) -> str | None:
    """A value of a typed file as text. Raises ValueError with the cure."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, dict | list):
        try:
            return JSON_MARK + orjson.dumps(value).decode()
        except orjson.JSONEncodeError:  # it parses deeper than it writes
            raise ValueError(TOO_DEEP) from None
    return orjson.dumps(plain_number(value) if isinstance(value, float) else value).decode()


def as_cells(values: Sequence[Any]) -> pl.Series:
    """`as_cell` for a column of parsed JSON. One of text alone, or of numbers alone, needs no loop."""
    types = set(map(type, values)) - {type(None)}
    if types <= {str}:
        return pl.Series(values, dtype=pl.String)
    if not types <= {int, float, bool}:
        return pl.Series(list(map(as_cell, values)), dtype=pl.String)
    written = orjson.dumps(values)[1:-1].decode() + ","
    if float in types:  # 4.0 is 4, as by `plain_number`, which leaves those of 16 digits alone
        written = _WHOLE_FLOAT.sub(",", written.replace("-0.0,", "0,"))
    return pl.Series([cell if cell != "null" else None for cell in written.split(",")[:-1]], dtype=pl.String)


def quoted(text: str) -> str:
    """A user's text as messages show it."""
    text = text.removeprefix(JSON_MARK)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listed(names: list[str]) -> str:
    more = f" and {len(names) - 20:,} more" if len(names) > 20 else ""
    return ", ".join(map(quoted, names[:20])) + more


def sheet_cure(other_sheets: list[str]) -> str:
    return f"There is also data in {listed(other_sheets)}; to read another sheet, name it with sheet=NAME."


def refusal_at(line: int, field: str | None, message: str, **members: Any) -> Invalid:
    """A fault of the whole file, which skipping records would not mend."""
    error = {"line": line, "field": field, "message": message}
    return Invalid(f"Line {line}: {message}.", errors=[error], line=line, **members)


def nested_too_deep(line: int, field: str | None = None) -> Invalid:
    return refusal_at(line, field, TOO_DEEP, code="nested_too_deep")


def record_too_large(line: int, cure: str = "put each record on a line of its own") -> TooLarge:
    return TooLarge(
        f"The record at line {line} is longer than {limits.RECORD_BYTES // 2**20} MiB; {cure}.",
        code="record_too_large",
        line=line,
        limit_bytes=limits.RECORD_BYTES,
    )


def unpacks_too_large(limit_bytes: int, kind: str, cure: str) -> TooLarge:
    return TooLarge(
        f"The file unpacks to more than {limit_bytes // 2**20:,} MiB, the limit for {kind}. {cure}",
        code="unpacks_too_large",
        limit_bytes=limit_bytes,
    )


def check_width(columns: int) -> None:
    if columns > limits.FEATURES:
        raise Invalid(
            f"The file has more than {limits.FEATURES:,} columns. Send fewer, or group numbers in an array.",
            code="too_many_columns",
            limit=limits.FEATURES,
        )
