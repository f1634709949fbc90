"""What was answered before, for a batch that has to count those answers against its limits."""

from collections.abc import Sequence

import sqlalchemy as sa

from app.store.database import Database
from app.store.tables import decisions


def actions_given(database: Database, policy_id: int, event_ids: Sequence[str]) -> dict[str, str]:
    """By event id, for those that are tracked decisions."""
    column = decisions.c
    query = sa.select(column.event_id, column.answer).where(
        column.policy_id == policy_id, column.event_id.in_(event_ids)
    )
    with database.read() as connection:
        return {row.event_id: row.answer["action"] for row in connection.execute(query)}
