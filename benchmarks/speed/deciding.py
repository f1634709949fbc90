"""Untracked decisions, alone and beside other work."""

import json
import statistics
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.speed import logs, yardsticks
from benchmarks.speed.harness import Load, Rows, seconds, service, yardstick

_ROUNDS = 5


def serving(folder: Path) -> Rows:
    table = logs.numbers(10_000, features=20, actions=30)
    contexts, few = logs.contexts_of(table), logs.campaign(10_000).drop("spend", "months_idle")
    load, repeating = (
        Load.deciding(folder, logs.contexts_of(table, 10_000)),
        Load.deciding(folder, logs.contexts_of(few)),
    )
    batch = json.dumps({"requests": [{"context": context} for context in contexts]})
    vowpal_model = yardsticks.train_vowpal(yardsticks.in_vowpal_format(table, folder / "log.vw"), 30)
    with (
        service(folder, "serving") as one,
        service(folder, "serving", "--no-worker", "--processes", "2") as two,
        yardstick(folder, "empty_route") as empty,
        yardstick(folder, "vowpal_route", VOWPAL_MODEL=str(vowpal_model)) as vowpal,
    ):
        one.upload("p", logs.saved(table, folder, "log"))
        one.upload("few", logs.saved(few, folder, "few"))
        one.wait("p")
        one.wait("few")
        two.wait("p")

        def rate(url: str, connections: int = 16, load: Load = load) -> float:
            return load.during(f"{url}/decide", connections=connections).per_second

        def batch_rate() -> float:
            return len(contexts) / seconds(
                lambda: one.http.post("/policies/p/decide/batch", content=batch).raise_for_status()
            )

        empty_rate = partial(rate, empty.url)
        # Each is timed right beside its yardstick, since the machine's speed drifts.
        pairs: dict[str, tuple[Callable[[], float], Callable[[], float]]] = {
            "`/decide`, to an empty route": (partial(rate, f"{one.url}/policies/p"), empty_rate),
            "Vowpal Wabbit, to an empty route": (partial(rate, vowpal.url), empty_rate),
            "`/decide/batch`, to an empty route": (batch_rate, empty_rate),
            "`/decide` on one connection, to an empty route": (
                partial(rate, f"{one.url}/policies/p", 1),
                partial(rate, empty.url, 1),
            ),
            "The same, with six categories for features": (
                partial(rate, f"{one.url}/policies/few", 1, repeating),
                partial(rate, empty.url, 1, repeating),
            ),
            "`--processes 2` on 64 connections, to one process": (
                partial(rate, f"{two.url}/policies/p", 64),
                partial(rate, f"{one.url}/policies/p", 64),
            ),
        }
        yield "Decisions a second", "Ratio"
        for name, (measured, against) in pairs.items():
            yield name, f"{statistics.median(measured() / against() for _ in range(_ROUNDS)):.2f}"


def latency(folder: Path) -> Rows:
    table, large = logs.numbers(10_000, features=20, actions=30), logs.saved(logs.campaign(2_000_000), folder, "large")
    load = Load.deciding(folder, logs.contexts_of(table, 10_000))
    with service(folder, "latency") as server:
        server.upload("p", logs.saved(table, folder, "log"))
        server.wait("p")
        deciding = partial(load.during, f"{server.url}/policies/p/decide", connections=4)
        idle = statistics.median(deciding().p99_milliseconds for _ in range(3))
        yield "99th percentile of `/decide`", "To its idle value"
        yield (
            "During an upload of 2,000,000 records",
            f"{deciding(lambda: server.upload('large', large)).p99_milliseconds / idle:.2f}",
        )
        yield "During training on them", f"{deciding(lambda: server.wait('large')).p99_milliseconds / idle:.2f}"


def comparing(folder: Path) -> Rows:
    table = logs.campaign(100_000)
    first, second, *_ = table["action"].unique().sort()
    questions: dict[str, dict[str, object]] = {
        "The model against the log": {},
        "Two actions, by group": {"rule": first, "against": second, "by": table.columns[0]},
        "The model under a budget, with the curve": {"costs": {first: 1}, "budget": 10, "list_size": 100},
    }
    load = Load.deciding(folder, logs.contexts_of(table, 10_000))
    with service(folder, "comparing") as server:

        def ask(question: dict[str, object]) -> None:
            server.http.post("/policies/p/compare", json=question).raise_for_status()

        def ask_all() -> None:
            for question in questions.values():
                ask(question)

        server.upload("p", logs.saved(table, folder, "log"))
        training = seconds(server.wait, "p")
        ask({})  # which starts the process
        yield "100,000 records", "Ratio"
        for name, question in questions.items():
            taken = statistics.median(seconds(ask, question) for _ in range(3))
            yield f"{name}, to the time of training ({training:.0f} s)", f"{taken / training:.2f}"
        deciding = partial(load.during, f"{server.url}/policies/p/decide", connections=4)
        ratios = (deciding(ask_all).p99_milliseconds / deciding().p99_milliseconds for _ in range(3))
        yield "99th percentile of `/decide` meanwhile, to its idle value", f"{statistics.median(ratios):.2f}"
