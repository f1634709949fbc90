"""Real processes, and the things that go wrong around them."""

import contextlib
import gzip
import os
import resource
import select
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest

from app.store import tables
from app.store.database import Database
from app.store.migrate import migrate
from neuralcb import limits
from tests.support.direct import DirectPolicy, count_rows, execute
from tests.support.postgres import Postgres
from tests.support.processes import Process, Server, environment, ok, refusal
from tests.support.records import SHOP, long_log, two_places
from tests.support.waiting import eventually

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="sets the limits of other processes")


def process_group(server):
    stats = {}
    for file in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            stats[int(file.parent.name)] = file.read_text().rpartition(")")[2].split()
    return [pid for pid, fields in stats.items() if int(fields[2]) == server.process.pid and fields[0] != "Z"]


def start_request(server, path, length, beginning=b""):
    connection = socket.create_connection(("127.0.0.1", server.port), timeout=60)
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\n\r\n"
    connection.sendall(head.encode() + beginning)
    return connection


def spooled(server):
    return list(server.folder.glob("neuralcb-scratch-*/body"))


def trained(folder):
    """A policy with a model, in the database that a server in this folder opens."""
    database = Database(f"sqlite:///{folder}/test.db")
    migrate(database)
    DirectPolicy(database).learn(two_places())
    return DirectPolicy(database)


def test_kill_during_an_upload(offers, database, database_url, tmp_path):
    offers.learn(two_places())
    with Server(tmp_path, "--no-worker", database_url=database_url) as server, ThreadPoolExecutor(1) as pool:
        policy = server.policy(offers.name)
        before = policy.decide(SHOP)
        events = b"event_id,action,reward\n" + b"".join(b"%d,gift,1\n" % number for number in range(100_000))
        sending = pool.submit(policy.send, events)
        eventually(lambda: count_rows(database, tables.chunks) > 2)
        server.stop(signal.SIGKILL)
        assert isinstance(sending.exception(), httpx.TransportError)
        os.utime(spooled(server)[0].parent, (0, 0))

        server.start()
        assert (len(policy.export()), policy.decide(SHOP), spooled(server)) == (200, before, [])


def test_kill_during_training(offers, database_url, tmp_path):
    offers.upload(long_log())
    with Process(tmp_path, "worker", database_url=database_url, lease_seconds=1) as worker:
        eventually(lambda: worker.events("training_started"))
    eventually(lambda: offers.status().training.state == "queued")
    status = offers.train()
    assert (status.trained_records, status.latest_version, status.training.state) == (status.records, 1, "idle")


def test_kill_while_publishing(offers, database, database_url):
    offers.learn(two_places())
    offers.upload(two_places(40))
    # The last step of the transaction, after the model and the cursor have been written.
    script = (
        "import os, app.runtime.config, app.runtime.worker_process as worker, app.store.leases as leases;"
        "leases.finish = lambda *_: os.kill(os.getpid(), 9); worker.work(app.runtime.config.Config())"
    )
    worker = subprocess.run(
        [sys.executable, "-c", script], env=environment(database_url=database_url), timeout=120, check=False
    )
    assert worker.returncode == -signal.SIGKILL
    assert (offers.status().trained_records, list(offers.models())) == (200, [1])
    offers.change(lease_until=1)
    assert offers.train().trained_records == offers.models()[2].records == 240


@on_linux
def test_a_dead_worker_is_restarted_and_none_outlives_the_service(tmp_path):
    with Server(tmp_path) as server:
        first = eventually(lambda: server.events("worker_started"))[0]["process"]
        for child in set(process_group(server)) - {server.process.pid}:  # the upload readers too
            os.kill(child, signal.SIGKILL)
        eventually(lambda: server.events("worker_restarted"))
        assert server.policy().learn(two_places()).decide(SHOP)["action"] == "gift"
        assert server.events("training_finished")[0]["process"] != first
        server.process.kill()
        eventually(lambda: not process_group(server))


def test_sigterm_finishes_requests_and_releases_the_lease(tmp_path):
    with Server(tmp_path) as server:
        training, body = server.policy(), b"action,reward\ngift,1\n"
        with start_request(server, "/policies/late/logs", len(body), body[:5]) as connection:
            training.upload(long_log(100_000))
            eventually(lambda: server.events("training_started") and spooled(server))
            server.send_signal(signal.SIGTERM)
            eventually(lambda: server.events("worker_stopped"))
            connection.sendall(body[5:])
            assert connection.recv(100).startswith(b"HTTP/1.1 201")
        assert server.process.wait(60) == 0
    stopped = DirectPolicy(Database(server.database_url), training.name)
    assert (stopped.status().training.state, stopped.row().lease_until) == ("queued", None)
    assert "Traceback" not in server.log_file.read_text()


