"""What every request passes through first: its id, its key, its metrics and its log line."""

import logging
import os
import re
import time
from collections.abc import Callable

from fastapi import Request, Response
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.api import access
from app.api.methods import answer_head
from app.api.prefix import own_path
from app.api.problems import EXPECTED, problem_for
from app.api.routes.decisions import decide, decide_batch, report_rewards
from app.api.service import Service
from neuralcb.diagnostics import LOGGER, log
from neuralcb.errors import Invalid, Refusal
from neuralcb.settings import check_name

_GIVEN_ID = re.compile(rb"[A-Za-z0-9._-]{1,64}")
_METHODS = frozenset({"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"})
# Logged only when they fail, or at the debug level: they come by the thousand.
_QUIET_ROUTES = ("/decide", "/decide/batch", "/rewards", "/healthz", "/readyz", "/metrics")
_DIRECT_ROUTES = {"/decide": decide, "/decide/batch": decide_batch, "/rewards": report_rewards}


class Gate:
    def __init__(self, app: ASGIApp, service: Service, readable: Callable[[Response, Scope], Response]) -> None:
        """`readable` may turn a problem into a page, where a browser asked."""
        self._app, self._service, self._readable = app, service, readable

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, status = time.perf_counter(), 0
        headers: access.Headers = dict(scope["headers"])
        given_id = headers.get(b"x-request-id")
        request_id = given_id if given_id and _GIVEN_ID.fullmatch(given_id) else os.urandom(8).hex().encode()
        policy, route = access.policy_and_route(own_path(scope))

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], (b"x-request-id", request_id)]
            await send(message)

        try:
            await self._answer(scope, receive, send_with_id, headers, policy, route)
        except Exception as error:
            if not isinstance(error, (*EXPECTED, ClientDisconnect)):
                log("request_failed", logging.ERROR, error, request_id=request_id.decode())
            if status:
                raise  # the server then breaks the connection, so that half an answer does not pass for a whole one
            await self._readable(_refusal(error), scope)(scope, receive, send_with_id)
        finally:
            self._record(scope, policy, status, time.perf_counter() - started, request_id)

    async def _answer(
        self, scope: Scope, receive: Receive, send: Send, headers: access.Headers, policy: str | None, route: str
    ) -> None:
        method, path = scope["method"], own_path(scope)
        if path not in access.OPEN_PATHS:
            scope["caller"] = caller = self._service.access.identify(method, headers)
            access.authorize(caller, method, policy, route)
        # No route needs an escape, and a decoded slash or line break would reach a route that was not meant.
        if b"%" in scope["raw_path"]:
            raise Invalid(
                "The path holds an escaped character. Names and ids have only a-z, 0-9, - and _.", code="escaped_path"
            )
        is_direct = route in _DIRECT_ROUTES and not path.startswith("/ui/")
        if policy and is_direct and method == "POST" and not scope["query_string"]:
            # The same function that the router would call. Getting there through it costs more than deciding.
            scope["template"] = route if path == route else "/policies/{name}" + route
            response = await _DIRECT_ROUTES[route](self._service, check_name(policy), Request(scope, receive))
            await response(scope, receive, send)
        elif method == "HEAD":
            await answer_head(self._app, scope, receive, send)
        else:
            await self._app(scope, receive, send)

    def _record(self, scope: Scope, policy: str | None, status: int, seconds: float, request_id: bytes) -> None:
        # The template and not the path, so that callers cannot make labels, and no query, which may hold event ids.
        template = scope.get("template") or getattr(scope.get("route"), "path", "other")
        method = scope["method"] if scope["method"] in _METHODS else "other"
        self._service.metrics.count_request(method, template, status, seconds)
        level = logging.DEBUG if status < 400 and template.endswith(_QUIET_ROUTES) else logging.INFO
        if LOGGER.isEnabledFor(level):
            log(
                "request",
                level,
                request_id=request_id.decode(),
                method=method,
                route=template,
                policy=policy and policy[:64],
                status=status,
                milliseconds=round(1000 * seconds, 2),
                key_name=scope["caller"].name if "caller" in scope else None,
            )


def _refusal(error: Exception) -> Response:
    if isinstance(error, ClientDisconnect):
        return problem_for(
            Refusal("The connection closed before the body was whole. Nothing was stored.", code="connection_closed")
        )
    return problem_for(error)
