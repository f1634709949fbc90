"""uvicorn's quick HTTP parser, with three mends."""

import asyncio
from http import HTTPStatus
from typing import Any, cast

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from app.api.problems import MEDIA_TYPE, problem_for
from neuralcb.errors import Refusal

_URL_BYTES = 2**16 - 1  # the parser's limit


class _PairedWrites:
    """A transport that holds a write back for the next one, or until the event loop's next turn.

    uvicorn writes an answer's head and its body apart. Each write is a system call, and wakes the caller.
    """

    def __init__(self, transport: asyncio.Transport, loop: asyncio.AbstractEventLoop) -> None:
        self._transport, self._loop, self._held = transport, loop, b""
        self.is_closing = transport.is_closing

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def write(self, data: bytes) -> None:
        if self._held:
            self.flush(data)
        else:
            self._held = data
            self._loop.call_soon(self.flush)

    def close(self) -> None:
        self.flush()
        self._transport.close()

    def flush(self, more: bytes = b"") -> None:
        held, self._held = self._held, b""
        if held and not self.is_closing():
            self._transport.write(held + more)


class HttpProtocol(HttpToolsProtocol):
    """Declines an offer to upgrade, and serves the request, as RFC 9110 allows.

    Java's client and `curl --http2` make that offer. The parser then stops after the headers, and takes the body for
    the new protocol. So the request is fed to a new parser, without the offer.
    """

    url = b""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        self._writes = _PairedWrites(transport, self.loop)
        super().connection_made(cast(asyncio.Transport, self._writes))

    def eof_received(self) -> None:
        self._writes.flush()  # the transport closes itself next

    def data_received(self, data: bytes) -> None:
        self._unset_keepalive_if_required()
        rest: bytes | memoryview = data
        while True:
            try:
                return self.parser.feed_data(rest)
            except httptools.HttpParserUpgrade as offer:
                rest = memoryview(rest)[offer.args[0] :]
                if not self._read_again_without_offer():
                    return self._refuse()
            except httptools.HttpParserError:
                return self._refuse()

    def on_headers_complete(self) -> None:
        if not self.parser.should_upgrade():
            super().on_headers_complete()

    def on_message_complete(self) -> None:
        if not self.parser.should_upgrade():
            super().on_message_complete()

    def _read_again_without_offer(self) -> bool:
        line = b"%s %s HTTP/%s" % (self.parser.get_method(), self.url, self.parser.get_http_version().encode())
        headers = [b"%s: %s" % header for header in self.headers if header[0] != b"upgrade"]
        self.parser = httptools.HttpRequestParser(self)
        self.parser.set_dangerous_leniencies(lenient_data_after_close=True)  # as uvicorn sets its own
        try:
            self.parser.feed_data(b"\r\n".join([line, *headers, b"", b""]))
        except (httptools.HttpParserError, httptools.HttpParserUpgrade):  # CONNECT is an upgrade by itself
            return False
        return True

    def _refuse(self) -> None:
        """With a problem, where uvicorn has a line of text."""
        cause = (
            "The URL is over 64 KiB. To erase many event ids, send them in the body of POST /policies/{name}/erase."
            if len(self.url) > _URL_BYTES
            else "The request is not valid HTTP/1.1. The service speaks neither HTTP/2 nor TLS; a proxy in front may."
        )
        problem = problem_for(Refusal(cause, code="bad_request"))
        head = (
            f"HTTP/1.1 {problem.status_code} {HTTPStatus(problem.status_code).phrase}\r\nconnection: close\r\n"
            f"content-type: {MEDIA_TYPE}\r\ncontent-length: {len(problem.body)}\r\n\r\n"
        )
        self.transport.write(head.encode() + problem.body)
        self.transport.close()
