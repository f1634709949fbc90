"""The `demo` command, and the service that it runs."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from app.cli.terminal import progress_bar, say
from app.services.scratch import scratch_folder
from neuralcb import Client, UnreachableError
from neuralcb.errors import Conflict, Unavailable

_HOST = "127.0.0.1"
_USUAL_PORT = 8000
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def demo(
    port: Annotated[
        int | None, typer.Option(min=1, max=65535, help="The port to listen on.", show_default="8000, or a free one")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="Simulate another campaign.")] = 0,
) -> None:
    """Take a simulated campaign from its log to a proven gain, and serve the dashboard until Ctrl-C.

    It uses a throw-away database, and ignores the NEURALCB_* variables.
    """
    from app.cli.demo.story import tell_story

    port = _free_port(port)
    url = f"http://{_HOST}:{port}"
    for number in _STOP_SIGNALS:
        signal.signal(number, _stop)
    with (
        contextlib.suppress(KeyboardInterrupt),
        scratch_folder() as folder,
        _service(folder, port) as service,
        Client(url, api_key="") as client,
    ):
        _await_start(service, folder, url)
        tell_story(client, url, seed)
        say("Serving until you press Ctrl-C. The demo's data is then deleted.", "dim")
        service.wait()
        raise _stopped_early(folder)


def _stop(*_: object) -> None:
    for number in _STOP_SIGNALS:  # a second Ctrl-C must not cut the tidying short
        signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt


def _free_port(wanted: int | None) -> int:
    """Checked here, or the demo could upload its campaign to a real service that listens there."""
    for port in (wanted,) if wanted else (_USUAL_PORT, 0):
        with contextlib.suppress(OSError), socket.create_server((_HOST, port)) as probe:
            return int(probe.getsockname()[1])
    raise Conflict(f"Cannot listen on {_HOST}:{wanted}. Try another --port.", code="cannot_listen")


@contextlib.contextmanager
def _service(folder: Path, port: int) -> Iterator[subprocess.Popen[bytes]]:
    # None of the user's own settings, least of all their database.
    environment = {name: value for name, value in os.environ.items() if not name.upper().startswith("NEURALCB_")}
    environment |= {"NEURALCB_LOG_LEVEL": "warning", "TMPDIR": str(folder)}
    command = [sys.executable, "-c", "from app.runtime.entry import main; main()", "serve", "--port", str(port)]
    with (
        (folder / "log").open("wb") as log,
        subprocess.Popen(command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log) as run,
    ):
        try:
            yield run
        finally:
            run.terminate()
            run.wait()


def _await_start(service: subprocess.Popen[bytes], folder: Path, url: str) -> None:
    with progress_bar("Starting the service"), Client(url, api_key="", retries=0) as client:
        while service.poll() is None:
            with contextlib.suppress(UnreachableError):
                client.policies()
                return
            time.sleep(0.1)
    raise _stopped_early(folder)


def _stopped_early(folder: Path) -> Unavailable:
    last_lines = (folder / "log").read_text(errors="replace").splitlines()[-1:]
    return Unavailable(" ".join(["The demo's service stopped.", *last_lines]), code="demo_stopped")
