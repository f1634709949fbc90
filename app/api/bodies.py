"""Request bodies: bounded, and read alike whatever their Content-Type says, so that a bare `curl -d` works."""

import email.message
import shutil
from collections.abc import AsyncGenerator
from pathlib import Path
from typing import Any, TypeVar

import anyio
import orjson
from fastapi import Request
from pydantic import BaseModel, ValidationError
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import ClientDisconnect

from neuralcb import limits
from neuralcb.errors import Invalid, Refusal, TooLarge
from neuralcb.validation import invalid_fields

Body = TypeVar("Body", bound=BaseModel)

_STALL_SECONDS = 60  # a silent client must not keep one of the few places for uploads


async def read_body(request: Request, most_bytes: int = limits.RECORD_BYTES) -> bytes:
    """Without generators, which would take a tenth of a decision's time."""
    _check_size(_declared_bytes(request), most_bytes)
    body = bytearray()
    while (message := await request.receive())["type"] == "http.request":
        body += message.get("body", b"")
        _check_size(len(body), most_bytes)
        if not message.get("more_body"):
            return bytes(body)
    raise ClientDisconnect


def announces_body(request: Request) -> bool:
    return "transfer-encoding" in request.headers or _declared_bytes(request) > 0


def parse_json(body: bytes) -> Any:
    try:
        # Unlike the standard parser, this one refuses NaN, 1e999, lone surrogates and endless nesting.
        return orjson.loads(body.removeprefix(b"\xef\xbb\xbf"))
    except orjson.JSONDecodeError as error:
        raise Invalid(
            f"The body is not JSON: {error.msg} at line {error.lineno}, column {error.colno}. "
            "Send JSON in UTF-8, with finite numbers, and null for a missing value.",
            code="not_json",
            line=error.lineno,
            column=error.colno,
        ) from None


def parse(body: bytes, shape: type[Body]) -> Body:
    try:
        return shape.model_validate(parse_json(body))
    except ValidationError as error:
        raise invalid_fields(error) from None


async def receive_file(request: Request, path: Path) -> str | None:
    """Write an upload to disk, whether it came raw or as the multipart field `file`. Return its name, if it has one."""
    blocks = _without_stalls(_blocks(request, limits.UPLOAD_BYTES))
    try:
        with path.open("wb") as file:
            if not request.headers.get("content-type", "").lower().startswith("multipart/"):
                async for block in blocks:
                    await anyio.to_thread.run_sync(file.write, block)
                return _file_name(_name_in(request.headers.get("content-disposition", "")))
            form = await MultiPartParser(request.headers, blocks, max_files=1, max_fields=10).parse()
            try:
                if list(form) != ["file"] or not isinstance(sent := form["file"], UploadFile):
                    raise MultiPartException("It must hold one file, in the field `file`.")
                await anyio.to_thread.run_sync(shutil.copyfileobj, sent.file, file)
                return _file_name(sent.filename or "")
            finally:
                await form.close()
    except (MultiPartException, ValueError) as error:
        cause = error.message if isinstance(error, MultiPartException) else "It is malformed."
        raise Invalid(
            f"The form cannot be read. {cause} Use curl -F file=@log.csv, with options in the URL.", code="bad_form"
        ) from None


def _name_in(disposition: str) -> str:
    """From `attachment; filename=log.csv`, or RFC 6266's `filename*=UTF-8''log.csv`."""
    message = email.message.Message()
    message["Content-Disposition"] = disposition.encode("latin-1")[:4096].decode(errors="replace")
    try:
        return message.get_filename("")
    except (ValueError, TypeError):
        return ""


def _file_name(sent: str) -> str | None:
    """It is only ever shown. Folders and whatever cannot be printed are left out."""
    name = "".join(filter(str.isprintable, sent.replace("\\", "/").rpartition("/")[2][: limits.ID_CHARACTERS]))
    return name.strip() or None


async def _blocks(request: Request, most_bytes: int) -> AsyncGenerator[bytes]:
    _check_size(_declared_bytes(request), most_bytes)
    received = 0
    async for block in request.stream():
        _check_size(received := received + len(block), most_bytes)
        yield block


def _declared_bytes(request: Request) -> int:
    return int(dict(request.scope["headers"]).get(b"content-length", 0))


def _check_size(size: int, most_bytes: int) -> None:
    if size > most_bytes:
        raise TooLarge(
            f"The body is over this route's limit of {most_bytes // 2**20:,} MiB. Send it in parts.",
            code="body_too_large",
            limit_bytes=most_bytes,
        )


async def _without_stalls(blocks: AsyncGenerator[bytes]) -> AsyncGenerator[bytes]:
    while True:
        try:
            with anyio.fail_after(_STALL_SECONDS):
                block = await anext(blocks)
        except StopAsyncIteration:
            return
        except TimeoutError:
            raise Refusal(
                f"Nothing was stored: no data came for {_STALL_SECONDS} seconds. Send it again.", code="upload_stalled"
            ) from None
        yield block
