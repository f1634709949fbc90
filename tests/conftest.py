import contextlib
import gc
import os
import shutil

import pytest
import threadpoolctl
import torch

from app.store.database import Database
from app.store.migrate import migrate
from tests.support.direct import DirectPolicy
from tests.support.postgres import Postgres
from tests.support.processes import Server

# As in the worker. More threads would only spin, with several test processes on few cores.
torch.set_num_threads(1)
threadpoolctl.threadpool_limits(1)

# Processes take files in this order, after any others. With the quickest last, none is left to finish alone.
FOLDERS = (
    "runtime web workers evaluation api library services cli policy learners formats store client records features"
)


def pytest_collection_modifyitems(items):
    ranks = {folder: rank for rank, folder in enumerate(FOLDERS.split(), 1)}
    items.sort(key=lambda item: ranks.get(item.nodeid.split("/")[1], 0) if "/" in item.nodeid else 0)
    gc.freeze()  # or each full collection would walk every library


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """One more than there are cores, since many tests wait for a server."""
    return 1 + (len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count())


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as running:
        yield running


def migrated(url):
    with contextlib.closing(Database(url)) as database:
        migrate(database)
    return url


@pytest.fixture(scope="session")
def sqlite_template(tmp_path_factory):
    return migrated(f"sqlite:///{tmp_path_factory.mktemp('template')}/test.db").removeprefix("sqlite:///")


@pytest.fixture(scope="session")
def postgresql_template(postgres):
    return migrated(postgres.new_database()).rpartition("/")[2]


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, tmp_path):
    """An empty database of each kind. For a test that opens it as `database`, it is a copy of a migrated one."""
    template = "database" in request.fixturenames and request.getfixturevalue(f"{request.param}_template")
    if request.param == "sqlite":
        if template:
            shutil.copy(template, tmp_path / "test.db")
        yield f"sqlite:///{tmp_path}/test.db"
        return
    postgres = request.getfixturevalue("postgres")
    url = postgres.new_database(f"TEMPLATE {template}" if template else "")
    yield url
    postgres.drop_database(url)  # at once, while its files are only in memory, which is far quicker than at the end


@pytest.fixture
def database(database_url):
    with contextlib.closing(Database(database_url)) as opened:
        yield opened


@pytest.fixture
def offers(database):
    """A policy that does not exist yet, in each kind of database."""
    return DirectPolicy(database)


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One service with a worker and no key, shared by tests that each use policies of their own."""
    with Server(tmp_path_factory.mktemp("service")) as running:
        yield running
