"""Runs migrations in the transaction that `app.store.migrate` hands over.

To draft one: `neuralcb migrate && alembic revision --autogenerate -m "..."`.
"""

from alembic import context

from app.runtime.config import Config
from app.store.database import Connection, Database
from app.store.tables import metadata


def run(connection: Connection) -> None:
    context.configure(connection=connection, target_metadata=metadata, render_as_batch=True)
    context.run_migrations()


if "connection" in context.config.attributes:
    run(context.config.attributes["connection"])
else:
    with Database(Config().database_url).write() as own_connection:
        run(own_connection)
