"""What each upload did to its policy's `columns`, so that taking it back can undo that and nothing else."""

import contextlib
from collections.abc import Collection
from typing import Any

import sqlalchemy as sa
from pydantic import ValidationError

from app.store import policies
from app.store import uploads as upload_rows
from app.store.database import Connection
from app.store.rows import UploadRow
from app.store.tables import uploads
from neuralcb.options import COLUMN_LISTS, ColumnRoles
from neuralcb.records.columns import Columns
from neuralcb.records.values import feature_name

# One thing that can be chosen: ("reward", ""), ("ignore", "refunded") or ("rename", "cart").
Choice = tuple[str, str]
Changes = dict[Choice, tuple[str | None, str | None]]  # the name that it had before, and after


def changes(before: Columns, after: Columns, named: Collection[str]) -> list[list[str | None]] | None:
    """To be stored. A name that the upload only repeated is among them, since it then stands on its own."""
    old, new = _choices(before), _choices(after)
    touched = [choice for choice in old | new if choice[0] in named or old.get(choice) != new.get(choice)]
    return _stored({choice: (old.get(choice), new.get(choice)) for choice in touched})


def changed_options(upload: UploadRow) -> set[str]:
    return {option for (option, _), (before, after) in _read(upload.column_changes).items() if before != after}


def undo(connection: Connection, policy_id: int, upload: UploadRow, replacement: int | None) -> None:
    """For a locked policy. A choice stays if it was made again since, by a later upload or by hand.

    It passes to a later upload that relies on it, if that is the replacement or there is nothing earlier to return to.
    """
    pending = {choice: names for choice, names in _read(upload.column_changes).items() if names[0] != names[1]}
    if not pending:
        return
    stored = (uploads.c.policy_id == policy_id) & (uploads.c.state == "stored")
    is_first = not upload_rows.has_earlier(connection, policy_id, upload)
    query = sa.select(uploads.c.id, uploads.c.column_changes, uploads.c["columns"], uploads.c.flat_columns.is_not(None))
    query = query.where(stored, uploads.c.position > upload.position).order_by(uploads.c.position)
    for later, stored_changes, its_columns, is_flat in connection.execute(query).all():
        own, used = _read(stored_changes), _choices(Columns.model_validate(its_columns or {}))
        for choice, (before, after) in list(pending.items()):
            relies = not is_flat or feature_name(used.get(choice, "")) == feature_name(after or "")
            if choice in own:
                own[choice] = (before, own[choice][1]) if own[choice][0] == after else own[choice]
            elif relies and (is_first or later == replacement):
                own[choice] = before, after
            else:
                continue
            del pending[choice]
        if own != _read(stored_changes):
            connection.execute(uploads.update().where(uploads.c.id == later).values(column_changes=_stored(own)))
        if not pending:
            return
    policy = policies.lock(connection, policy_id)
    settings = policies.settings_of(policy)
    now = _choices(settings.columns)
    restored = {choice: before for choice, (before, after) in pending.items() if now.get(choice) == after}
    in_first_order = dict.fromkeys(_read(upload.column_changes)) | now | restored
    with contextlib.suppress(ValidationError):  # a restored rename may contradict one that was set by hand
        policies.store_settings(connection, policy, settings.model_copy(update={"columns": _columns(in_first_order)}))


def _choices(columns: Columns) -> dict[Choice, str]:
    choices = {(role, ""): name for role in ColumnRoles.model_fields if (name := getattr(columns, role))}
    choices |= {(option, feature_name(name)): name for option in COLUMN_LISTS for name in getattr(columns, option)}
    return choices | {("rename", new): old for new, old in columns.rename.items()}


def _columns(choices: dict[Choice, str | None]) -> Columns:
    fields: dict[str, Any] = {}
    for (option, key), name in choices.items():
        if name and option in COLUMN_LISTS:
            fields.setdefault(option, []).append(name)
        elif name and option == "rename":
            fields.setdefault(option, {})[key] = name
        elif name:
            fields[option] = name
    return Columns.model_validate(fields)


def _stored(own: Changes) -> list[list[str | None]] | None:
    return [[*choice, *names] for choice, names in own.items()] or None


def _read(stored: list[list[Any]] | None) -> Changes:
    return {(option, key): (before, after) for option, key, before, after in stored or ()}
