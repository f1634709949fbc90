"""Read a body as an upload would, and return plain values."""

import io
import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl
import pytest

from neuralcb.errors import Invalid, Refusal
from neuralcb.records.columns import Columns
from neuralcb.records.reading import ContextRow, ReadLog, ReadOptions, read_contexts, read_log
from neuralcb.records.record_table import RECORD_FIELDS, context_json, outcomes_json

Body = bytes | str | pl.DataFrame  # a frame is sent as Parquet


@dataclass(frozen=True)
class Result:
    log: ReadLog
    parts: list[pl.DataFrame]
    comparable: bytes

    def __getitem__(self, column: str) -> list[Any]:
        as_json = {"context": context_json, "outcomes": outcomes_json}.get(column)
        return [value for part in self.parts for value in (as_json(part) if as_json else part[column])]

    @property
    def outcomes(self) -> list[Any]:
        return [json.loads(text or "{}") for text in self["outcomes"]]

    @property
    def contexts(self) -> list[Any]:
        return [json.loads(text) for text in self["context"]]

    @property
    def stored(self) -> list[tuple[Any, ...]]:
        return list(zip(*(self[name] for name in (*RECORD_FIELDS, "digest")), strict=True))

    @property
    def errors(self) -> list[tuple[int, str | None]]:
        return [(error.line, error.field) for error in self.log.errors]

    @property
    def warnings(self) -> str:
        return "\n".join(self.log.warnings)


def as_bytes(body: Body) -> bytes:
    if isinstance(body, pl.DataFrame):
        body.write_parquet(buffer := io.BytesIO())
        return buffer.getvalue()
    return body.encode() if isinstance(body, str) else body


def ndjson(*records: object) -> str:
    return "".join(json.dumps(record) + "\n" for record in records)


@contextmanager
def saved(body: Body) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "body")
        path.write_bytes(as_bytes(body))
        yield path


def read(
    body: Body,
    *,
    remembered=None,
    known=None,
    new_columns=False,
    skip=False,
    decimal=None,
    sheet=None,
    rename=None,
    **named,
) -> Result:
    columns = Columns(**(remembered or {}) | named)
    options = ReadOptions(columns, frozenset(named), known and frozenset(known), new_columns, skip, decimal, sheet)
    options = replace(options, rename=rename)
    with saved(body) as path:
        log = read_log(path, path.parent, options)
        return Result(log, [pl.read_parquet(part) for part in log.parts], log.comparable.read_bytes())


def refusal(body: Body, kind: type[Refusal] = Invalid, **options) -> Refusal:
    with pytest.raises(kind) as caught:
        read(body, **options)
    return caught.value


def contexts(body: Body, **options) -> list[ContextRow]:
    with saved(body) as path:
        return [row for batch in read_contexts(path, path.parent, **options) for row in batch]
