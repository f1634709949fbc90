"""HEAD, and the `Allow` header. FastAPI has a route for each method, and none of them knows of the others."""

from starlette.routing import Match, Mount
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.api.prefix import prefix_of

_ROUTED_METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")


async def answer_head(app: ASGIApp, scope: Scope, receive: Receive, send: Send) -> None:
    """As GET would be answered. The answer ends with its headers, which also stops an export that is streaming."""

    async def send_headers(message: Message) -> None:
        if message["type"] == "http.response.start":
            await send(message)
            await send({"type": "http.response.body"})

    as_get = {**scope, "method": "GET"}
    try:
        await app(as_get, receive, send_headers)
    finally:
        scope["route"] = as_get.get("route")


def allowed_methods(scope: Scope) -> str:
    routes = [route for route in scope["app"].routes if not isinstance(route, Mount)]
    request = {"type": "http", "path": scope["path"], "root_path": prefix_of(scope), "headers": []}
    methods = [
        method
        for method in _ROUTED_METHODS
        if any(route.matches(request | {"method": method})[0] == Match.FULL for route in routes)
    ]
    return ", ".join(methods or ["GET"]).replace("GET", "GET, HEAD")  # with no route, it is a mounted file
