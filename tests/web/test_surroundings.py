"""As a company runs it: nginx with TLS and a path prefix, two API processes, PgBouncer and PostgreSQL."""

import contextlib
import os
import re
import signal
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest
from playwright.sync_api import expect

import app.web
from app.services.uploading import pool as upload_pool
from app.store.database import Database
from neuralcb import Client, UnreachableError
from tests.support.direct import DirectPolicy
from tests.support.processes import Policy, Server, ok, refusal
from tests.support.proxies import NGINX_EXAMPLE, Nginx, PgBouncer
from tests.support.records import SHOP, two_places
from tests.support.waiting import eventually
from tests.web.browsing import (
    LONGEST_WAIT_MS,
    POLICY_PAGES,
    Watcher,
    button,
    choose_file,
    link,
    press,
    press_and_confirm,
    settle,
)
from tests.web.reading import region

KEY = "the-operators-key"
AUTHORIZED = {"Authorization": f"Bearer {KEY}"}


@pytest.fixture(scope="module")
def pooler(postgres, tmp_path_factory):
    with PgBouncer(tmp_path_factory.mktemp("pgbouncer"), postgres.new_database(), connections=3) as running:
        yield running


@pytest.fixture(scope="module")
def service(pooler, tmp_path_factory):
    settings = {"database_url": pooler.url, "api_key": KEY, "path_prefix": "/neuralcb/", "keep_alive_seconds": 1}
    with Server(tmp_path_factory.mktemp("service"), "--no-worker", "--processes=2", **settings) as running:
        running.http.headers["Connection"] = "close"  # so that both processes are asked
        yield running


@pytest.fixture(scope="module")
def offers(service):
    """Trained in this process, which spares a worker."""
    with contextlib.closing(Database(service.database_url)) as database:
        DirectPolicy(database).learn(two_places())
        until_two_processes_answer(service, "/policies/offers")
        yield DirectPolicy(database)


@pytest.fixture(scope="module")
def proxy(service, tmp_path_factory):
    with Nginx(tmp_path_factory.mktemp("nginx"), service.port) as running:
        yield running


@pytest.fixture
def http(proxy):
    trusted = ssl.create_default_context(cafile=proxy.certificate)
    with httpx.Client(base_url=proxy.url, headers=AUTHORIZED, verify=trusted, trust_env=False, timeout=120) as client:
        yield client


def until_two_processes_answer(service, path):
    """Return their ids."""
    earlier = len(service.events("request"))

    def answered():
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda _: ok(service.http.get(path)), range(4)))
        processes = {line["process"] for line in service.events("request")[earlier:]}
        return processes if len(processes) == 2 else None

    return eventually(answered)


def test_the_api_and_its_client_work_through_the_proxy(proxy, http, offers, monkeypatch):
    with Client(proxy.url, retries=0) as client, pytest.raises(UnreachableError, match="SSL_CERT_FILE"):
        client.status("offers")
    monkeypatch.setenv("SSL_CERT_FILE", str(proxy.certificate))
    with Client(proxy.url, api_key=KEY) as client:
        assert client.decide("offers", SHOP).action == "gift"
        wide = [{"note": "n" * 2_000, "action": "a", "reward": 1, "event_id": place} for place in range(1_000)]
        assert client.upload("large", wide).accepted == 1_000  # past nginx's own limit of a megabyte
        assert client.erase("large", event_ids=range(10_000)) == 1_000
        client.delete_policy("large")
    policy = Policy(http, "offers")
    with ThreadPoolExecutor(8) as pool:  # more than the pooler has connections
        ids = list(pool.map(lambda _: policy.decide(SHOP, track=True)["event_id"], range(24)))
    outcomes = ok(policy.post("/rewards", json=[{"event_id": event_id, "reward": 1} for event_id in ids]))
    assert [outcome["status"] for outcome in outcomes["items"]] == ["accepted"] * 24
    assert len(policy.export()) == 200


@pytest.mark.parametrize("prefix", ["", "/neuralcb"])
def test_keys_are_checked_alike_with_the_prefix_and_without(service, offers, prefix):
    no_key = {"Authorization": ""}
    assert service.http.get(f"{prefix}/healthz", headers=no_key).is_success
    refusal(service.http.get(f"{prefix}/policies", headers=no_key), 401)
    refusal(service.http.get(f"{prefix}/neuralcbx/healthz"), 404)
    assert ok(service.http.post(f"{prefix}/policies/offers/decide", json={"context": SHOP}))["action"] == "gift"
    assert service.http.put(f"{prefix}/policies/offers/logs").headers["allow"] == "GET, HEAD, POST, DELETE"


