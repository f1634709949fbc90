"""One JSON record, an array of them, or NDJSON, read a piece at a time."""

import contextlib
import json
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, compress, count
from operator import itemgetter
from typing import Any, TextIO

import orjson
import polars as pl

from neuralcb import limits
from neuralcb.errors import RecordError
from neuralcb.records.contexts import TOO_DEEP
from neuralcb.records.formats.regular_ndjson import regular_table
from neuralcb.records.formats.table import (
    TABLE_BYTES,
    TABLE_CELLS,
    Findings,
    Table,
    as_cells,
    check_width,
    nested_too_deep,
    quoted,
    record_too_large,
    refusal_at,
)
from neuralcb.records.formats.text_blocks import read_block
from neuralcb.records.values import feature_name
from neuralcb.records.working_ahead import map_ahead

_Record = dict[str, Any]
_Rows = tuple[list[int], list[_Record]]  # with the line of each
_Texts = tuple[list[int], list[str]]  # likewise

_MOST_RECORDS = TABLE_BYTES // 100  # a shorter one still takes that much memory
_SPACE = re.compile(r"[ \t\n]*")


def json_tables(file: TextIO, findings: Findings) -> Iterator[list[Table]]:
    """Tables whose columns are the keys of the records. Records with and without `context` get a table each."""
    # Keys fill most of a block, and checking a table has a fixed cost. So alike ones are joined, up to a table's worth.
    held: list[Table] = []
    for tables in _tables_by_block(file, findings):
        if len(held) == len(tables) == 1 and held[0].header == tables[0].header:
            held = [held[0].joined(tables[0])]
        else:
            yield from filter(None, [held])
            held = tables
        # After a bad record nothing is held, so that the reader can give up as soon as there are many.
        if len(held) != 1 or findings.rejected or not _has_room(held[0]):
            yield held
            held = []
    yield held


def _has_room(table: Table) -> bool:
    size = sum(column.estimated_size() for column in table.columns)
    return size < TABLE_BYTES and len(table) < 2 * _MOST_RECORDS and len(table) * len(table.columns) < TABLE_CELLS / 2


def _tables_by_block(file: TextIO, findings: Findings) -> Iterator[list[Table]]:
    start = file.read(4096).lstrip()
    file.seek(0)
    if start.startswith("["):
        yield from _parsed(_in_blocks(_Scanner(file).array_items()), findings)
    elif not _is_ndjson(file):
        yield from _parsed(_in_blocks(_Scanner(file).values()), findings)
    else:
        for block, line, table in map_ahead(lambda read: (*read, regular_table(*read)), _blocks(file)):
            yield from [[table]] if table else _parsed(_lines_of(block, line), findings)


def _blocks(file: TextIO) -> Iterator[tuple[str, int]]:
    """Each with the number of its first line."""
    line = 1
    while block := read_block(file, line):
        yield block, line
        line += block.count("\n")


def _parsed(blocks: Iterator[_Texts], findings: Findings) -> Iterator[list[Table]]:
    for lines, texts in blocks:
        lines, records = _parse_all(lines, texts, findings)
        for some in _narrow_stretches(records):
            yield list(_tables(lines[some], records[some], findings))


def _parse_all(lines: list[int], texts: list[str], findings: Findings) -> _Rows:
    """Those that are records. They are checked all at once, and one by one only if that finds a fault."""
    with contextlib.suppress(orjson.JSONDecodeError, orjson.JSONEncodeError):
        records, whole = list(map(orjson.loads, texts)), "".join(texts)
        # An escaped colon could make up for one that went missing with a repeated key.
        has_every_key = "\\u003" not in whole and orjson.dumps(records).count(b":") == whole.count(":")
        if has_every_key and {dict}.issuperset(map(type, records)):
            return lines, records
    good_lines, records = [], []
    for line, text in zip(lines, texts, strict=True):
        try:
            records.append(_parse(text))
            good_lines.append(line)
        except ValueError as error:
            findings.reject_one(RecordError(line, None, str(error)))
    return good_lines, records


