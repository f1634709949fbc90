"""Serving under a path prefix, such as /neuralcb, behind a proxy."""

from starlette.types import ASGIApp, Receive, Scope, Send


def under_prefix(app: ASGIApp, prefix: str) -> ASGIApp:
    """A path may come with the prefix or without: some proxies strip it, others cannot, and probes pass no proxy."""

    async def with_prefix(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            path = scope["path"]
            within = path.removeprefix(prefix) if f"{path}/".startswith(f"{prefix}/") else path
            scope["root_path"], scope["path"] = prefix, prefix + (within or "/")
        await app(scope, receive, send)

    return with_prefix if prefix else app


def prefix_of(scope: Scope) -> str:
    # Within a mounted folder of files, `root_path` has grown by the folder's path.
    prefix: str = scope.get("app_root_path", scope.get("root_path", ""))
    return prefix


def own_path(scope: Scope) -> str:
    """As the routes spell it."""
    path: str = scope["path"]
    return path.removeprefix(prefix_of(scope))
