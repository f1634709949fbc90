"""Tracked decisions become records: when they are answered, or when their windows close."""

import logging
from collections.abc import Callable, Iterable
from itertools import accumulate, repeat

import orjson
import polars as pl
import sqlalchemy as sa

from app.store import chunks, events, losses, policies, removal, rows, tables, trials, uploads
from app.store.database import Connection, Database, now
from app.store.rows import ClosingRow, PolicyRow, TrialDecisionRow
from app.store.tables import decisions
from app.store.tracking import REMEMBERED_SECONDS
from neuralcb import limits
from neuralcb.diagnostics import log
from neuralcb.errors import NotFound, Unavailable
from neuralcb.records.contexts import read_context
from neuralcb.records.digest import digests
from neuralcb.records.record_table import FIELDS, OUTCOME_PREFIX, PART_BYTES, context_table

TRAINING_DELAY_SECONDS = 270  # so that a run starts within five minutes, and not for every reward

_STEP = 1_000

_REWARD = sa.func.coalesce(decisions.c.reward, decisions.c.default_reward)


def close_due_decisions(database: Database) -> bool:
    """One step for each policy, and one for each trial. Return whether there may be more to do."""
    has_more = _for_each(_policies_with_due(database, "open"), lambda policy_id: _close(database, policy_id))
    with database.read() as connection:
        behind = trials.behind(connection)
    return _for_each(behind, lambda policy_id: trials.count_next(database, policy_id)) or has_more


def close_due_by(database: Database, policy_id: int, time: float) -> bool:
    """One step for one policy. Return whether there may be more to do."""
    return _for_each([policy_id], lambda _: _close(database, policy_id, time))


def forget_old_decisions(database: Database) -> None:
    for state in ("recorded", "unanswered"):
        for policy_id in _policies_with_due(database, state):
            removal.delete_in_steps(database, decisions, _is_due(policy_id, state), _STEP)


def _is_due(policy_id: int | sa.Column[int], state: str, time: float | None = None) -> sa.ColumnElement[bool]:
    column = decisions.c
    return (column.policy_id == policy_id) & (column.state == state) & (column.due_at <= (time or now()))


def _policies_with_due(database: Database, state: str) -> Iterable[int]:
    """One look into the index for each policy, however many decisions are waiting."""
    policy_id = tables.policies.c.id
    first = sa.select(decisions.c.due_at).where(_is_due(policy_id, state)).order_by(decisions.c.due_at).limit(1)
    with database.read() as connection:
        return connection.scalars(sa.select(policy_id).where(first.scalar_subquery().is_not(None))).all()


def _for_each(policy_ids: Iterable[int], step: Callable[[int], bool]) -> bool:
    has_more = False
    for policy_id in policy_ids:
        try:
            has_more |= step(policy_id)
        except Unavailable:
            raise
        except NotFound:  # deleted meanwhile
            pass
        except Exception as error:  # one policy's trouble must not hold up the others
            log("worker_step_failed", logging.ERROR, error, policy_id=policy_id)
    return has_more


def _close(database: Database, policy_id: int, due_by: float | None = None) -> bool:
    """Return whether the step was a full one, even if another worker or thread took it first."""
    with database.read() as connection:
        due, has_more = _read_due(connection, policy_id, due_by)
    if not due:
        return False
    records = _as_records([row for row in due if row.reward is not None])  # before the lock, which decisions wait for
    with database.write() as connection:
        # A training run waits for its own rewards. Otherwise the next round will do.
        lock = policies.lock_if_free if due_by is None else policies.lock
        if (policy := lock(connection, policy_id)) is None:
            return False
        closing, were_closed = _lock_unchanged(connection, policy_id, due)
        event_ids = [row.event_id for row in closing]
        new = set(event_ids) - {event.event_id for event in events.find(connection, policy_id, event_ids)}
        if len(records := records.filter(pl.col("event_id").is_in(list(new)))):
            _append(connection, policy, records)
        lost = [(row.decided_at, row.answer["action"]) for row in closing if row.reward is None and row.event_id in new]
        losses.count_unanswered(connection, policy_id, lost)
        if policy.trial_id is not None:
            in_trial = [row for row in closing if row.trial_id == policy.trial_id and row.has_baseline]
            trials.enter(connection, policy.trial_id, list(map(_as_in_trial, in_trial)))
        state = sa.case((_REWARD.is_not(None), "recorded"), else_="unanswered")
        closed = {"state": state, "record": None, "due_at": decisions.c.closes_at + REMEMBERED_SECONDS}
        connection.execute(decisions.update().where(_among(policy_id, event_ids)).values(closed))
    return has_more and (bool(closing) or were_closed)


