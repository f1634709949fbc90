"""How many records of each action never reached a policy's log: bad rows, and decisions that got no reward."""

from collections import Counter
from collections.abc import Iterable

import sqlalchemy as sa

from app.store.database import Connection, insert_if_new
from app.store.tables import unanswered, uploads

_DAY_SECONDS = 86_400


def by_action(connection: Connection, policy_id: int) -> Counter[str]:
    of_decisions = sa.select(unanswered.c.action, sa.func.sum(unanswered.c.decisions)).filter_by(policy_id=policy_id)
    lost = Counter({action: int(count) for action, count in connection.execute(of_decisions.group_by("action"))})
    of_uploads = sa.select(uploads.c.skipped).filter_by(policy_id=policy_id, state="stored")
    for skipped in connection.scalars(of_uploads.where(uploads.c.skipped.is_not(None))):
        lost.update(skipped)
    return lost


def count_unanswered(connection: Connection, policy_id: int, decisions: Iterable[tuple[float, str]]) -> None:
    """For a locked policy. Each decision is its time and its action."""
    for (day, action), count in Counter((int(time // _DAY_SECONDS), action) for time, action in decisions).items():
        key = {"policy_id": policy_id, "day": day, "action": action}
        connection.execute(insert_if_new(connection, unanswered).values(**key, decisions=0))
        connection.execute(unanswered.update().filter_by(**key).values(decisions=unanswered.c.decisions + count))


def forget_before(connection: Connection, policy_id: int, time: float) -> None:
    """The counts go with the records that they are set against."""
    is_old = unanswered.c.day < int(time // _DAY_SECONDS)
    connection.execute(unanswered.delete().filter_by(policy_id=policy_id).where(is_old))
    had_some = uploads.update().filter_by(policy_id=policy_id).where(uploads.c.skipped.is_not(None))
    connection.execute(had_some.where(uploads.c.touched_at < time).values(skipped=None))
