"""The first records of a file, which show how its columns are read."""

from collections import Counter
from typing import Any

import orjson
import polars as pl

from neuralcb import limits
from neuralcb.records.checks.cells import cell_value
from neuralcb.records.checks.features import dirty_column
from neuralcb.records.checks.layout import ACTION_PREFIX, Layout
from neuralcb.records.formats.table import Findings, Table
from neuralcb.records.record_table import FIELDS, context_json, outcomes_json, record_bytes
from neuralcb.records.values import feature_name

SAMPLE_BYTES = 4 * 2**20
SAMPLE_RECORDS = 20_000
_PREVIEWED_RECORDS = 200
_TYPES = {int: "number", float: "number", str: "category", bool: "boolean", dict: "object"}


class Sample:
    def __init__(self) -> None:
        self.records = pl.DataFrame()
        self.contexts: list[dict[str, Any]] = []
        self._bytes = 0
        self._columns: dict[str, tuple[str, str, list[Any]]] = {}  # by name: as written, role, first cells

    def add(self, table: Table, layout: Layout, records: pl.DataFrame) -> None:
        if self._bytes >= SAMPLE_BYTES or len(self.records) >= SAMPLE_RECORDS:
            return
        roles = layout.roles()
        for place, name in enumerate(table.names):
            if name not in self._columns and len(self._columns) < limits.FEATURES:
                role = roles.get(place, "ignored")
                cells = table.columns[place].head(_PREVIEWED_RECORDS).to_list() if role in ("ignored", "cost") else []
                self._columns[name] = table.header[place].strip(), role, cells
        sizes = record_bytes(records.head(SAMPLE_RECORDS - len(self.records))).cumsum()
        records = records.head(min(len(sizes), int((sizes < SAMPLE_BYTES - self._bytes).sum()) + 1))
        self._bytes += int(record_bytes(records).sum())
        fields = records.select(*FIELDS, "line", outcomes=outcomes_json(records))
        self.records = pl.concat([self.records, fields]) if self.records.width else fields
        parsed = map(orjson.loads, context_json(records).to_list())
        self.contexts += [context if isinstance(context, dict) else {"context": context} for context in parsed]

    def preview(self) -> list[dict[str, Any]]:
        """One entry for each column, or for each key where records have a `context`."""
        if not self.records.width:
            return []
        first = self.records.head(_PREVIEWED_RECORDS)
        features = _by_key(self.contexts[:_PREVIEWED_RECORDS])
        action_features = _by_key([orjson.loads(text) for text in first["action_features"].drop_nulls()])
        outcomes = [orjson.loads(text) for text in first["outcomes"].drop_nulls()]
        entries = []
        for name, (written, role, cells) in self._columns.items():
            if name == "context" and role == "context":
                own = {key: values for key, values in features.items() if key == name or key not in self._columns}
                entries += [_entry(key, role, values) for key, values in own.items()]
            elif name == "action_features" and role == "action_feature":
                entries += [_entry(ACTION_PREFIX + key, role, values) for key, values in action_features.items()]
            elif name == "outcomes" and role == "outcome" and self._has_contexts():
                entries.append(_entry(written, role, outcomes))
            elif role == "outcome":
                entries.append(_entry(written, role, [each[name] for each in outcomes if name in each]))
            elif role == "context":
                entries.append(_entry(written, role, features.get(name, [])))
            elif role == "action_feature":
                entries.append(_entry(written, role, action_features.get(feature_name(name[len(ACTION_PREFIX) :]), [])))
            else:
                entries.append(_entry(written, role, _field_values(first, role, cells)))
        return entries

    def _has_contexts(self) -> bool:
        return self._columns.get("context", ("", ""))[1] == "context"

    def warn_of_dirty_keys(self, findings: Findings) -> None:
        """For records with a `context`. Flat columns are judged on all their rows."""
        if not self._has_contexts():
            return
        kinds = Counter((key, type(value)) for context in self.contexts for key, value in context.items())
        for (key, kind), texts in kinds.items():
            if kind is str and kinds[key, int] + kinds[key, float] >= texts and key not in self._columns:
                cells = ((context.get(key), place) for place, context in enumerate(self.contexts))
                dirty = [(cell, place) for cell, place in cells if isinstance(cell, str) and not cell.isdigit()]
                if dirty:
                    findings.warn(dirty_column(key, self.records["line"][dirty[0][1]], dirty[0][0]))


def _by_key(objects: list[dict[str, Any]]) -> dict[str, list[Any]]:
    values: dict[str, list[Any]] = {}
    for features in objects:
        for key, value in features.items():
            values.setdefault(key, []).append(value)
    return values


def _field_values(records: pl.DataFrame, role: str, cells: list[str | None]) -> list[Any]:
    if role in ("ignored", "cost"):
        return [value for cell in cells if cell and (value := _ignored_value(cell)) is not None]
    values = records[role].drop_nulls().to_list()
    if role == "timestamp":
        return [moment.isoformat() for moment in values]
    return [orjson.loads(text) for text in values] if role == "actions" else values


def _ignored_value(cell: str) -> Any:
    try:
        return cell_value(cell)
    except ValueError:
        return cell.strip()


def _entry(name: str, role: str, values: list[Any]) -> dict[str, Any]:
    types = Counter(_TYPES.get(type(value)) or _array_type(value) for value in values)
    examples: list[Any] = []
    for value in values:
        if len(examples) < 5 and value not in examples:
            examples.append(value)
    return {"name": name, "role": role, "type": types.most_common(1)[0][0] if types else "empty", "examples": examples}


def _array_type(items: list[Any]) -> str:
    return "embedding" if items and not any(isinstance(item, str | dict) for item in items) else "tags"
