"""The sketches of a policy's recent uploads. So few are kept that checking a file against all of them stays quick."""

from itertools import accumulate

import sqlalchemy as sa

from app.store.database import Connection
from app.store.tables import sketches

MOST_SKETCHES = 400
MOST_BYTES = 16 * 2**20


def add(connection: Connection, policy_id: int, upload_id: int, position: int, content: bytes, has_ids: bool) -> None:
    """For a locked policy. The oldest make room."""
    facts = {"policy_id": policy_id, "upload_id": upload_id, "position": position, "has_ids": has_ids}
    connection.execute(sketches.insert().values(content=content, **facts))
    query = sa.select(sketches.c.position, sa.func.length(sketches.c.content)).filter_by(policy_id=policy_id)
    newest = connection.execute(query.order_by(sketches.c.position.desc())).all()
    kept = sum(size <= MOST_BYTES for size in accumulate(size for _, size in newest[:MOST_SKETCHES]))
    if kept < len(newest):
        connection.execute(
            sketches.delete().filter_by(policy_id=policy_id).where(sketches.c.position <= newest[kept][0])
        )


def by_upload(connection: Connection, policy_id: int, *, after: int, without_ids: bool) -> dict[int, bytes]:
    """Of the uploads past a position, or only of those that have some record without an event id."""
    query = sa.select(sketches.c.upload_id, sketches.c.content).filter_by(policy_id=policy_id)
    query = query.where(sketches.c.position > after)
    return dict(connection.execute(query.where(~sketches.c.has_ids) if without_ids else query).all())


def forget(connection: Connection, upload_ids: list[int]) -> None:
    connection.execute(sketches.delete().where(sketches.c.upload_id.in_(upload_ids)))
