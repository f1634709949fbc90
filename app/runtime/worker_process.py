"""A worker's process: alone, or kept running beside the API."""

import contextlib
import logging
import signal
import threading
from collections.abc import Iterator

from app.runtime.config import Config
from app.runtime.loading import loading_for_good
from app.runtime.logging_setup import configure_logging
from app.runtime.processes import SPAWN, become_background_child
from app.store.database import Database
from neuralcb.diagnostics import log

_GRACE_SECONDS = 10


def work(config: Config) -> None:
    """Be a worker until SIGTERM or SIGINT."""
    with loading_for_good():
        from workers.main import run_worker  # so that torch is loaded in this process alone

    stopping = threading.Event()
    for stop_signal in (signal.SIGTERM, signal.SIGINT):
        signal.signal(stop_signal, lambda *_: stopping.set())
    run_worker(Database(config.database_url), config.lease_seconds, stopping)


@contextlib.contextmanager
def supervised_worker(config: Config) -> Iterator[None]:
    stopping = threading.Event()
    thread = threading.Thread(target=_supervise, args=(config, stopping))
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join()


def _supervise(config: Config, stopping: threading.Event) -> None:
    while not stopping.is_set():
        worker = SPAWN.Process(target=_work_as_child, args=(config,), name="neuralcb-worker")
        worker.start()
        while worker.is_alive() and not stopping.is_set():
            worker.join(0.1)
        if worker.is_alive():
            worker.terminate()
            worker.join(_GRACE_SECONDS)
            worker.kill()
        elif not stopping.wait(1):  # a signal to the whole process group reaches the worker first
            log("worker_restarted", logging.WARNING, exit_code=worker.exitcode)


def _work_as_child(config: Config) -> None:
    become_background_child()
    configure_logging(config.log_level)
    with contextlib.suppress(KeyboardInterrupt):
        work(config)
