"""The pages that belong to no one policy."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import RedirectResponse

from app.api.prefix import prefix_of
from app.api.service import TheCaller, TheService
from app.services.roles import Role
from app.web.rendering import render
from neuralcb.settings import NAME_PATTERN

router = APIRouter(include_in_schema=False)

_PAGE_SIZE = 100

OptionalName = Annotated[str | None, Query(pattern=NAME_PATTERN)]


@router.get("/")
def start_page(request: Request, service: TheService, caller: TheCaller, cursor: OptionalName = None) -> Response:
    if not caller.may(Role.read):
        page = "upload" if caller.may(Role.write) else "decide"
        only = f"?policy={min(caller.policies)}" if caller.policies else ""
        return RedirectResponse(f"{prefix_of(request.scope)}/ui/{page}{only}", 303, {"Cache-Control": "no-store"})
    policies = service.policies.page(after=cursor, limit=_PAGE_SIZE, only=caller.policies)
    return render("start.html", caller=caller, policies=policies, cursor=cursor)


@router.get("/ui/upload")
def upload_page(caller: TheCaller, policy: OptionalName = None) -> Response:
    return render("upload.html", caller=caller, name=policy)


@router.get("/ui/decide")
def decide_page(caller: TheCaller, policy: OptionalName = None) -> Response:
    """Try it, for a key that may not read the model or the log."""
    return render("decide.html", caller=caller, name=policy)
