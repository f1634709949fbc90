"""The columns and actions that a policy's uploads have held."""

from collections.abc import Iterable
from dataclasses import dataclass

import sqlalchemy as sa

from app.store import chunks, policies
from app.store.database import Connection, Database
from app.store.tables import uploads, vocabularies


@dataclass(frozen=True)
class Vocabulary:
    flat_columns: frozenset[str] | None = None  # None until a flat file is stored
    actions: frozenset[str] = frozenset()

    def extended(self, flat_columns: Iterable[str] | None, actions: Iterable[str]) -> "Vocabulary":
        columns = self.flat_columns if flat_columns is None else frozenset(flat_columns).union(self.flat_columns or ())
        return Vocabulary(columns, self.actions.union(actions))


def read(connection: Connection, policy_id: int) -> Vocabulary:
    row = connection.execute(sa.select(vocabularies).where(vocabularies.c.policy_id == policy_id)).first()
    return Vocabulary().extended(row.flat_columns, row.actions) if row else Vocabulary()


def write(connection: Connection, policy_id: int, vocabulary: Vocabulary) -> None:
    columns = None if vocabulary.flat_columns is None else sorted(vocabulary.flat_columns)
    connection.execute(vocabularies.delete().where(vocabularies.c.policy_id == policy_id))
    connection.execute(
        vocabularies.insert().values(policy_id=policy_id, flat_columns=columns, actions=sorted(vocabulary.actions))
    )


def rebuild_columns(connection: Connection, policy_id: int) -> None:
    """After an upload is taken back, a column that only it had must count as new again."""
    vocabulary = Vocabulary(actions=read(connection, policy_id).actions)
    query = sa.select(uploads.c.flat_columns).where(
        uploads.c.policy_id == policy_id, uploads.c.flat_columns.is_not(None)
    )
    for flat_columns in connection.scalars(query):
        vocabulary = vocabulary.extended(flat_columns, ())
    write(connection, policy_id, vocabulary)


def recount_actions(database: Database, policy_id: int) -> None:
    """Forget the actions whose records were all removed. It reads the whole log, so it is left until it matters."""
    with database.read() as connection:
        listed, gone = chunks.in_log(connection, policy_id), set(read(connection, policy_id).actions)
    for chunk in listed:
        gone.difference_update(chunks.fetch(database, chunk)["action"].unique())
    with database.write() as connection:
        policies.lock(connection, policy_id)
        known = read(connection, policy_id)
        write(connection, policy_id, Vocabulary(known.flat_columns, known.actions - gone))
