"""Compare a file's columns with what the request and the policy's earlier files lead one to expect."""

import difflib
import re
from collections.abc import Collection, Iterable

import polars as pl

from neuralcb.errors import Invalid
from neuralcb.options import COLUMN_LISTS, split_names
from neuralcb.records.checks.cells import object_in
from neuralcb.records.checks.layout import ACTION_PREFIX, ROLES, Layout, missing_column, named_columns
from neuralcb.records.columns import Columns
from neuralcb.records.formats.table import Findings, Table, check_width, listed, quoted
from neuralcb.records.record_table import NAMED_ONLY
from neuralcb.records.values import feature_name

_NEVER_ESCAPED = re.compile(r"[a-z0-9 _(),.-]+")  # by any writer of JSON


def names_in(tables: Iterable[Table], values: Iterable[str]) -> list[str]:
    """The names in a list option. A value is split at commas, unless it is a column, or a key of a `context`."""
    return split_names(values, lambda value: any(has_name(table, feature_name(value)) for table in tables))


def has_name(table: Table, name: str) -> bool:
    if name in (names := table.names) or "context" not in names:
        return name in names
    # Parsing every context would slow the usual `ignore=a,b`, so only those that may hold the name are parsed.
    cells = table.columns[names.index("context")]
    return any(name in map(feature_name, object_in(cell)) for cell in cells.filter(may_hold_key(cells, name)))


def may_hold_key(cells: pl.Series, name: str) -> pl.Series:
    telling = max(_NEVER_ESCAPED.findall(name), key=lambda run: ("," in run, len(run)), default="")
    return cells.str.contains(f"(?i){pl.escape_regex(telling)}")


