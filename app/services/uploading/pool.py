"""Hands uploads to the processes that read them."""

import asyncio
import contextlib
import os
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from typing import TypeVar

from app.services.children import Children, database_in_child
from app.services.scratch import scratch_folder_in_thread
from app.services.uploading.request import FilePreview, PreviewOptions, PreviewRequest, UploadAnswer, UploadRequest
from neuralcb import limits
from neuralcb.errors import Busy, Unavailable
from neuralcb.options import UploadOptions

_LONGEST_WAIT_SECONDS = 300

Receive = Callable[[Path], Awaitable[str | None]]  # writes the body to a path, and returns the file's name
Request = TypeVar("Request")
Answer = TypeVar("Answer")


class UploadPool:
    def __init__(self, database_url: str, max_uploads: int, readers: Children) -> None:
        self._database_url, self._max_uploads, self._readers = database_url, max_uploads, readers
        self._turns = asyncio.Semaphore(max_uploads)

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Waits for the first child, so that a service that says it is ready can take an upload at once."""
        try:
            await self._readers.run(os.getpid)
            yield
        finally:
            self._readers.stop()

    async def upload(
        self, policy: str, receive: Receive, options: UploadOptions, idempotency_key: str | None
    ) -> UploadAnswer:
        async with self._received(receive) as (body, file_name):
            return await self._in_child(_store, UploadRequest(policy, body, options, idempotency_key, file_name))

    async def preview(self, policy: str, receive: Receive, options: PreviewOptions) -> FilePreview:
        async with self._received(receive) as (body, _):
            return await self._in_child(_preview, PreviewRequest(policy, body, options))

    @contextlib.asynccontextmanager
    async def _received(self, receive: Receive) -> AsyncIterator[tuple[Path, str | None]]:
        """The body on disk, and the file's name. A refusal comes before it is read."""
        if self._readers.under_way >= self._max_uploads + limits.WAITING_UPLOADS:
            raise self._busy()
        with self._readers.place():
            async with self._turn(), scratch_folder_in_thread() as folder:
                yield folder / "body", await receive(folder / "body")

    @contextlib.asynccontextmanager
    async def _turn(self) -> AsyncIterator[None]:
        """First come, first served. A body is not read while it waits, so waiting takes no room on the disk."""
        try:
            async with asyncio.timeout(_LONGEST_WAIT_SECONDS):
                await self._turns.acquire()
        except TimeoutError:
            raise self._busy() from None
        try:
            yield
        finally:
            self._turns.release()

    def _busy(self) -> Busy:
        return Busy(
            f"{self._readers.under_way} uploads are under way or waiting already. Send this one again in a moment.",
            code="too_many_uploads",
            limit=self._max_uploads,
        )

    async def _in_child(self, read: Callable[[str, Request], Answer], request: Request) -> Answer:
        try:
            return await self._readers.run(read, self._database_url, request)
        except BrokenProcessPool:
            raise Unavailable(
                "The process that read the upload was killed, perhaps for want of memory. Send it again with the "
                "same Idempotency-Key, or in smaller files.",
                code="upload_killed",
            ) from None


def _store(database_url: str, request: UploadRequest) -> UploadAnswer:
    from app.services.uploading.upload import store_upload  # the readers are loaded in the children alone

    return store_upload(database_in_child(database_url, for_uploads=True), request)


def _preview(database_url: str, request: PreviewRequest) -> FilePreview:
    from app.services.uploading.preview import preview_file

    return preview_file(database_in_child(database_url, for_uploads=True), request)
