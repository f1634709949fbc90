"""Several API processes and workers that share one PostgreSQL and nothing else."""

import contextlib
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.processes import Process, Server, ok
from tests.support.records import PHONE, long_log, repeated, two_places, with_ids
from tests.support.waiting import eventually


@pytest.fixture(scope="module")
def cluster(postgres, tmp_path_factory):
    settings = {"database_url": postgres.new_database(), "lease_seconds": 3}
    with contextlib.ExitStack() as stack:
        workers = [stack.enter_context(Process(tmp_path_factory.mktemp("worker"), "worker", **settings)) for _ in "ab"]
        replicas = [
            stack.enter_context(Server(tmp_path_factory.mktemp("api"), "--no-worker", **settings)) for _ in "ab"
        ]
        eventually(lambda: all(worker.events("worker_started") for worker in workers))
        yield replicas, workers


def runs(worker, event, policy):
    return [line for line in worker.events(event) if line["policy"] == policy.name]


def test_concurrent_uploads_are_each_trained_once(cluster):
    replicas, _ = cluster
    views = [replica.policy("shared") for replica in replicas]
    common = with_ids(repeated(10, "common", 0))

    def upload(number):
        return views[number % 2].upload(with_ids(repeated(20 + number, f"own{number}", 1), f"{number}-") + common)

    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(upload, range(12)))
    expected = {"common": 10} | {f"own{number}": 20 + number for number in range(12)}
    status = views[0].wait()
    assert sum(answer["accepted"] for answer in answers) == status["trained_records"] == sum(expected.values())
    model = views[1].get(f"/models/{status['latest_version']}")
    assert {action["action"]: action["records"] for action in model["actions"]} == expected


def test_replicas_follow_the_live_version_without_a_failed_request(cluster):
    writer, reader = (replica.policy("followed") for replica in cluster[0])
    writer.learn(two_places())
    eventually(lambda: reader.post("/decide", json={"context": PHONE}).is_success)
    seen, done = [], threading.Event()

    def keep_deciding():
        while not done.wait(0.01):
            seen.append(reader.decide(PHONE)["model_version"])

    with ThreadPoolExecutor(1) as pool:
        deciding = pool.submit(keep_deciding)
        try:
            writer.learn(repeated(50, "call", 4, PHONE))
            eventually(lambda: deciding.done() or seen[-1] == 2)
            ok(writer.request("PUT", "/pin", json={"version": 1}))
            eventually(lambda: deciding.done() or seen[-1] == 1)
        finally:
            done.set()
        deciding.result()
    assert [version for version, before in zip(seen, [0, *seen], strict=False) if version != before] == [1, 2, 1]


def test_a_frozen_worker_is_replaced_and_cannot_publish_afterwards(cluster):
    replicas, workers = cluster
    policy, other = replicas[0].policy(), replicas[1].policy()
    policy.upload(long_log())
    frozen = eventually(lambda: next((worker for worker in workers if runs(worker, "training_started", policy)), None))
    frozen.send_signal(signal.SIGSTOP)
    try:
        assert other.learn(two_places()).status()["live_version"] == 1  # the other worker serves every policy
        assert policy.wait()["latest_version"] == 1
    finally:
        frozen.send_signal(signal.SIGCONT)
    eventually(lambda: runs(frozen, "training_abandoned", policy) or frozen.events("database_unavailable"))
    assert runs(frozen, "training_finished", policy) == []
    assert policy.wait()["latest_version"] == 1


def test_a_killed_worker_is_replaced(cluster):
    replicas, workers = cluster
    policy = replicas[0].policy()
    policy.upload(long_log())
    killed = eventually(lambda: next((worker for worker in workers if runs(worker, "training_started", policy)), None))
    killed.stop(signal.SIGKILL)
    status = policy.wait()
    assert (status["latest_version"], status["trained_records"]) == (1, status["records"])
    assert runs(killed, "training_finished", policy) == []
    killed.start()