class HeaderCheck:
    """Sees every table of a file, since rows of JSON may each have other keys."""

    def __init__(
        self,
        columns: Columns,
        named_now: frozenset[str],
        known: frozenset[str] | None,
        allow_new: bool,
        listed_before: Collection[str] = (),
    ) -> None:
        self.columns = columns  # with its lists split into names, as far as the tables so far show them
        self.ignored: frozenset[str] = frozenset()
        self.flat_columns: list[str] | None = None
        self._named, self._named_now = named_columns(columns), named_now
        self._given = columns
        self._lists: dict[str, list[str]] = {
            option: getattr(columns, option) for option in COLUMN_LISTS if option in named_now
        }
        self._whole_names = set(map(feature_name, listed_before))
        self._known, self._allow_new = known, allow_new
        self._seen: set[str] = set()  # all names in flat rows
        self._seen_nested: set[str] = set()
        self._roles: set[str] = set()
        self._used: dict[str, str] = {}  # the column of each role, as written
        self._first: Table | None = None
        self._has_nested_rows = False
        self._split_lists()

    def find_listed(self, tables: list[Table], findings: Findings) -> None:
        """Brings `columns` and `ignored` up to date. Call it before these tables are laid out."""
        for option, value in ((option, value) for option, values in self._lists.items() for value in values):
            if feature_name(value) not in self._whole_names and names_in(tables, [value]) == [value.strip()]:
                self._whole_names.add(feature_name(value))
                if parts := [part for part in split_names([value]) if self._was_seen(feature_name(part))]:
                    findings.warn(f"Before the first record with {quoted(value)}, {option} stood for {listed(parts)}.")
                self._split_lists()

    def _split_lists(self) -> None:
        lists = {
            option: split_names(values, lambda value: feature_name(value) in self._whole_names)
            for option, values in self._lists.items()
        }
        self.columns = self._given.overlaid(lists)
        self.ignored = frozenset(map(feature_name, self.columns.ignore))

    def _was_seen(self, name: str) -> bool:
        return name in self._seen or name in self._seen_nested

    def check(self, table: Table, layout: Layout) -> None:
        for role, place in layout.fields.items():
            if role in ROLES and (layout.is_flat or table.names[place] != role):
                self._used.setdefault(role, table.header[place].strip())
        if not layout.is_flat:
            self._has_nested_rows = True
            contexts = table.columns[layout.fields["context"]]
            self._seen_nested.update(table.names)
            for name in self.ignored - self._seen_nested if "ignore" in self._named_now else ():
                if not name.isascii() or contexts.str.contains(f"(?i){pl.escape_regex(name)}").any():
                    self._seen_nested.add(name)
            return
        is_first = self._first is None and not self._has_nested_rows
        self._first = self._first or table.slice(0, 5)
        self._seen.update(table.names)
        self._roles.update(layout.fields)
        if is_first and layout.absent:
            raise self._missing(layout.absent[0], self._named.get(layout.absent[0], layout.absent[0]))
        if table.separator:
            self._check_named_now()
        if layout.absent:
            return  # these rows are all bad, and their columns count for nothing
        names = [*layout.features, *(ACTION_PREFIX + name for name in layout.action_features)]
        self.flat_columns = list(dict.fromkeys([*(self.flat_columns or []), *names]))
        check_width(len(self.flat_columns))
        if self._known is not None and not self._allow_new and (new := [n for n in names if n not in self._known]):
            self._check_named_now()
            lacking = self._lacking()
            pair = f"{new[0]}:{lacking[0]}" if len(new) == len(lacking) == 1 else None
            raise Invalid(
                f"This file has columns that earlier ones did not: {listed(new)}. "
                + (f"It lacks {listed(lacking)}. " if lacking else "")
                + (self._doubted_rename(new) or f"If a column was renamed, add rename={pair or 'NEW:OLD'}. ")
                + "If it is an outcome, name it in outcomes, or leave it out with ignore. "
                "If it is a new feature, add new_columns=true.",
                code="new_columns",
                columns=new,
                lacking=lacking,
                options={"new_columns": True} | ({"rename": pair} if pair else {}),
            )

    def finish(self, findings: Findings) -> None:
        if self.flat_columns is None:
            for role, name in self._names_given_now():
                if self._has_nested_rows and not {name, role} & self._seen_nested:
                    place = f" beside its context. Give each record a field `{role}`" if role in NAMED_ONLY else ""
                    findings.warn(f"{role}={name[:60]} had no effect, as no record holds that name{place}.")
            return
        self._check_named_now()
        outcomes = [("outcomes", feature_name(name)) for name in self.columns.outcomes]
        for role, name in (*self._named.items(), *outcomes):
            if role not in self._roles and name not in self._seen:
                findings.warn(f"Earlier files had the column {quoted(name)} for {role}, and this one does not.")
        if lacking := self._lacking():
            findings.warn(f"Earlier files had columns that this one lacks: {listed(lacking)}. They count as missing.")

    def _doubted_rename(self, new_names: list[str]) -> str:
        """A pair that is mistyped, or the wrong way round, makes a new column itself."""
        for name, old in self.columns.rename.items():
            if old in new_names:
                return f"rename reads {quoted(name)} as {quoted(old)}; check that the pair is written as NEW:OLD. "
        return ""

    def _lacking(self) -> list[str]:
        no_features = {*self.ignored, *map(feature_name, self.columns.outcomes), *self.columns.rename}
        return sorted((self._known or frozenset()) - self._seen - no_features)

    def used_columns(self) -> Columns:
        """Each role with the column that filled it. The fields of a record with a `context` are no choice."""
        return self.columns.model_copy(update=dict.fromkeys(ROLES) | self._used)

    def _names_given_now(self) -> list[tuple[str, str]]:
        in_lists = [(option, feature_name(name)) for option in self._lists for name in getattr(self.columns, option)]
        return [(role, name) for role, name in self._named.items() if role in self._named_now] + in_lists

    def _check_named_now(self) -> None:
        for role, name in self._names_given_now():
            if not self._was_seen(name):
                raise self._missing(role, name)

    def _missing(self, role: str, name: str) -> Invalid:
        assert self._first is not None
        with_commas = [column[:100] for column in self._first.names if "," in column]
        for value in map(feature_name, self._lists.get(role, ())):
            if name in split_names([value]) and difflib.get_close_matches(value, with_commas, n=1):
                name = value  # a misspelt name with commas, not a list
        return missing_column(role, name, self._first)
