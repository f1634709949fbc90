"""What limits add to deciding for a long list with ten actions: `python -m benchmarks.budgets [ROWS]`. Needs Linux."""

import os
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl

import neuralcb
from benchmarks.speed import logs
from benchmarks.speed.harness import Server, service

FEATURES, ACTIONS, POLICY = 8, 10, "offers"
COSTS = {f"a{number}": number / 2 for number in range(1, ACTIONS)}  # a0 is free

_ROWS_AT_A_TIME = 50_000  # a child's peak memory starts from its parent's, so this process stays small


def cases(rows: int) -> dict[str, dict[str, Any]]:
    """Unchecked, the model spends about 2 for each row, and gives each action to about a tenth of them."""
    budget = {"costs": COSTS, "budget": rows / 2}
    return {
        "None": {},
        "A budget": budget,
        "A budget and nine caps": budget | {"caps": dict.fromkeys(COSTS, rows // 25)},
    }


def in_the_library(folder: str, case: str) -> None:
    """Runs in a process of its own, so that its time and memory can be told apart."""
    customers = pl.read_csv(Path(folder, "customers.csv"))
    model = neuralcb.Model.load(Path(folder, "model.safetensors"))
    decisions = model.decide_batch(customers, versus="a0", **cases(len(customers))[case])
    pl.DataFrame({"action": [decision.action for decision in decisions]}).write_csv(Path(folder, "decided.csv"))


def _commands(folder: Path, url: str, case: str, limits: dict[str, Any]) -> dict[str, list[str]]:
    flags = [f"--{name[:-1]}={each}={n}" for name in ("costs", "caps") for each, n in limits.get(name, {}).items()]
    flags += [f"--budget={limits['budget']}"] if limits else []
    flags += [f"--policy={POLICY}", f"--url={url}", "--versus=a0", f"--output={folder / 'decided.csv'}"]
    call = f"from benchmarks.budgets import in_the_library; in_the_library({str(folder)!r}, {case!r})"
    return {
        "Command line": [str(Path(sys.executable).with_name("neuralcb")), "decide", f"{folder}/customers.csv", *flags],
        "Library": [sys.executable, "-c", call],
    }


def _cpu_seconds(server: Server) -> float:
    user, system = Path(f"/proc/{server.process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def _measured(command: list[str], server: Server) -> tuple[float, float]:
    """CPU seconds, with the service's, which scores a file that has no limits; and the command's peak in megabytes."""
    before = _cpu_seconds(server)
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        said = process.stderr.read() if process.stderr else ""
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(said)
    return usage.ru_utime + usage.ru_stime + _cpu_seconds(server) - before, usage.ru_maxrss * 1024 / 1e6


def _checked_cost(folder: Path, rows: int, limits: dict[str, Any]) -> float:
    counts = pl.scan_csv(folder / "decided.csv").group_by("action").len().collect(engine="streaming")
    taken = Counter(dict(counts.iter_rows()))
    cost = sum(cost * taken[action] for action, cost in COSTS.items())
    is_over = cost > limits.get("budget", cost) or any(taken[each] > n for each, n in limits.get("caps", {}).items())
    if is_over or taken.total() != rows:
        raise RuntimeError(f"{taken} is no answer for {rows} rows under {limits}")
    return float(cost)


def table(folder: Path, rows: int) -> Iterator[tuple[str, ...]]:
    with (folder / "customers.csv").open("wb") as file:
        for start in range(0, rows, _ROWS_AT_A_TIME):
            part = logs.numbers(min(_ROWS_AT_A_TIME, rows - start), FEATURES, ACTIONS, seed=1 + start)
            part.drop(logs.OUTCOMES).write_csv(file, include_header=not start)
    with service(folder, "budgets") as server, neuralcb.Client(server.url, api_key="") as client:
        server.upload(POLICY, logs.saved(logs.numbers(10_000, FEATURES, ACTIONS), folder, "log"))
        server.wait(POLICY)
        client.download(POLICY).save(folder / "model.safetensors")
        yield "Through", "Limits", "Cost", "CPU seconds", "To no limits", "Peak memory"
        for front in ("Command line", "Library"):
            unlimited = 0.0
            for case, limits in cases(rows).items():
                seconds, megabytes = _measured(_commands(folder, server.url, case, limits)[front], server)
                cost, unlimited = _checked_cost(folder, rows, limits), unlimited or seconds
                yield (
                    front,
                    case,
                    f"{cost:,.0f}",
                    f"{seconds:.0f}",
                    f"{seconds / unlimited:.2f}",
                    f"{megabytes:,.0f} MB",
                )


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for number, row in enumerate(table(Path(folder), int(sys.argv[1]) if sys.argv[1:] else 1_000_000)):
            print(f"| {' | '.join(row)} |" + ("" if number else "\n" + "|---" * len(row) + "|"), flush=True)


if __name__ == "__main__":
    main()
