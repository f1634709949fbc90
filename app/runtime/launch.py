"""Starting the service: checks, migrations, the worker and the web server."""

import contextlib
import ipaddress
import os
import signal
import socket
import sys
from collections.abc import Iterator

from app.runtime.config import Config
from app.runtime.loading import loading_for_good
from app.runtime.logging_setup import configure_logging
from app.runtime.worker_process import supervised_worker, work
from app.services import scratch
from app.store import keys
from app.store.database import Database
from app.store.migrate import migrate
from neuralcb.diagnostics import log
from neuralcb.errors import Conflict, Invalid, Unavailable

_GRACE_SECONDS = 30  # for requests under way at a SIGTERM


def open_database(config: Config) -> Database:
    """Migrated, with logging set up so that a failure to connect shows its cause."""
    configure_logging(config.log_level)
    database = Database(config.database_url)
    migrate(database)
    return database


def serve(config: Config, *, with_worker: bool) -> None:
    with loading_for_good():
        import uvicorn  # which the other commands do without

    with contextlib.closing(open_database(config)) as database:
        _check_address(config, database)
    scratch.remove_abandoned()
    # uvicorn raises the signal again once it has shut down, and the worker must still be stopped after that.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with contextlib.ExitStack() as stack:
        if with_worker:
            stack.enter_context(supervised_worker(config))
        # API processes read their settings from the environment.
        os.environ |= {"NEURALCB_DATABASE_URL": config.database_url, "NEURALCB_HOST": config.host}
        if config.processes > 1:
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = str(stack.enter_context(scratch.scratch_folder()))
            stack.enter_context(_until_a_signal())
        host = f"[{config.host}]" if ":" in config.host else config.host
        log("service_starting", url=f"http://{host}:{config.port}", processes=config.processes)
        uvicorn.run(
            "app.runtime.entry:api_process",
            factory=True,
            host=config.host,
            port=config.port,
            workers=config.processes,
            lifespan="on",
            http="app.runtime.http_protocol:HttpProtocol",
            ws="none",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=config.keep_alive_seconds,
            timeout_graceful_shutdown=_GRACE_SECONDS,
            timeout_worker_healthcheck=30,
        )


@contextlib.contextmanager
def _until_a_signal() -> Iterator[None]:
    """uvicorn's supervisor returns in the same way when it is told to stop and when a child cannot start."""
    listener, caller = socket.socketpair()
    with listener, caller:
        caller.setblocking(False)
        before = signal.set_wakeup_fd(caller.fileno())
        try:
            yield
        finally:
            signal.set_wakeup_fd(before)
        caller.close()
        if {signal.SIGINT, signal.SIGTERM}.isdisjoint(listener.recv(4096)):
            raise Unavailable("An API process could not start. The log has the cause.", code="cannot_start")


def work_alone(config: Config) -> None:
    open_database(config).close()
    work(config)


def _check_address(config: Config, database: Database) -> None:
    try:
        addresses = socket.getaddrinfo(config.host, config.port, type=socket.SOCK_STREAM)
        family, *_, address = addresses[0]
        if not all(ipaddress.ip_address(found[-1][0]).is_loopback for found in addresses):
            _require_key(config, database)
        socket.create_server(address, family=family).close()
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise Conflict(
            f"Cannot listen on {config.host}:{config.port}: {cause}. Try another --host or --port.",
            code="cannot_listen",
        ) from None


def _require_key(config: Config, database: Database) -> None:
    with database.read() as connection:
        if config.api_key or config.allow_no_key or keys.all_keys(connection):
            return
    raise Invalid(
        f"Listening on {config.host} without a key would let anyone on the network read and change your data. "
        "Set NEURALCB_API_KEY, or make a key with `neuralcb keys create`. To go without one, pass --allow-no-key.",
        code="unguarded_address",
    )