def _narrow_stretches(records: list[_Record]) -> Iterator[slice]:
    """Records that share few keys would make a huge table, and a nearly empty one."""

    def is_full(rows: int, keys: int) -> bool:
        return rows * keys > TABLE_CELLS or keys > limits.FEATURES

    start, keys = 0, set[str]()
    for end, record in enumerate(records, 1) if is_full(len(records), len(keys.union(*records))) else ():
        keys.update(record)
        if is_full(end - start, len(keys)):
            yield slice(start, end)
            start, keys = end, set()
    yield slice(start, None)


def _parse(text: str) -> dict[str, Any]:
    try:
        record = orjson.loads(text)
        written = orjson.dumps(record)
    except orjson.JSONEncodeError as error:
        raise ValueError(TOO_DEEP) from error
    except orjson.JSONDecodeError as error:
        raise ValueError(TOO_DEEP if "depth" in error.msg else _not_json(text, error)) from error
    if not isinstance(record, dict):
        raise ValueError('a record must be an object, such as {"context": {}, "action": "a", "reward": 1}')
    # The parser keeps the last of two equal keys without a word, and a colon goes missing with the first.
    if written.count(b":") < text.count(":"):
        raise ValueError("a key appears twice in one object; keep one of them")
    return record


def _not_json(text: str, error: json.JSONDecodeError) -> str:
    near = text[max(0, error.pos - 15) : error.pos + 15]
    if re.search("NaN|Infinity", near) or "infinity" in error.msg:
        return f"a number is not finite, near {near!r}; write null for a missing value"
    return f"this is not valid JSON, near {near!r} ({error.msg}); mend it, or write it again with a JSON library"


def _tables(lines: list[int], records: list[_Record], findings: Findings) -> Iterator[Table]:
    keys = set[str]().union(*records)
    check_width(len(keys))
    names = {key: feature_name(key) for key in keys}
    if len(set(names.values())) < len(names):
        lines, records = _respelled(lines, records, names, findings)
        keys = set[str]().union(*records)
    context_keys = {key for key in keys if feature_name(key) == "context"}
    are_flat = list(map(context_keys.isdisjoint, records)) if context_keys else [True] * len(records)
    for is_flat in sorted(set(are_flat)):
        are_alike = [each is is_flat for each in are_flat]
        alike = list(compress(records, are_alike))
        header = list(alike[0] if len(alike[0]) == len(keys) else dict.fromkeys(chain.from_iterable(alike)))
        values = _values(alike, header)
        columns = [as_cells(values[place :: len(header)]) for place in range(len(header))]
        yield Table(header, columns, pl.Series(list(compress(lines, are_alike)), dtype=pl.Int64))


def _values(records: list[_Record], header: list[str]) -> list[Any]:
    """Row after row, with None for an absent key. One pass over the records is much quicker than one for each key."""
    if len(header) > 1 and sum(map(len, records)) == len(records) * len(header):
        return list(chain.from_iterable(map(itemgetter(*header), records)))
    return [record.get(key) for record in records for key in header]


def _respelled(lines: list[int], records: list[_Record], names: dict[str, str], findings: Findings) -> _Rows:
    """`Plan` in one record and `plan` in the next are one column."""
    good_lines, respelled = [], []
    for line, record in zip(lines, records, strict=True):
        renamed = {names[key]: value for key, value in record.items()}
        if len(renamed) == len(record):
            good_lines.append(line)
            respelled.append(renamed)
        else:
            name = Counter(names[key] for key in record).most_common(1)[0][0]
            message = f"two keys are both read as {quoted(name)}, since case does not count; rename one"
            findings.reject_one(RecordError(line, name, message))
    return good_lines, respelled


