"""Opening SQLite."""

import fcntl
import sqlite3
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from neuralcb.errors import Invalid

_OLDEST = (3, 35)  # which brought RETURNING
_LOCK_SECONDS = 30


def sqlite_engine(url: sa.URL, for_uploads: bool, **options: Any) -> sa.Engine:
    if sqlite3.sqlite_version_info < _OLDEST:
        raise Invalid(
            f"This Python has SQLite {sqlite3.sqlite_version}, and NeuraLCB needs {_OLDEST[0]}.{_OLDEST[1]} or later. "
            "Use a newer build of Python, the image, or PostgreSQL.",
            code="sqlite_too_old",
        )
    path = Path(url.database or "")
    try:
        if not path.exists():
            path.touch(mode=0o600)
    except OSError as error:
        raise Invalid(
            f"Cannot create {path}: {error.strerror}. Check NEURALCB_DATABASE_URL.", code="bad_database_url"
        ) from None
    engine = sa.create_engine(url, connect_args={"timeout": _LOCK_SECONDS}, **options)

    @sa.event.listens_for(engine, "connect")
    def prepare(connection: sqlite3.Connection, _: object) -> None:
        connection.isolation_level = None  # the driver must not begin transactions by itself
        # FULL, because NORMAL can lose a commit when the power fails. secure_delete overwrites erased records.
        for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", "secure_delete=ON"):
            connection.execute(f"PRAGMA {pragma}")
        if for_uploads:
            # Each insert of many event ids would write a temporary file, to be undone from. Other work keeps its
            # files, since a sort of a whole table must not fill the memory.
            connection.execute("PRAGMA temp_store=MEMORY")

    return engine


def has_wal_reset_bug(version: tuple[int, ...]) -> bool:
    """sqlite.org/wal.html#walresetbug: a write just as another connection begins a checkpoint can be lost."""
    return version < (3, 51, 3) and not ((3, 44, 6) <= version < (3, 45) or (3, 50, 7) <= version < (3, 51))


def wal_to_guard(url: sa.URL) -> Path | None:
    return Path(f"{Path(url.database or '').resolve()}-wal") if has_wal_reset_bug(sqlite3.sqlite_version_info) else None


@contextmanager
def apart_from_checkpoints(wal: Path) -> Iterator[None]:
    """Enter with SQLite's write lock held, and leave after the commit.

    SQLite gives up its own lock before the checkpoint that ends a commit. This one is held through it, so no write can
    meet a checkpoint. It is taken on the log, because closing any other file of the database would drop SQLite's locks.
    """
    deadline = time.monotonic() + _LOCK_SECONDS
    with ExitStack() as stack:
        try:
            file = stack.enter_context(wal.open("rb", buffering=0))
            while not _try_lock(file.fileno()):
                if time.monotonic() > deadline:
                    raise sa.exc.TimeoutError("a checkpoint does not end")
                time.sleep(0.0005)
        except FileNotFoundError:
            pass  # a file system that cannot have the log has no checkpoints either
        yield


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
