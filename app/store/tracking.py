"""Tracked decisions: stored before they are answered, and joined to their rewards."""

import functools
import json
from collections.abc import Sequence
from itertools import chain
from typing import Any, Literal, NamedTuple

import orjson
import sqlalchemy as sa

from app.store import bulk, events, policies, rows, tables
from app.store.database import Connection, Database, now
from app.store.rows import ClosedRow, PolicyRow, RewardRow
from app.store.tables import decisions
from neuralcb.errors import Conflict
from neuralcb.settings import PolicySettings

RewardStatus = Literal["accepted", "duplicate", "conflict", "late", "unknown"]

REMEMBERED_SECONDS = 30 * 86_400  # how long a closed decision can still tell a duplicate from an unknown id

_RECENT_DECISIONS = 1_000

# These are built once, since building a statement costs more than running it.
_IS_NAMED = tables.policies.c.name == sa.bindparam("name")
_TERMS = (
    sa.select(tables.policies.c.id, sa.cast(tables.policies.c.settings, sa.Text), now())
    .where(_IS_NAMED)
    .with_for_update(read=True, key_share=True)  # so that the policy is not deleted meanwhile
)
_INSERT = (
    "INSERT INTO decisions (policy_id, state, decided_at, closes_at, due_at, default_reward, event_id, answer, record, "
    "trial_id, has_baseline) {rows} ON CONFLICT DO NOTHING RETURNING event_id"
)
_IS_ASKED = decisions.c.event_id.in_(sa.bindparam("event_ids", expanding=True))
_ANSWERS = sa.select(decisions.c.event_id, decisions.c.answer).filter_by(policy_id=sa.bindparam("id")).where(_IS_ASKED)
# The lock decides a race with the closing window: the worker skips these rows or has closed them.
_TO_REWARD = (
    rows.select(RewardRow, decisions, now=now())
    .where(decisions.c.policy_id == sa.select(tables.policies.c.id).where(_IS_NAMED).scalar_subquery(), _IS_ASKED)
    .order_by(decisions.c.event_id)
    .with_for_update(of=decisions)
)
# With a default reward it waits for its window to close, or clicks would count before silences.
_REWARD = (
    "UPDATE decisions SET reward = given.column2, outcomes = given.column3, "
    "due_at = CASE WHEN default_reward IS NULL THEN given.column4 ELSE closes_at END "
    "FROM ({rows}) AS given WHERE policy_id = ? AND event_id = given.column1"
)


class EventIdTaken(Conflict):
    def __init__(self, event_id: str) -> None:
        super().__init__(
            f"The log already has a record with the event id {event_id!r}. Use a new id.",
            code="event_id_taken",
            event_id=event_id,
        )


class Tracked(NamedTuple):
    answer: dict[str, Any]  # with its event id
    record: str  # JSON: the columns of a stored record that are known before its reward
    is_id_new: bool  # made for this decision, so that no log can have it
    trial_id: int | None  # that of the settings which it was decided by, even if they have changed since
    has_baseline: bool


class Reward(NamedTuple):
    event_id: str
    reward: float  # less its cost
    outcomes: str | None = None  # JSON, as `to_json` writes it


def track(database: Database, name: str, tracked: Sequence[Tracked]) -> list[dict[str, Any]]:
    """Store the decisions, and return for each the first answer that was given under its id."""
    firsts = {each.answer["event_id"]: each for each in reversed(tracked)}
    # In one order everywhere, so that two batches with the same ids cannot deadlock.
    own = [
        (event_id, orjson.dumps(each.answer).decode(), each.record, each.trial_id, each.has_baseline)
        for event_id, each in sorted(firsts.items())
    ]
    answers = {event_id: each.answer for event_id, each in firsts.items()}
    with database.write() as connection:
        if (terms := connection.execute(_TERMS, {"name": name}).first()) is None:
            raise policies.unknown_policy(name)
        policy_id, settings_text, time = terms
        window_seconds, default_reward = _window(settings_text)
        shared = policy_id, "open", time, time + window_seconds, time + window_seconds, default_reward
        inserted = {row[0] for row in bulk.execute(connection, _INSERT, [shared + each for each in own])}
        if uploaded := events.find(connection, policy_id, [each for each in inserted if not firsts[each].is_id_new]):
            raise EventIdTaken(uploaded[0].event_id)
        if earlier := list(firsts.keys() - inserted):
            found = connection.execute(_ANSWERS, {"id": policy_id, "event_ids": earlier})
            answers |= {row.event_id: row.answer for row in found}
    return [answers[each.answer["event_id"]] for each in tracked]


