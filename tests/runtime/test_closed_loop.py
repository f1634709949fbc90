"""Tracked decisions and rewards that share their commits, from many callers at once."""

import contextlib
import itertools
import signal
from concurrent.futures import ThreadPoolExecutor

import httpx

from tests.support.processes import Server, ok
from tests.support.records import SHOP, two_places, with_ids
from tests.support.waiting import eventually
from workers.reward_windows import close_due_decisions


def test_what_was_acknowledged_before_a_kill_is_there_once(offers, database, database_url, tmp_path):
    offers.set(exploration=0.5).learn(two_places())
    answers, rewarded, numbers = {}, [], itertools.count()
    with Server(tmp_path, "--no-worker", database_url=database_url) as server, ThreadPoolExecutor(8) as pool:
        policy = server.policy(offers.name)

        def call():
            with contextlib.suppress(httpx.TransportError):
                for event_id in map(str, numbers):
                    answers[event_id] = policy.decide(SHOP, track=True, event_id=event_id)
                    ok(policy.post("/rewards", json={"event_id": event_id, "reward": int(event_id)}))
                    rewarded.append(event_id)

        callers = [pool.submit(call) for _ in range(8)]
        eventually(lambda: len(rewarded) > 200 or any(caller.done() for caller in callers))
        server.stop(signal.SIGKILL)
        assert [caller.exception() for caller in callers] == [None] * 8

        server.start()
        again = {"requests": [{"context": SHOP, "event_id": event_id} for event_id in answers], "track": True}
        assert ok(policy.post("/decide/batch", json=again))["decisions"] == list(answers.values())
    close_due_decisions(database)
    records = [(record["event_id"], record["reward"]) for record in offers.export()[200:]]
    assert len(records) == len(set(records))
    assert {(event_id, int(event_id)) for event_id in rewarded} <= set(records)


def test_a_bad_request_fails_alone_and_a_repeated_id_gets_one_answer(server):
    policy = server.policy(exploration=0.5).learn(with_ids(two_places()))
    event_ids = ["e0" if number % 7 == 3 else f"new{number % 4}" for number in range(64)]

    def ask(event_id):
        return policy.post("/decide", json={"context": SHOP, "track": True, "event_id": event_id})

    with ThreadPoolExecutor(16) as pool:
        responses = list(pool.map(ask, event_ids))
    assert [response.status_code for response in responses] == [409 if each == "e0" else 200 for each in event_ids]
    assert len({(ok(each)["event_id"], ok(each)["action"]) for each in responses if each.is_success}) == 4
