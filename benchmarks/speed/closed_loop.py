"""Tracked decisions and their rewards: on SQLite, and on the PostgreSQL that BENCHMARK_DATABASE_URL names."""

import contextlib
import os
import statistics
import time
import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import sqlalchemy as sa

from app.store.database import Database
from app.store.tables import decisions
from benchmarks.speed import logs
from benchmarks.speed.harness import Load, Rows, Server, service

_ROUNDS = 5
_IDS = 50_000  # more than one round can reward
_POSTGRESQL = os.environ.get("BENCHMARK_DATABASE_URL")  # of an empty database


def tracking(folder: Path) -> Rows:
    urls = {"SQLite": f"sqlite:///{folder}/loop.db"} | ({"PostgreSQL": _POSTGRESQL} if _POSTGRESQL else {})
    columns = [_rates(folder, url) | _closing(folder, url) for url in urls.values()]
    yield "Beside untracked `/decide`", *urls
    for name in columns[0]:
        yield name, *(column[name] for column in columns)


def _rates(folder: Path, url: str) -> dict[str, str]:
    untracked, tracked = (Load.deciding(folder, _contexts(), track=track) for track in (False, True))
    rounds = []
    with service(folder, url) as server, _policy(server, folder) as name:
        route = f"{server.url}/policies/{name}"
        for _ in range(_ROUNDS):
            reports = [{"event_id": event_id, "reward": 1} for event_id in _track(server, name)]
            base, own = untracked.during(f"{route}/decide"), tracked.during(f"{route}/decide")
            rewards = Load(folder, reports).during(f"{route}/rewards").per_second
            again = server.http.post(f"{route}/rewards", json=[reports[10], reports[-1]]).json()["items"]
            if [each["status"] for each in again] != ["duplicate", "accepted"]:
                raise RuntimeError("the rewards were not stored, or came round a second time")
            rounds.append(
                (
                    own.per_second / base.per_second,
                    own.p99_milliseconds / base.p99_milliseconds,
                    rewards / base.per_second,
                )
            )
    names = "Tracked decisions a second", "Their 99th percentile", "Single rewards a second"
    medians = map(statistics.median, zip(*rounds, strict=True))
    return {name: f"{median:.2f}" for name, median in zip(names, medians, strict=True)}


def _closing(folder: Path, url: str) -> dict[str, str]:
    """How fast a worker makes records of decisions, and the room that they take."""
    with service(folder, url) as server, _policy(server, folder) as name, contextlib.closing(Database(url)) as database:
        base = Load.deciding(folder, _contexts()).during(f"{server.url}/policies/{name}/decide").per_second
        empty, logged = _bytes_used(database), server.records(name)
        _track(server, name)
        while_open = _bytes_used(database)
        with database.write() as connection:
            connection.execute(decisions.update().filter_by(state="open").values(closes_at=0, due_at=0))
        started = time.perf_counter()
        while server.records(name) < logged + _IDS:
            time.sleep(0.2)
        rate = _IDS / (time.perf_counter() - started)
        with database.write() as connection:  # their month of being remembered is over, too
            connection.execute(decisions.delete())
        return {
            "Decisions that one worker closes a second": f"{rate / base:.2f}",
            "Bytes for an open decision": f"{(while_open - empty) / _IDS:.0f}",
            "Bytes for its record": f"{(_bytes_used(database) - empty) / _IDS:.0f}",
        }


def replicas(folder: Path) -> Rows:
    """Where the cores are used up already, a second replica adds nothing. This shows whether it takes anything away."""
    if not _POSTGRESQL:
        raise SystemExit("Set BENCHMARK_DATABASE_URL to an empty PostgreSQL database.")
    load = Load.deciding(folder, _contexts(), track=True)

    def rate(*routes: str) -> float:
        with ThreadPoolExecutor() as threads:
            return sum(threads.map(lambda route: load.during(f"{route}/decide").per_second, routes))

    with (
        service(folder, _POSTGRESQL) as one,
        service(folder, _POSTGRESQL) as two,
        _policy(one, folder) as name,
        _policy(two, folder) as other,
    ):
        first = f"{one.url}/policies/{name}"
        yield "Tracked decisions on two replicas, each with a worker", "To one replica's, on 32 connections too"
        for case, second in {"One policy": name, "A policy each": other}.items():
            ratios = (rate(first, f"{two.url}/policies/{second}") / rate(first, first) for _ in range(_ROUNDS))
            yield case, f"{statistics.median(ratios):.2f}"


def _contexts() -> list[dict[str, object]]:
    return logs.contexts_of(logs.campaign(10_000, seed=1), 10_000)


@contextlib.contextmanager
def _policy(server: Server, folder: Path) -> Iterator[str]:
    """A trained one. With a default reward its decisions stay open for the whole window, so none closes meanwhile."""
    name = uuid.uuid4().hex
    server.http.put(f"/policies/{name}", json={"default_reward": 0}).raise_for_status()
    server.upload(name, logs.saved(logs.campaign(10_000), folder, "log"))
    server.wait(name)
    yield name
    server.http.delete(f"/policies/{name}").raise_for_status()


def _track(server: Server, name: str) -> list[str]:
    """Return the event ids."""
    batch = {"requests": [{"context": context} for context in _contexts()], "track": True}
    answers = (server.http.post(f"/policies/{name}/decide/batch", json=batch) for _ in range(_IDS // 10_000))
    return [each["event_id"] for answer in answers for each in answer.raise_for_status().json()["decisions"]]


def _bytes_used(database: Database) -> int:
    """Without free space, of which a database in service has some more."""
    is_sqlite = database.engine.name == "sqlite"
    with database.engine.connect() as connection:
        connection.exec_driver_sql("VACUUM" if is_sqlite else "VACUUM FULL")
        pages = "page_count * page_size FROM pragma_page_count, pragma_page_size"
        return int(
            connection.scalar(sa.text(f"SELECT {pages if is_sqlite else 'pg_database_size(current_database())'}"))
        )
