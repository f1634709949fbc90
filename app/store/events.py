"""Event ids: which records a policy has already, and which uploads hold them."""

from collections.abc import Sequence

import polars as pl
import sqlalchemy as sa

from app.store import bulk
from app.store.database import IDS_PER_QUERY, Connection
from app.store.rows import EventRow
from app.store.tables import events, uploads

# A subquery, so that the planner starts from the ids asked for and not from every event of the uploads.
_IS_HELD = (
    sa.select(uploads.c.state).where(uploads.c.id == events.c.upload_id).scalar_subquery().in_(("stored", "tracked"))
)
_COLUMNS = ("policy_id", "upload_id", "event_id", "chunk_id", "digest")


def spelled_as_in_format_1(ids: pl.Series, zeros: int = 9) -> pl.Series:
    """How format 1 stored each id if it came from Parquet, or null where that is no different.

    A UUID lost its hyphens, and a long number of a decimal type gained its `zeros`, of which warehouses use nine.
    """
    given = pl.col("id")
    is_uuid = given.str.contains(r"^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$")
    spelled = pl.when(is_uuid).then(given.str.replace_all("-", "").str.to_lowercase())
    spelled_too = spelled.when(given.str.contains("^-?[0-9]{16,}$")).then(given + "." + "0" * zeros)
    return ids.to_frame("id").select(spelled_too).to_series()


def find(
    connection: Connection, policy_id: int, event_ids: Sequence[str], *, without_upload: int | None = None
) -> list[EventRow]:
    """Those of the ids that are in the log, each with its record's digest and chunk."""
    if not event_ids:
        return []
    asked = _as_table(connection, event_ids)
    held = (events.c.policy_id == policy_id) & (events.c.event_id == asked.c.value) & _IS_HELD
    held &= events.c.upload_id.is_distinct_from(without_upload)
    digest, chunk_id = (
        sa.select(column).where(held).limit(1).scalar_subquery().label(column.name)
        for column in (events.c.digest, events.c.chunk_id)
    )
    found = connection.execute(sa.select(asked.c.value.label("event_id"), digest, chunk_id)).all()
    return [EventRow(*event) for event in found if event[2] is not None]


def _as_table(connection: Connection, event_ids: Sequence[str]) -> sa.FromClause:
    """For a subquery that looks each id up by key. Given `IN`, PostgreSQL scans a table that outgrew its statistics."""
    as_rows = sa.func.json_each if connection.dialect.name == "sqlite" else sa.func.json_array_elements_text
    return as_rows(sa.literal(list(event_ids), sa.JSON)).table_valued("value").alias("asked")


def hold(connection: Connection, policy_id: int, upload_id: int, held: Sequence[tuple[str, int, int]]) -> None:
    """`held` gives each record's event id, chunk and digest."""
    if not held:
        return
    # The drivers' own bulk paths are several times faster than SQLAlchemy's.
    if connection.dialect.name == "sqlite":
        insert = f"WITH held AS ({{rows}}) INSERT INTO events ({', '.join(_COLUMNS)}) SELECT ?, ?, * FROM held"
        bulk.execute(connection, insert, held, policy_id, upload_id)
        return
    statement = f"COPY events ({', '.join(_COLUMNS)}) FROM STDIN"
    driver_error = connection.dialect.loaded_dbapi.Error
    try:
        with connection.connection.cursor() as cursor, cursor.copy(statement) as copy:  # type: ignore[attr-defined]
            for event in held:
                copy.write_row((policy_id, upload_id, *event))
    except driver_error as error:
        raise sa.exc.DBAPIError.instance(statement, None, error, driver_error) from error


def clash(connection: Connection, smaller_upload: int, larger_upload: int) -> bool:
    """Whether the two uploads hold different copies of some event."""
    other = events.alias()
    twin = sa.exists().where(
        other.c.policy_id == events.c.policy_id,
        other.c.event_id == events.c.event_id,
        other.c.upload_id == larger_upload,
        other.c.chunk_id != events.c.chunk_id,
    )
    return connection.scalar(sa.select(1).where(events.c.upload_id == smaller_upload, twin).limit(1)) is not None


def chunks_held_later(connection: Connection, policy_id: int, position: int, chunk_ids: Sequence[int]) -> set[int]:
    """Those of the chunks in which an upload past the position holds a record.

    Tracked uploads are not asked, since they hold only what they added.
    """
    if not chunk_ids:
        return set()
    held = sa.select(events.c.chunk_id).where(events.c.chunk_id.between(min(chunk_ids), max(chunk_ids)))
    # One lookup tells that an upload holds nothing there, as most do.
    first = held.with_only_columns(sa.func.min(events.c.chunk_id)).where(events.c.upload_id == uploads.c.id)
    later = sa.select(uploads.c.id).filter_by(policy_id=policy_id, state="stored").where(uploads.c.position > position)
    found: set[int] = set()
    for holder in connection.scalars(later.where(first.scalar_subquery().is_not(None))).all():
        found.update(connection.scalars(held.where(events.c.upload_id == holder).distinct()))
    return found.intersection(chunk_ids)


def left_without_holder(connection: Connection, discarded_upload: int, chunk_id: int) -> list[str]:
    """The ids in the chunk that only this upload held. Its replacement may hold one anew, in another chunk."""
    own = events.alias("own")
    is_twin = (events.c.policy_id == own.c.policy_id) & (events.c.event_id == own.c.event_id)
    is_twin &= events.c.upload_id != discarded_upload  # which spares asking for its state
    held_in = sa.select(events.c.chunk_id).where(is_twin, _IS_HELD).limit(1).scalar_subquery()
    query = sa.select(own.c.event_id).where(own.c.upload_id == discarded_upload, own.c.chunk_id == chunk_id)
    return list(connection.scalars(query.where(held_in.is_distinct_from(chunk_id))))


def forget(connection: Connection, policy_id: int, chunk_id: int, event_ids: Sequence[str]) -> None:
    """Of one chunk only, since an upload that is being staged may have its own copy of an event."""
    if not event_ids:
        return
    # A chunk's rows are found by their uploads. Each id's come as one text, since a subquery can give only one value.
    asked = _as_table(connection, event_ids)
    of_id = sa.select(sa.func.aggregate_strings(sa.cast(events.c.upload_id, sa.Text), ","))
    of_id = of_id.where(events.c.policy_id == policy_id, events.c.event_id == asked.c.value)
    texts = connection.scalars(sa.select(of_id.scalar_subquery()).select_from(asked).distinct())
    holders = sorted({int(holder) for text in texts if text for holder in text.split(",")})
    delete = events.delete().where(events.c.chunk_id == chunk_id, events.c.event_id.in_(event_ids))
    for start in range(0, len(holders), IDS_PER_QUERY):
        connection.execute(delete.where(events.c.upload_id.in_(holders[start : start + IDS_PER_QUERY])))
