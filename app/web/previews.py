"""What the pages ask before anything is done for real. These routes store nothing, and are no part of the API."""

import functools
from typing import Annotated

import orjson
from anyio import to_thread
from fastapi import APIRouter, Query, Request, Response

from app.api.bodies import parse, read_body, receive_file
from app.api.routing import PolicyName
from app.api.service import TheService
from app.services.trying import try_decision
from app.services.uploading.request import FilePreview, PreviewOptions
from neuralcb.policy.requests import DecideRequest

router = APIRouter(include_in_schema=False)


@router.post("/ui/policies/{name}/preview")
async def preview_file(
    service: TheService, name: PolicyName, request: Request, options: Annotated[PreviewOptions, Query()]
) -> FilePreview:
    return await service.uploads.preview(name, functools.partial(receive_file, request), options)


@router.post("/ui/policies/{name}/try")
async def preview_decision(service: TheService, name: PolicyName, request: Request) -> Response:
    asked = parse(await read_body(request), DecideRequest)
    answer = await to_thread.run_sync(try_decision, service.live, name, asked)
    return Response(orjson.dumps(answer), media_type="application/json")