def _read_due(connection: Connection, policy_id: int, due_by: float | None) -> tuple[list[ClosingRow], bool]:
    """As many as fit into one chunk, oldest first, and whether there may be more."""
    column = decisions.c
    query = sa.select(column.event_id, sa.func.length(sa.cast(column.record, sa.Text)).label("size"), column.outcomes)
    due = connection.execute(query.where(_is_due(policy_id, "open", due_by)).order_by(column.due_at).limit(_STEP)).all()
    event_ids, outcomes = [], set[str]()
    for row, bytes_before in zip(due, accumulate((row.size for row in due), initial=0), strict=False):
        outcomes.update(orjson.loads(row.outcomes) if row.outcomes else ())
        if bytes_before >= PART_BYTES or len(outcomes) > limits.OUTCOMES:
            break
        event_ids.append(row.event_id)
    query = rows.select(ClosingRow, decisions, reward=_REWARD).where(_among(policy_id, event_ids))
    found = list(map(ClosingRow._make, connection.execute(query))) if due else []
    return sorted(found, key=lambda row: (row.decided_at, row.event_id)), len(due) == _STEP or len(found) < len(due)


def _lock_unchanged(connection: Connection, policy_id: int, due: list[ClosingRow]) -> tuple[list[ClosingRow], bool]:
    """Also whether any were closed since they were read. One that is getting its reward waits for a later step."""
    column = decisions.c
    query = sa.select(column.event_id, column.state, column.decided_at, _REWARD, column.outcomes)
    query = query.where(_among(policy_id, [row.event_id for row in due])).with_for_update(skip_locked=True)
    as_now = set(map(tuple, connection.execute(query)))
    unchanged = [row for row in due if (row.event_id, "open", row.decided_at, row.reward, row.outcomes) in as_now]
    return unchanged, any(state != "open" for _, state, *_ in as_now)


def _among(policy_id: int, event_ids: list[str]) -> sa.ColumnElement[bool]:
    return (decisions.c.policy_id == policy_id) & decisions.c.event_id.in_(event_ids)


def _as_in_trial(row: ClosingRow) -> TrialDecisionRow:
    unit, is_control = trials.unit_key(row.record.get("unit")), row.answer["reason"] == "control"
    return TrialDecisionRow(row.event_id, row.decided_at, unit, is_control, row.reward, row.outcomes, is_counted=False)


def _as_records(closing: list[ClosingRow]) -> pl.DataFrame:
    """With their digests."""
    if not closing:
        return pl.DataFrame(schema=FIELDS)
    fields = [
        {
            "timestamp": round(row.decided_at * 1e6),  # unless the request gave one, which the record then has
            **row.record,
            "reward": row.reward,
            "event_id": row.event_id,
            "reason": row.answer["reason"],
            "model_version": row.answer["model_version"],
        }
        for row in closing
    ]
    # Read again, since an earlier release may have tracked the decision.
    contexts = [read_context(orjson.loads(decision.record["context"])) for decision in closing]
    outcomes = [orjson.loads(row.outcomes or "{}") for row in closing]
    records = pl.DataFrame(fields, FIELDS).hstack(context_table(contexts))
    for name in sorted(set().union(*outcomes)):
        records = records.with_columns(
            pl.Series(OUTCOME_PREFIX + name, [own.get(name) for own in outcomes], pl.Float64)
        )
    return records.with_columns(digests(records))


def _append(connection: Connection, policy: PolicyRow, records: pl.DataFrame) -> None:
    table, upload_id = chunks.of_new_records(records, policy.now), uploads.begin(connection, policy.id)
    chunk_id = chunks.insert(
        connection, table, chunks.to_file(table), policy_id=policy.id, upload_id=upload_id, ordinal=0
    )
    held = list(zip(records["event_id"], repeat(chunk_id), records["digest"]))
    events.hold(connection, policy.id, upload_id, held)
    uploads.commit(connection, policy, upload_id, len(records), state="tracked", event_ids=len(records))
    chunks.join_if_small(connection, policy.id, policy.last_sequence + 1)
    policies.change(connection, policy.id, due_at=policies.due_within(TRAINING_DELAY_SECONDS))
