"""Uploads, training and exports."""

import itertools
import statistics
from pathlib import Path

import polars as pl

from benchmarks.speed import logs, yardsticks
from benchmarks.speed.harness import Rows, seconds, service


def learning(folder: Path) -> Rows:
    table = logs.campaign(1_000_000)
    file, more = logs.saved(table, folder, "log"), logs.saved(logs.campaign(1_000, seed=1), folder, "more")
    vowpal_file = yardsticks.in_vowpal_format(table, folder / "log.vw")
    with service(folder, "learning") as server:
        server.upload("warm", more)
        server.wait("warm")
        bare = seconds(yardsticks.store_with_a_bare_loop, file)
        times = {
            "Upload": seconds(server.upload, "p", file),
            "Training, with the evaluation": seconds(server.wait, "p"),
            "1,000 more, until the model is stored": seconds(server.upload, "p", more) + seconds(server.wait, "p"),
            "Export": seconds(server.export, "p"),
            "Training Vowpal Wabbit": seconds(yardsticks.train_vowpal, vowpal_file, 3),
        }
    yield "1,000,000 records", "Time, to the bare loop's"
    for name, taken in times.items():
        yield name, f"{taken / bare:.2f}"


def formats(folder: Path) -> Rows:
    table = logs.campaign(300_000)
    with_ids = table.with_columns(event_id="order-" + pl.int_range(pl.len()).shuffle(0).cast(pl.String))
    nested = with_ids.select("event_id", *logs.OUTCOMES, context=pl.struct(logs.features_of(table)))
    with_ids.write_ndjson(folder / "flat.ndjson")
    nested.write_ndjson(folder / "nested.ndjson")
    plain = logs.saved(table, folder, "plain")
    files = {
        "CSV with event ids": logs.saved(with_ids, folder, "ids"),
        "NDJSON with event ids": folder / "flat.ndjson",
        "The same, with the features under `context`": folder / "nested.ndjson",
    }
    yield "Upload of 300,000 records", "Time, to plain CSV's"
    with service(folder, "formats", "--no-worker") as server:
        policies = map("p{}".format, itertools.count())
        server.upload(next(policies), plain)
        for name, file in files.items():
            pairs = ([seconds(server.upload, next(policies), each) for each in (file, plain)] for _ in range(3))
            yield name, f"{statistics.median(taken / base for taken, base in pairs):.1f}"
