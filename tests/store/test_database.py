import socket
import sqlite3

import psycopg
import pytest
import sqlalchemy as sa

from app.store import sqlite_engine
from app.store.database import Database
from app.store.migrate import migrate
from app.store.sqlite_engine import has_wal_reset_bug
from neuralcb.errors import Invalid, Unavailable
from tests.support.direct import DirectPolicy, execute
from tests.support.proxies import PgBouncer

# For each kind of database, statements that fail with the driver's code for a full disk, or only mention one.
FULL = {
    "sqlite": ["PRAGMA max_page_count = 1", "CREATE TABLE large AS SELECT zeroblob(1000000)"],
    "postgresql": ["DO $$ BEGIN RAISE 'kein Platz' USING ERRCODE = 'disk_full'; END $$"],
}
NOT_FULL = {
    "sqlite": ["SELECT * FROM disk_space"],
    "postgresql": ["DO $$ BEGIN RAISE 'disk space' USING ERRCODE = 'too_many_connections'; END $$"],
}


@pytest.mark.parametrize(("statements", "code"), [(FULL, "database_full"), (NOT_FULL, "database_unavailable")])
def test_a_full_disk_is_told_by_the_drivers_code_and_not_its_words(database, statements, code):
    def run():
        with database.write() as connection:
            for statement in statements[database.engine.name]:
                connection.exec_driver_sql(statement)

    with pytest.raises(Unavailable) as raised:
        run()
    assert raised.value.code == code


def test_a_missing_database_is_not_taken_for_a_full_one(postgres):
    with pytest.raises(Unavailable) as raised:
        execute(Database(postgres.url("workspace")), sa.select(1))
    assert raised.value.code == "database_unavailable"


def test_an_old_sqlite_is_refused_at_the_start(monkeypatch, tmp_path):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(Invalid, match=r"needs 3\.35"):
        Database(f"sqlite:///{tmp_path}/test.db")


def test_the_versions_with_the_wal_reset_bug_are_known():
    assert all(map(has_wal_reset_bug, [(3, 40, 1), (3, 44, 5), (3, 46, 1), (3, 50, 6), (3, 51, 2)]))
    assert not any(map(has_wal_reset_bug, [(3, 44, 6), (3, 50, 7), (3, 51, 3), (3, 53, 0)]))


def test_no_write_begins_while_the_last_commit_may_still_checkpoint(monkeypatch, tmp_path):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 40, 1))
    monkeypatch.setattr(sqlite_engine, "_LOCK_SECONDS", 0.05)
    first, second = (Database(f"sqlite:///{tmp_path}/test.db") for _ in range(2))
    with first.write() as connection:
        connection.exec_driver_sql("CREATE TABLE notes (id integer)")
        connection.exec_driver_sql("COMMIT")  # SQLite's own lock is free, as during the checkpoint
        with pytest.raises(Unavailable):
            execute(second, sa.text("INSERT INTO notes VALUES (1)"))
    execute(second, sa.text("INSERT INTO notes VALUES (2)"))
    with first.read() as connection:
        assert connection.scalars(sa.text("SELECT id FROM notes")).all() == [2]


def test_a_database_without_an_encoding_keeps_any_text(postgres):
    database = Database(postgres.new_database("ENCODING SQL_ASCII TEMPLATE template0"))
    migrate(database)
    DirectPolicy(database).upload([{"action": "礼物", "reward": 1, "event_id": "é🎁"}] * 2)
    assert DirectPolicy(database).event_ids() == ["é🎁"]


def test_text_that_the_encoding_lacks_is_refused_with_the_cure(postgres):
    database = Database(postgres.new_database("ENCODING LATIN1 TEMPLATE template0"))
    migrate(database)
    DirectPolicy(database).upload([{"action": "a", "reward": 1, "event_id": "é"}])
    with pytest.raises(Invalid, match="UTF8"):
        DirectPolicy(database).upload([{"action": "a", "reward": 1, "event_id": "🎁"}])
    assert DirectPolicy(database).event_ids() == ["é"]


@pytest.mark.parametrize("scheme", ["postgresql", "postgres", "postgresql+psycopg"])
def test_of_several_hosts_the_one_that_answers_is_used(postgres, scheme):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        hosts = f"127.0.0.1:{deaf.getsockname()[1]},127.0.0.1:{postgres.port}"
        with Database(f"{scheme}://test:p%40ss,word@{hosts}/postgres?application_name=shop").write() as connection:
            assert connection.scalar(sa.text("SHOW application_name")) == "shop"
            assert connection.connection.driver_connection.info.password == "p@ss,word"
    with pytest.raises(Invalid, match="HOST:PORT,HOST:PORT") as refused:
        Database(f"{scheme}://test:secret@one:x,two/postgres")
    assert "secret" not in refused.value.detail


def test_behind_a_pooler_our_settings_are_ours_alone(postgres, tmp_path):
    show = "SELECT current_setting('idle_in_transaction_session_timeout'), current_setting('transaction_isolation')"
    with (
        PgBouncer(tmp_path, postgres.new_database(), connections=1) as pooler,
        psycopg.connect(pooler.url, autocommit=True) as neighbour,
    ):
        database = Database(pooler.url)
        for transaction, isolation in (database.write, "read committed"), (database.read, "repeatable read"):
            with transaction() as connection:
                assert tuple(connection.exec_driver_sql(show).one()) == ("30s", isolation)
            assert neighbour.execute(show).fetchone() == ("0", "read committed")
            neighbour.execute("RESET ALL")


def test_only_uploads_keep_sqlites_temporaries_in_memory(tmp_path):
    def is_in_memory(**options):
        with Database(f"sqlite:///{tmp_path}/neuralcb.db", **options).read() as connection:
            return connection.scalar(sa.text("PRAGMA temp_store")) == 2

    assert is_in_memory(for_uploads=True)
    assert not is_in_memory()
