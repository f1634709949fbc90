"""A trial's decisions, the totals of its units, and its running sums. What changes them needs the policy locked.

A decision is entered when it closes, and counted once every one made before it has closed too. The trial therefore
always holds all the decisions up to some time, and never just those whose rewards came quickly.
"""

import hashlib
import json
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

import sqlalchemy as sa

from app.store import bulk, policies, rows
from app.store.database import Connection, Database
from app.store.rows import PolicyRow, TrialDecisionRow, TrialRow
from app.store.tables import decisions, trial_decisions, trial_units, trials
from neuralcb.answers import Trial
from neuralcb.trials.report import NO_TRIAL, report
from neuralcb.trials.sums import TrialSums, Unit

_STEP = 1_000
_RECENT_DECISIONS = 1_000

_ENTER = (
    f"INSERT INTO trial_decisions (trial_id, {', '.join(TrialDecisionRow._fields)}) {{rows}} ON CONFLICT DO NOTHING"
)
_WRITE_UNITS = (
    "INSERT INTO trial_units (trial_id, unit, totals) {rows} "
    "ON CONFLICT (trial_id, unit) DO UPDATE SET totals = excluded.totals"
)


def read(connection: Connection, policy: PolicyRow, calm_until: float | None) -> Trial:
    if policy.trial_id is None:
        return NO_TRIAL
    trial = _get(connection, policy.trial_id)
    since, until = (datetime.fromtimestamp(time, UTC) if time else None for time in (trial.since, trial.counted_until))
    return report(TrialSums.from_json(trial.sums), trial.control_share, since, until, calm_until)


def sums_of(connection: Connection, policy: PolicyRow) -> TrialSums:
    return TrialSums.from_json(None if policy.trial_id is None else _get(connection, policy.trial_id).sums)


def recently_left_out(connection: Connection, policy: PolicyRow) -> tuple[int, int]:
    """Of the trial's latest tracked decisions: how many had no eligible baseline, and how many there are."""
    latest = sa.select(decisions.c.trial_id, decisions.c.has_baseline).filter_by(policy_id=policy.id)
    found = connection.execute(latest.order_by(decisions.c.decided_at.desc()).limit(_RECENT_DECISIONS))
    have_one = [row.has_baseline for row in found if row.trial_id == policy.trial_id]
    return have_one.count(False), len(have_one)


def unit_key(unit: str | None) -> int | None:
    """The trial keeps no customer's id. Stored trials rely on this never changing."""
    return int.from_bytes(hashlib.blake2b(unit.encode(), digest_size=8).digest(), "big", signed=True) if unit else None


def enter(connection: Connection, trial_id: int, closed: Sequence[TrialDecisionRow]) -> None:
    if closed:
        bulk.execute(connection, _ENTER, [(trial_id, *decision) for decision in closed])
        _change(connection, trial_id, is_behind=True)


def behind(connection: Connection) -> Sequence[int]:
    """The policies whose trials may have decisions to count."""
    return connection.scalars(sa.select(trials.c.policy_id).where(trials.c.is_behind)).all()


def count_next(database: Database, policy_id: int) -> bool:
    """Return whether there may be more."""
    column = trial_decisions.c
    with database.write() as connection:
        if (policy := policies.lock_if_free(connection, policy_id)) is None:
            return False
        connection.execute(trials.update().filter_by(policy_id=policy_id).values(is_behind=False))
        if (trial_id := policy.trial_id) is None:
            return False
        trial = _get(connection, trial_id)
        waiting = rows.select(TrialDecisionRow, trial_decisions).filter_by(trial_id=trial_id, is_counted=False)
        found = [TrialDecisionRow(*row) for row in connection.execute(waiting.order_by("decided_at").limit(_STEP))]
        first_open = _first_open(connection, policy_id, trial, up_to=found[-1].decided_at) if found else None
        if not (final := [each for each in found if first_open is None or each.decided_at < first_open]):
            return False
        _add(connection, trial, final, sign=1)
        are_final = (column.trial_id == trial_id) & column.event_id.in_([each.event_id for each in final])
        connection.execute(trial_decisions.update().where(are_final).values(is_counted=True))
        until = max(trial.counted_until or 0, final[-1].decided_at)
        _change(connection, trial_id, counted_until=until, is_behind=len(final) == _STEP)
    return len(final) == _STEP


