"""A refusal as a page, where a person with a browser asked. For a missing key, that is the sign-in page."""

import base64
import hashlib

import orjson
from fastapi import Response
from starlette.datastructures import Headers
from starlette.types import Scope

from app.api.prefix import own_path
from app.web.rendering import STATIC_FOLDER, render

# Whoever is refused may not be able to load static files either, so the page carries its own.
_STYLE = (STATIC_FOLDER / "base.css").read_text(encoding="utf-8")
_SCRIPT = (STATIC_FOLDER / "session.js").read_text(encoding="utf-8")

_TITLES = {
    401: "Sign in",
    403: "You may not open this page",
    404: "Nothing is here",
    422: "This address is not right",
    503: "The service is unavailable",
}


def readable(problem: Response, scope: Scope) -> Response:
    """The page for a problem, or the problem itself if a program asked."""
    headers, status = Headers(scope=scope), problem.status_code
    is_navigation = scope["method"] == "GET" and "text/html" in headers.get("accept", "")
    is_dashboard = own_path(scope) == "/" or own_path(scope).startswith("/ui/")
    if not is_navigation or not (is_dashboard or status == 401):
        return problem
    page = render(
        "refusal.html",
        scripts=_hash_source(_SCRIPT),
        styles=_hash_source(_STYLE),
        script=_SCRIPT,
        style=_STYLE,
        status=status,
        title=_TITLES.get(status, "Something went wrong"),
        detail=orjson.loads(bytes(problem.body))["detail"],
        caller=scope.get("caller"),
        came_from_other_site=headers.get("sec-fetch-site") == "cross-site",
    )
    page.status_code = status
    for name, value in problem.headers.items():
        page.headers.setdefault(name, value)
    return page


def _hash_source(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
