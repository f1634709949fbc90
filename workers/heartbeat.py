"""Keeps a run's lease alive, and tells the run when it should stop."""

import contextlib
import threading
from types import TracebackType
from typing import Self

from app.store import leases
from app.store.database import Database
from app.store.rows import PolicyRow
from neuralcb.errors import Unavailable


class Heartbeat:
    def __init__(self, database: Database, claimed: PolicyRow, lease_seconds: float, stopping: threading.Event) -> None:
        self._database, self._claimed, self._lease_seconds, self._stopping = database, claimed, lease_seconds, stopping
        self._progress = 0.0
        self._is_superseded = False
        self._ended = threading.Event()
        self._thread = threading.Thread(target=self._beat, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        self._ended.set()
        self._thread.join()

    def report_progress(self, share: float) -> None:
        """Raises RunSuperseded once going on is pointless."""
        self._progress = max(self._progress, min(share, 1.0))
        if self._is_superseded or self._stopping.is_set():
            raise leases.RunSuperseded

    def _beat(self) -> None:
        while not self._ended.wait(min(0.5, self._lease_seconds / 4)):
            try:
                with contextlib.suppress(Unavailable):  # the run may yet finish, if nobody takes over meanwhile
                    leases.renew(self._database, self._claimed, self._lease_seconds, round(self._progress, 3))
            except leases.RunSuperseded:
                self._is_superseded = True
                return