@pytest.mark.parametrize("direction", ["send", "read"])
def test_the_example_lets_an_upload_wait_its_turn(direction):
    [hours] = re.findall(rf"proxy_{direction}_timeout (\d+)h;", NGINX_EXAMPLE.read_text())
    assert int(hours) * 3600 > upload_pool._LONGEST_WAIT_SECONDS


def test_the_docs_page_stays_under_the_prefix(proxy, http):
    paths = re.findall(r"""(?:href=|src=|url: )["']([^"']+)""", http.get("/docs").text)
    assert len(paths) >= 3
    assert all(http.get(httpx.URL(proxy.url).join(path)).is_success for path in paths)
    assert ok(http.get("/openapi.json"))["servers"] == [{"url": "/neuralcb"}]


def test_no_template_links_past_the_prefix():
    templates = Path(app.web.__file__).with_name("templates").rglob("*.html")
    assert [file.name for file in templates if re.search(r'(href|src)="/', file.read_text())] == []


def test_an_analyst_signs_in_and_works_through_the_proxy(browser, proxy, service, offers):
    with browser.new_context(ignore_https_errors=True) as context:
        context.set_default_timeout(LONGEST_WAIT_MS)
        watcher = Watcher(page := context.new_page())
        watcher.allow(401)
        page.goto(proxy.url)
        page.get_by_label("Key").fill(KEY)
        button(page, "Sign in").click()
        link(page, "offers").click()
        # Wait for each page's slow parts, or a child could still be at work when a later test stops the database.
        expect(region(page, "Who gets what")).to_be_visible()
        [cookie] = context.cookies()
        assert (cookie["path"], cookie["secure"], cookie["httpOnly"]) == ("/neuralcb", True, True)
        link(page, "Try it").click()
        expect(page.locator("#choice")).not_to_be_empty()
        page.get_by_label("place").select_option("phone")
        expect(page.locator("#choice")).to_have_text("discount")
        expect(page.locator("#curl")).to_contain_text(f"{proxy.url}/policies/offers/decide")
        for tab in POLICY_PAGES:
            assert page.goto(f"{proxy.url}/ui/policies/offers{tab}").ok
            settle(page)
            links = page.eval_on_selector_all("a[href]", "links => links.map((link) => link.href)")
            assert [address for address in links if not address.startswith(proxy.url)] == []

        watcher.allow(404)  # the page learns from it that the policy is new
        page.goto(f"{proxy.url}/ui/upload?policy=second")
        choose_file(page, b"place,action,reward\n" + b"shop,gift,1\nphone,letter,0\n" * 10)
        press(page, "Upload and train")
        eventually(lambda: service.http.get("/policies/second").json().get("records"))
        assert DirectPolicy(offers.database, "second").train().records == 20
        link(page, "Open the policy").click()
        expect(region(page, "Who gets what")).to_be_visible()
        link(page, "Settings").click()
        press_and_confirm(page, "Delete the policy")
        expect(page.locator("#outcome")).to_have_text("The policy second was deleted.")
        button(page, "Sign out").click()
        expect(page.get_by_label("Key")).to_be_visible()
        assert (context.cookies(), watcher.faults()) == ([], [])
        assert [request.url for request in watcher.requests if not request.url.startswith((proxy.url, "blob:"))] == []


def test_an_idle_connection_is_closed_when_the_setting_says(service):
    with socket.create_connection(("127.0.0.1", service.port), timeout=60) as connection:  # less than the default
        connection.sendall(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert connection.makefile("rb").read().endswith(b'{"status":"ok"}')


def test_a_process_that_dies_while_the_database_is_away_is_replaced(service, pooler, offers):
    first = until_two_processes_answer(service, "/policies")
    with pooler.stopped():
        os.kill(min(first), signal.SIGKILL)
        [new] = eventually(lambda: {line["process"] for line in service.events("database_unavailable")} - first)
        assert service.policy("offers").decide(SHOP)["action"] == "gift"
    assert until_two_processes_answer(service, "/policies") == {max(first), new}
    assert service.stop() == 0
