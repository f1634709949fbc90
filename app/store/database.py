"""Connections and transactions, alike on SQLite and PostgreSQL."""

import logging
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.ext.compiler import compiles

from app.store.postgresql_engine import SEVERAL_HOSTS, postgresql_engine, url_of_several_hosts
from app.store.sqlite_engine import apart_from_checkpoints, sqlite_engine, wal_to_guard
from neuralcb.diagnostics import log
from neuralcb.errors import Invalid, Unavailable

Connection = sa.Connection

# Stock SQLite allows 32,766 bound variables, and PostgreSQL's protocol 65,535.
IDS_PER_QUERY = 10_000

# Errors must not carry users' records into the log. Transactions are short, so threads may queue for the pool.
_ENGINE_OPTIONS: dict[str, Any] = {"hide_parameters": True, "pool_size": 5, "max_overflow": 5, "pool_timeout": 30}

# A process that freezes inside a transaction must not keep a policy locked.
_IDLE_LIMIT = "SET LOCAL idle_in_transaction_session_timeout = '30s'"
_BEGIN_READING = {"sqlite": "BEGIN", "postgresql": f"BEGIN ISOLATION LEVEL REPEATABLE READ; {_IDLE_LIMIT}"}
# SQLite waits for the write lock only when it is asked for at the start.
_BEGIN_WRITING = {"sqlite": "BEGIN IMMEDIATE", "postgresql": f"BEGIN ISOLATION LEVEL READ COMMITTED; {_IDLE_LIMIT}"}

_PATIENCE_SECONDS = 10

_NOT_IN_ENCODING = "22P05"
_READ_ONLY = "25006"  # PostgreSQL's code for a write to a standby
_DISK_FULL = "53100"
# SQLite says FULL for ENOSPC alone. A quota, a limit on file size or a WAL index that cannot grow are I/O errors.
_SQLITE_DISK_FULL = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_WRITE, sqlite3.SQLITE_IOERR_SHMSIZE)


class now(sa.FunctionElement[float]):
    """Seconds since 1970 by the database's clock, the one clock that all machines agree on."""

    type = sa.Double()
    inherit_cache = True


@compiles(now, "sqlite")
def _sqlite_now(*_: Any, **__: Any) -> str:
    return "((julianday('now') - 2440587.5) * 86400.0)"


@compiles(now, "postgresql")
def _postgresql_now(*_: Any, **__: Any) -> str:
    # Unlike clock_timestamp(), this is constant within a statement, so comparisons with it can use an index.
    return "CAST(extract(epoch FROM statement_timestamp()) AS double precision)"


class Database:
    def __init__(self, url: str, *, for_uploads: bool = False) -> None:
        try:
            parsed = url_of_several_hosts(match) if (match := SEVERAL_HOSTS.fullmatch(url)) else sa.make_url(url)
        except (sa.exc.ArgumentError, ValueError):
            parsed = sa.make_url("unknown://")
        backend = parsed.get_backend_name()
        if backend == "sqlite" and parsed.database not in (None, "", ":memory:"):
            self.engine = sqlite_engine(parsed, for_uploads, **_ENGINE_OPTIONS)
        elif backend in ("postgresql", "postgres"):
            self.engine = postgresql_engine(parsed, **_ENGINE_OPTIONS)
        else:
            raise Invalid(
                "NEURALCB_DATABASE_URL must be sqlite:///FILE or postgresql://USER:PASSWORD@HOST/NAME.",
                code="bad_database_url",
            )
        self._wal = wal_to_guard(parsed) if backend == "sqlite" else None
        self._failing = False

    def read(self) -> AbstractContextManager[Connection]:
        """A transaction that sees one moment. Keep it short: on SQLite an open one makes the WAL file grow."""
        return self._transaction(_BEGIN_READING[self.engine.name])

    def write(self) -> AbstractContextManager[Connection]:
        return self._transaction(_BEGIN_WRITING[self.engine.name], self._wal)

    def close(self) -> None:
        self.engine.dispose()

    @contextmanager
    def _transaction(self, begin: str, wal: Path | None = None) -> Iterator[Connection]:
        try:
            with self.engine.connect() as connection, ExitStack() as past_the_commit, connection.begin():
                connection.exec_driver_sql(begin)
                if wal:
                    past_the_commit.enter_context(apart_from_checkpoints(wal))
                yield connection
        except (sa.exc.DBAPIError, sa.exc.TimeoutError) as error:
            passing = isinstance(error, sa.exc.OperationalError | sa.exc.InterfaceError | sa.exc.TimeoutError)
            cause = getattr(error, "orig", error)
            if getattr(cause, "sqlstate", None) == _NOT_IN_ENCODING:
                raise Invalid(
                    "The database's encoding lacks a character of an id or a name. Move to a database in UTF8.",
                    code="unstorable_text",
                ) from None
            if getattr(cause, "sqlstate", None) == _READ_ONLY:
                self.engine.dispose()  # after a failover, new connections may find the primary
            elif not passing and not getattr(error, "connection_invalidated", False):
                raise
            if not self._failing:
                log("database_unavailable", logging.ERROR, cause=str(cause).partition("\n")[0])
            self._failing = True
            raise _unavailable(cause) from error
        self._failing = False


def _unavailable(driver_error: BaseException) -> Unavailable:
    cure = "Try again shortly; the service's log has the cause."
    if (
        getattr(driver_error, "sqlstate", None) == _DISK_FULL
        or getattr(driver_error, "sqlite_errorcode", None) in _SQLITE_DISK_FULL
    ):
        return Unavailable(f"The database has no disk space left. {cure}", code="database_full")
    return Unavailable(f"The database is not available. {cure}", code="database_unavailable")


def patiently(first_use: Callable[[], object]) -> None:
    """A database that is started with us may be a little late."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while time.monotonic() < deadline:
        with suppress(Unavailable):
            first_use()
            return
        time.sleep(0.5)
    first_use()


def insert_if_new(connection: Connection, table: sa.Table) -> sa.Insert:
    insert = sqlite.insert if connection.dialect.name == "sqlite" else postgresql.insert
    return insert(table).on_conflict_do_nothing()


def read_clock(connection: Connection) -> float:
    return float(connection.execute(sa.select(now())).scalar_one())
