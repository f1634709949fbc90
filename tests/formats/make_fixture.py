"""Write a small database in today's format, with what it must answer for ever.

python -m tests.formats.make_fixture NAME
"""

import contextlib
import gzip
import json
import random
import sqlite3
import sys
import tempfile
from datetime import date, timedelta
from pathlib import Path

from tests.support.processes import Server, ok, run
from tests.support.waiting import eventually

FIXTURES = Path(__file__).parent / "fixtures"


def visits(count, draw):
    """With every kind of feature, and a reward that needs more than a straight line."""
    for _ in range(count):
        x, y, plan, percent = (
            round(draw.gauss(0, 1), 2),
            round(draw.gauss(0, 1), 2),
            draw.choice("abc"),
            draw.choice([0, 10, 20]),
        )
        context = {
            "x": x,
            "home": {"y": y, "zip": draw.choice(["02134", "10115a"])},
            "plan": plan,
            "member": draw.choice([True, False, None]),
            "tags": draw.sample(["sale", "new", "eco"], 2),
            "taste": [round(draw.random(), 1), round(draw.random(), 1)],
        }
        reward = (x * y + (plan == "a")) * (percent - 10) / 10 + draw.gauss(0, 0.1)
        yield {
            "context": context,
            "action": f"off{percent}",
            "action_features": {"percent": percent},
            "reward": round(reward, 2),
        }


def notes(count, draw):
    """With money, a date and free text."""
    for row in range(count):
        sent, tenure = date(2024, 1, 1) + timedelta(row), draw.randrange(400)
        note, action = (
            " ".join(draw.choices(["late", "box", "price", "happy", "moved", "again"], k=4)),
            draw.choice("ab"),
        )
        context = {
            "fee": f"${draw.uniform(1, 2000):,.2f}",
            "joined": f"{sent - timedelta(tenure):%d/%m/%Y}",
            "note": note,
        }
        reward = ((tenure < 200) + ("price" in note)) * (action == "a")
        yield context | {"timestamp": str(sent), "action": action, "reward": reward}


def fill(server, draw):
    offers = server.policy("offers", baseline_action="off0", reward_window_seconds=365 * 86_400)
    offers.learn([record | {"event_id": f"e{place}"} for place, record in enumerate(visits(800, draw))])
    offers.learn(list(visits(40, draw)), headers={"Idempotency-Key": "second"})
    ok(offers.request("PUT", "/pin", json={"version": 1}))
    for event_id in ("answered", "open"):
        offers.decide({"plan": "a"}, track=True, event_id=event_id)
    ok(offers.post("/rewards", json={"event_id": "answered", "reward": 1}))
    eventually(lambda: offers.status()["records"] == 841)
    paper = server.policy("paper", algorithm="neuralcb_paper")
    paper.learn(b"size,offer,paid\n" + b"1,a,1\n2,b,0\n3,a,0\n" * 40, action="offer", reward="paid")
    server.policy("notes").learn(list(notes(300, draw)))
    counted = b"event_id,shop,n,action,reward,spend\n1,07,30,a,1,2.5\n2,,200,b,0,\n3,8,1,a,0,0\n4,8,5,b,,1\n"
    server.policy("counted").learn(counted, unit="shop", weight="n", outcomes="spend", on_error="skip")


def questions(draw):
    contexts = [record["context"] for record in visits(4, draw)] + [{}, {"x": 1e6, "plan": "unseen", "tags": ["odd"]}]
    new_actions = ["off10", "never", {"id": "off15", "features": {"percent": 15}}]
    asked = [{"context": context, "top": 3} for context in contexts]
    asked += [asked[0] | {"actions": new_actions}, asked[1] | {"model_version": 2}]
    context = {"fee": "$1,200", "joined": "02/01/2030", "note": "Price, again!"}
    return {
        "offers": asked,
        "counted": [{"context": {}, "top": 2}],
        "paper": [{"context": {"size": size}, "top": 2} for size in (1, 2.5)],
        "notes": [{"context": context, "timestamp": time, "top": 2} for time in ("2030-02-01", "2030-12-01")],
    }


def main(name):
    draw = random.Random(0)
    with tempfile.TemporaryDirectory() as scratch, Server(Path(scratch)) as server:
        fill(server, draw)
        expected = {}
        for policy_name, asked in questions(draw).items():
            policy = server.policy(policy_name)
            decisions = [[question, ok(policy.post("/decide", json=question))] for question in asked]
            expected[policy_name] = {
                "records": policy.export(),
                "models": policy.get("/models"),
                "decisions": decisions,
            }
        model_file = server.policy("notes").request("GET", "/models/1/file").content
        key = run("keys", "create", "fixture", "--role", "admin", database_url=server.database_url).stdout.strip()
        with contextlib.closing(sqlite3.connect(f"{scratch}/test.db")) as database:
            database.execute("VACUUM INTO ?", [f"{scratch}/copy.db"])
        folder = FIXTURES / name
        folder.mkdir(parents=True)  # fails if it exists: an old fixture is never written again
        (folder / "neuralcb.db.gz").write_bytes(gzip.compress(Path(scratch, "copy.db").read_bytes()))
        (folder / "notes.safetensors").write_bytes(model_file)
        (folder / "expected.json.gz").write_bytes(
            gzip.compress(json.dumps({"key": key, "policies": expected}).encode())
        )


if __name__ == "__main__":
    main(sys.argv[1])
