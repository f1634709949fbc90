"""Opening PostgreSQL. Nothing is set for a session, since a pooler may lend it to others between our transactions."""

import re
from typing import Any

import sqlalchemy as sa

from neuralcb.errors import Invalid

SEVERAL_HOSTS = re.compile(r"(postgres(?:ql)?)(?:\+\w+)?(://(?:[^@/]*@)?[^@/?]*,[^@/?]*(?:[/?].*)?)")

_DEFAULTS: dict[str, Any] = {
    # Without these, a database that vanishes without closing its sockets hangs its callers for minutes.
    "connect_timeout": 5,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "tcp_user_timeout": 20_000,
    "client_encoding": "utf8",  # or a SQL_ASCII database would hand text back as bytes
}


def url_of_several_hosts(match: re.Match[str]) -> sa.URL:
    """libpq's `postgresql://one:5432,two:5432/name`, in the form that SQLAlchemy reads."""
    import psycopg  # slow to load, and SQLite does without it

    try:
        parts = psycopg.conninfo.conninfo_to_dict(match[1] + match[2])
        query = {"target_session_attrs": "read-write"} | {name: str(value) for name, value in parts.items()}
        if ports := query.get("port"):
            query["port"] = ",".join(str(int(port or 5432)) for port in ports.split(","))
    except (psycopg.ProgrammingError, ValueError):  # whose message may hold the password
        raise Invalid(
            "With several hosts, NEURALCB_DATABASE_URL must be postgresql://USER:PASSWORD@HOST:PORT,HOST:PORT/NAME.",
            code="bad_database_url",
        ) from None
    return sa.URL.create("postgresql", password=query.pop("password", None), query=query)


def postgresql_engine(url: sa.URL, **options: Any) -> sa.Engine:
    return sa.create_engine(
        url.set(drivername="postgresql+psycopg"),
        connect_args={name: value for name, value in _DEFAULTS.items() if name not in url.query}
        | {
            "autocommit": True,  # the driver must not begin transactions by itself
            "prepare_threshold": None,  # a plan made while a table was small is ruinous once it is large
        },
        pool_pre_ping=True,
        **options,
    )
