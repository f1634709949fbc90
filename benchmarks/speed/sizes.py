"""Long logs, and logs of other shapes."""

from pathlib import Path

from benchmarks.speed import logs
from benchmarks.speed.harness import Load, Rows, seconds, service, yardstick

_PART_RECORDS = 5_000_000
_REPEATS = 10


def scale(folder: Path) -> Rows:
    yield "Records", "Upload", "Training", "Export", "Largest process"
    smaller: list[float] = []
    for parts in (1, 10):
        times, megabytes = _whole_path(folder, parts)
        smaller = smaller or times
        ratios = [f"{taken / base:.1f}" for taken, base in zip(times, smaller, strict=True)]
        yield f"{parts * _PART_RECORDS:,}", *ratios, f"{megabytes:.0f} MB"


def repeats(folder: Path) -> Rows:
    """Looks for a hang that only some runs meet. The harness gives up on any step after an hour."""
    yield f"Run of {_PART_RECORDS:,} records", "Time, to the first run's", "Largest process"
    first = 0.0
    for run in range(1, _REPEATS + 1):
        times, megabytes = _whole_path(folder, 1, seed=run)
        first = first or sum(times)
        yield str(run), f"{sum(times) / first:.2f}", f"{megabytes:.0f} MB"


def _whole_path(folder: Path, parts: int, seed: int = 0) -> tuple[list[float], float]:
    """The seconds of the uploads, of one fit on them all and of the export, and the largest process."""
    database = f"{parts}-{seed}"
    with service(folder, database, "--no-worker") as server:
        files = (logs.saved(logs.campaign(_PART_RECORDS, seed + part), folder, "log") for part in range(parts))
        upload, megabytes = sum(seconds(server.upload, "p", file) for file in files), server.peak_megabytes()
    with service(folder, database) as server:
        training = seconds(server.wait, "p")
        export = seconds(server.export, "p")
        megabytes = max(megabytes, server.peak_megabytes())
    (folder / f"{database}.db").unlink()
    return [upload, training, export], megabytes


def shapes(folder: Path) -> Rows:
    """Times are ratios to the first row's, and rates to an empty route that gets the same requests."""
    cases = {
        "50,000 records, 20 features, 30 actions": (logs.numbers(50_000, 20, 30), 1),
        "1,000 actions": (logs.numbers(50_000, 20, 1_000), 1),
        "1,000 features": (logs.numbers(50_000, 1_000, 30), 1),
        "500,000 records, a category of 100,000 values": (logs.campaign(500_000, postcodes=100_000), 1),
        "10,000 records that list 200 actions with changing features": (logs.with_offers(10_000, 200), 1),
        "30,000 such records": (logs.with_offers(30_000, 200), 1),
        "200 policies of 1,000 records": (logs.campaign(1_000), 200),
    }
    yield "Log", "Upload and training", "`/decide`", "Largest process"
    usual = 0.0
    for number, (name, (table, policies)) in enumerate(cases.items()):
        file, load = logs.saved(table, folder, "log"), Load.deciding(folder, logs.contexts_of(table, 5_000))
        with service(folder, f"shape{number}") as server, yardstick(folder, "empty_route") as empty:
            taken = sum(seconds(server.upload, f"p{policy}", file) for policy in range(policies))
            taken += sum(seconds(server.wait, f"p{policy}") for policy in range(policies))
            usual = usual or taken
            rate = (
                load.during(f"{server.url}/policies/p0/decide").per_second
                / load.during(f"{empty.url}/decide").per_second
            )
            yield name, f"{taken / usual:.1f}", f"{rate:.2f}", f"{server.peak_megabytes():.0f} MB"