@pytest.mark.parametrize("stop_signal", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_to_every_process_lets_an_upload_finish(tmp_path, stop_signal):
    """As systemd and a terminal send it."""
    with Server(tmp_path, "--no-worker") as server, ThreadPoolExecutor(1) as pool:
        database = Database(server.database_url)
        sending = pool.submit(server.policy().send, b"action,reward\n" + b"gift,1\n" * 500_000)
        eventually(lambda: count_rows(database, tables.chunks))
        server.stop(stop_signal)
        assert ok(sending.result())["accepted"] == 500_000
        eventually(lambda: not process_group(server))


def test_the_database_goes_away_and_comes_back(tmp_path):
    with Postgres() as postgres, Server(tmp_path, database_url=postgres.new_database()) as server:
        policy = server.policy().learn(two_places())
        postgres.stop()
        writes = [policy.send(two_places(4)), policy.post("/decide", json={"context": SHOP, "track": True})]
        for response in (*writes, policy.request("PATCH", json={}), policy.request("GET")):
            refusal(response, 503)
            assert response.headers["retry-after"].isdigit()
        assert policy.decide(SHOP)["action"] == "gift"
        assert ok(policy.post("/decide/batch", json={"requests": [{"context": SHOP}]}))["decisions"]
        assert server.http.get("/readyz").is_success
        assert "neuralcb_database_up 0" in server.http.get("/metrics").text

        postgres.start()
        assert policy.learn(two_places(4)).decide(SHOP)["model_version"] == 2
        assert len(server.events("worker_started")) == 1


@on_linux
def test_a_full_disk_loses_nothing_and_recovers(tmp_path):
    def allow_files_of(size):
        for pid in process_group(server):
            resource.prlimit(pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    offers = trained(tmp_path)
    with Server(tmp_path, "--no-worker") as server:
        policy = server.policy(offers.name)
        # Writes past this size fail as on a full disk. The database's journal is larger already; the log file is not.
        allow_files_of(64 * 1024)
        assert "temporary folder" in refusal(policy.send(long_log()), 503)
        assert "disk" in refusal(policy.send(two_places(4)), 503)
        assert policy.decide(SHOP)["action"] == "gift"
        allow_files_of(resource.RLIM_INFINITY)
        policy.upload(two_places(4))
        assert offers.train().trained_records == len(policy.export()) == 204


def test_a_damaged_model_is_reported_and_the_last_good_one_serves(tmp_path):
    offers = trained(tmp_path)
    offers.learn(two_places(20))
    execute(offers.database, tables.model_files.update().where(tables.model_files.c.model_id == 2).values(sha256="0"))
    with Server(tmp_path, "--no-worker") as server:
        policy = server.policy(offers.name)
        assert policy.decide(SHOP)["model_version"] == 1
        assert "damaged" in policy.status()["warnings"][0]


def test_uploads_wait_their_turn_until_too_many_do_and_dropped_ones_leave_nothing(tmp_path):
    with Server(tmp_path, "--no-worker", max_uploads=2) as server:
        policy = server.policy(baseline_action="gift")
        slow = [start_request(server, policy.path + "/logs", 10_000, b"action,reward\ngift,1\n") for _ in range(2)]
        eventually(lambda: len(spooled(server)) == 2)
        body = b"action,reward\ngift,1\n"
        more = range(limits.WAITING_UPLOADS + 1)
        waiting = [start_request(server, policy.path + "/logs", len(body), body) for _ in more]
        [one_too_many], _, _ = select.select(waiting, [], [], 30)
        waiting.remove(one_too_many)
        refused = policy.send(two_places(4))
        assert "under way" in refusal(refused, 429)
        assert refused.headers["retry-after"].isdigit()
        assert len(spooled(server)) == 2
        assert policy.decide(SHOP)["action"] == "gift"
        for connection in (one_too_many, *waiting[3:], *slow):
            connection.close()
        for connection in waiting[:3]:
            with connection:
                assert b" 201 " in connection.recv(100)
        assert policy.upload(two_places(4))["accepted"] == 4
        eventually(lambda: not spooled(server))
        assert policy.status()["records"] == 7
        assert server.events("request_failed") == []


@on_linux
def test_input_past_each_limit_is_refused_under_a_memory_cap(tmp_path):
    wide = ",".join(f"c{number}" for number in range(200_000)).encode()
    uploads = {
        "a gzip bomb": gzip.compress(b"action,reward\n") + gzip.compress(b"a" * 2**24) * 300,
        "a long line": b"action,reward\n" + b"a" * (limits.RECORD_BYTES + 1) + b",1\n",
        "columns": wide + b",action,reward\n" + b"1," * 200_000 + b"a,1\n",
        "nesting": b'{"action": "a", "reward": 1, "context": ' + b'{"a":' * 100_000,
        "an array": b'{"action": "a", "reward": 1, "context": {"a": [' + b"1," * limits.ARRAY_ITEMS + b"1]}}",
        "an id": b"action,reward\n" + b"a" * (limits.ID_CHARACTERS + 1) + b",1\n",
        "actions": b"action,reward\n" + b"".join(b"%d,1\n" % number for number in range(limits.ACTIONS + 1)),
    }
    with Server(tmp_path, "--no-worker") as server:
        policy = server.policy(baseline_action="gift")
        policy.upload(two_places(4))
        for pid in process_group(server):
            resource.prlimit(pid, resource.RLIMIT_DATA, (2**30, 2**30))
        assert {name: policy.send(body).status_code in (413, 422) for name, body in uploads.items()} == dict.fromkeys(
            uploads, True
        )

        sizes = {"/logs": limits.UPLOAD_BYTES, "/decide": limits.RECORD_BYTES, "/decide/batch": limits.BATCH_BYTES}
        for route, size in sizes.items():
            with start_request(server, policy.path + route, size + 1) as connection:  # and no byte of it is sent
                assert connection.recv(100).startswith(b"HTTP/1.1 413")
        refusal(policy.post("/decide", content=iter([b" " * 2**20] * 5)), 413)
        refusal(policy.post("/decide", json={"context": dict.fromkeys(range(limits.FEATURES + 1), 1)}), 422)
        refusal(policy.post("/decide", json={"context": {}, "actions": list(range(limits.ACTIONS + 1))}), 422)
        assert policy.status()["records"] == 4
