"""How the service's child processes start."""

import contextlib
import functools
import importlib
import multiprocessing
import os
import signal
import sys
import threading
from concurrent.futures import ProcessPoolExecutor
from multiprocessing.context import SpawnContext, SpawnProcess

import threadpoolctl

from app.runtime.loading import loading_for_good
from app.runtime.logging_setup import configure_logging
from app.services.children import Children

# Spawn, since a forked child would inherit locks that other threads hold.
SPAWN = multiprocessing.get_context("spawn")


class _ShelteredProcess(SpawnProcess):
    """Deaf to the stop signals, which a terminal and systemd send to every process of the service.

    The API process lets its requests finish, and then stops its children itself.
    """

    def start(self) -> None:
        # The child inherits the mask, so it is safe even before its first line runs.
        before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM})
        try:
            super().start()
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, before)

    def terminate(self) -> None:
        """A pool that has lost one child ends the others with this, and waits for them."""
        self.kill()


class _Sheltered(SpawnContext):
    Process = _ShelteredProcess


def children_for(module: str, count: int, log_level: str) -> Children:
    """Each starts when it is first needed, and loads the module that does its work."""
    return Children(functools.partial(ProcessPoolExecutor, count, _Sheltered(), _start_child, (module, log_level)))


def _start_child(module: str, log_level: str) -> None:
    become_background_child()
    with loading_for_good():
        importlib.import_module(module)
    threadpoolctl.threadpool_limits(1)
    configure_logging(log_level)


def become_background_child() -> None:
    """Give way to decisions on a busy machine, and do not outlive a parent that was killed."""
    os.nice(5)
    if sys.platform == "linux":
        # Whatever its nice value, a thread that wakes may take the core from a decision. In this class it may not.
        with contextlib.suppress(OSError):  # some sandboxes forbid it
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    if parent := multiprocessing.parent_process():

        def follow() -> None:
            parent.join()
            os._exit(1)

        threading.Thread(target=follow, daemon=True).start()