def forget(connection: Connection, policy_id: int, event_ids: Sequence[str]) -> None:
    """Take these decisions out of the policy's trials, as if they had never been made."""
    for trial_id in connection.scalars(sa.select(trials.c.id).filter_by(policy_id=policy_id)).all():
        for start in range(0, len(event_ids), _STEP):
            some = trial_decisions.c.event_id.in_(event_ids[start : start + _STEP])
            gone = trial_decisions.delete().filter_by(trial_id=trial_id).where(some)
            returned = connection.execute(gone.returning(*trial_decisions.c[TrialDecisionRow._fields]))
            counted = [TrialDecisionRow(*row) for row in returned if row.is_counted]
            _add(connection, _get(connection, trial_id), counted, sign=-1)
        _change(connection, trial_id, is_behind=True)  # an open decision that held the others up may be gone too


def forget_before(database: Database, policy_id: int, time: float) -> None:
    """Likewise those made before a time, in short transactions."""
    column, own = trial_decisions.c, sa.select(trials.c.id).filter_by(policy_id=policy_id)
    is_old = column.trial_id.in_(own) & column.is_counted.in_((False, True)) & (column.decided_at < time)
    while True:
        with database.write() as connection:
            policies.lock(connection, policy_id)
            event_ids = connection.scalars(sa.select(column.event_id).where(is_old).limit(_STEP)).all()
            forget(connection, policy_id, event_ids)
        if len(event_ids) < _STEP:
            return


def _get(connection: Connection, trial_id: int) -> TrialRow:
    return TrialRow(*connection.execute(rows.select(TrialRow, trials).filter_by(id=trial_id)).one())


def _change(connection: Connection, trial_id: int, **values: object) -> None:
    connection.execute(trials.update().filter_by(id=trial_id).values(values))


def _first_open(connection: Connection, policy_id: int, trial: TrialRow, up_to: float) -> float | None:
    """When the trial's oldest decision was made whose reward may still come."""
    made = decisions.c.decided_at
    # Not `state = 'open'`, which would let the planner walk every open decision, and not just this stretch of time.
    is_open = decisions.c.state.not_in(("recorded", "unanswered"))
    query = sa.select(made).filter_by(policy_id=policy_id, trial_id=trial.id, has_baseline=True)
    query = query.where(made.between(trial.counted_until or trial.since, up_to), is_open)
    first: float | None = connection.scalar(query.order_by(made).limit(1))
    return first


def _add(connection: Connection, trial: TrialRow, some: Sequence[TrialDecisionRow], sign: int) -> None:
    if not some:
        return
    sums, alone = TrialSums.from_json(trial.sums), []
    before = _units(connection, trial.id, {each.unit for each in some if each.unit is not None})
    after = dict(before)
    for each in some:
        outcomes, nobody = sums.admit(json.loads(each.outcomes)) if each.outcomes else {}, Unit(each.is_control)
        if each.reward is not None:
            sums.note(each.decided_at, each.is_control, each.reward, sign)
        if each.unit is None:
            alone.append(nobody.plus(each.reward, outcomes))
        else:
            after[each.unit] = after.get(each.unit, nobody).plus(each.reward, outcomes, sign)
    sums.replace(before.values(), after.values())
    sums.replace(*(([], alone) if sign > 0 else (alone, [])))
    _change(connection, trial.id, sums=sums.to_json())
    kept = [(trial.id, key, json.dumps(unit)) for key, unit in after.items() if unit.decisions]
    bulk.execute(connection, _WRITE_UNITS, kept)
    if emptied := [key for key, unit in after.items() if not unit.decisions]:
        connection.execute(trial_units.delete().filter_by(trial_id=trial.id).where(trial_units.c.unit.in_(emptied)))


def _units(connection: Connection, trial_id: int, keys: Iterable[int]) -> dict[int, Unit]:
    query = sa.select(trial_units.c.unit, trial_units.c.totals).filter_by(trial_id=trial_id)
    found = ((key, json.loads(text)) for key, text in connection.execute(query.where(trial_units.c.unit.in_(keys))))
    return {key: Unit(own[0], own[1], own[2], tuple(map(tuple, own[3]))) for key, own in found}