def _in_blocks(records: Iterator[tuple[int, str]]) -> Iterator[_Texts]:
    lines, texts, size = [], [], 0
    for line, text in records:
        lines.append(line)
        texts.append(text)
        if (size := size + len(text)) > TABLE_BYTES or len(texts) == _MOST_RECORDS:
            yield lines, texts
            lines, texts, size = [], [], 0
    yield lines, texts


def _is_ndjson(file: TextIO) -> bool:
    """Whether the first record ends with its line. If so, a broken line spoils no other."""
    first_two = (line for line in iter(lambda: file.readline(limits.RECORD_BYTES), "") if line.strip())
    first, second = next(first_two, ""), next(first_two, "")
    file.seek(0)
    if not first.endswith("\n") or not second or second.lstrip().startswith((",", "}")):
        return False
    return first.rstrip().endswith("}") or second.startswith("{")


def _lines_of(block: str, first_line: int) -> Iterator[_Texts]:
    texts = [] if block.isspace() else [text.strip() for text in block.split("\n")]
    lines, texts = list(compress(count(first_line), texts)), list(filter(None, texts))
    if "\ufeff" in block:  # of files that were joined
        texts = [text.removeprefix("\ufeff") for text in texts]
    for start in range(0, len(texts), _MOST_RECORDS):
        yield lines[start : start + _MOST_RECORDS], texts[start : start + _MOST_RECORDS]


class _Scanner:
    """Finds where each value of a long text ends, holding little more than one record in memory."""

    # Numbers are left as text, since only their extent matters here.
    _decoder = json.JSONDecoder(parse_int=str, parse_float=str)

    def __init__(self, file: TextIO) -> None:
        self._file, self._text, self._at = file, "", 0
        self._line, self._counted = 1, 0

    def values(self) -> Iterator[tuple[int, str]]:
        """Values that follow each other, each with the line that it begins on."""
        while self._peek():
            line = self._current_line()
            yield line, self._take_value(line)

    def array_items(self) -> Iterator[tuple[int, str]]:
        """The items of an array, each with its place."""
        self._peek()
        self._at += 1
        place = 0
        while self._peek() != "]":
            place += 1
            yield place, self._take_value(place)
            if self._peek() == ",":
                self._at += 1
            elif self._peek() != "]":
                raise refusal_at(
                    place,
                    None,
                    "a comma or the closing ] must follow this record; is the file cut short?",
                    code="invalid_json",
                )
        self._at += 1
        if self._peek():
            raise refusal_at(
                place + 1, None, "more follows the array's closing ]; send one array, or NDJSON", code="invalid_json"
            )

    def _peek(self) -> str:
        """The next character that is not white space, or nothing at the end."""
        while True:
            if space := _SPACE.match(self._text, self._at):
                self._at = space.end()
            if self._at < len(self._text):
                return self._text[self._at]
            if not self._read_more():
                return ""

    def _take_value(self, line: int) -> str:
        while True:
            try:
                end = self._decoder.raw_decode(self._text, self._at)[1]
            except RecursionError as error:
                raise nested_too_deep(line) from error
            except json.JSONDecodeError as error:
                was_cut = error.pos > len(self._text) - 16 or error.msg.startswith("Unterminated")
                if was_cut and len(self._text) - self._at > limits.RECORD_BYTES:
                    raise record_too_large(line, "send records as NDJSON or as a bare array") from error
                if not (was_cut and self._read_more()):
                    raise refusal_at(line, None, _not_json(error.doc, error), code="invalid_json") from error
                continue
            if end - self._at > limits.RECORD_BYTES:
                raise record_too_large(line, "send records as NDJSON or as a bare array")
            start, self._at = self._at, end
            return self._text[start:end]

    def _current_line(self) -> int:
        self._line += self._text.count("\n", self._counted, self._at)
        self._counted = self._at
        return self._line

    def _read_more(self) -> bool:
        more = self._file.read(TABLE_BYTES)
        self._current_line()
        self._text, self._at, self._counted = self._text[self._at :] + more, 0, 0
        return bool(more)
