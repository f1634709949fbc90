"""How one piece of logic serves both clients.

An operation is written once, as a plan: a generator that yields a step wherever it would block, and is sent the
step's result. `Client` carries the steps out as they come, and `AsyncClient` awaits them.
"""

import contextlib
import functools
import time
from collections.abc import AsyncIterator, Callable, Generator, Iterator
from dataclasses import dataclass
from typing import IO, Any, TypeVar

import anyio
import httpx

from neuralcb.client.files import LogBody

Result = TypeVar("Result")


@dataclass(frozen=True)
class Pause:
    seconds: float

    def run(self, http: httpx.Client) -> None:
        time.sleep(self.seconds)

    async def run_async(self, http: httpx.AsyncClient) -> None:
        await anyio.sleep(self.seconds)


@dataclass(frozen=True)
class Work:
    """Local work that would hold up an event loop."""

    function: Callable[[], Any]

    def run(self, http: httpx.Client) -> Any:
        return self.function()

    async def run_async(self, http: httpx.AsyncClient) -> Any:
        return await anyio.to_thread.run_sync(self.function)


@dataclass(frozen=True)
class Exchange:
    """One request and its response. A successful response's body goes to `sink`, if there is one."""

    method: str
    path: str
    params: dict[str, Any] | None = None
    headers: dict[str, str] | None = None
    body: bytes | LogBody | None = None
    sink: IO[bytes] | None = None
    is_slow: bool = False  # its answer takes as long as the log is large, so no limit is set on waiting for it

    def run(self, http: httpx.Client) -> httpx.Response:
        with http.stream(self.method, self.path, **self._options(http, _blocks)) as response:
            if self.sink and response.is_success:
                for block in response.iter_bytes():
                    self.sink.write(block)
            else:
                response.read()
        return response

    async def run_async(self, http: httpx.AsyncClient) -> httpx.Response:
        async with http.stream(self.method, self.path, **self._options(http, _blocks_async)) as response:
            if self.sink and response.is_success:
                async for block in response.aiter_bytes():
                    await anyio.to_thread.run_sync(self.sink.write, block)
            else:
                await response.aread()
        return response

    def _options(self, http: httpx.Client | httpx.AsyncClient, blocks: Callable[[LogBody], Any]) -> dict[str, Any]:
        """Also undoes what an earlier try left behind."""
        headers = dict(self.headers or {})
        options: dict[str, Any] = {"params": self.params, "headers": headers, "content": self.body}
        if isinstance(self.body, LogBody):
            self.body.rewind()
            options["content"], headers["Content-Length"] = blocks(self.body), str(self.body.size)
        elif self.body:
            headers["Content-Type"] = "application/json"
        if self.sink:
            self.sink.seek(0)
            self.sink.truncate()
        if self.is_slow:
            options["timeout"] = httpx.Timeout(
                http.timeout.connect, read=None, write=None
            )  # an upload may wait its turn
        return options


def _blocks(body: LogBody) -> Iterator[bytes]:
    while block := body.read_block():
        yield block
        body.report_progress()


async def _blocks_async(body: LogBody) -> AsyncIterator[bytes]:
    while block := await anyio.to_thread.run_sync(body.read_block):
        yield block
        body.report_progress()


Plan = Generator[Pause | Work | Exchange, Any, Result]


def carry_out(plan: Plan[Result], http: httpx.Client) -> Result:
    resume = functools.partial(plan.send, None)
    with contextlib.closing(plan):
        while True:
            try:
                step = resume()
            except StopIteration as end:
                return end.value  # type: ignore[no-any-return]
            try:
                resume = functools.partial(plan.send, step.run(http))
            except Exception as error:
                resume = functools.partial(plan.throw, error)


async def carry_out_async(plan: Plan[Result], http: httpx.AsyncClient) -> Result:
    resume = functools.partial(plan.send, None)
    with contextlib.closing(plan):
        while True:
            try:
                step = resume()
            except StopIteration as end:
                return end.value  # type: ignore[no-any-return]
            try:
                resume = functools.partial(plan.send, await step.run_async(http))
            except Exception as error:
                resume = functools.partial(plan.throw, error)
