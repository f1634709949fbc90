"""Decide what each column of a table is: the action, the reward, an outcome, a feature, or nothing."""

import difflib
import re
from collections import Counter
from dataclasses import dataclass, field

import polars as pl

from neuralcb import limits
from neuralcb.errors import Invalid
from neuralcb.options import COLUMN_LISTS, ColumnRoles
from neuralcb.records.checks.cells import object_in
from neuralcb.records.columns import Columns
from neuralcb.records.contexts import checked_name, named_members
from neuralcb.records.formats.table import (
    Findings,
    Table,
    as_cell,
    listed,
    nested_too_deep,
    quoted,
    refusal_at,
    sheet_cure,
)
from neuralcb.records.record_table import NAMED_ONLY, RECORD_FIELDS, STANDARD_COLUMNS, nulls
from neuralcb.records.values import feature_name

ROLES = tuple(ColumnRoles.model_fields)
ACTION_PREFIX = "action."

_ALSO_OUTCOMES = ("reward", "cost")  # where the reward is revenue less cost, each is worth judging by alone
_UNNAMED = re.compile(r"|unnamed: \d+|__index_level_\d+__")  # as pandas and R write a row index
_NEAR_NAMES = {
    first + joint + second: role
    for role, first, second in (("event_id", "event", "id"), ("timestamp", "time", "stamp"))
    for joint in ("", " ", "-", "_", ".")
}


@dataclass
class Layout:
    """Places in a table's header, by what they hold."""

    fields: dict[str, int] = field(default_factory=dict)  # by one of ROLES or RECORD_FIELDS
    features: dict[str, int] = field(default_factory=dict)  # by name
    action_features: dict[str, int] = field(default_factory=dict)  # by name, without the prefix
    outcomes: dict[str, int] = field(default_factory=dict)  # by name; the reward's or the cost's may be among them
    unknown: list[int] = field(default_factory=list)  # beside a `context` column, where no feature may stand
    absent: list[str] = field(default_factory=list)  # those of `action` and `reward` that the table lacks
    needs_weight: bool = False  # whether a row without one is bad

    @property
    def is_flat(self) -> bool:
        return "context" not in self.fields

    def roles(self) -> dict[int, str]:
        """By place. A column that is left out has none."""
        singular = {"action_features": "action_feature", "outcomes": "outcome"}
        roles = dict.fromkeys(self.outcomes.values(), "outcome")
        roles |= {place: singular.get(role, role) for role, place in self.fields.items()}
        roles |= dict.fromkeys(self.features.values(), "context")
        return roles | dict.fromkeys(self.action_features.values(), "action_feature")


def named_columns(columns: Columns) -> dict[str, str]:
    """By role, the names that were given."""
    return {role: feature_name(name) for role in ROLES if (name := getattr(columns, role))}


def find_layout(table: Table, columns: Columns, named_now: frozenset[str], findings: Findings) -> Layout:
    named, ignored = named_columns(columns), {feature_name(name) for name in columns.ignore}
    outcomes = set(map(feature_name, columns.outcomes))
    if named_now.issuperset(COLUMN_LISTS) and outcomes & ignored:
        raise _named_and_ignored(min(outcomes & ignored), "outcomes")
    ignored -= outcomes
    free = usable_columns(table, findings, keep={*named.values(), *outcomes}, ignored=ignored)
    layout, standard = Layout(), STANDARD_COLUMNS
    if "context" in free and "context" not in ignored and "context" not in named.values():
        layout.fields["context"] = free.pop("context")
        # An export uploads again as it is: what a policy remembers never redirects a record's own fields.
        # Only a policy that names no unit, weight or outcomes may still use that word for something else.
        standard, own = (
            RECORD_FIELDS,
            {*STANDARD_COLUMNS, *(role for role in NAMED_ONLY if getattr(columns, role, None))},
        )
        named = {role: name for role, name in named.items() if role in named_now or name not in own}
        ignored -= set() if "ignore" in named_now else own
        outcomes -= {"outcomes"} if "outcomes" in named_now else own
    # A name from this request goes before a remembered one, and that before a standard one.
    for role, name in sorted(named.items(), key=lambda item: item[0] not in named_now):
        if role in named_now and name in ignored and "ignore" in named_now:
            raise _named_and_ignored(name, role)
        if name in free and (role in named_now or name not in ignored or "ignore" not in named_now):
            layout.fields[role] = free.pop(name)
        elif role in named_now and name in table.names:
            raise _named_twice(name, role)
    # Before the standard names, since an export has a `weight` only where the record had one.
    layout.needs_weight = "weight" in layout.fields or (layout.is_flat and "weight" in named_now & named.keys())
    taken = ignored | (outcomes - {"action", "reward"})  # no record can do without those two
    for role in standard[1:]:
        may_fall_back = role not in named_now or role not in named or not layout.is_flat
        if role not in layout.fields and role in free and role not in taken and may_fall_back:
            layout.fields[role] = free.pop(role)
    _place_outcomes(table, outcomes, layout, are_named_now="outcomes" in named_now)
    share_out({name: place for name, place in free.items() if name not in ignored and name not in outcomes}, layout)
    _warn_of_near_names(layout, findings)
    cost_alone = "cost" in layout.fields and "reward" not in named
    layout.absent = [
        role for role in ("action", "reward") if role not in layout.fields and not (role == "reward" and cost_alone)
    ]
    return layout


