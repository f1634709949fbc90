"""Rows to decide on, which have a context and no outcome."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

import orjson
import polars as pl

from neuralcb.records.checks.cells import parse_cell
from neuralcb.records.checks.layout import Layout, share_out, usable_columns
from neuralcb.records.checks.local_amounts import UNIT
from neuralcb.records.checks.rows import FileStyle, RowReader
from neuralcb.records.formats.table import JSON_MARK, Findings, Table, as_cell
from neuralcb.records.record_table import RECORD_FIELDS, STANDARD_COLUMNS, context_json
from neuralcb.records.values import Context, feature_name, read_plain_text, read_text


class ContextRow(NamedTuple):
    line: int
    context: Context
    actions: list[Any] | None  # as in a request for a decision
    kept: dict[str, str]  # as written, and empty where the row has no value
    timestamp: datetime | None = None


def context_rows(
    table: Table, keep: Sequence[str], style: FileStyle, findings: Findings, time: str | None = None
) -> list[ContextRow]:
    """Nothing if a row is bad, which `findings` then tells. `time` names the column of times, if the user did."""
    kept_names = {feature_name(name) for name in keep}
    free = usable_columns(table, findings, keep=kept_names, ignored=set())
    layout = Layout({role: free.pop(role) for role in ("context", "actions") if role in free})
    if (time_column := feature_name(time or "timestamp")) in free:
        layout.fields["timestamp"] = free.pop(time_column)
    # A log can be decided on again, and what happened then is no part of a context.
    left_out = {*kept_names, *(STANDARD_COLUMNS if layout.is_flat else RECORD_FIELDS)}
    share_out({name: place for name, place in free.items() if name not in left_out}, layout)
    reader = RowReader(table, layout, style, findings)
    as_json = context_json(reader.contexts(kept_names)[0])
    rows = pl.DataFrame({"line": table.lines, "context": as_json, "actions": reader.eligible()})
    times = (reader.timestamps() if time else _readable_times(table, layout, style, findings)).to_list()
    if len(reader.errors.good_rows(rows, findings)) < len(rows):
        return []
    kept = {name: _kept_cells(table, layout, feature_name(name)) for name in keep}
    contexts = list(map(orjson.loads, rows["context"]))
    _restore_amounts(contexts, table, layout)
    return [
        ContextRow(
            line, contexts[row], actions and orjson.loads(actions), {name: kept[name][row] for name in keep}, times[row]
        )
        for row, (line, actions) in enumerate(rows.select("line", "actions").iter_rows())
    ]


def _readable_times(table: Table, layout: Layout, style: FileStyle, findings: Findings) -> pl.Series:
    """A column that merely happens to be called `timestamp` must not stop a list, which needs no times."""
    reader, unread = RowReader(table, layout, style, findings), Findings()
    times = reader.timestamps()
    reader.errors.good_rows(times.to_frame(), unread)
    for error in unread.errors[:1]:
        findings.warn(
            f"Rows whose time cannot be read are decided as if they had none. In line {error.line}, {error.message}.",
            subject="unreadable times",
        )
    return times


def _restore_amounts(contexts: list[Any], table: Table, layout: Layout) -> None:
    """A model of format 1 knows `$5` as a category, and later ones read it as the file did."""
    for name, place in layout.features.items() if layout.is_flat else [(None, layout.fields["context"])]:
        cells = table.columns[place]
        for row in cells.str.contains(rf"{UNIT}|[0-9]\)").arg_true():
            written = parse_cell(cells[row]) or cells[row]
            contexts[row] = _as_written(contexts[row], written if name is None else {name: written})


def _as_written(read: Any, written: Any) -> Any:
    if isinstance(read, dict) and isinstance(written, dict):
        by_name = {feature_name(key): value for key, value in written.items()}
        return read | {name: _as_written(read[name], value) for name, value in by_name.items() if name in read}
    if isinstance(read, list) and isinstance(written, list) and len(read) == len(written):
        return list(map(_as_written, read, written))
    is_amount = isinstance(written, str) and read_plain_text(written) != read_text(written) == read
    return written if is_amount else read


def _kept_cells(table: Table, layout: Layout, name: str) -> list[str]:
    cells = table.columns[table.names.index(name)].to_list() if name in table.names else [None] * len(table)
    if not layout.is_flat:
        contexts = table.columns[layout.fields["context"]].fill_null("").to_list()
        cells = [cell or _member(context, name) for cell, context in zip(cells, contexts, strict=True)]
    return [(cell or "").removeprefix(JSON_MARK) for cell in cells]


def _member(context_cell: str, name: str) -> str | None:
    context = parse_cell(context_cell)
    members = context.items() if isinstance(context, dict) else ()
    return next((as_cell(value) for key, value in members if feature_name(key) == name), None)
