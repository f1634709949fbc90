"""The worker: it trains one policy at a time, and does the housekeeping beside that."""

import contextlib
import logging
import threading
from collections.abc import Callable

import threadpoolctl
import torch

from app.store import leases, removal
from app.store.database import Database
from app.store.rows import PolicyRow
from neuralcb.diagnostics import log
from neuralcb.errors import Unavailable
from neuralcb.learners.learner import CannotLearn
from neuralcb.records.chunked_log import LogChanged
from workers import reward_windows
from workers.heartbeat import Heartbeat
from workers.training import train_and_publish

_POLL_SECONDS = 0.05
_RETRY_SECONDS = 2.0


def run_worker(database: Database, lease_seconds: float, stopping: threading.Event) -> None:
    """Until `stopping` is set. A run that is under way then is handed back, for any worker to start again."""
    # These libraries size their threads by the host, not the container, and spin when they have too few cores.
    # One thread also makes a seed give the same model on any number of cores. More workers use more cores.
    torch.set_num_threads(1)
    threadpoolctl.threadpool_limits(1)

    chores = {reward_windows.close_due_decisions: 0.5, reward_windows.forget_old_decisions: 60, removal.sweep: 60}
    threads = [
        threading.Thread(target=_repeat, args=(chore, database, seconds, stopping)) for chore, seconds in chores.items()
    ]
    for thread in threads:
        thread.start()
    log("worker_started")
    try:
        _repeat(lambda _: train_next(database, lease_seconds, stopping), database, _POLL_SECONDS, stopping)
    finally:
        stopping.set()
        for thread in threads:
            thread.join()
    log("worker_stopped")


def _repeat(
    step: Callable[[Database], bool | None], database: Database, seconds: float, stopping: threading.Event
) -> None:
    """Take a step every so often, and again at once if it says that there is more to do."""
    while not stopping.is_set():
        try:
            pause = 0.0 if step(database) else seconds
        except Unavailable:
            pause = _RETRY_SECONDS
        except Exception as error:
            log("worker_step_failed", logging.ERROR, error)
            pause = _RETRY_SECONDS
        stopping.wait(pause)


def train_next(database: Database, lease_seconds: float, stopping: threading.Event) -> bool:
    """Do one run, if any is owed."""
    claimed = leases.claim(database, lease_seconds)
    if claimed is None:
        return False
    log("training_started", policy=claimed.name, records=claimed.records)
    try:
        with Heartbeat(database, claimed, lease_seconds, stopping) as heartbeat:
            # So that whoever waits for this run finds every reward in it that was acknowledged before.
            while reward_windows.close_due_by(database, claimed.id, claimed.now):
                heartbeat.report_progress(0)
            claimed = leases.take_in_newer(database, claimed)
            version = train_and_publish(database, claimed, heartbeat.report_progress)
        log("training_finished", policy=claimed.name, version=version)
    except (leases.RunSuperseded, LogChanged):
        log("training_abandoned", policy=claimed.name)
        leases.give_back(database, claimed)
    except Unavailable:
        with contextlib.suppress(Unavailable):  # then the lease runs out, which has the same effect
            leases.give_back(database, claimed)
        raise
    except Exception as error:
        _fail(database, claimed, error)
    return True


def _fail(database: Database, claimed: PolicyRow, error: Exception) -> None:
    log("training_failed", logging.ERROR, error, policy=claimed.name)
    leases.fail(database, claimed, _cause(error, claimed.name))


def _cause(error: Exception, policy: str) -> str:
    if isinstance(error, CannotLearn):
        return str(error)
    if isinstance(error, MemoryError):
        return "The worker ran out of memory. Give it more, or put long embeddings and unneeded columns in ignore."
    return (
        f"Training stopped with {type(error).__name__}, which is a fault in NeuraLCB and not in your log; "
        f"the worker's log has the place. POST /policies/{policy}/train tries again."
    )
