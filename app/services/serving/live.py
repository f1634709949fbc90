"""What an API process keeps in memory: every policy's live model and settings, and the keys."""

import contextlib
import functools
import json
import logging
import threading
from collections.abc import Iterator
from dataclasses import dataclass, replace

from app.store import keys, policies, versions
from app.store.database import Database
from app.store.loading import load_version
from app.store.rows import KeyRow, ServingRow
from neuralcb.diagnostics import log
from neuralcb.errors import NotFound, Unavailable
from neuralcb.policy.decider import Policy
from neuralcb.settings import PolicySettings

_POLL_SECONDS = 0.5


@dataclass(frozen=True, eq=False)
class ServedPolicy(Policy):
    """Its `version` is not the live one if that is damaged."""

    id: int
    source: ServingRow
    damaged_version: int | None = None


class LiveState:
    """Readers take no lock: a refresh loads a model completely, and then swaps one reference."""

    def __init__(self, database: Database) -> None:
        self.policies: dict[str, ServedPolicy] = {}
        self.keys: dict[str, KeyRow] = {}  # by hash, revoked ones too
        self._database = database
        self._refreshing = threading.Lock()
        self._load_other = functools.lru_cache(8)(functools.partial(load_version, database))

    @contextlib.contextmanager
    def kept_fresh(self) -> Iterator[None]:
        """Loads everything first, so that no request is answered without its model or before keys are known."""
        self.refresh()
        stopping = threading.Event()
        thread = threading.Thread(target=self._poll, args=(stopping,), daemon=True)
        thread.start()
        try:
            yield
        finally:
            stopping.set()

    def _poll(self, stopping: threading.Event) -> None:
        while not stopping.wait(_POLL_SECONDS):
            try:
                self.refresh()
            except Unavailable:
                pass  # decisions go on from memory
            except Exception as error:
                log("refresh_failed", logging.ERROR, error)

    def refresh(self, only: str | None = None) -> None:
        """Catch up with the database, for one policy or for all."""
        with self._refreshing:
            with self._database.read() as connection:
                rows = policies.serving(connection, only)
                if only is None:
                    self.keys = {key.sha256: key for key in keys.all_keys(connection)}
            for name in ({only} if only else set(self.policies)) - {row.name for row in rows}:
                self.policies.pop(name, None)
            for row in rows:
                old = self.policies.get(row.name)
                if old is None or old.source != row:
                    self.policies[row.name] = self._load(row, old if old and old.id == row.id else None)

    def fresh(self, name: str) -> ServedPolicy:
        self.refresh(name)
        if served := self.policies.get(name):
            return served
        raise policies.unknown_policy(name)

    def at_version(self, served: ServedPolicy, version: int) -> ServedPolicy:
        with self._database.read() as connection:
            versions.get(connection, served.id, version)  # a version that was purged must not answer from the cache
        return replace(served, version=version, scorer=self._load_other(served.id, version))

    def _load(self, row: ServingRow, old: ServedPolicy | None) -> ServedPolicy:
        settings = PolicySettings.from_stored(json.loads(row.settings_text))
        served = ServedPolicy(settings, None, None, row.id, row, name=row.name)
        if row.live_version is None:
            return served
        with self._database.read() as connection:
            earlier = versions.once_live(connection, row.id)
        for version in dict.fromkeys([row.live_version, *earlier]):
            if old and old.version == version:
                return replace(served, version=version, scorer=old.scorer)
            try:
                return replace(served, version=version, scorer=load_version(self._database, row.id, version))
            except versions.DamagedModel as error:
                log("model_damaged", logging.ERROR, error, policy=row.name, version=version)
                served = replace(served, damaged_version=row.live_version)
            except NotFound:  # replaced and purged since the row was read, so the next refresh has its successor
                return old or served
        return served
