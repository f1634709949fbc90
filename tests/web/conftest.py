import contextlib
import os
import shutil
import sqlite3

import pytest
from playwright.sync_api import expect, sync_playwright

from app.store.database import Database
from tests.support.processes import Server, ok
from tests.support.records import two_places
from tests.web.browsing import LONGEST_WAIT_MS, MARKUP, OPERATOR_KEY, SHELL_TRAP, Watcher


@pytest.fixture(scope="module")
def browser():
    """Not for the whole session: Playwright's event loop would stand in the way of other tests' own."""
    # The shell is the same engine without tabs and toolbars, which would be built anew for each test.
    builds = ("chromium-headless-shell", "chromium", "chromium-browser")
    if not (chromium := next(filter(None, map(shutil.which, builds)), None)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on the PATH")
    expect.set_options(timeout=LONGEST_WAIT_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def watcher(browser):
    with browser.new_context(viewport={"width": 1200, "height": 800}) as context:
        context.set_default_timeout(LONGEST_WAIT_MS)
        watching = Watcher(context.new_page())
        yield watching
        assert watching.faults() == []


@pytest.fixture
def page(watcher):
    """A test that uses it fails on an error in the console, and on a request to another origin."""
    return watcher.page


@pytest.fixture(scope="session")
def awkward(server):
    """A trained policy whose log has markup, shell syntax and long words wherever users can put text."""
    contexts = [
        {MARKUP: SHELL_TRAP, "__proto__": 1, "address": {"city": "Oslo"}, "tags": ["a, b"], "vector": [0.5, 1]},
        {MARKUP: MARKUP, "__proto__": 2, "address": {"city": "w" * 150}, "tags": ["c", "d"], "vector": [2, 0]},
    ]
    records = [
        {"context": context, "action": action, "reward": 40_000 + 900 * (kind == place) + turn}
        for turn in range(300)
        for kind, context in enumerate(contexts)
        for place, action in enumerate([MARKUP, "w" * 150])
    ]
    policy = server.policy().learn([*records, {"context": contexts[0], "action": "rare", "reward": 0}])
    assert policy.status()["verdict"], "without a verdict, part of its pages would go untested"
    return policy


@pytest.fixture(scope="session")
def trained_places(server):
    return server.policy().learn(two_places())


@pytest.fixture(scope="session")
def guarded(server, awkward, trained_places, tmp_path_factory):
    """A service with a key and no worker, on a copy of the shared database, so that nothing is trained twice."""
    folder = tmp_path_factory.mktemp("guarded")
    with (
        contextlib.closing(sqlite3.connect(server.database_url.removeprefix("sqlite:///"))) as source,
        contextlib.closing(sqlite3.connect(folder / "test.db")) as copy,
    ):
        source.backup(copy)
    with Server(folder, "--no-worker", api_key=OPERATOR_KEY) as running:
        yield running


@pytest.fixture
def guarded_database(guarded):
    with contextlib.closing(Database(guarded.database_url)) as database:
        yield database


@pytest.fixture
def places(guarded, trained_places):
    """On the service without a worker, so version 1 stays live. A test may change its settings."""
    policy = guarded.policy(trained_places.name)
    ok(policy.request("PUT", json={}))
    return policy
