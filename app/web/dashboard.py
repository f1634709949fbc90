"""Adds the dashboard to the API's application."""

import json

from fastapi import FastAPI, Response
from fastapi.staticfiles import StaticFiles
from starlette.types import Scope

from app.web import entrance, fragments, pages, previews, session
from app.web.page_words import PHRASES, QUOTED
from app.web.rendering import STATIC_FOLDER, link_under

# Browsers ask whether their copy is current, so that new pages never meet old scripts after an upgrade.
_REVALIDATED = {"Cache-Control": "private, no-cache"}


class _RevalidatedFiles(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers.update(_REVALIDATED)
        return response


async def _phrases() -> Response:
    """So that scripts and templates reword messages by one table."""
    module = f"export const QUOTED = {json.dumps(QUOTED)};\nexport const PHRASES = {json.dumps(PHRASES)};\n"
    return Response(module, media_type="text/javascript", headers=_REVALIDATED)


def add_dashboard(app: FastAPI, prefix: str) -> None:
    link_under(prefix)
    app.include_router(entrance.router)
    app.include_router(pages.router)
    app.include_router(fragments.router)
    app.include_router(previews.router)
    app.include_router(session.router)
    app.add_api_route("/ui/static/phrases.js", _phrases, include_in_schema=False)
    app.mount("/ui/static", _RevalidatedFiles(directory=STATIC_FOLDER))