def _place_outcomes(table: Table, outcomes: set[str], layout: Layout, are_named_now: bool) -> None:
    in_use = {place for role, place in layout.fields.items() if role not in _ALSO_OUTCOMES}
    for place, name in enumerate(table.names):
        if name in outcomes and place not in in_use:
            layout.outcomes[_checked_column(name)] = place
        elif name in outcomes and are_named_now:
            raise _named_twice(name, "outcomes")


def _named_and_ignored(name: str, role: str) -> Invalid:
    message = f"Column {quoted(name)} is named both as {role} and in ignore. Drop one of the two."
    return Invalid(message, code="column_named_twice", column=name, role=role)


def _named_twice(name: str, role: str) -> Invalid:
    message = f"Column {quoted(name)} is named for {role} and for something else. Name each column once."
    return Invalid(message, code="column_named_twice", column=name, role=role)


def _checked_column(name: str) -> str:
    try:
        return checked_name(name)
    except ValueError as error:
        raise refusal_at(1, None, str(error), code="bad_column_name", column=name[: limits.ID_CHARACTERS]) from error


def _warn_of_near_names(layout: Layout, findings: Findings) -> None:
    """A column `Event ID` that passes for a feature lets repeated records in unseen."""
    for name in filter(_NEAR_NAMES.__contains__, layout.features):
        if (role := _NEAR_NAMES[name]) not in layout.fields:
            findings.warn(f"Column {quoted(name)} was read as a feature. If it is the {role}, add {role}={name}.")


def cells_named(table: Table, name: str) -> pl.Series:
    """A column's cells, or else the members of that name in the rows' contexts and other objects."""
    names = table.names
    cells = table.columns[names.index(name)] if name in names else nulls(len(table), pl.String())
    for holder, objects in zip(names, table.columns, strict=True):
        if name.startswith(prefix := "" if holder == "context" else f"{holder}."):
            rows = zip(table.lines.to_list(), cells.to_list(), objects.fill_null("").to_list(), strict=True)
            cells = pl.Series([cell or _member(text, prefix, name, line) for line, cell, text in rows], dtype=pl.String)
    return cells


def _member(cell: str, prefix: str, name: str, line: int) -> str | None:
    members = named_members(object_in(cell), prefix)
    try:
        return next((as_cell(owner[key]) for found, owner, key in members if found == name), None)
    except ValueError:
        raise nested_too_deep(line, name) from None


def usable_columns(table: Table, findings: Findings, keep: set[str], ignored: set[str]) -> dict[str, int]:
    """The place of each column that has a name."""
    places = {}
    for place, name in enumerate(table.names):
        if not _UNNAMED.fullmatch(name) or name in keep:
            places[name] = place
        elif name not in ignored and (table.columns[place].str.strip_chars() != "").any():
            findings.warn(f"Column {place + 1} has no name, like a row index, and was left out. Name it to use it.")
    for name, type_name in table.unusable.items():
        if feature_name(name) in places and feature_name(name) not in ignored:
            raise Invalid(
                f"Column {quoted(name)} has a type that cannot be used: {type_name[:100]}. "
                "Leave it out with ignore, or write it as a number or as text.",
                code="unusable_column",
                column=name,
                type=type_name,
            )
    for name, count in Counter(table.names).items():
        if count > 1 and name in places and name not in ignored:
            raise Invalid(
                f"{count} columns are called {quoted(name)}, as case does not count. Rename all but one.",
                code="duplicate_column",
                column=name,
            )
    return places


def share_out(others: dict[str, int], layout: Layout) -> None:
    """Make features of the columns that have no other role."""
    if not layout.is_flat:
        layout.unknown = list(others.values())
        return
    for name, place in others.items():
        _checked_column(name)
        if name.startswith(ACTION_PREFIX) and name != ACTION_PREFIX:
            layout.action_features[feature_name(name.removeprefix(ACTION_PREFIX))] = place
        else:
            layout.features[name] = place
    if layout.action_features and "action_features" in layout.fields:
        raise Invalid(
            "The file has `action.<name>` columns and an `action_features` column. Keep one of the two.",
            code="action_features_twice",
        )


def missing_column(role: str, name: str, table: Table) -> Invalid:
    """Carries the header and the first rows, so that people can pick the column."""
    header, rows = table.header, table.first_rows(5)
    close = difflib.get_close_matches(name, [feature_name(column)[:100] for column in header], n=1)
    cure = f"Did you mean {quoted(close[0])}? " if close else ""
    cure += f"Correct the name in {role}." if role not in ROLES else f"Name the right one with {role}=COLUMN."
    if role == "reward":
        cure += " If lower is better, use cost=COLUMN."
    if len(header) <= 3 and rows and any(cell.startswith("[{") for cell in rows[0]):
        cure = "If the records are the array inside this object, send that array alone."
    if table.other_sheets:
        cure += " " + sheet_cure(table.other_sheets)
    purpose = "" if name == role else f" for {role}"
    return Invalid(
        f"There is no column {quoted(name)}{purpose}. The columns are {listed(header) or 'none'}. {cure}",
        code="unknown_column",
        column=name,
        role=role,
        columns=header,
        sheets=table.other_sheets,
        options={role: close[0]} if close and role in ROLES else {},
        header=header,  # the same as `columns`, under the name that older programs read
        rows=rows,
        errors=[{"line": 1, "field": role, "message": f"there is no column {quoted(name)}"}],
    )
