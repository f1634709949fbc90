"""A policy's log: uploading, exporting, taking back and erasing."""

import contextlib
import os
import uuid
from collections.abc import Callable, Iterable, Iterator
from datetime import date
from pathlib import Path
from typing import Any, Protocol
from urllib.parse import quote

from neuralcb import limits
from neuralcb.answers import Upload, UploadResult
from neuralcb.client.connection import given, policy_path
from neuralcb.client.errors import ServiceError
from neuralcb.client.files import LogBody, written_whole
from neuralcb.client.operation import Connected, Operation
from neuralcb.client.steps import Exchange, Plan, Work
from neuralcb.client.values import to_json
from neuralcb.options import DecimalMark, OnDoubt, OnError, Renames, options_among

_LARGE_BYTES = 4 * 2**20
_ID_BYTES = limits.RECORD_BYTES - 100  # of one erasure's body, which has a few bytes around them


class Frame(Protocol):
    """A pandas or Polars DataFrame."""

    @property
    def columns(self) -> Any: ...


class LogOperations(Connected):
    @Operation
    def upload(
        self,
        policy: str,
        log: str | os.PathLike[str] | bytes | Frame | Iterable[Any],
        *,
        action: str | None = None,
        reward: str | None = None,
        cost: str | None = None,
        propensity: str | None = None,
        event_id: str | None = None,
        timestamp: str | None = None,
        actions: str | None = None,
        unit: str | None = None,
        weight: str | None = None,
        ignore: str | Iterable[str] | None = None,
        outcomes: str | Iterable[str] | None = None,
        rename: Renames | None = None,
        decimal: DecimalMark | None = None,
        sheet: str | None = None,
        new_columns: bool = False,
        on_error: OnError | None = None,
        on_doubt: OnDoubt | None = None,
        dry_run: bool = False,
        replaces: str | None = None,
        repeat: bool = False,
        idempotency_key: str | None = None,
        file_name: str | None = None,
        on_progress: Callable[[int, int], object] | None = None,
    ) -> Plan[UploadResult]:
        """Store a file, its bytes, records or a frame: all of it or nothing. A first upload creates the policy.

        `action` to `rename` name columns, and the policy remembers them. `on_progress` is told the bytes sent and
        their total. Retries store the log once; pass an `idempotency_key` to extend that to a rerun of your program.
        The list of uploads shows `file_name`, which is a path's own name if left out.
        """
        params = given(**options_among(locals()))
        path, headers = policy_path(policy, "logs"), {"Idempotency-Key": _checked_key(idempotency_key)}
        if name := file_name or (Path(log).name if isinstance(log, str | os.PathLike) else None):
            headers["Content-Disposition"] = "attachment; filename*=UTF-8''" + quote(name[:256], "", errors="replace")
        with contextlib.closing((yield Work(lambda: LogBody(log, on_progress)))) as body:
            if body.size > _LARGE_BYTES:
                yield from self._check_access(policy)
            answer = yield from self._connection.ask(Exchange("POST", path, params, headers, body, is_slow=True))
        return UploadResult.model_validate(answer)

    @Operation
    def uploads(self, policy: str) -> Plan[list[Upload]]:
        """Oldest first."""
        items = yield from self._connection.all_pages(policy_path(policy, "uploads"))
        return [Upload.model_validate(item) for item in items]

    @Operation
    def take_back(self, policy: str, upload_id: str) -> Plan[None]:
        """Remove an upload's records, but for those that another upload also holds, and refit without them."""
        exchange = Exchange("DELETE", policy_path(policy, "uploads", upload_id), is_slow=True)
        yield from self._connection.ask(exchange, repeatable=False)

    @Operation
    def export(self, policy: str, path: str | os.PathLike[str], *, limit: int | None = None) -> Plan[None]:
        """Write the records, or the first `limit`, as NDJSON that uploads again. The file appears only when whole."""
        with written_whole(Path(path)) as file:
            yield from self._connection.ask(Exchange("GET", policy_path(policy, "logs"), given(limit=limit), sink=file))

    @Operation
    def erase(
        self, policy: str, *, event_ids: Iterable[str | int] | None = None, before: date | str | None = None
    ) -> Plan[int]:
        """Delete records and tracked decisions by event id or by age, and refit. Return how many records went."""
        if (event_ids is None) == (before is None):
            raise ValueError("Say which records to erase, with either event_ids or before.")
        erasures = [{"before": before}] if event_ids is None else [{"event_ids": ids} for ids in _in_parts(event_ids)]
        deleted = 0
        for erasure in erasures:
            exchange = Exchange("POST", policy_path(policy, "erase"), body=to_json(erasure), is_slow=True)
            deleted += (yield from self._connection.ask(exchange, repeatable=False))["deleted"]
        return deleted

    def _check_access(self, policy: str) -> Plan[None]:
        """The service refuses a key before it reads the body, but httpx would notice only after sending all of it."""
        try:
            yield from self._connection.ask(Exchange("GET", policy_path(policy)))
        except ServiceError as error:
            if error.status == 401:
                raise


def _checked_key(key: str | None) -> str:
    if key and not (key.isascii() and key.isprintable()):
        raise ValueError("An idempotency key may hold only printable ASCII characters.")
    return (key or "").strip() or str(uuid.uuid4())


def _in_parts(event_ids: Iterable[str | int]) -> Iterator[list[str | int]]:
    """As few as the limits of a request allow, since each erasure costs a refit."""
    some: list[str | int] = []
    size = 0
    for event_id in [event_ids] if isinstance(event_ids, str) else event_ids:
        length = len(to_json(event_id)) + 1
        if some and (len(some) == limits.BATCH_ITEMS or size + length > _ID_BYTES):
            yield some
            some, size = [], 0
        some.append(event_id)
        size += length
    if some:
        yield some
