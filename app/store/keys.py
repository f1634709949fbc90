"""Named API keys. Only their hashes are stored."""

from app.store import rows
from app.store.database import Connection, Database, insert_if_new, now
from app.store.rows import KeyRow
from app.store.tables import api_keys
from neuralcb.errors import Conflict, NotFound


def add(database: Database, name: str, sha256: str, *, roles: list[str], policies: list[str] | None) -> None:
    with database.write() as connection:
        new = insert_if_new(connection, api_keys).values(
            sha256=sha256, name=name, roles=roles, policies=policies, created_at=now()
        )
        if connection.execute(new.returning(api_keys.c.name)).first() is None:
            raise Conflict(
                f"There is already a key named {name!r}. Choose another name, or revoke it first.",
                code="key_name_taken",
                key_name=name,
            )


def revoke(database: Database, name: str) -> None:
    with database.write() as connection:
        active = api_keys.update().where(api_keys.c.name == name, api_keys.c.revoked_at.is_(None))
        if not connection.execute(active.values(revoked_at=now())).rowcount:
            raise NotFound(
                f"No key in use is named {name!r}. `neuralcb keys list` shows them.",
                code="unknown_key_name",
                key_name=name,
            )


def all_keys(connection: Connection) -> list[KeyRow]:
    """Revoked ones too."""
    return [KeyRow(*row) for row in connection.execute(rows.select(KeyRow, api_keys).order_by(api_keys.c.created_at))]
