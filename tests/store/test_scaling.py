"""The work of a live policy does not grow with its past, and waits for no other policy."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa

from app.services.logs import LogService
from app.services.monitoring import policy_health
from app.services.serving.live import LiveState
from app.store import chunks, leases, losses, policies, removal, tables
from app.store.database import Database
from tests.support.direct import DirectPolicy, execute
from tests.support.records import two_places, with_ids
from tests.workers.test_reward_windows import report, track
from workers.reward_windows import close_due_decisions, forget_old_decisions

ROWS_READ = """
    SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class WHERE relnamespace = 'public'::regnamespace
"""
PAST = [
    """uploads (policy_id, state, touched_at, position, records, event_ids)
    SELECT {policy}, 'tracked', 0, {position} + n, 1, 1""",
    """chunks (policy_id, ordinal, first_sequence, span, records, oldest_timestamp)
    SELECT {policy}, 0, -1000 * n, 1000, 1000, 0""",
    "events (policy_id, event_id, upload_id, chunk_id, digest) SELECT {policy}, 'old-' || n, n, n, 0",
    """decisions (policy_id, event_id, state, decided_at, closes_at, due_at, answer, trial_id, has_baseline)
    SELECT {policy}, 'closed-' || n, 'recorded', n, n, {now} + 1e6 + n, '{{}}', {trial}, true""",
    """decisions (policy_id, event_id, state, decided_at, closes_at, due_at, answer, trial_id, has_baseline)
    SELECT {policy}, 'open-' || n, 'open', {now} + 1e6 + n, 9e9, 9e9, '{{}}', {trial}, true""",
    """trial_decisions (trial_id, event_id, decided_at, is_control, is_counted)
    SELECT {trial}, 'closed-' || n, n, false, true""",
    "trial_units (trial_id, unit, totals) SELECT {trial}, n, '[]'",
]


class CountingDatabase(Database):
    """Counts the rows that PostgreSQL reads, or every twenty steps that SQLite takes."""

    work = 0

    @contextlib.contextmanager
    def _transaction(self, *arguments):
        def step():
            self.work += 1

        with super()._transaction(*arguments) as connection:
            if connection.dialect.name == "sqlite":
                connection.connection.set_progress_handler(step, 20)
                yield connection
            else:
                before = connection.exec_driver_sql(ROWS_READ).scalar()
                yield connection
                self.work += int(connection.exec_driver_sql(ROWS_READ).scalar() - before)


def add_past(policy, first, last):
    """What months of tracked decisions leave in each table."""
    row = policy.row()
    numbers = f"WITH RECURSIVE numbers(n) AS (SELECT {first} UNION ALL SELECT n + 1 FROM numbers WHERE n < {last})"
    for insert in PAST:
        filled = insert.format(policy=row.id, trial=row.trial_id, now=row.now, position=row.last_position)
        execute(policy.database, sa.text(f"{numbers} INSERT INTO {filled} FROM numbers"))
    policy.change(last_position=row.last_position + last)
    if policy.database.engine.name == "postgresql":
        execute(policy.database, sa.text("ANALYZE"))  # as autovacuum would


def work_of_each_step(policy, prefix):
    database, event_ids = policy.database, [f"{prefix}{number}" for number in range(20)]

    def read_losses():
        with database.read() as connection:
            losses.by_action(connection, policy.row().id)

    steps = {
        "track": lambda: track(policy, *event_ids, unit=prefix),
        "reward": lambda: report(policy, *((event_id, 1) for event_id in event_ids)),
        "close": lambda: close_due_decisions(database),
        "upload": lambda: policy.upload(with_ids(two_places(40), f"{prefix}-uploaded")),
        "upload without ids": lambda: policy.upload(two_places(120 + 4 * len(prefix), seed=len(prefix))),
        "list uploads": lambda: LogService(database).uploads(policy.name, after=None, limit=100),
        "status": policy.status,
        "metrics": lambda: policy_health(database, LiveState(database)),
        "refresh": LiveState(database).refresh,
        "claim": lambda: leases.give_back(database, leases.claim(database, 30)),
        "losses": read_losses,
        "forget": lambda: forget_old_decisions(database),
        "sweep": lambda: removal.sweep(database),
    }
    work = {}
    for name, step in steps.items():
        database.work = 0
        step()
        work[name] = database.work
    return work


def test_no_step_reads_more_as_the_past_grows(database, database_url):
    with contextlib.closing(CountingDatabase(database_url)) as counting:
        policy = DirectPolicy(counting).set(baseline_action="gift", control_share=0.1)
        add_past(policy, 1, 2_000)
        before = work_of_each_step(policy, "a")
        add_past(policy, 2_001, 12_000)
        after = work_of_each_step(policy, "bb")
    assert before["status"] > 500
    assert {step: (before[step], work) for step, work in after.items() if work > before[step] + 500} == {}


@pytest.mark.parametrize("is_analyzed", [False, True])
def test_a_removal_reads_no_event_ids_of_other_chunks(database, database_url, monkeypatch, is_analyzed):
    monkeypatch.setattr(chunks, "_SMALL_RECORDS", 0)

    def work_beside(policy, others):
        records = with_ids(two_places(40))
        first, _, last = (policy.upload(some) for some in (records[:20], records[10:30], records[30:]))
        numbers = f"WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {others})"
        theirs = f"SELECT {policy.row().id}, 'other-' || n, {last.upload_id}, 1000000 + n / 1000, 0 FROM numbers"
        execute(database, sa.text(f"{numbers} INSERT INTO events {theirs}"))
        if is_analyzed and database.engine.name == "postgresql":
            execute(database, sa.text("ANALYZE"))
        policy.database.work = 0
        assert removal.erase(policy.database, policy.name, event_ids=["e3", "e15"], before=None) == 2
        removal.take_back(policy.database, policy.name, first.upload_id)
        work = policy.database.work
        assert policy.event_ids() == [f"e{number}" for number in range(10, 40) if number != 15]
        return work

    with contextlib.closing(CountingDatabase(database_url)) as counting:
        few, many = (work_beside(DirectPolicy(counting, f"p{others}"), others) for others in (5_000, 30_000))
    assert 0 < many < few + 500


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
def test_a_locked_policy_holds_up_no_other(database):
    stuck, free = (DirectPolicy(database, name).set(baseline_action="gift", control_share=0.1) for name in "ab")
    track(stuck, "e")
    report(stuck, ("e", 1))
    stuck.upload(two_places(20))
    execute(database, tables.trials.update().values(is_behind=True))

    def live_through_a_day():
        track(free, "e")
        report(free, ("e", 1))
        close_due_decisions(database)
        return free.learn(two_places(20))

    with ThreadPoolExecutor(1) as thread, database.write() as connection:
        policies.lock_named(connection, stuck.name)
        connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
        status = thread.submit(live_through_a_day).result(timeout=90)
    assert (status.trained_records, status.trial.until is not None) == (21, True)
    close_due_decisions(database)
    assert stuck.train().trained_records == 21
