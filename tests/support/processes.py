"""The real `neuralcb` program, run as a user would run it."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import uuid
from pathlib import Path

import httpx

from tests.support.waiting import eventually, free_port

NEURALCB = str(Path(sys.executable).with_name("neuralcb"))


def environment(**settings):
    """`lease_seconds=2` becomes NEURALCB_LEASE_SECONDS. The developer's own settings are left out."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("NEURALCB_")}
    return inherited | {f"NEURALCB_{name.upper()}": str(value) for name, value in settings.items()}


def run(*arguments, cwd=None, **settings):
    command = [NEURALCB, *map(str, arguments)]
    return subprocess.run(command, env=environment(**settings), cwd=cwd, capture_output=True, text=True, timeout=180)


def plain_client(url, headers):
    """For HTTP without TLS, so it need not load the certificate authorities, which is slow."""
    return httpx.Client(base_url=url, headers=headers, timeout=120, trust_env=False, verify=False)


class Process:
    """A long-running command in a process group of its own."""

    def __init__(self, folder, *arguments, **settings):
        self.folder, self.arguments, self.settings = folder, arguments, settings
        self.log_file = folder / f"{arguments[0]}-{uuid.uuid4().hex[:6]}.log"

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop(signal.SIGKILL)

    def start(self):
        with self.log_file.open("ab") as log:
            self.process = subprocess.Popen(
                [NEURALCB, *self.arguments],
                env={"TMPDIR": str(self.folder)} | environment(**self.settings),
                cwd=self.folder,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        return self

    def send_signal(self, number):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, number)

    def stop(self, number=signal.SIGTERM):
        """Return the exit code."""
        self.send_signal(number)
        return self.process.wait(60)

    def events(self, name):
        lines = [json.loads(line) for line in self.log_file.read_text().splitlines() if line.startswith("{")]
        return [line for line in lines if line["event"] == name]


class Server(Process):
    def __init__(self, folder, *flags, **settings):
        self.port = free_port()
        settings.setdefault("database_url", f"sqlite:///{folder}/test.db")
        super().__init__(folder, "serve", "--port", str(self.port), *flags, **settings)
        self.url, self.database_url = f"http://127.0.0.1:{self.port}", settings["database_url"]
        headers = {"Authorization": f"Bearer {settings['api_key']}"} if "api_key" in settings else {}
        self.http = plain_client(self.url, headers)

    def start(self):
        super().start()
        eventually(lambda: self.process.poll() is not None or self.http.get("/readyz").is_success)
        assert self.process.poll() is None, self.log_file.read_text()
        return self

    def policy(self, name=None, **settings):
        """One with a fresh name, unless named. It is created here only if settings are given."""
        policy = Policy(self.http, name or f"p{uuid.uuid4().hex[:10]}")
        if settings:
            ok(self.http.put(policy.path, json=settings))
        return policy


class Policy:
    def __init__(self, http, name):
        self.http, self.name, self.path = http, name, f"/policies/{name}"

    def request(self, method, route="", **options):
        return self.http.request(method, self.path + route, **options)

    def post(self, route, **options):
        return self.request("POST", route, **options)

    def get(self, route="", **params):
        return ok(self.request("GET", route, params=params))

    def status(self):
        return self.get()

    def send(self, log, headers=None, **params):
        """Upload records or bytes, and return the response whatever it is."""
        body = {"content": log} if isinstance(log, bytes) else {"json": log}
        return self.post("/logs", params=params, headers=headers, **body)

    def upload(self, log, **params):
        return ok(self.send(log, **params))

    def wait(self):
        """Return the status once no run is owed."""
        eventually(lambda: self.status()["training"]["state"] in ("idle", "failed"), longest_pause=0.2)
        status = self.status()
        assert status["training"]["error"] is None
        return status

    def learn(self, log, **params):
        self.upload(log, **params)
        self.wait()
        return self

    def decide(self, context, **options):
        return ok(self.post("/decide", json={"context": context, **options}))

    def export(self):
        return [json.loads(line) for line in self.request("GET", "/logs").raise_for_status().content.splitlines()]


def ok(response):
    assert response.is_success, f"{response.status_code}: {response.text[:500]}"
    return response.json() if response.content else None


def refusal(response, status):
    """Check that the response is a problem with this status, and return its detail."""
    assert response.status_code == status, response.text[:500]
    assert response.headers["content-type"] == "application/problem+json"
    assert response.json()["status"] == status
    assert response.json()["code"]
    return response.json()["detail"]
