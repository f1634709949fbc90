"""Servers to measure, and the means to load and time them."""

import contextlib
import json
import os
import re
import signal
import socket
import subprocess
import sys
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx

Rows = Iterator[tuple[str, ...]]  # a table, with its header first

_PATIENCE_SECONDS = 3_600


@dataclass(frozen=True)
class Server:
    url: str
    http: httpx.Client
    process: "subprocess.Popen[bytes]"

    def upload(self, policy: str, file: Path) -> None:
        with file.open("rb") as body:
            self.http.post(f"/policies/{policy}/logs", content=body).raise_for_status()

    def wait(self, policy: str) -> None:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while (training := self.http.get(f"/policies/{policy}").json()["training"])["state"] != "idle":
            if training["error"] or time.monotonic() > deadline:
                raise RuntimeError(training["error"] or "training hangs")
            time.sleep(0.05)

    def export(self, policy: str) -> None:
        with self.http.stream("GET", f"/policies/{policy}/logs") as response:
            exported = sum(block.count(b"\n") for block in response.iter_bytes())
        if exported != self.records(policy):
            raise RuntimeError(f"the export has {exported:,} records, and the log {self.records(policy):,}")

    def records(self, policy: str) -> int:
        return int(self.http.get(f"/policies/{policy}").json()["records"])

    def peak_megabytes(self) -> float:
        """Of whichever of its processes has been the largest."""
        peaks = [0]
        for folder in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if os.getpgid(int(folder.name)) == self.process.pid:
                    peaks += map(int, re.findall(r"VmHWM:\s+(\d+)", (folder / "status").read_text()))
        return max(peaks) * 1024 / 1e6


@contextlib.contextmanager
def _running(command: Sequence[str], folder: Path, variables: dict[str, str]) -> Iterator[Server]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("NEURALCB_")}
    with (folder / "servers.log").open("ab") as log:
        process = subprocess.Popen(
            [*command, "--port", str(port)], env=inherited | variables, stderr=log, start_new_session=True
        )
    url = f"http://127.0.0.1:{port}"
    try:
        with httpx.Client(base_url=url, timeout=_PATIENCE_SECONDS, trust_env=False) as http:
            while process.poll() is None:
                with contextlib.suppress(httpx.TransportError):
                    http.get("/readyz")
                    break
                time.sleep(0.1)
            else:
                raise RuntimeError((folder / "servers.log").read_text())
            yield Server(url, http, process)
    finally:
        process.terminate()
        process.wait()


def service(folder: Path, database: str, *flags: str) -> contextlib.AbstractContextManager[Server]:
    """`database` is a URL, or a name for an SQLite file in the folder."""
    url = database if "://" in database else f"sqlite:///{folder / database}.db"
    command = [str(Path(sys.executable).with_name("neuralcb")), "serve", *flags]
    return _running(command, folder, {"NEURALCB_DATABASE_URL": url})


def yardstick(folder: Path, factory: str, **variables: str) -> contextlib.AbstractContextManager[Server]:
    command = [sys.executable, "-m", "uvicorn", "--factory", f"benchmarks.speed.yardsticks:{factory}"]
    return _running([*command, "--log-level", "warning"], folder, variables)


def seconds(work: Callable[..., object], *arguments: object) -> float:
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started


@dataclass(frozen=True)
class Traffic:
    per_second: float
    p99_milliseconds: float


class Load:
    """These requests, sent in turn by `wrk`."""

    @classmethod
    def deciding(cls, folder: Path, contexts: Sequence[dict[str, Any]], **options: object) -> "Load":
        return cls(folder, [{"context": context, **options} for context in contexts])

    def __init__(self, folder: Path, requests: Sequence[dict[str, Any]]) -> None:
        self._script = folder / f"{uuid.uuid4()}.lua"
        self._script.with_suffix(".json").write_text("\n".join(map(json.dumps, requests)))
        self._script.write_text(f"""
            local requests, sent = {{}}, 0
            function init()
              for body in io.lines([[{self._script.with_suffix(".json")}]]) do
                requests[#requests + 1] = wrk.format("POST", nil, {{["Content-Type"] = "application/json"}}, body)
              end
            end
            function request() sent = sent + 1; return requests[sent % #requests + 1] end
            function done(summary, latency)
              local errors = summary.errors
              local failed = errors.status + errors.timeout + errors.connect + errors.read + errors.write
              print(failed, summary.requests / summary.duration * 1e6, latency:percentile(99) / 1e3)
            end
        """)

    def during(self, url: str, work: Callable[[], object] = lambda: time.sleep(3), connections: int = 16) -> Traffic:
        command = ["wrk", "-t1", f"-c{connections}", "-d3600s", "--timeout=60s", "-s", str(self._script), url]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as wrk:
            try:
                work()
            finally:
                wrk.send_signal(signal.SIGINT)
            failed, per_second, p99 = map(float, wrk.communicate()[0].split()[-3:])
        if failed:
            raise RuntimeError(f"{url} failed {failed:.0f} requests")
        return Traffic(per_second, p99)
