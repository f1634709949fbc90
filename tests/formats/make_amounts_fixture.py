"""Write a database with the values that format 1 misread: money as text, and Parquet ids in another spelling.

It was run in a checkout of format 1, with this file added:

python -m tests.formats.make_amounts_fixture
"""

import contextlib
import datetime
import decimal
import gzip
import io
import json
import random
import sqlite3
import tempfile
import uuid
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from tests.support.processes import Server, ok

FOLDER = Path(__file__).parent / "fixtures/format-1"
UUIDS = [uuid.UUID(int=2**127 + number) for number in range(3)]
CONTEXTS = [{"fee": "$13.73"}, {"fee": 13.73}, {"fee": "$90.00", "seats": "12%"}, {"tariff": 4_000_000_000_000_001}]


def fees(is_timed):
    draw, lines = random.Random(0), ["fee,seats,tariff,joined,action,reward,event_id" + ",timestamp" * is_timed]
    for row in range(300):
        fee, action = draw.choice(["$13.73", "$20.00", "$90.00"]), draw.choice("ab")
        sent = datetime.date(2024, 1, 1) + datetime.timedelta(row // 3)
        joined, reward = sent - datetime.timedelta(draw.randrange(400)), int((fee == "$90.00") == (action == "a"))
        cells = [fee, draw.randrange(9), f"400000000000000{row % 2}", joined, action, reward, f"e{row}"]
        lines.append(",".join(map(str, cells + [sent] * is_timed)))
    return "\n".join(lines).encode()


def with_ids(kind):
    ids = pa.array([each.bytes for each in UUIDS], pa.uuid())
    if kind == "decimals":
        ids = pa.array(map(decimal.Decimal, range(10**17, 10**17 + 3)), pa.decimal128(38, 9))
    pq.write_table(pa.table({"event_id": ids, "action": ["a"] * 3, "reward": [1] * 3}), file := io.BytesIO())
    return file.getvalue()


def main():
    with tempfile.TemporaryDirectory() as scratch:
        with Server(Path(scratch)) as server:
            timed = server.policy("timed").learn(fees(is_timed=True))
            decisions = [ok(timed.post("/decide", json={"context": each, "top": 2})) for each in CONTEXTS]
            expected = {"decisions": decisions, "records": {"timed": timed.export()}}
        with Server(Path(scratch), "--no-worker") as server:  # models would only make the file large
            for name, log in {
                "untimed": fees(False),
                "uuids": with_ids("uuids"),
                "decimals": with_ids("decimals"),
            }.items():
                (policy := server.policy(name)).upload(log)
                expected["records"][name] = policy.export()
        with contextlib.closing(sqlite3.connect(f"{scratch}/test.db")) as database:
            database.execute("VACUUM INTO ?", [f"{scratch}/copy.db"])
        for name, content in {
            "db": Path(scratch, "copy.db").read_bytes(),
            "json": json.dumps(expected).encode(),
        }.items():
            with (FOLDER / f"amounts.{name}.gz").open("xb") as file:  # an old fixture is never written again
                file.write(gzip.compress(content))


if __name__ == "__main__":
    main()
