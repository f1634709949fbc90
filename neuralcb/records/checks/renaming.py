"""Give renamed columns their old names again, before anything else looks at a table."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from neuralcb.errors import Invalid
from neuralcb.options import COLUMN_LISTS, split_names
from neuralcb.records.checks.cells import parse_cell
from neuralcb.records.checks.header import has_name, may_hold_key
from neuralcb.records.checks.layout import ACTION_PREFIX, ROLES, missing_column
from neuralcb.records.columns import Columns, oldest_names
from neuralcb.records.contexts import named_members
from neuralcb.records.formats.table import Findings, Table, as_cell, nested_too_deep, quoted, refusal_at
from neuralcb.records.record_table import RECORD_FIELDS
from neuralcb.records.values import feature_name

# What the keys in these columns' objects are called. In any other column they are `column.key`.
_PREFIXES = {"context": "", "outcomes": "", "action_features": ACTION_PREFIX, "actions": ACTION_PREFIX}


class Renamer:
    """For one file."""

    def __init__(self, columns: Columns, given: Sequence[str] | None, first: list[Table]) -> None:
        """`given` adds to what `columns` remembers. The `first` tables show which colons belong to a name."""
        pairs = dict(_pairs(given or (), lambda name: any(has_name(table, name) for table in first)))
        try:
            self._old_names = columns.rename if given is None else oldest_names(pairs and columns.rename | pairs)
        except ValueError as error:
            raise Invalid(f"rename: {error}.", code="bad_rename") from None
        self._columns = columns
        expected = self._old_names.keys() - columns.rename.keys() - set(pairs.values())  # not the middle of a chain
        self._unseen = {new: old for new, old in pairs.items() if new in expected}
        self._flat: Table | None = None
        self._flat_names: set[str] = set()

    def columns(self, named_now: Collection[str]) -> Columns:
        """A request may call a column by either of its names."""

        def old(name: str) -> str:
            return self._old_names.get(feature_name(name), name)

        def in_list(value: str) -> list[str]:
            names = split_names([value], lambda whole: feature_name(whole) in self._old_names)
            return [value] if names == list(map(old, names)) else list(map(old, names))

        named: dict[str, Any] = {role: old(name) for role in ROLES if (name := getattr(self._columns, role))}
        for option in set(COLUMN_LISTS).intersection(named_now):
            named[option] = [name for value in getattr(self._columns, option) for name in in_list(value)]
        return self._columns.model_copy(update=named | {"rename": self._old_names})

    def renamed(self, table: Table) -> Table:
        if not self._old_names or not len(table):
            return table
        is_flat = "context" not in table.names
        if is_flat:
            self._flat = self._flat or table.slice(0, 5)
            self._flat_names.update(table.names)
        header: list[str] = []
        columns: list[pl.Series] = []
        places: dict[str, int] = {}
        for written, name, cells in zip(table.header, table.names, table.columns, strict=True):
            # An export uploads again as it is, so the fields beside a context keep their names.
            if name in self._old_names and (is_flat or name not in RECORD_FIELDS):
                self._unseen.pop(name, None)
                written = old = self._old_names[name]
            else:
                old = name
            cells = self._with_old_keys(cells, name, old, table.lines)
            if old in places and table.names.count(name) == 1:
                columns[places[old]] = _merged(columns[places[old]], cells, old, table.lines)
            else:
                places[old] = len(header)
                header.append(written)
                columns.append(cells)
        unusable = {self._old_names.get(feature_name(name), name): kind for name, kind in table.unusable.items()}
        return replace(table, header=header, columns=columns, unusable=unusable)

    def _with_old_keys(self, cells: pl.Series, name: str, old_name: str, lines: pl.Series) -> pl.Series:
        """Only the cells that may hold a renamed key are parsed."""
        is_offers = old_name in ("actions", feature_name(self._columns.actions or "actions"))
        prefix = ACTION_PREFIX if is_offers else _PREFIXES.get(old_name, name + ".")
        pairs = {new: old for new, old in self._old_names.items() if new.startswith(prefix) and old.startswith(prefix)}
        if not pairs:
            return cells
        may_hold = pl.select(pl.any_horizontal(may_hold_key(cells, new.rpartition(".")[2]) for new in pairs))
        rewritten = {}
        for row in may_hold.to_series().arg_true().to_list():
            value = parse_cell(cells[row])
            offers = value if is_offers and isinstance(value, list) else []
            objects = [offer.get("features") for offer in offers if isinstance(offer, dict)] or [value]
            if any([self._rename_keys(each, prefix, pairs, lines[row]) for each in objects if isinstance(each, dict)]):  # noqa: C419
                try:
                    rewritten[row] = as_cell(value)
                except ValueError:
                    raise nested_too_deep(lines[row], name) from None
        return cells.clone().scatter(list(rewritten), list(rewritten.values())) if rewritten else cells

    def _rename_keys(self, root: dict[str, Any], prefix: str, pairs: dict[str, str], line: int) -> bool:
        """Return whether there was any to rename."""
        members = {name: (owner, key) for name, owner, key in named_members(root, prefix)}
        found = [name for name in members if name in pairs]
        for new in found:
            self._unseen.pop(new, None)
            (owner, key), old = members[new], pairs[new]
            value = owner.pop(key)
            if old not in members:
                parent, _, own_name = old.rpartition(".")
                stays = owner is not root and parent == new.rpartition(".")[0] and "." not in key
                members[old] = (owner, own_name) if stays else (root, old.removeprefix(prefix))
            owner, key = members[old]
            if owner.get(key) is None:
                owner[key] = value
            elif value not in (None, owner[key]):
                raise _clash(old, line)
        return bool(found)

    def check_found(self, findings: Findings) -> None:
        """Call it once the whole file is read."""
        for new, old in self._unseen.items():
            if self._flat and old not in self._flat_names:
                raise missing_column("rename", new, self._flat)
            findings.warn(f"rename had no effect on {quoted(new)}, as no record holds that name. Write it as new:old.")


def possible_new_names(given: Sequence[str] | None) -> set[str]:
    return {feature_name(part.partition(":")[0]) for value in given or () for part in (value, *value.split(","))} - {""}


def _pairs(values: Sequence[str], is_name: Callable[[str], bool]) -> Iterator[tuple[str, str]]:
    """`a:b,c:d` is two pairs. Commas and colons that cannot part names belong to them."""
    for value in filter(str.strip, values):
        parts = [part for part in value.split(",") if part.strip()]
        for pair in parts if all(":" in part for part in parts) else [value]:
            ways = [(feature_name(pair[:at]), pair[at + 1 :]) for at, mark in enumerate(pair[:1000]) if mark == ":"]
            ways = [way for way in ways if way[0] and (len(ways) == 1 or is_name(way[0]))]
            if not ways:
                message = f"rename: write {quoted(pair)} as new:old, where `new` is a column of this file."
                raise Invalid(message, code="bad_rename")
            yield ways[-1][0], feature_name(ways[-1][1])


def _merged(first: pl.Series, second: pl.Series, old: str, lines: pl.Series) -> pl.Series:
    """A file that spans the renaming has both columns, and each row fills one of them."""
    first, second = first.replace("", None), second.replace("", None)
    if (differs := first != second).any():
        raise _clash(old, lines.filter(differs)[0])
    return first.fill_null(second)


def _clash(old: str, line: int) -> Invalid:
    message = (
        f"with rename, two columns are read as {quoted(old)}, and their values differ; if they are not one column, "
        "forget the pair with rename=NEW: and nothing after the colon"
    )
    return refusal_at(line, old, message, code="duplicate_column", column=old)
