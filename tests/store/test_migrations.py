import stat
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from app.store.database import Database
from app.store.migrate import migrate
from app.store.tables import metadata
from neuralcb.errors import Conflict, Invalid, Unavailable
from tests.support.direct import execute
from tests.support.processes import run


def test_migrations_produce_the_declared_schema(database):
    with database.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_three_starts_at_once_migrate_once(database_url):
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(lambda _: run("migrate", database_url=database_url), range(3)))
    assert [result.returncode for result in results] == [0, 0, 0], [result.stderr for result in results]
    with Database(database_url).read() as connection:
        assert len(connection.execute(sa.text("SELECT * FROM alembic_version")).all()) == 1


def test_a_database_from_a_later_release_is_refused(database):
    execute(database, sa.text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(Conflict, match="newer NeuraLCB"):
        migrate(database)


def test_a_standby_is_unavailable_for_writing(postgres):
    database = Database(f"{postgres.new_database()}?options=-cdefault_transaction_read_only%3Don")
    with pytest.raises(Unavailable):
        execute(database, sa.text("CREATE TABLE notes (id integer)"))


def test_a_file_that_is_no_database_is_named_and_left_alone(tmp_path):
    (tmp_path / "notes.db").write_text("Dear diary" * 100)
    with pytest.raises(Invalid, match="not a database"):
        migrate(Database(f"sqlite:///{tmp_path}/notes.db"))
    assert (tmp_path / "notes.db").read_text() == "Dear diary" * 100


@pytest.mark.parametrize("url", ["mysql://me:secret@db/x", "neuralcb.db", "sqlite://", "postgresql://a:secret@b:c/d"])
def test_a_wrong_url_is_explained_without_its_password(url):
    with pytest.raises(Invalid, match="sqlite:///FILE") as refused:
        Database(url)
    assert "secret" not in refused.value.detail


def test_sqlite_is_private_and_durable(tmp_path):
    file = tmp_path / "100% mine.db"
    database = Database(f"sqlite:///{file}")
    migrate(database)
    with database.read() as connection:
        pragmas = [connection.scalar(sa.text(f"PRAGMA {name}")) for name in ("journal_mode", "synchronous")]
    assert pragmas == ["wal", 2]
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
