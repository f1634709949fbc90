"""A stored log: exporting it, listing its uploads, taking one back, and erasing records."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from app.services.paging import Page
from app.store import policies, removal, uploads
from app.store.database import Database
from app.store.export import export
from app.store.rows import UploadRow
from neuralcb.answers import Upload
from neuralcb.errors import Invalid


class LogService:
    def __init__(self, database: Database) -> None:
        self._database = database

    def export(self, name: str, *, limit: int | None) -> Iterator[bytes]:
        return export(self._database, name, limit)

    def uploads(self, name: str, *, after: int | None, limit: int) -> Page[Upload]:
        """Oldest first."""
        with self._database.read() as connection:
            rows = uploads.page(connection, policies.get(connection, name).id, after=after or 0, limit=limit + 1)
        return Page.of([_upload(row) for row in rows], [row.position for row in rows], limit)

    def take_back(self, name: str, upload_id: str) -> None:
        removal.take_back(self._database, name, upload_id)

    def erase(self, name: str, *, event_ids: Sequence[str], before: str | None) -> int:
        """Return how many records were deleted."""
        if bool(event_ids) == bool(before):
            raise Invalid("Say which records to delete, by either their event ids or `before`.", code="unclear_erasure")
        return removal.erase(self._database, name, event_ids=event_ids, before=_cut_off(before) if before else None)


def _upload(row: UploadRow) -> Upload:
    answer = uploads.answer_of(row)
    answer.setdefault("skipped_lines", [error["line"] for error in answer["errors"]])  # of format 1
    created_at = datetime.fromtimestamp(row.touched_at, UTC)
    return Upload.model_validate(
        answer | {"created_at": created_at, "file_name": row.file_name, "columns": row.columns}
    )


def _cut_off(text: str) -> datetime:
    # Bare digits could be a date or a Unix time, and a wrong guess here deletes the whole log.
    if re.match(r"\d{4}-\d\d-\d\d", text):
        with contextlib.suppress(ValueError, OverflowError):
            time = datetime.fromisoformat(text)
            return time.replace(tzinfo=time.tzinfo or UTC).astimezone(UTC)
    raise Invalid(
        "before: give a time like 2025-01-31 or 2025-01-31T12:00:00Z. In a URL, write + as %2B.",
        code="bad_time",
        field="before",
    )