@functools.lru_cache(256)
def _window(settings_text: str) -> tuple[int, float | None]:
    settings = PolicySettings.from_stored(json.loads(settings_text))
    return settings.reward_window_seconds, settings.default_reward


def report_rewards(database: Database, name: str, rewards: Sequence[Reward]) -> list[RewardStatus]:
    statuses: list[RewardStatus] = []
    with database.write() as connection:
        locked = connection.execute(_TO_REWARD, {"name": name, "event_ids": [each.event_id for each in rewards]})
        found = {decision.event_id: decision for decision in map(RewardRow._make, locked.all())}
        policy_id = next(iter(found.values())).policy_id if found else policies.get(connection, name).id
        accepted = []
        for given in rewards:
            statuses.append(_status(found.get(given.event_id), given))
            if statuses[-1] == "accepted":
                found[given.event_id] = found[given.event_id]._replace(reward=given.reward, outcomes=given.outcomes)
                accepted.append((*given, found[given.event_id].now))
        bulk.execute(connection, _REWARD, accepted, policy_id)
    return statuses


def _status(decision: RewardRow | None, given: Reward) -> RewardStatus:
    if decision is None:
        return "unknown"
    if decision.reward is not None:
        return "duplicate" if (decision.reward, decision.outcomes) == (given.reward, given.outcomes) else "conflict"
    return "accepted" if decision.state == "open" and decision.now < decision.closes_at else "late"


def recently_unanswered(connection: Connection, policy: PolicyRow) -> tuple[int, int]:
    """Of the decisions whose windows closed last: how many made no record, and how many there are."""
    due_at, latest = decisions.c.due_at, policy.now + REMEMBERED_SECONDS  # that of a closed one follows its window
    queries = [
        sa.select(due_at).filter_by(policy_id=policy.id, state=state).where(due_at <= latest)
        for state in ("unanswered", "recorded")
    ]
    newest = (connection.scalars(query.order_by(due_at.desc()).limit(_RECENT_DECISIONS)).all() for query in queries)
    # A batch closes at one time and is counted whole, since a cut within it would favour a state.
    since = min(sorted(chain(*newest))[-_RECENT_DECISIONS:], default=latest)
    counts = (query.with_only_columns(sa.func.count(due_at)).where(due_at >= since) for query in queries)
    unanswered, recorded = (connection.execute(count).scalar_one() for count in counts)
    return unanswered, unanswered + recorded


def newest_closed(connection: Connection, policy_id: int, limit: int) -> list[ClosedRow]:
    """Newest first, and all from before the oldest open one, or those whose rewards come quickly would prevail."""
    column = decisions.c
    query = rows.select(ClosedRow, decisions, reward=sa.func.coalesce(column.reward, column.default_reward))
    query = query.where(column.policy_id == policy_id, column.state != "open")
    first_open = connection.scalar(
        sa.select(sa.func.min(column.decided_at)).filter_by(policy_id=policy_id, state="open")
    )
    if first_open is not None:
        query = query.where(column.decided_at < first_open)
    return list(map(ClosedRow._make, connection.execute(query.order_by(column.decided_at.desc()).limit(limit))))


def has_rewards_waiting(connection: Connection, policy: PolicyRow) -> bool:
    """Whether a decision is due to become a record."""
    column = decisions.c
    due = sa.select(1).where(column.policy_id == policy.id, column.state == "open", column.due_at <= policy.now)
    has_reward = sa.func.coalesce(column.reward, column.default_reward).is_not(None)
    return connection.scalar(due.where(has_reward).limit(1)) is not None
