"""Bring a database up to this version's schema."""

from pathlib import Path

import alembic.command
import alembic.config
import alembic.util
import sqlalchemy as sa

from app.store.database import Connection, Database, patiently
from neuralcb.errors import Conflict, Invalid

_ADVISORY_LOCK = 0x4E4C4342  # "NLCB"


def migrate(database: Database) -> None:
    """Safe to call from many processes at once: one migrates, and the others wait and find nothing to do."""
    try:
        patiently(lambda: _upgrade(database))
    except alembic.util.CommandError as error:
        raise Conflict(
            f"A newer NeuraLCB, or another program, wrote this database ({error}). Upgrade.", code="newer_database"
        ) from None
    except sa.exc.DatabaseError as error:
        raise Invalid(
            f"The database cannot be set up: {error.orig}. Check NEURALCB_DATABASE_URL.", code="bad_database_url"
        ) from None


def _upgrade(database: Database) -> None:
    with database.write() as connection:
        if connection.dialect.name == "postgresql":
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_ADVISORY_LOCK)))
        alembic.command.upgrade(alembic_config(connection), "head")


def alembic_config(connection: Connection) -> alembic.config.Config:
    in_wheel, in_checkout = Path(__file__).parent / "migrations", Path(__file__).parents[2] / "alembic"
    config = alembic.config.Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(in_wheel if in_wheel.exists() else in_checkout).replace("%", "%%"))
    return config
