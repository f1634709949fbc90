"""Backup and restore, with the very commands that docs/operating.md gives."""

import contextlib
import os
import threading
from pathlib import Path

from app.services import keys
from app.services.roles import Role
from app.store.database import Database
from tests.deploy.deployment import commands_in, output_of, tool
from tests.support.postgres import program
from tests.support.processes import Server
from tests.support.records import PHONE, SHOP, two_places, with_ids
from workers.main import train_next


def test_a_restored_service_has_the_same_records_keys_and_decisions(database_url, tmp_path, request):
    if database_url.startswith("sqlite"):
        back_up, restore = commands_in("SQLite")
        database_url, new_url = f"sqlite:///{tmp_path}/neuralcb.db", f"sqlite:///{tmp_path}/restored/neuralcb.db"
        programs = Path(tool("sqlite3")).parent
    else:
        back_up, restore = commands_in("PostgreSQL")
        new_url = request.getfixturevalue("postgres").new_database()
        programs = Path(program("pg_dump")).parent
    variables = {"NEURALCB_DATABASE_URL": database_url, "NEW_DATABASE_URL": new_url}
    shell = {"cwd": tmp_path, "env": variables | {"PATH": f"{programs}:{os.environ['PATH']}"}}

    with Server(tmp_path, "--no-worker", database_url=database_url, api_key="operator") as original:
        policy = original.policy("offers")
        policy.upload(with_ids(two_places()))
        _train(database_url)
        with contextlib.closing(Database(database_url)) as database:
            key = keys.create(database, "shop", [Role.admin])
        before = _state(policy)
        output_of("sh", "-ec", back_up, **shell)
        policy.upload(with_ids(two_places(8), "after the backup"))

    output_of("sh", "-ec", restore, **shell)
    with Server(tmp_path, "--no-worker", database_url=new_url) as restored:
        assert restored.http.get("/policies").status_code == 401
        restored.http.headers["Authorization"] = f"Bearer {key}"
        policy = restored.policy("offers")
        assert _state(policy) == before

        # It goes on from there: known ids are still known, and new rows get numbers that are free.
        answer = policy.upload(with_ids(two_places())[:5] + with_ids(two_places(8), "after the restore"))
        assert (answer["accepted"], answer["duplicates"]) == (8, 5)
        _train(new_url)
        assert (policy.status()["trained_records"], policy.status()["latest_version"]) == (208, 2)


def _train(database_url):
    """Here and not in a worker process, which would spend seconds on loading torch."""
    with contextlib.closing(Database(database_url)) as database:
        assert train_next(database, 60, threading.Event())


def _state(policy):
    status = policy.status()  # first, since it makes the API load the model that it names
    decisions = [policy.decide(context, top=2) for context in (SHOP, PHONE)]
    return status, policy.export(), policy.get("/models"), decisions
