"""One statement for many rows, straight through the driver.

SQLAlchemy's own way costs several times as much for a few rows, and a call to the driver for each row would wait for
the interpreter's lock each time.
"""

import functools
from collections.abc import Sequence
from itertools import chain
from typing import Any

from app.store.database import Connection

_VALUES_AT_A_TIME = 7_500  # more is no quicker, and SQLite allows 32,766


def execute(connection: Connection, template: str, rows: Sequence[tuple[Any, ...]], *others: Any) -> list[Any]:
    """`{rows}` in the template is a list of VALUES, and each `?` after it one of `others`. Returns what it returns."""
    returned: list[Any] = []
    step = _VALUES_AT_A_TIME // len(rows[0]) if rows else 1
    for start in range(0, len(rows), step):
        some = rows[start : start + step]
        statement = _spelled_out(template, len(some), len(some[0]), connection.dialect.name)
        result = connection.exec_driver_sql(statement, (*chain.from_iterable(some), *others))
        returned += result.all() if result.returns_rows else ()
    return returned


@functools.lru_cache(512)
def _spelled_out(template: str, rows: int, width: int, dialect: str) -> str:
    statement = template.format(rows="VALUES " + ", ".join([f"({', '.join('?' * width)})"] * rows))
    return statement if dialect == "sqlite" else statement.replace("?", "%s")
