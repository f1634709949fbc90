"""A policy's log: uploading, exporting, taking back and erasing."""

import functools
from typing import Annotated, Any

from fastapi import Header, Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from app.api.access import DEFAULT_POLICY
from app.api.bodies import receive_file
from app.api.routing import NameOrDefault, NumberCursor, PageSize, PolicyName, Router
from app.api.service import TheService
from app.services.paging import Page
from app.services.uploading.request import UploadAnswer
from neuralcb import limits
from neuralcb.answers import Upload
from neuralcb.options import UploadOptions
from neuralcb.records.values import read_id
from neuralcb.settings import Id

router = Router("logs")

NDJSON = "application/x-ndjson"

_FILE = {"type": "string", "format": "binary"}
_RECORDS = [
    {"context": {"plan": "plus", "orders": 4}, "action": "off10", "reward": 12.5},
    {"context": {"plan": "free", "orders": 0}, "action": "none", "reward": 0, "propensity": 0.5, "event_id": "e2"},
]
_RECORD = {"type": "object", "description": "`context`, `action` and `reward`, or a flat row."}
_UPLOAD_BODY = {
    "required": True,
    "description": "One record, a JSON array, NDJSON, CSV, TSV, Parquet or a workbook, gzipped or not.",
    "content": {
        "application/json": {"schema": {"oneOf": [{"type": "array", "items": _RECORD}, _RECORD]}, "example": _RECORDS},
        "text/csv": {"schema": {"type": "string"}, "example": "plan,orders,action,reward\nplus,4,off10,12.5\n"},
        "application/octet-stream": {"schema": _FILE},
        "multipart/form-data": {"schema": {"type": "object", "properties": {"file": _FILE}, "required": ["file"]}},
    },
}
_EXPORT: dict[str, Any] = {"response_class": StreamingResponse, "responses": {200: {"content": {NDJSON: {}}}}}

ExportLimit = Annotated[int | None, Query(ge=1, lt=2**31, description="Only this many, from the start.")]


class Erasure(BaseModel):
    """One of the two."""

    model_config = ConfigDict(extra="forbid", json_schema_extra={"examples": [{"event_ids": ["order-1041"]}]})

    event_ids: list[Id] | None = Field(None, max_length=limits.BATCH_ITEMS, fail_fast=True)
    before: str | None = Field(None, description="ISO 8601; UTC if it has no zone.")


class Erased(BaseModel):
    deleted: int = Field(description="How many records.")


@router.post_to_policy(
    "/logs",
    {"requestBody": _UPLOAD_BODY},
    status_code=201,
    responses={200: {"model": UploadAnswer, "description": "A dry run"}},
)
async def upload_records(
    service: TheService,
    name: NameOrDefault,
    request: Request,
    response: Response,
    options: Annotated[UploadOptions, Query()],
    idempotency_key: Annotated[
        str | None, Header(max_length=limits.ID_CHARACTERS, description="A retry with the same key is stored once.")
    ] = None,
) -> UploadAnswer:
    """All or nothing, and durable once answered. A first upload creates the policy. Training starts by itself.

    The policy remembers the parameters that name columns. An empty value forgets one. The list of uploads shows the
    file's name, if a form or a `Content-Disposition: attachment; filename=log.csv` header gives it. With curl, use
    `--data-binary`, since `-d` drops a file's line breaks.
    """
    answer = await service.uploads.upload(
        name, functools.partial(receive_file, request), options, idempotency_key or None
    )
    if options.dry_run:
        response.status_code = 200
    return answer


@router.get("/policies/{name}/logs", **_EXPORT)
def export_records(service: TheService, name: PolicyName, limit: ExportLimit = None) -> Response:
    """Every record in order, as NDJSON that uploads again."""
    return StreamingResponse(service.logs.export(name, limit=limit), media_type=NDJSON)


@router.get("/logs", **_EXPORT)
def export_records_for_default_policy(service: TheService, limit: ExportLimit = None) -> Response:
    return export_records(service, DEFAULT_POLICY, limit)


@router.delete("/policies/{name}/logs")
def erase_records(
    service: TheService,
    name: PolicyName,
    event_id: Annotated[
        list[Annotated[str, AfterValidator(read_id)]] | None,
        Query(max_length=limits.BATCH_ITEMS, description="May be given many times."),
    ] = None,
    before: Annotated[
        str | None, Query(description="ISO 8601; UTC if it has no zone.", examples=["2025-01-31"])
    ] = None,
) -> Erased:
    """Delete records and tracked decisions by event id or by age.

    The policy is refitted without them, and versions that learned from them are purged once they are replaced.
    """
    return Erased(deleted=service.logs.erase(name, event_ids=event_id or [], before=before))


@router.post("/policies/{name}/erase")
def erase_listed_records(service: TheService, name: PolicyName, erasure: Erasure) -> Erased:
    """The same as deleting from the log, for more event ids than a URL can hold."""
    return Erased(deleted=service.logs.erase(name, event_ids=erasure.event_ids or [], before=erasure.before))


@router.get("/policies/{name}/uploads")
def list_uploads(
    service: TheService, name: PolicyName, cursor: NumberCursor = None, limit: PageSize = 100
) -> Page[Upload]:
    """Oldest first."""
    return service.logs.uploads(name, after=cursor, limit=limit)


@router.delete("/policies/{name}/uploads/{upload_id}", status_code=204)
def take_upload_back(service: TheService, name: PolicyName, upload_id: str) -> None:
    """Remove its records, but for those that another upload also holds, and refit without them."""
    service.logs.take_back(name, upload_id)
