"""Rows to decide on, which have a context and no outcome."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime
from functools import cache, partial
from typing import Any, NamedTuple

import orjson
import polars as pl

from neuralcb.records.checks.cells import parse_cell
from neuralcb.records.checks.date_orders import DateOrders
from neuralcb.records.checks.distinct import RowErrors
from neuralcb.records.checks.layout import Layout, cells_named, share_out, usable_columns
from neuralcb.records.checks.local_amounts import UNIT
from neuralcb.records.checks.rows import FileStyle, RowReader
from neuralcb.records.checks.timestamps import read_times
from neuralcb.records.contexts import named_members
from neuralcb.records.dates import YEAR_LAST, read_date
from neuralcb.records.formats.table import JSON_MARK, Findings, Table, quoted
from neuralcb.records.record_table import RECORD_FIELDS, STANDARD_COLUMNS, context_json
from neuralcb.records.values import Context, feature_name, read_plain_text, read_text

_Place = tuple[dict[str, Any], str]  # an object within a context, and one of its keys


class ContextRow(NamedTuple):
    line: int
    context: Context
    actions: list[Any] | None  # as in a request for a decision
    kept: dict[str, str]  # as written, and empty where the row has no value
    timestamp: datetime | None = None


def context_rows(
    table: Table, keep: Sequence[str], style: FileStyle, findings: Findings, time: str | None, dates: Collection[str]
) -> list[ContextRow]:
    """Nothing if a row is bad, which `findings` then tells. The arguments are those of `read_contexts`."""
    kept_names = {feature_name(name) for name in keep}
    free = usable_columns(table, findings, keep=kept_names, ignored=set())
    layout = Layout({role: free.pop(role) for role in ("context", "actions") if role in free})
    time_place = free.pop(feature_name(time or "timestamp"), None)
    # A log can be decided on again, and what happened then is no part of a context.
    left_out = {*kept_names, *(STANDARD_COLUMNS if layout.is_flat else RECORD_FIELDS)}
    share_out({name: place for name, place in free.items() if name not in left_out}, layout)
    reader = RowReader(table, layout, style, findings)
    as_json = context_json(reader.contexts(kept_names)[0])
    rows = pl.DataFrame({"line": table.lines, "context": as_json, "actions": reader.eligible()})
    if time:
        times = _named_times(table, time, style.date_orders, reader.errors, findings)
    else:
        times = _readable_times(table, time_place, style.date_orders, findings)
    if len(reader.errors.good_rows(rows, findings)) < len(rows):
        return []
    kept = {name: _kept_cells(table, feature_name(name)) for name in keep}
    contexts = list(map(orjson.loads, rows["context"]))
    _restore_amounts(contexts, table, layout)
    for name, places in _local_dates(contexts, dates).items():
        _write_in_iso(name, places, style.date_orders, findings)
    return [
        ContextRow(
            line, contexts[row], actions and orjson.loads(actions), {name: kept[name][row] for name in keep}, times[row]
        )
        for row, (line, actions) in enumerate(rows.select("line", "actions").iter_rows())
    ]


def _named_times(
    table: Table, column: str, orders: DateOrders, errors: RowErrors, findings: Findings
) -> list[datetime | None]:
    times = read_times(column, cells_named(table, feature_name(column)), orders, errors)
    for line in table.lines.filter(times.is_null()).head(1):
        findings.warn(
            f"Rows with no time in {quoted(column)} are decided as of now, the first at line {line}.", subject="no time"
        )
    return times.to_list()


def _readable_times(table: Table, place: int | None, orders: DateOrders, findings: Findings) -> list[datetime | None]:
    """A column that merely happens to be called `timestamp` must not stop a list, which needs no times."""
    if place is None:
        return [None] * len(table)
    errors, unread = RowErrors(table.lines), Findings()
    times = read_times(table.header[place], table.columns[place], orders, errors)
    errors.good_rows(times.to_frame(), unread)
    for error in unread.errors[:1]:
        findings.warn(
            f"Rows whose time cannot be read are decided as if they had none. In line {error.line}, {error.message}.",
            subject="unreadable times",
        )
    return times.to_list()


def _local_dates(contexts: list[Any], names: Collection[str]) -> dict[str, list[_Place]]:
    places: defaultdict[str, list[_Place]] = defaultdict(list)
    for context in contexts if names else ():
        for name, owner, key in named_members(context) if isinstance(context, dict) else ():
            if name in names and isinstance(owner[key], str) and YEAR_LAST.match(owner[key]):
                places[name].append((owner, key))
    return places


def _write_in_iso(name: str, places: list[_Place], orders: DateOrders, findings: Findings) -> None:
    """The model would read a local date in its log's order, and this file may have the other."""
    if (day_first := orders.day_first(name, pl.Series([owner[key] for owner, key in places]))) is None:
        findings.warn(
            f"The file does not show whether day or month comes first in {quoted(name)}, so the log's order is "
            "assumed. Write dates as 2024-01-31 to be sure."
        )
        return
    in_iso = cache(partial(_in_iso, day_first=day_first))
    for owner, key in places:
        owner[key] = in_iso(owner[key])


def _in_iso(text: str, day_first: bool) -> str:
    try:
        return read_date(text.strip(), day_first).isoformat().removesuffix("T00:00:00+00:00")
    except ValueError:
        return text  # of which its decision will warn


def _kept_cells(table: Table, name: str) -> list[str]:
    return cells_named(table, name).fill_null("").str.strip_prefix(JSON_MARK).to_list()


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
